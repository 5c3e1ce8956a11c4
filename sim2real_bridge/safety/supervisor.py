"""Whether the relay may command the robot. A fault latches until someone arms it again."""

from enum import Enum


class State(str, Enum):
    IDLE = "idle"
    RUNNING = "running"
    BRAKING = "braking"
    FAULT = "fault"


class Cause(str, Enum):
    """Why the robot was stopped."""

    REQUESTED = "requested"
    JOINT_STATES = "joint_states"
    CONTROLLER = "controller"
    FOLLOWING_ERROR = "following_error"
    FRAMES = "frames"
    OBSERVATION = "observation"
    POLICY = "policy"
    INVALID_ACTION = "invalid_action"
    NO_ACTION = "no_action"
    INTERVENTIONS = "interventions"
    RELAY_STALLED = "relay_stalled"
    CLOCK = "clock"


class Supervisor:
    def __init__(self, last_epoch: int) -> None:
        self.epoch = last_epoch
        self.state = State.IDLE
        self.cause: Cause | None = None
        self.reason = "Not armed."

    @property
    def at_rest_after_stop(self) -> bool:
        return self.cause is not None and self.state is not State.BRAKING

    def arm(self) -> None:
        self.epoch += 1
        self.state, self.cause, self.reason = State.RUNNING, None, ""

    def stop(self, cause: Cause, reason: str) -> None:
        """The first cause is the one that is kept."""
        if self.state is State.RUNNING:
            self.state, self.cause, self.reason = State.BRAKING, cause, reason

    def came_to_rest(self) -> None:
        if self.state is State.BRAKING:
            self.state = State.IDLE if self.cause is Cause.REQUESTED else State.FAULT
