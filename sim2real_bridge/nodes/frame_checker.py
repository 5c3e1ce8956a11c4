"""frame_checker: blocks arming while a sensor's axes, mount or optics are wrong."""

from sim2real_bridge.nodes.base import BridgeNode
from sim2real_bridge.nodes.reporting import VERDICT_PERIOD_S, Reporter
from sim2real_bridge.nodes.sources import CameraInfoFeeds, SourceFeed
from sim2real_bridge.nodes.tf_tree import TfTree
from sim2real_bridge.observation.sensors import SourceBuffer
from sim2real_bridge.pipeline.frame_checker import FrameChecker


class FrameCheckerNode(BridgeNode):
    def __init__(self) -> None:
        super().__init__("frame_checker")
        self._checker = FrameChecker(self.deployment, TfTree(self))
        self._buffers = {
            name: SourceBuffer(self.deployment, name, 0) for name in self._checker.sources
        }
        self._feeds = [SourceFeed(self, buffer) for buffer in self._buffers.values()]
        self._camera_infos = CameraInfoFeeds(self, self._checker)
        self._reporter = Reporter(self, "frame_checker", ["The frames have not been checked yet."])
        self.create_timer(VERDICT_PERIOD_S, self._check)

    def _check(self) -> None:
        for feed in self._feeds:
            feed.update()
        self._camera_infos.update()
        self._checker.look_at(self._buffers)
        self._reporter.update(self._checker.problems(self.now_ns()))
        self._reporter.repeat()
