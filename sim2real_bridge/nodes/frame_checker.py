"""frame_checker: blocks arming while a sensor's frame has the wrong axes."""

from sim2real_bridge.nodes.base import BridgeNode
from sim2real_bridge.nodes.reporting import VERDICT_PERIOD_S, Reporter
from sim2real_bridge.nodes.sources import SourceFeed
from sim2real_bridge.nodes.tf_tree import TfTree
from sim2real_bridge.pipeline.frame_checker import FrameChecker


class FrameCheckerNode(BridgeNode):
    def __init__(self) -> None:
        super().__init__("frame_checker")
        self._checker = FrameChecker(self.deployment, TfTree(self))
        self._feeds = {name: SourceFeed(self, name) for name in self._checker.sources}
        self._reporter = Reporter(self, "frame_checker", ["The frames have not been checked yet."])
        self.create_timer(VERDICT_PERIOD_S, self._check)

    def _check(self) -> None:
        for name, feed in self._feeds.items():
            if reading := feed.newest():
                self._checker.frames[name] = reading.frame
        self._reporter.update(self._checker.problems(self.now_ns()))
        self._reporter.repeat()
