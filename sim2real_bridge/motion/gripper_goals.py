"""Which samples of a gripper's command become goals. Each goal pre-empts the one before."""

GOAL_STEP_RAD = 0.01
STILL_RAD = 1e-5


class GripperGoals:
    def __init__(self, tolerance_scale: float) -> None:
        self._scale = tolerance_scale
        self._goal: float | None = None
        self.start(0.0)

    def start(self, position: float) -> None:
        """Nothing is sent until the command moves, so that arming lets go of nothing."""
        self._previous, self._pending = position, False

    def is_goal(self, position: float) -> bool:
        previous, self._previous = self._previous, position
        moving = abs(position - previous) > STILL_RAD * self._scale
        self._pending |= moving
        if moving and self._goal is not None:
            # After arming, the way from the held object back to the old goal would ease the grip.
            gap = abs(position - self._goal)
            if gap < max(abs(previous - self._goal), GOAL_STEP_RAD * self._scale):
                return False
        if due := self._pending:
            self._goal, self._pending = position, moving
        return due
