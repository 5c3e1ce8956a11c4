"""Two ways from a policy to the simulated robot: through the bridge, or raw."""

from collections.abc import Iterator

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.quantities import to_ns
from sim2real_bridge.frames.transform import TransformTree
from sim2real_bridge.motion.chunk import ActionChunk
from sim2real_bridge.observation.readings import Reading
from sim2real_bridge.pipeline.frame_checker import FrameChecker
from sim2real_bridge.pipeline.normalizer import Normalizer, Observation
from sim2real_bridge.pipeline.relay import Relay
from sim2real_bridge.pipeline.runner import Runner
from sim2real_bridge.sim.camera import camera_info
from sim2real_bridge.sim.controller import Trajectory
from sim2real_bridge.sim.robot import SimRobot
from sim2real_bridge.sim.timer import Timer


class SlowRunner:
    """One inference at a time, each taking `sim.inference_delay_s`. The newest request waits."""

    def __init__(self, deployment: Deployment) -> None:
        self.runner = Runner(deployment)
        self.waiting: Observation | None = None
        parameters = deployment.parameters
        self._delay_ns = to_ns(parameters.sim.inference_delay_s + parameters.runner.added_delay_s)
        self._busy: tuple[int, Observation] | None = None

    def replies(self, now_ns: int) -> Iterator[tuple[Observation, ActionChunk]]:
        while self._busy or self.waiting:
            if self.waiting and not self._busy:
                self._busy, self.waiting = (now_ns + self._delay_ns, self.waiting), None
            assert self._busy is not None
            done_ns, observation = self._busy
            if now_ns < done_ns:
                return
            self._busy = None
            if chunk := self.runner.step(observation):
                yield observation, chunk


class Driver:
    """Feeds a normalizer and a runner from the simulated robot."""

    WATCHED = True

    def __init__(self, deployment: Deployment, robot: SimRobot, tree: TransformTree) -> None:
        self._robot = robot
        self.normalizer = Normalizer(deployment, tree, self.WATCHED)
        self._keeps_history = bool(deployment.contract.aligned_sources)
        self._inference = SlowRunner(deployment)
        self._policy_timer = Timer(deployment.contract.period_ns, robot.now_ns)

    def sense(self, source: str, reading: Reading) -> None:
        self.normalizer.sensors.sources[source].add(reading)

    def _tick(self) -> bool:
        """Run the normalizer, if it is due."""
        now_ns, normalizer = self._robot.now_ns, self.normalizer
        due = self._policy_timer.fires(now_ns) or normalizer.overdue
        if due or self._keeps_history:
            normalizer.sensors.joints.add(self._robot.joint_reading)
        if due:
            self._inference.waiting = normalizer.step(now_ns) or self._inference.waiting
        return due

    def start(self) -> list[str]:
        """Try to take control. Returns what prevents it."""
        return []

    def step(self) -> str:
        """Act on the robot's present step. Returns the reason once it has stopped for good."""
        raise NotImplementedError


class BridgeDriver(Driver):
    """The four nodes' step objects, wired as the launch file wires the nodes."""

    def __init__(self, deployment: Deployment, robot: SimRobot, tree: TransformTree) -> None:
        super().__init__(deployment, robot, tree)
        self.relay = Relay(deployment)
        self._sources = deployment.contract.sources
        self._checker = FrameChecker(deployment, tree)
        self._relay_timer = Timer(self.relay.step_ns, robot.now_ns)
        self._verdict_timer = Timer(to_ns(0.1), robot.now_ns)

    def sense(self, source: str, reading: Reading) -> None:
        super().sense(source, reading)
        self._checker.readings[source] = reading
        if intrinsics := self._sources[source].intrinsics:
            self._checker.camera_infos[source] = camera_info(intrinsics, reading.frame)

    def start(self) -> list[str]:
        self.relay.arm(self._robot.now_ns, self._relay_timer.next_ns)
        return self.relay.blockers

    def step(self) -> str:
        now_ns, relay, normalizer = self._robot.now_ns, self.relay, self.normalizer
        self._deliver_actions(now_ns)
        if self._tick():
            self._deliver_actions(now_ns)
        if self._verdict_timer.fires(now_ns):
            relay.on_verdict("frame_checker", self._checker.problems(now_ns), now_ns)
        relay.on_verdict("observation_normalizer", normalizer.problems, now_ns, normalizer.warnings)
        relay.on_verdict("policy_runner", self._inference.runner.problems, now_ns)
        if self._relay_timer.fires(now_ns):
            self._step_relay(now_ns)
        return relay.supervisor.reason if relay.supervisor.at_rest_after_stop else ""

    def _deliver_actions(self, now_ns: int) -> None:
        for observation, action in self._inference.replies(now_ns):
            emulated = self.normalizer.on_action(action, now_ns)
            if chunk := emulated if observation.emulated else action:
                self.relay.on_chunk(chunk, now_ns)

    def _step_relay(self, now_ns: int) -> None:
        relay = self.relay
        relay.robot.joints.add(self._robot.joint_reading)
        relay.robot.reference = self._robot.reference_reading
        if proposal := relay.step(now_ns):
            window = proposal.window
            self._robot.command(Trajectory(window.stamp_ns, window.offsets_ns, window.values))
            relay.sent(proposal)
            self.normalizer.on_commands(relay.supervisor.epoch, proposal.command, now_ns)


class RawDriver(Driver):
    """The usual way: one point in each message, with no limits and no prediction.

    Rows that fell due during inference are skipped, as good deployments do.
    """

    WATCHED = False

    def __init__(self, deployment: Deployment, robot: SimRobot, tree: TransformTree) -> None:
        super().__init__(deployment, robot, tree)
        self._chunk: ActionChunk | None = None
        self.normalizer.begin(epoch=1)

    def step(self) -> str:
        now_ns = self._robot.now_ns
        self._take_replies(now_ns)
        if not self._tick():
            return ""
        self._take_replies(now_ns)
        if chunk := self._chunk:
            # The row that should be reached one period from now.
            row = min((now_ns - chunk.stamp_ns) // chunk.step_ns + 1, len(chunk.positions) - 1)
            self._robot.command(Trajectory(0, [chunk.step_ns], chunk.positions[None, None, row]))
        return ""

    def _take_replies(self, now_ns: int) -> None:
        for _, chunk in self._inference.replies(now_ns):
            self._chunk = chunk
            self.normalizer.on_action(chunk, now_ns)
