"""What one joint's history shows: overload, stall and oscillation.

Plain floats, because a few comparisons for each joint cost less than one call to NumPy.
"""

import math
from collections.abc import Iterator

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.quantities import Array, Mask, to_ns, to_s
from sim2real_bridge.observation.joints import Joints
from sim2real_bridge.safety.events import Cause, Objection

STILL_RAD = 0.005
STALL_EFFORT_SHARE = 0.9


class _Lasting:
    """For how long something has been true without a break."""

    def __init__(self) -> None:
        self._since_ns: int | None = None

    def exceeds(self, holds: bool, now_ns: int, longest_ns: int) -> bool:
        if not holds:
            self._since_ns = None
            return False
        if self._since_ns is None:
            self._since_ns = now_ns
        return now_ns - self._since_ns >= longest_ns


class _Joint:
    def __init__(self, position: float, command: float, now_ns: int) -> None:
        self.overload, self.stall = _Lasting(), _Lasting()
        self.still_at, self.command_then = position, command
        self._extreme, self._direction = position, 1.0
        self._turned_ns = self._shaking_since_ns = now_ns

    def shaking_ns(self, position: float, now_ns: int, swing: float, half_period_ns: int) -> int:
        """For how long every swing has been large and quick."""
        onward = self._direction * (position - self._extreme)
        if onward > 0:
            self._extreme = position
        elif -onward >= swing:
            if now_ns - self._turned_ns > half_period_ns:
                self._shaking_since_ns = now_ns
            self._extreme, self._direction, self._turned_ns = position, -self._direction, now_ns
        return self._turned_ns - self._shaking_since_ns


class JointGuards:
    def __init__(self, deployment: Deployment, followers: Mask) -> None:
        """Only `followers` can stall."""
        self._names, self._followers = deployment.joints, followers.tolist()
        self._scale = deployment.tolerance_scale.tolist()
        self._continuous = deployment.continuous.tolist()
        self._stiffness = deployment.servo_gains()[0].tolist() if deployment.is_compliant else None
        self._joints: list[_Joint] = []
        self.tune(deployment)

    def tune(self, deployment: Deployment) -> None:
        self._guards, self._max_effort = (
            deployment.parameters.guards,
            deployment.limits.effort.tolist(),
        )

    def clear(self) -> None:
        self._joints = []

    def unknown_efforts(self, joints: Joints) -> Iterator[Objection]:
        for name, effort, limit in zip(
            self._names, joints.effort.tolist(), self._max_effort, strict=False
        ):
            if self._stiffness is None and limit < math.inf and not math.isfinite(effort):
                fix = f"Make the driver publish it, or remove limits.{name}.effort."
                yield Cause.EFFORT, f"The joint states give no effort for '{name}'. {fix}"

    def objections(self, joints: Joints, commanded: Array) -> Iterator[Objection]:
        """Call it on every step while the robot is commanded."""
        yield from self.unknown_efforts(joints)
        guards, now_ns = self._guards, joints.stamp_ns
        overload_ns, stall_ns = to_ns(guards.max_overload_s), to_ns(guards.max_stall_s)
        half_period_ns, shaking_ns = (
            to_ns(0.5 / guards.oscillation_hz),
            to_ns(guards.max_oscillation_s),
        )
        positions, commands, efforts = (
            joints.position.tolist(),
            commanded.tolist(),
            joints.effort.tolist(),
        )
        for index, command in enumerate(commands):
            name, scale, position = self._names[index], self._scale[index], positions[index]
            if self._continuous[index]:
                position = command + math.remainder(position - command, math.tau)
            if index == len(self._joints):
                self._joints.append(_Joint(position, command, now_ns))
            joint, limit = self._joints[index], self._max_effort[index]
            overloaded = self._stiffness is None and abs(efforts[index]) > limit
            if joint.overload.exceeds(overloaded, now_ns, overload_ns):
                yield (
                    Cause.EFFORT,
                    f"'{name}' reports an effort of {efforts[index]:.4g}, over its limit of "
                    f"{limit:g}. Check for a collision, or too heavy a payload.",
                )
            if joint.stall.exceeds(self._is_blocked(index, position, command), now_ns, stall_ns):
                yield (
                    Cause.STALL,
                    f"'{name}' has stood at {position:.3f} for {guards.max_stall_s:g} s, though it "
                    f"is sent to {command:.3f}. Check for an obstacle, a brake or a dead drive.",
                )
            swing = guards.oscillation_rad * scale
            if (
                lasted_ns := joint.shaking_ns(position, now_ns, swing, half_period_ns)
            ) >= shaking_ns:
                yield (
                    Cause.OSCILLATION,
                    f"'{name}' has swung by over {swing:g} at {guards.oscillation_hz:g} Hz or more "
                    f"for {to_s(lasted_ns):.1f} s. Check the loop's delay and the servo's gains.",
                )

    def _is_blocked(self, index: int, position: float, command: float) -> bool:
        joint, scale = self._joints[index], self._scale[index]
        if not self._followers[index] or abs(position - joint.still_at) > STILL_RAD * scale:
            joint.still_at, joint.command_then = position, command
            return False
        if self._stiffness is not None:
            effort = self._stiffness[index] * abs(command - position)
            return bool(effort >= STALL_EFFORT_SHARE * self._max_effort[index])
        # Both, so that neither a sagging joint nor one whose command came back to it is blamed.
        gap = min(abs(command - joint.command_then), abs(command - position))
        return bool(gap >= self._guards.stall_rad * scale)
