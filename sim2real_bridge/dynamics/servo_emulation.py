"""Lets a policy drive the servo it was trained on, while a stiff arm follows that servo.

The model has no latency, so the policy behaves as in training. Its clock runs slower than the
robot's wherever the arm could not keep up, which preserves the path and changes only the pace.
"""

import numpy as np

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.contract.limits import Limits
from sim2real_bridge.contract.quantities import Array, to_ns, to_s
from sim2real_bridge.dynamics.model import ServoModel

OFFSET_FILTER_GAIN = 0.1  # per policy tick
LIMIT_SHARE = 0.95  # the rest lets the arm catch up
MAX_LEAD_RAD = 0.3
PREVIEW_S = 0.1  # of path that the relay sees ahead of what it commits
HISTORY_S = 0.2
STRETCHES = 1.05 ** np.arange(200)
MIN_INERTIA = 1e-5  # less is what a link without <inertial> compiles to


class ServoEmulator:
    def __init__(self, deployment: Deployment) -> None:
        contract, servo = deployment.contract, deployment.contract.servo
        assert servo is not None
        if contract.action.horizon > 1:
            problem = "only a single-step policy can drive an emulated servo. Remove this section."
            raise FileError(deployment.contract_file, "servo", problem)
        urdf = deployment.require_urdf("emulating the contract's servo")
        self._period_ns = contract.period_ns
        self._model = ServoModel(urdf, contract.joints, to_s(self._period_ns))
        inertia = self._model.inertia + contract.per_joint(servo.armature)
        if inertia.min() < MIN_INERTIA:
            joint = contract.joints[inertia.argmin()]
            problem = "moves no mass, so its servo cannot be emulated. Give its link an <inertial>."
            raise FileError(urdf.file, f"joint {joint}", problem)
        self._model.take_trained_servo(deployment)
        self._max_lead = MAX_LEAD_RAD * deployment.tolerance_scale
        self._lead_ns = to_ns(deployment.parameters.motion.commit_s + PREVIEW_S)
        self.reset(contract.default_pose(), np.zeros(len(contract.joints)), 0)

    def reset(self, commanded: Array, offset: Array, now_ns: int) -> None:
        """Start at rest where the robot is commanded to be; it measures `offset` more."""
        self._model.reset(commanded)
        self._offset = offset
        self._due_ns = [now_ns, now_ns + self._lead_ns]
        self._path = [commanded, commanded]
        self._path_velocity = np.zeros_like(commanded)

    def is_due(self, now_ns: int, commanded: Array) -> bool:
        """False while the model must wait for the arm."""
        if self._due_ns[-1] > now_ns + self._lead_ns + self._period_ns:
            return False
        if self._due_ns[-1] <= now_ns + self._lead_ns - to_ns(PREVIEW_S):
            return True  # without a path the arm would brake, and never catch up
        return bool(np.all(np.abs(self._sample(now_ns, np.zeros(1)) - commanded) <= self._max_lead))

    def observe(self, offset: Array) -> tuple[Array, Array]:
        """Position and velocity for the policy. `offset` is measured minus commanded position."""
        self._offset = self._offset + OFFSET_FILTER_GAIN * (offset - self._offset)
        return self._model.position + self._offset, self._model.velocity

    def advance(self, target: Array, now_ns: int, limits: Limits, speed_scale: float) -> None:
        """Run the model for one policy period, and schedule that stretch for the arm."""
        self._model.step(target - self._offset, self._model.substeps)
        position = self._model.position
        travel = position - self._path[-1]
        # A late reply stretches the step, so that the arm slows down rather than stutters.
        shortest_ns = max(self._period_ns / speed_scale, now_ns + self._lead_ns - self._due_ns[-1])
        durations_s = to_s(shortest_ns) * STRETCHES[:, None]
        velocities = travel / durations_s
        fits = (np.abs(velocities) <= LIMIT_SHARE * speed_scale * limits.velocity) & (
            np.abs(velocities - self._path_velocity) <= limits.acceleration * durations_s
        )
        choice = int(np.append(fits.all(axis=1)[:-1], True).argmax())
        self._path_velocity = velocities[choice]
        self._due_ns.append(self._due_ns[-1] + to_ns(durations_s[choice, 0]))
        self._path.append(position)
        while self._due_ns[1] < now_ns - to_ns(HISTORY_S):
            del self._due_ns[0], self._path[0]

    def schedule(self, now_ns: int, max_rows: int) -> Array:
        """The arm's path from `now_ns`, one row for each policy period."""
        rows = min(max((self._due_ns[-1] - now_ns) // self._period_ns + 1, 2), max_rows)
        return self._sample(now_ns, np.arange(rows) * float(self._period_ns))

    def _sample(self, now_ns: int, offsets_ns: Array) -> Array:
        due_ns = [due - now_ns for due in self._due_ns]
        return np.stack([np.interp(offsets_ns, due_ns, q) for q in np.transpose(self._path)], 1)
