"""Checks that each sensor has the axes, the mount and the optics that the contract expects."""

from collections.abc import Mapping

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.errors import SensorError
from sim2real_bridge.frames.axes import axes_problem, position_problem
from sim2real_bridge.frames.camera import CameraInfo, disagreement, intrinsics_problem
from sim2real_bridge.frames.transform import Transform, TransformTree
from sim2real_bridge.observation.readings import Reading
from sim2real_bridge.observation.sensors import SourceBuffer


class FrameChecker:
    def __init__(self, deployment: Deployment, tree: TransformTree) -> None:
        sources = deployment.contract.sources
        self.sources = {
            name: spec for name, spec in sources.items() if spec.axes or spec.intrinsics
        }
        self.cameras = [name for name, spec in self.sources.items() if spec.type == "image"]
        self.readings: dict[str, Reading] = {}  # the newest, by source
        self.camera_infos: dict[str, CameraInfo] = {}
        self._deployment = deployment
        self._tree = tree
        self._judged: dict[str, tuple[Transform, str | None]] = {}

    def look_at(self, buffers: Mapping[str, SourceBuffer]) -> None:
        self.readings |= {name: b.readings[-1] for name, b in buffers.items() if b.readings}

    def problems(self, now_ns: int) -> list[str]:
        return [problem for name in self.sources if (problem := self.problem(name, now_ns))]

    def problem(self, name: str, now_ns: int) -> str | None:
        if (reading := self.readings.get(name)) is None:
            problem: str | None = (
                "Nothing has arrived, so its frame is unknown. Start its publisher."
            )
        else:
            problem = self._mount(name, reading.frame, now_ns) or self._optics(name, reading)
        return problem and f"'{self._deployment.topic(name)}': {problem}"

    def _mount(self, name: str, frame: str, now_ns: int) -> str | None:
        source = self.sources[name]
        if source.axes is None:
            return None
        if not frame:
            return (
                f"Its messages name no frame. Fill in header.frame_id, or set sources.{name}.frame."
            )
        try:
            pose = self._tree.lookup(source.mount.parent, frame, now_ns)
        except SensorError as error:
            return str(error)
        if self._judged.get(name, (None,))[0] is not pose:  # a fixed mount is judged once
            problem = axes_problem(frame, pose.rotation, source.axes, source.mount)
            self._judged[name] = (
                pose,
                problem or position_problem(frame, pose.translation_m, source.mount),
            )
        return self._judged[name][1]

    def _optics(self, name: str, image: Reading) -> str | None:
        trained, info = self.sources[name].intrinsics, self.camera_infos.get(name)
        if info is None:
            topic = self._deployment.camera_info_topic(name)
            missing = (
                f"No CameraInfo on '{topic}'. Publish it, or set sources.{name}.camera_info_topic."
            )
            return missing if trained else None
        # An overridden frame overrides the label of both.
        frame = info.frame if self._deployment.binding(name).frame else image.frame
        problem = disagreement(info, frame, image.payload.size)
        return problem or (intrinsics_problem(info, trained) if trained else None)
