"""Two ways from a policy to the simulated robot: through the bridge, or raw."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.outputs import Output
from sim2real_bridge.contract.quantities import Array, to_ns
from sim2real_bridge.frames.transform import TransformTree
from sim2real_bridge.motion.chunk import ActionChunk
from sim2real_bridge.motion.setpoints import Setpoints
from sim2real_bridge.motion.spline import Spline
from sim2real_bridge.observation.readings import Reading
from sim2real_bridge.pipeline.compliant_relay import CompliantRelay
from sim2real_bridge.pipeline.frame_checker import FrameChecker
from sim2real_bridge.pipeline.normalizer import Normalizer, Observation
from sim2real_bridge.pipeline.relays import make_relay
from sim2real_bridge.pipeline.runner import Runner
from sim2real_bridge.pipeline.stiff_relay import StiffRelay
from sim2real_bridge.policy.interface import Policy
from sim2real_bridge.safety.events import Stage
from sim2real_bridge.sim.camera import camera_info
from sim2real_bridge.sim.compliant_robot import CompliantRobot
from sim2real_bridge.sim.controller import Trajectory
from sim2real_bridge.sim.delay_line import Delay
from sim2real_bridge.sim.robot import SimRobot
from sim2real_bridge.sim.timer import Timer

if TYPE_CHECKING:
    from sim2real_bridge.sim.recorder import SimRecorder

Robot = SimRobot | CompliantRobot
FOR_EVER_NS = 2**62


class SlowRunner:
    """One inference at a time, each taking `sim.inference_delay_s`. The newest request waits."""

    def __init__(self, deployment: Deployment, policy: Policy | None) -> None:
        self.runner = Runner(deployment, policy)
        self.waiting: Observation | None = None
        sim, added_s = deployment.parameters.sim, deployment.parameters.runner.added_delay_s
        self._delay = Delay(
            sim.inference_delay_s + added_s, sim.jitter, np.random.default_rng([sim.seed, 3])
        )
        self._busy: tuple[int, int, Observation] | None = None

    def replies(self, now_ns: int) -> Iterator[tuple[Observation, ActionChunk]]:
        while self._busy or self.waiting:
            if self.waiting and not self._busy:
                self._busy, self.waiting = (now_ns, self._delay.at(now_ns), self.waiting), None
            assert self._busy is not None
            start_ns, duration_ns, observation = self._busy
            if now_ns < start_ns + duration_ns:
                return
            self._busy = None
            if chunk := self.runner.step(observation):
                yield observation, replace(chunk, inference_ns=duration_ns)


class Driver:
    """Feeds a normalizer and a runner from the simulated robot."""

    WATCHED = True
    recorder: "SimRecorder | None" = None

    def __init__(
        self,
        deployment: Deployment,
        robot: Robot,
        tree: TransformTree,
        policy: Policy | None = None,
    ) -> None:
        self._deployment, self._robot = deployment, robot
        self.normalizer = Normalizer(deployment, tree, self.WATCHED)
        self._inference = SlowRunner(deployment, policy)
        self._policy_timer = Timer(deployment.contract.period_ns, robot.now_ns)

    @property
    def commanded(self) -> Array:
        return self._robot.commanded

    def sense(self, source: str, reading: Reading) -> None:
        self.normalizer.sensors.sources[source].add(reading)
        if self.recorder:
            self.recorder.source(source, reading, self._robot.now_ns)

    def start(self) -> list[str]:
        """Try to take control. Returns what prevents it."""
        return []

    def step(self) -> str:
        """Act on the robot's present step. Returns the reason once it has stopped for good."""
        raise NotImplementedError

    def _tick(self) -> bool:
        """Run the normalizer, if it is due."""
        robot, normalizer = self._robot, self.normalizer
        due = self._policy_timer.fires(robot.now_ns) or normalizer.overdue
        if due or self._deployment.contract.aligned_sources:
            normalizer.sensors.joints.add(robot.joint_reading)
            if isinstance(robot, CompliantRobot) and robot.plant.floats:
                reading = robot.base_reading()
                for source in robot.base_sources:
                    self.sense(source, reading)
        if due and (observation := normalizer.step(robot.now_ns)):
            self._inference.waiting = observation
            normalizer.requests.note_preprocessing(0)  # simulated time stands still meanwhile
            if self.recorder:
                self.recorder.observation(observation, normalizer, robot.now_ns)
        return due


