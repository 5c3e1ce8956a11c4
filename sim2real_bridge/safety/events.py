"""What each event does in each stage of a rollout, and what the operator is told."""

from dataclasses import dataclass
from enum import Enum


class Stage(str, Enum):
    SHADOW = "shadow"  # everything runs, and nothing is sent
    START_POSE = "start_pose"  # a slow move, in which the policy has no part
    REDUCED = "reduced"
    FULL = "full"


class Effect(Enum):
    IGNORE = "ignored"
    WARN = "warning"
    END = "stop"  # brake, then idle
    FAULT = "fault"  # brake, then latch

    @property
    def stops(self) -> bool:
        """What would stop a stage also refuses to start it."""
        return self in (Effect.END, Effect.FAULT)


class Cause(str, Enum):
    REQUESTED = "requested"
    ARRIVED = "arrived"
    DEADMAN = "deadman"
    EXTERNAL_STOP = "external_stop"
    JOINT_STATES = "joint_states"
    CONTROLLER = "controller"
    SPEED_SCALING = "speed_scaling"
    COMMANDER = "commander"
    FOLLOWING_ERROR = "following_error"
    EFFORT = "effort"
    TEMPERATURE = "temperature"
    STALL = "stall"
    OSCILLATION = "oscillation"
    WORKSPACE = "workspace"
    INTERVENTIONS = "interventions"
    TILT = "tilt"
    FRAMES = "frames"
    OBSERVATION = "observation"
    POLICY = "policy"
    NODE_SILENT = "node_silent"
    INVALID_ACTION = "invalid_action"
    NO_ACTION = "no_action"
    DISAGREEMENT = "disagreement"
    RELAY_STALLED = "relay_stalled"
    CLOCK = "clock"


@dataclass(frozen=True)
class Event:
    shadow: Effect
    start_pose: Effect
    armed: Effect
    message: str

    def effect(self, stage: Stage) -> Effect:
        return {Stage.SHADOW: self.shadow, Stage.START_POSE: self.start_pose}.get(stage, self.armed)


_ENDS = (Effect.END, Effect.END, Effect.END)
_ALWAYS = (Effect.FAULT, Effect.FAULT, Effect.FAULT)
_ROBOT = (Effect.WARN, Effect.FAULT, Effect.FAULT)
# The way to the start pose is often how the inputs come to look like training.
_POLICY = (Effect.WARN, Effect.IGNORE, Effect.FAULT)

EVENTS = {
    Cause.REQUESTED: Event(*_ENDS, "Stopped on request."),
    Cause.ARRIVED: Event(*_ENDS, "The robot is at the start pose."),
    Cause.DEADMAN: Event(Effect.IGNORE, Effect.END, Effect.END, "The dead-man switch is not held."),
    Cause.EXTERNAL_STOP: Event(*_ROBOT, "The external stop was pressed."),
    Cause.JOINT_STATES: Event(*_ROBOT, "The joint states are stale, mistimed or incomplete."),
    Cause.CONTROLLER: Event(*_ROBOT, "A controller is not taking our commands."),
    Cause.SPEED_SCALING: Event(*_ROBOT, "A controller is slowed, or in a protective stop."),
    Cause.COMMANDER: Event(
        Effect.IGNORE, Effect.FAULT, Effect.FAULT, "Another node commands the robot."
    ),
    Cause.FOLLOWING_ERROR: Event(*_ROBOT, "The robot is not where it was told to be."),
    Cause.EFFORT: Event(*_ROBOT, "A joint is overloaded."),
    Cause.TEMPERATURE: Event(*_ROBOT, "A motor is too hot, or its temperature is unknown."),
    Cause.STALL: Event(*_ROBOT, "A joint is blocked."),
    Cause.OSCILLATION: Event(*_ROBOT, "A joint keeps shaking."),
    Cause.WORKSPACE: Event(*_ROBOT, "The robot came up against a zone, itself or a tool's speed."),
    Cause.INTERVENTIONS: Event(*_ROBOT, "The limits overruled the policy for too long."),
    Cause.TILT: Event(*_POLICY, "The robot is falling over."),
    Cause.FRAMES: Event(*_POLICY, "A sensor's axes, mount or optics are wrong."),
    Cause.OBSERVATION: Event(*_POLICY, "A sensor is unusable, or unlike training."),
    Cause.POLICY: Event(*_POLICY, "The model failed."),
    Cause.NODE_SILENT: Event(*_POLICY, "A node of the bridge has died or frozen."),
    Cause.INVALID_ACTION: Event(*_POLICY, "An action was malformed, non-finite or mistimed."),
    Cause.NO_ACTION: Event(*_POLICY, "The actions ran out."),
    Cause.DISAGREEMENT: Event(*_POLICY, "The ensemble's members disagree."),
    Cause.RELAY_STALLED: Event(*_ROBOT, "The relay did not get to run in time."),
    Cause.CLOCK: Event(*_ALWAYS, "Time jumped backward."),
}

Objection = tuple[Cause, str]  # with its evidence and fix
