"""A policy against the simulated robot, on simulated time and without ROS."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from sim2real_bridge.checks.offline import sound_policy
from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.quantities import to_ns
from sim2real_bridge.dynamics.kinematics import Kinematics
from sim2real_bridge.frames.tree import RecordedTree
from sim2real_bridge.observation.readings import Reading
from sim2real_bridge.policy.interface import Policy
from sim2real_bridge.sim.compliant_robot import CompliantRobot
from sim2real_bridge.sim.drivers import BridgeDriver, Driver, Robot
from sim2real_bridge.sim.robot import SimRobot
from sim2real_bridge.sim.rollout import Rollout
from sim2real_bridge.sim.task import ReachTask
from sim2real_bridge.sim.timer import Timer

CAMERA_PERIOD_NS = to_ns(1 / 30)
ARMING_PATIENCE_S = 1.0
DEFAULT_DURATION_S = 10.0


class Simulation:
    """`constants` are readings that never change, by source. They go before the task's goals."""

    def __init__(
        self,
        deployment: Deployment,
        driver: type[Driver] = BridgeDriver,
        constants: Mapping[str, Reading] | None = None,
        policy: Policy | None = None,
        checked: bool = True,
    ) -> None:
        if checked and policy is None:
            policy = sound_policy(deployment)
        self.deployment, self._constants = deployment, constants or {}
        settings = deployment.parameters.task
        wants_task = settings is not None and settings.source not in self._constants
        self.task = ReachTask(deployment) if wants_task else None
        self.robot: Robot = (CompliantRobot if deployment.is_compliant else SimRobot)(deployment)
        self._tree = deployment.urdf and Kinematics(deployment.urdf, deployment.joints)
        self.driver = driver(deployment, self.robot, self._tree or RecordedTree(), policy)
        self.rollout = Rollout(deployment.limits)
        self._camera_timer = Timer(CAMERA_PERIOD_NS, self.robot.now_ns)

    def step(self) -> str:
        """Advance by one step of the robot. Returns the reason once the driver has stopped."""
        robot, task = self.robot, self.task
        if self._camera_timer.fires(robot.now_ns):
            if self._tree:
                self._tree.move(robot.position)
            for source, reading in self._constants.items():
                self.driver.sense(source, replace(reading, stamp_ns=robot.now_ns))
            if task:
                self.driver.sense(task.settings.source, task.reading(robot.now_ns))
        if recorder := self.driver.recorder:
            recorder.joints(robot.joint_reading, robot.now_ns)
            recorder.sensors(robot.plant.data, robot.now_ns)
            if isinstance(robot, SimRobot):
                recorder.reference(self.driver.commanded, robot.now_ns)
        stopped = self.driver.step()
        robot.step()
        error_m = 0.0
        if task:
            error_m = task.observe(robot.now_ns, robot.position, robot.velocity)
        self.rollout.record(robot.now_ns, self.driver.commanded, error_m)
        return stopped or (
            "The robot fell." if isinstance(robot, CompliantRobot) and robot.has_fallen else ""
        )

    def start(self) -> list[str]:
        """Arm as soon as the checks pass. Returns what prevented it."""
        parameters = self.deployment.parameters
        inference_s = parameters.sim.inference_delay_s + parameters.runner.added_delay_s
        for _ in range(to_ns(ARMING_PATIENCE_S + inference_s) // self.robot.step_ns):
            if not (blockers := self.driver.start()):
                break
            self.step()
        self.rollout = Rollout(self.deployment.limits)
        return blockers

    def run(self, duration_s: float | None = None) -> Rollout:
        """For `duration_s`, or else until the task is over."""
        robot, task = self.robot, self.task
        blockers, rollout = self.start(), self.rollout
        duration_ns = to_ns(duration_s or 0) or (task.duration_ns if task else 0)
        end_ns = robot.now_ns + (duration_ns or to_ns(DEFAULT_DURATION_S))
        if task:
            rollout.scores, rollout.goals = task.scores, task.goals_within(end_ns - robot.now_ns)
            task.start_ns = robot.now_ns
        if blockers:
            rollout.fault = f"Arming was refused. {' '.join(blockers)}"
        while robot.now_ns < end_ns and not rollout.fault:
            rollout.fault = self.step()
        if isinstance(self.driver, BridgeDriver):
            relay = self.driver.relay
            rollout.interventions = relay.counts.interventions
            rollout.latency = self.driver.normalizer.latency.estimates()
            rollout.prediction = self.driver.normalizer.foresight.description
            rollout.underruns = relay.counts.underruns
            rollout.fault = rollout.fault or relay.supervisor.reason
        return rollout

    def record(
        self, file: Path, duration_s: float | None = None, more_sensors: Sequence[str] = ()
    ) -> Rollout:
        """Run, and write a trace. Without a task, only a fault labels it."""
        from sim2real_bridge.sim.recorder import SimRecorder  # rosbags is slow to import

        recorder = self.driver.recorder = SimRecorder(
            file, self.deployment, self.robot.plant.model, more_sensors
        )
        with closing(recorder.writer) as writer:
            rollout = self.run(duration_s)
            cause = isinstance(self.driver, BridgeDriver) and self.driver.relay.supervisor.cause
            writer.note_outcome(
                success=rollout.summary()["success"] if rollout.goals or rollout.fault else None,
                termination=cause.value if cause else "fault" if rollout.fault else "finished",
                reason=rollout.fault,
            )
        return rollout
