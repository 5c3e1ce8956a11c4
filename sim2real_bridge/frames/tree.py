"""A transform tree without ROS, for recordings. It holds the newest of each transform."""

from sim2real_bridge.contract.errors import SensorError
from sim2real_bridge.contract.quantities import to_ns, to_s
from sim2real_bridge.frames.transform import IDENTITY, Transform

# tf trails the sensors: robot_state_publisher sends it at 20 Hz by default.
MAX_LAG_NS = to_ns(0.15)


def missing_transform(parent: str, child: str, detail: str) -> SensorError:
    return SensorError(
        f"tf has no transform from '{parent}' to '{child}' ({detail}). Publish it, for example "
        "from the URDF, or correct the frame's name."
    )


def require_recent(parent: str, child: str, lag_ns: int) -> None:
    if abs(lag_ns) > MAX_LAG_NS:
        raise SensorError(
            f"The transform from '{parent}' to '{child}' is {to_s(lag_ns):.3f} s behind the "
            "reading. Check its publisher and that publisher's clock."
        )


class RecordedTree:
    def __init__(self) -> None:
        self._edges: dict[str, tuple[str, Transform, int | None]] = {}

    def add(self, parent: str, child: str, pose: Transform, stamp_ns: int | None = None) -> None:
        """A transform without a stamp is static."""
        self._edges[child.lstrip("/")] = (parent.lstrip("/"), pose, stamp_ns)

    def lookup(self, parent: str, child: str, stamp_ns: int) -> Transform:
        chains = [self._ancestors(frame.lstrip("/")) for frame in (parent, child)]
        if (shared := next((frame for frame in chains[0] if frame in chains[1]), None)) is None:
            raise missing_transform(parent, child, "the two are not connected")
        poses = []
        for chain in chains:
            pose = IDENTITY
            for frame in chain[: chain.index(shared)]:
                _, step, step_ns = self._edges[frame]
                require_recent(parent, child, 0 if step_ns is None else stamp_ns - step_ns)
                pose = step @ pose
            poses.append(pose)
        return poses[0].inverse() @ poses[1]

    def _ancestors(self, frame: str) -> list[str]:
        chain = {frame: None}
        while frame in self._edges and (frame := self._edges[frame][0]) not in chain:
            chain[frame] = None
        return list(chain)
