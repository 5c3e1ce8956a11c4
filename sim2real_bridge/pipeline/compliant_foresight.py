"""Compliant joints go where their dynamics take them, so a model is rolled forward."""

from collections import deque
from dataclasses import replace
from pathlib import Path

import numpy as np

from sim2real_bridge.contract import terms
from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.contract.files import resolve
from sim2real_bridge.contract.identified import load_identified
from sim2real_bridge.contract.parameters import JointModel
from sim2real_bridge.contract.quantities import Array, to_ns
from sim2real_bridge.dynamics.delay_search import DelaySearch
from sim2real_bridge.dynamics.prediction import BaseState, Predictor, Targets
from sim2real_bridge.dynamics.servoed_robot import ServoedRobot, full_model, lone_joints
from sim2real_bridge.motion.chunk import ActionChunk
from sim2real_bridge.motion.setpoints import Setpoints
from sim2real_bridge.observation.joints import Joints
from sim2real_bridge.observation.latency import LatencyBudget
from sim2real_bridge.observation.moment import Moment
from sim2real_bridge.observation.readings import Reading
from sim2real_bridge.pipeline.foresight import Foresight

BASE_TERMS = (
    terms.AngularVelocity,
    terms.LinearVelocity,
    terms.ProjectedGravity,
    terms.Orientation,
)
SEND_MARGIN_NS = to_ns(0.001)
SCORE_GAIN = 0.02
WORSE_BY = 1.2
STILL_RAD = 0.01  # errors under this are sensor noise, and say nothing about the model


def base_sources(deployment: Deployment) -> tuple[list[str], str]:
    """The IMU and odometry sources that only describe how the base moves, and its frame."""
    contract = deployment.contract
    names = [
        name
        for name, source in contract.sources.items()
        if source.type in ("imu", "odometry")
        and all(isinstance(t, BASE_TERMS) for t in contract.terms if name in t.source_names)
    ]
    frames = (t.frame for t in contract.terms if isinstance(t, BASE_TERMS) and t.source in names)
    return names, next(frames, "")