class BridgeDriver(Driver):
    """The four nodes' step objects, wired as the launch file wires the nodes."""

    def __init__(
        self,
        deployment: Deployment,
        robot: Robot,
        tree: TransformTree,
        policy: Policy | None = None,
    ) -> None:
        super().__init__(deployment, robot, tree, policy)
        self.relay = make_relay(deployment)
        self._sampled = [
            (s, Timer(s.period_ns, robot.now_ns)) for s in deployment.sinks if s.is_sampled
        ]
        self._checker = FrameChecker(deployment, tree)
        self._relay_timer = Timer(self.relay.step_ns, robot.now_ns)
        self._verdict_timer = Timer(to_ns(0.1), robot.now_ns)

    def sense(self, source: str, reading: Reading) -> None:
        super().sense(source, reading)
        self._checker.readings[source] = reading
        if intrinsics := self._deployment.contract.sources[source].intrinsics:
            self._checker.camera_infos[source] = camera_info(intrinsics, reading.frame)

    @property
    def commanded(self) -> Array:
        """For a sampled output this is the curve that was sampled, not its steps."""
        position = self._robot.commanded.copy()
        if self._sampled and (curve := self.relay.commanded(self._robot.now_ns)) is not None:
            for sink, _ in self._sampled:
                position[sink.columns] = curve[sink.columns]
        return position

    def tune(self, deployment: Deployment) -> None:
        self.relay.tune(deployment)
        self.normalizer.tune(deployment)

    def start(self, stage: Stage = Stage.FULL) -> list[str]:
        self.relay.on_deadman(True, self._robot.now_ns)
        self.relay.arm(self._robot.now_ns, self._relay_timer.next_ns, stage)
        return self.relay.blockers

    def step(self) -> str:
        now_ns, relay, normalizer = self._robot.now_ns, self.relay, self.normalizer
        runner = self._inference.runner
        relay.on_deadman(True, now_ns)  # nobody is in danger here
        self._deliver_actions(now_ns)
        if self._tick():
            self._deliver_actions(now_ns)
        if self._verdict_timer.fires(now_ns):
            relay.on_verdict("frame_checker", self._checker.problems(now_ns), now_ns)
        relay.on_verdict(
            "observation_normalizer",
            normalizer.problems,
            now_ns,
            normalizer.warnings,
            normalizer.cause,
        )
        relay.on_verdict("policy_runner", runner.problems, now_ns, runner.warnings)
        if self._relay_timer.fires(now_ns):
            self._step_relay(now_ns, False)
        if isinstance(relay, StiffRelay) and isinstance(self._robot, SimRobot):
            for sink, timer in self._sampled:
                if timer.fires(now_ns) and (values := relay.sample(sink, now_ns)) is not None:
                    self._robot.hold(values, sink)
        if self.recorder:
            self.recorder.status(relay, normalizer, now_ns)
        return relay.supervisor.reason if relay.supervisor.at_rest_after_stop else ""

    def _deliver_actions(self, now_ns: int) -> None:
        for observation, action in self._inference.replies(now_ns):
            if self.recorder:
                self.recorder.action(action, now_ns)
            emulated = self.normalizer.on_action(action, now_ns)
            chunk = emulated if observation.emulated else action
            if chunk and self.relay.on_chunk(chunk, now_ns):
                self._step_relay(now_ns, True)

    def _step_relay(self, now_ns: int, for_chunk: bool) -> None:
        relay, robot, supervisor = self.relay, self._robot, self.relay.supervisor
        if not relay.is_due(now_ns, for_chunk):
            return
        relay.robot.joints.add(robot.joint_reading)
        if isinstance(relay, CompliantRelay) and isinstance(robot, CompliantRobot):
            for setpoints in relay.step(now_ns):
                robot.command(setpoints)
                self._tell(setpoints.epoch, setpoints, now_ns)
        elif isinstance(relay, StiffRelay) and isinstance(robot, SimRobot):
            for watch in relay.robot.controllers:
                watch.on_state(robot.reference_reading(watch.sink))
            if proposal := relay.step(now_ns, for_chunk):
                for sink in self._deployment.sinks:
                    if not sink.is_sampled:
                        window = proposal.window.of(sink.columns)
                        robot.command(
                            Trajectory(window.stamp_ns, window.offsets_ns, window.values), sink
                        )
                relay.sent(proposal)
                if supervisor.stage is not Stage.START_POSE:
                    self._tell(supervisor.epoch, proposal.command, now_ns, relay.speed_scale)
        if relay.shadowed is not None:
            self._tell(supervisor.epoch, None, now_ns)

    def _tell(
        self, epoch: int, command: Spline | Setpoints | None, now_ns: int, speed_scale: float = 1.0
    ) -> None:
        self.normalizer.on_commands(epoch, command, now_ns, speed_scale)
        if self.recorder:
            self.recorder.commands(epoch, command, now_ns, speed_scale)


class RawDriver(Driver):
    """The usual way: one point in each message, with no limits and no prediction.

    Rows that fell due during inference are skipped, as good deployments do.
    """

    WATCHED = False

    def __init__(
        self,
        deployment: Deployment,
        robot: Robot,
        tree: TransformTree,
        policy: Policy | None = None,
    ) -> None:
        super().__init__(deployment, robot, tree, policy)
        self._chunk: ActionChunk | None = None
        self.normalizer.begin(epoch=1)

    def step(self) -> str:
        now_ns = self._robot.now_ns
        arrived = self._take_replies(now_ns)
        ticked = self._tick()
        arrived |= self._take_replies(now_ns)
        if (chunk := self._chunk) and (arrived or (ticked and len(chunk.positions) > 1)):
            # The row that should be reached one period from now.
            row = min((now_ns - chunk.stamp_ns) // chunk.step_ns + 1, len(chunk.positions) - 1)
            self._send(chunk.positions[row], chunk.step_ns)
        return ""

    def _send(self, target: Array, duration_ns: int) -> None:
        robot = self._robot
        if isinstance(robot, SimRobot):
            for sink in self._deployment.sinks:
                if not sink.is_sampled:
                    robot.command(
                        Trajectory(0, [duration_ns], target[None, None, sink.columns]), sink
                    )
                else:  # its joints are set, whatever the output takes
                    robot.hold(
                        target[sink.columns], replace(sink, settings=Output(type="joint_state"))
                    )
        else:
            robot.command(
                Setpoints(1, robot.now_ns, FOR_EVER_NS, target, *self._deployment.servo_gains())
            )

    def _take_replies(self, now_ns: int) -> bool:
        replies = [chunk for _, chunk in self._inference.replies(now_ns)]
        for chunk in replies:
            self._chunk = chunk
            self.normalizer.on_action(chunk, now_ns)
        return bool(replies)
