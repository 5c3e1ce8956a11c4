"""Checks that each sensor's frame has the axes that the contract expects."""

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.errors import SensorError
from sim2real_bridge.frames.axes import axes_problem
from sim2real_bridge.frames.transform import TransformTree


class FrameChecker:
    def __init__(self, deployment: Deployment, tree: TransformTree) -> None:
        self.sources = {n: spec for n, spec in deployment.contract.sources.items() if spec.axes}
        self.frames: dict[str, str] = {}  # by source, from its newest message
        self._deployment = deployment
        self._tree = tree

    def problems(self, now_ns: int) -> list[str]:
        return [
            f"'{self._deployment.topic(name)}': {problem}"
            for name in self.sources
            if (problem := self._problem(name, now_ns))
        ]

    def _problem(self, name: str, now_ns: int) -> str | None:
        source, frame = self.sources[name], self.frames.get(name)
        assert source.axes is not None
        if frame is None:
            return "Nothing has arrived, so its frame is unknown. Start its publisher."
        if not frame:
            return "Its messages name no frame. Make the publisher fill in header.frame_id."
        try:
            pose = self._tree.lookup(source.mount.parent, frame, now_ns)
        except SensorError as error:
            return str(error)
        return axes_problem(frame, pose.rotation, source.axes, source.mount)