class CompliantForesight(Foresight):
    def __init__(self, deployment: Deployment, latency: LatencyBudget) -> None:
        super().__init__(deployment, latency)
        self._base_sources, self._frame = base_sources(deployment)
        robot, self._model_name = self._choose_model() if self._enabled else (None, "off")
        self.predictor = Predictor(robot, self._frame) if robot else None
        self.reset()

    def reset(self) -> None:
        self.targets, self.description = Targets(), self._model_name
        self._due_ns = 0
        # Guesses waiting to be judged: their time, the predicted and the then measured position.
        self._guesses: deque[tuple[int, Array, Array]] = deque(maxlen=100)
        self._errors = np.zeros(2)
        if self.predictor:
            self.predictor.snapshot, self.delay_search = None, DelaySearch(self.predictor)

    def accepts(self, command: Setpoints) -> bool:
        return command.position.shape == (self._count,) and bool(command.stiffness.any())

    def on_commands(self, command: Setpoints) -> None:
        self.targets.put(command.stamp_ns, command.position)

    def sent(self, now_ns: int) -> Array | None:
        return self.targets.values[-1] if self.targets.values else None

    def on_action(self, action: ActionChunk, now_ns: int) -> None:
        """Counts on the action until the relay says what it made of it."""
        if self.targets.values and action.stamp_ns > max(self.targets.times_ns[-1], now_ns):
            self.targets.put(action.stamp_ns, action.positions[0])

    def expect(self, measured: Moment, tick: int) -> tuple[Moment, int]:
        joints, now_ns, predictor = measured.joints, measured.now_ns, self.predictor
        if predictor is None:
            return measured, measured.aligned_ns or now_ns
        # Waiting for the slowest replies turns jitter into a constant delay.
        # A rare stall is not waited for: that would slow every action, to save one.
        turnaround, period_ns = (
            self._latency.turnaround.estimate,
            self._deployment.contract.period_ns,
        )
        wait_ns = min(turnaround.p99_ns, (3 * turnaround.p50_ns + period_ns) // 2) + SEND_MARGIN_NS
        self._due_ns = due_ns = max(now_ns + wait_ns, self._due_ns + 1)
        actuator = self._latency.actuator.estimate
        position = joints.position[: self._count]
        velocity = measured.sensors.joints.require(joints.velocity, "velocity", slice(self._count))
        base = self._base(measured) if predictor.robot.floats else None
        last = predictor.snapshot
        state = predictor.measure(
            joints.stamp_ns, position, velocity, base, self.targets, actuator.p50_ns
        )
        if self._measures:
            guess_ns = actuator.p50_ns if actuator.trusted else None
            if (
                delay_ns := self.delay_search.step(last, state, self.targets, guess_ns)
            ) is not None:
                self._latency.actuator.add(delay_ns)
        effect_ns = max(due_ns + actuator.p50_ns - self._uncompensated_ns, joints.stamp_ns)
        ahead = predictor.roll(state, effect_ns, self.targets, actuator.p50_ns)
        if not self._helps(joints, effect_ns, ahead[0]):
            return measured, now_ns
        predicted = (
            dict.fromkeys(self._base_sources, self._base_reading(joints.stamp_ns)) if base else {}
        )
        return replace(measured, joints=joints.with_commanded(*ahead), predicted=predicted), due_ns

    def _choose_model(self) -> tuple[ServoedRobot | None, str]:
        deployment, file = self._deployment, self._deployment.parameters.robot.mujoco_model
        floats = any(s.type in ("imu", "odometry") for s in deployment.contract.sources.values())
        if floats and not file:
            # Without the ground's forces, a leg's prediction is worse than none.
            return None, "none: a floating base needs robot.mujoco_model"
        known = [
            deployment.parameters.model.get(joint, JointModel()) for joint in deployment.joints
        ]
        robot, name = full_model(deployment, file), "the full model"
        if robot is None and all(joint.inertia for joint in known):
            robot, name = (
                lone_joints(deployment.joints, np.array([j.inertia for j in known])),
                "lone joints",
            )
        if robot is None:
            return None, "none: give robot.mujoco_model, robot.urdf or each joint's inertia"
        if robot.floats and not self._frame:
            problem = "has a floating base, but the contract has no IMU to say how it moves."
            raise FileError(file, "", f"{problem} Fix the base, or set robot.prediction to none.")
        ratios = np.array([[joint.stiffness_ratio, joint.damping_ratio] for joint in known]).T
        robot.set_gains(*ratios * deployment.servo_gains())
        if (identified := deployment.parameters.robot.identified) and name != "lone joints":
            bodies = load_identified(resolve(identified, Path.cwd())).bodies
            robot.scale_masses({body: found.mass_ratio.value for body, found in bodies.items()})
        return robot, name

    def _base(self, moment: Moment) -> BaseState:
        sources = self._deployment.contract.sources
        by_type = {sources[name].type: name for name in self._base_sources}
        turning, odometry = by_type.get("imu") or by_type["odometry"], by_type.get("odometry")
        return BaseState(
            moment.attitude(turning, self._frame),
            moment.vector(turning, "angular", self._frame),
            moment.velocity(odometry, self._frame, at=self._frame) if odometry else None,
        )

    def _base_reading(self, stamp_ns: int) -> Reading:
        assert self.predictor is not None
        base = self.predictor.base()
        assert base.linear is not None
        parts = {
            "orientation": base.attitude.as_quat(),
            "angular": base.angular,
            "linear": base.linear,
        }
        return Reading(stamp_ns, self._frame, parts, child_frame=self._frame)

    def _helps(self, joints: Joints, effect_ns: int, predicted: Array) -> bool:
        """Whether past predictions came nearer the truth than the readings they started from."""
        position, guesses = joints.position[: self._count], self._guesses
        half_period_ns = self._deployment.contract.period_ns // 2
        while guesses and guesses[0][0] <= joints.stamp_ns + half_period_ns:
            time_ns, *then = guesses.popleft()
            actual = position + joints.velocity[: self._count] * (time_ns - joints.stamp_ns) * 1e-9
            errors = np.minimum(
                np.nan_to_num(np.linalg.norm(then - actual, axis=1), nan=np.inf), 10.0
            )
            self._errors += SCORE_GAIN * (errors - self._errors)
        guesses.append((effect_ns, predicted, position))
        helps = (
            np.isfinite(predicted).all()
            and self._errors[0] <= WORSE_BY * self._errors[1] + STILL_RAD
        )
        self.description = (
            self._model_name if helps else f"none: {self._model_name} predicts worse than that"
        )
        return bool(helps)
