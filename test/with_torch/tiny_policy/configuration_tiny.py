from dataclasses import dataclass, field

from lerobot.configs import NormalizationMode, PreTrainedConfig
from lerobot.policies.rtc.configuration_rtc import RTCConfig


@PreTrainedConfig.register_subclass("tiny")
@dataclass
class TinyConfig(PreTrainedConfig):
    chunk_size: int = 3
    sums: bool = False
    flows: bool = False
    rtc_config: RTCConfig | None = None
    normalization_mapping: dict[str, NormalizationMode] = field(default_factory=dict)

    observation_delta_indices = action_delta_indices = reward_delta_indices = None
    get_optimizer_preset = get_scheduler_preset = validate_features = lambda self: None
