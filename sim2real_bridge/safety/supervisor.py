"""Whether the relay may command the robot. A fault latches until someone arms it again."""

from enum import Enum

from sim2real_bridge.safety.events import EVENTS, Cause, Effect, Stage


class State(str, Enum):
    IDLE = "idle"
    RUNNING = "running"
    BRAKING = "braking"
    FAULT = "fault"


POLICY_STAGES = (Stage.REDUCED, Stage.FULL)


class Supervisor:
    def __init__(self, last_epoch: int) -> None:
        self.epoch = last_epoch
        self.state, self.stage = State.IDLE, Stage.FULL
        self.cause: Cause | None = None
        self.reason = "Not armed."

    @property
    def commands(self) -> bool:
        """Whether the robot is ours: it is being moved, held or braked."""
        return self.state in (State.RUNNING, State.BRAKING) and self.stage is not Stage.SHADOW

    @property
    def at_rest_after_stop(self) -> bool:
        return self.cause is not None and self.state is not State.BRAKING

    @property
    def faulted(self) -> bool:
        return self.cause is not None and EVENTS[self.cause].effect(self.stage) is Effect.FAULT

    @property
    def message(self) -> str:
        return EVENTS[self.cause].message if self.cause else ""

    def arm(self, stage: Stage) -> None:
        """A new epoch, so that nothing from before is executed."""
        self.epoch += 1
        self.state, self.stage, self.cause, self.reason = State.RUNNING, stage, None, ""

    def shift(self, stage: Stage) -> bool:
        """Between reduced and full speed, without stopping. False if that is not the change."""
        running = self.state is State.RUNNING and self.stage is not stage
        if shifts := running and self.stage in POLICY_STAGES and stage in POLICY_STAGES:
            self.stage = stage
        return shifts

    def report(self, cause: Cause, reason: str) -> Effect:
        """The first cause is the one that is kept."""
        if self.state is not State.RUNNING:
            return Effect.IGNORE
        if (effect := EVENTS[cause].effect(self.stage)).stops:
            self.state, self.cause, self.reason = State.BRAKING, cause, reason
        return effect

    def came_to_rest(self) -> None:
        if self.state is State.BRAKING:
            self.state = State.FAULT if self.faulted else State.IDLE
