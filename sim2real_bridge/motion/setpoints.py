"""Commands for compliant joints, bounded in position, slew and the torque that they imply."""

from dataclasses import dataclass

import numpy as np

from sim2real_bridge.contract.limits import Limits
from sim2real_bridge.contract.quantities import Array, Mask, within
from sim2real_bridge.motion.limiter import TOLERANCE


@dataclass(frozen=True)
class Setpoints:
    """torque = stiffness * (position - q) - damping * dq, from `stamp_ns` on."""

    epoch: int
    stamp_ns: int
    timeout_ns: int  # after which the driver must drop the stiffness by itself
    position: Array
    stiffness: Array
    damping: Array


def slew(previous: Array, target: Array, max_speed: Array, step_s: float) -> tuple[Array, Mask]:
    """Move from the previous command toward `target`; also say which joints were held back.

    A non-finite target holds position.
    """
    reach = max_speed * step_s
    wanted = np.where(np.isfinite(target), target, previous)
    command = within(wanted, previous - reach, previous + reach)
    return command, ~(np.abs(command - target) <= TOLERANCE)


def bound_setpoint(
    target: Array,
    previous: Array,
    elapsed_s: float,
    travel: Array,
    stiffness: Array,
    limits: Limits,
) -> tuple[Array, dict[str, Mask]]:
    """The setpoint to send, and which joints each limit held back.

    `travel` is (2, joints): where each joint was last measured, and where its speed will have
    taken it. The spring's torque is within the limit somewhere along that way. If the joint is
    pushed away faster than the slew limit, the slew limit wins; the position limits always do.
    """
    reach = limits.effort / np.maximum(stiffness, TOLERANCE)
    gentle = np.clip(target, travel.min(axis=0) - reach, travel.max(axis=0) + reach)
    inside = np.clip(gentle, limits.min_position, limits.max_position)
    setpoint, too_fast = slew(previous, inside, limits.velocity, elapsed_s)
    return setpoint, {
        "effort": gentle != target,
        "position": inside != gentle,
        "velocity": too_fast,
    }
