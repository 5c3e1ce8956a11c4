"""frame_checker: blocks arming while a sensor's axes, mount or optics are wrong."""

from collections.abc import Sequence

from sim2real_bridge.nodes.base import BridgeNode
from sim2real_bridge.nodes.observation_normalizer import ObservationNormalizerNode
from sim2real_bridge.nodes.reporting import VERDICT_PERIOD_S, Reporter
from sim2real_bridge.nodes.sources import CameraInfoFeeds, SourceFeed
from sim2real_bridge.nodes.tf_tree import TfTree
from sim2real_bridge.observation.sensors import SourceBuffer
from sim2real_bridge.pipeline.frame_checker import FrameChecker


class FrameCheckerNode(BridgeNode):
    def __init__(self) -> None:
        super().__init__("frame_checker")
        self._reporter = Reporter(self, "frame_checker", ["The frames have not been checked yet."])
        self.create_timer(VERDICT_PERIOD_S, self._check)

    def join(self, peers: Sequence[BridgeNode]) -> None:
        """Beside the normalizer it looks at that node's readings, so no image arrives twice."""
        host = next((peer for peer in peers if isinstance(peer, ObservationNormalizerNode)), None)
        self._checker = FrameChecker(self.deployment, host.tree if host else TfTree(self))
        self._camera_infos = CameraInfoFeeds(self, self._checker)
        own = {n: SourceBuffer(self.deployment, n, 0) for n in self._checker.sources if not host}
        self._buffers = host.normalizer.sensors.sources if host else own
        self._feeds = [SourceFeed(self, buffer) for buffer in own.values()]

    def _check(self) -> None:
        for feed in self._feeds:
            feed.update()
        self._camera_infos.update()
        self._checker.look_at(self._buffers)
        self._reporter.update(self._checker.problems(self.now_ns()))
        self._reporter.repeat()
