"""What a trace needs to know of an observation, besides the observation itself."""

from sim2real_bridge.contract.policy import Contract
from sim2real_bridge.contract.sources import CAMERA_TYPES
from sim2real_bridge.pipeline.normalizer import Normalizer


def sensed_ns(normalizer: Normalizer, now_ns: int) -> list[int]:
    """Right after an observation: the newest stamp of the joints, then of each source, or 0."""
    sensors = normalizer.sensors
    newest = [b.readings[-1].stamp_ns if b.readings else 0 for b in sensors.sources.values()]
    return [sensors.joints.read(now_ns).stamp_ns, *newest]


def picture_inputs(contract: Contract) -> list[str]:
    """The inputs that hold what a camera saw."""
    cameras = {name for name, source in contract.sources.items() if source.type in CAMERA_TYPES}
    return [
        name
        for name, spec in contract.inputs.items()
        if spec.stands_alone and cameras.intersection(spec.terms[0].source_names)
    ]
