import torch
from lerobot.policies.pretrained import PreTrainedPolicy
from lerobot.policies.rtc.modeling_rtc import RTCProcessor
from with_torch.tiny_policy.configuration_tiny import TinyConfig

STEPS = 10


class TinyPolicy(PreTrainedPolicy):
    """state @ weight. With `flows`, it gets there by denoising steps, which LeRobot can guide."""

    config_class, name = TinyConfig, "tiny"
    forward = select_action = get_optim_params = None

    def __init__(self, config, **_):
        super().__init__(config)
        self.weight = torch.nn.Parameter(torch.zeros(2, 2 * config.chunk_size))
        self.reset()

    def reset(self):
        self.total = 0

    def supports_rtc(self):
        return self.config.flows

    def init_rtc_processor(self):
        self.rtc_processor = RTCProcessor(self.config.rtc_config)

    @torch.no_grad()
    def predict_action_chunk(self, batch, prev_chunk_left_over=None, inference_delay=0):
        self.total = batch["observation.state"] + (self.total if self.config.sums else 0)
        goal = (self.total @ self.weight).reshape(1, -1, 2)
        if prev_chunk_left_over is None:
            return goal
        actions = torch.zeros_like(goal)
        for step in range(STEPS):
            actions = actions - (1 / STEPS) * self.rtc_processor.denoise_step(
                actions, prev_chunk_left_over, inference_delay, 1 - step / STEPS, lambda _: -goal
            )
        return actions
