"""A LeRobot checkpoint, run in this process between LeRobot's own processors."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import torch
from lerobot.configs import PreTrainedConfig
from lerobot.policies.factory import get_policy_class, make_pre_post_processors
from lerobot.policies.rtc.configuration_rtc import RTCConfig
from lerobot.processor import policy_output_to_transition, transition_to_policy_action
from safetensors import safe_open

from sim2real_bridge.contract.camera_terms import Image
from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.files import resolve
from sim2real_bridge.contract.policy import Contract
from sim2real_bridge.contract.quantities import Tensors
from sim2real_bridge.contract.schema import SettingError, require_known
from sim2real_bridge.contract.terms import Delay, Prefix, Text
from sim2real_bridge.policy.interface import Backend, detail
from sim2real_bridge.policy.lerobot_files import ACTION, TASK, Checkpoint, read_checkpoint
from sim2real_bridge.policy.torchscript import to_tensor, torch_device

PREFIX, DELAY = "prefix", "delay"
OWN_INPUTS = {TASK: Text, PREFIX: Prefix, DELAY: Delay}


class LeRobotPolicy(Backend):
    """Inputs are named after the checkpoint's features, besides `task`, `prefix` and `delay`."""

    def __init__(self, model: str, deployment: Deployment) -> None:
        contract, folder = deployment.contract, resolve(model, deployment.contract_file.parent)
        super().__init__(str(folder), contract)
        checkpoint = read_checkpoint(folder)
        self._shapes = _feature_shapes(contract, checkpoint)
        self._device = torch_device(deployment.parameters.runner)
        try:
            self._policy, self._before, self._after = _load(folder, checkpoint, str(self._device))
        except (ImportError, SettingError):
            raise
        except Exception as error:  # noqa: BLE001 (LeRobot's errors share no other base)
            problem = f"LeRobot cannot load {folder} ({detail(error)})."
            raise SettingError("model", f"{problem} Install the version that saved it.") from None
        self._amp = self._device.type == "cuda" and self._policy.config.use_amp
        self._guided = PREFIX in contract.inputs
        if self._guided:
            # With adapt_to_pi_aloha the model converts its actions itself, and not a prefix.
            if checkpoint.config.adapt_to_pi_aloha or not self._policy.supports_rtc():
                problem = f"this {checkpoint.config.type} policy has no real-time chunking."
                raise SettingError(f"inputs.{PREFIX}", f"{problem} Remove {PREFIX} and {DELAY}.")
            rows = contract.inputs[PREFIX].tensor_shape(contract.joints)[-1] // self._shape[1]
            self._policy.config.rtc_config = RTCConfig(execution_horizon=rows)
            self._policy.init_rtc_processor()

    def _call(self, inputs: Tensors, fresh: bool) -> Any:
        if fresh:
            for part in (self._policy, self._before, self._after):
                part.reset()
        guided, options = self._guided and not fresh, {}
        # Guidance takes gradients, which inference mode forbids.
        with (
            torch.inference_mode(not self._guided),
            torch.no_grad(),
            torch.autocast(self._device.type, enabled=self._amp),
        ):
            batch = {name: self._tensor(inputs[name], s) for name, s in self._shapes.items()}
            batch[TASK] = inputs[TASK].item() if TASK in inputs else ""
            if guided:
                # The processors then bring it into the model's own space, as they did in training.
                batch[ACTION] = self._tensor(inputs[PREFIX], (1, -1, self._shape[1]))
            batch = self._before(batch)
            prefix = batch.pop(ACTION, None)
            if guided:
                late_rows = min(int(inputs[DELAY].item()), prefix.shape[1])
                options = {"prev_chunk_left_over": prefix[0], "inference_delay": late_rows}
            output = self._policy.predict_action_chunk(batch, **options)
            actions = self._after(transition_to_policy_action(policy_output_to_transition(output)))
            return actions.float().numpy(force=True)

    def _tensor(self, array: Any, shape: tuple[int, ...]) -> Any:
        tensor = to_tensor(array.reshape(shape), self._device)
        return tensor.float().div_(255) if tensor.dtype == torch.uint8 else tensor


def _feature_shapes(contract: Contract, checkpoint: Checkpoint) -> dict[str, tuple[int, ...]]:
    """Checks the contract against the checkpoint."""
    config, shapes = checkpoint.config, {}
    known = [*config.input_features, *OWN_INPUTS]
    require_known(contract.inputs, known, "inputs", "feature in the checkpoint called")
    used = (ACTION, *contract.inputs)
    if lacking := [name for name in checkpoint.lacking if name.rpartition(".")[0] in used]:
        problem = f"the checkpoint lacks the statistics {', '.join(lacking)}."
        raise SettingError("model", f"{problem} Save it again with its dataset's statistics.")
    if (PREFIX in contract.inputs) != (DELAY in contract.inputs):
        raise SettingError("inputs", f"real-time chunking needs {PREFIX} and {DELAY}. Give both.")
    methods = {f"inputs.{name}": spec.normalization for name, spec in contract.inputs.items()}
    for key, normalization in (methods | {ACTION: contract.action.normalization}).items():
        if normalization.method not in ("none", "in_model"):
            problem = "LeRobot's processors normalize, so it would be done twice. Write in_model."
            raise SettingError(f"{key}.normalization", problem)
    steps = [config.n_obs_steps] * (config.n_obs_steps > 1)
    for name, spec in contract.inputs.items():
        term, key = spec.terms[0], f"inputs.{name}.terms"
        if name in OWN_INPUTS:
            if len(spec.terms) > 1 or not isinstance(term, OWN_INPUTS[name]):
                raise SettingError(key, f"give one term, {OWN_INPUTS[name].__name__.lower()}.")
            continue
        wanted = [*steps, *config.input_features[name].shape]
        ours = spec.tensor_shape(contract.joints)
        if not spec.fits(ours, wanted) or (isinstance(term, Image) and term.layout != "CHW"):
            problem = f"they make {list(ours)} values, but the checkpoint takes {wanted}."
            raise SettingError(key, f"{problem} Give the sizes and history of training, as CHW.")
        shapes[name] = (1, *wanted)
    return shapes


def _require_loaded(policy: Any, folder: Path) -> None:
    """When pi0 and its kin fail to load, they print a warning and keep their random weights.

    Loaders rename weights, so each trained one is looked for by its shape and its first values.
    """

    def corner(tensor: Any, shape: tuple[int, ...]) -> Any:
        return tensor[(*[slice(1)] * (len(shape) - 1), slice(min(shape[-1], 8)))]

    stored = defaultdict(list)
    for file in folder.glob("model*.safetensors"):
        with safe_open(str(file), framework="pt") as tensors:
            for part in map(tensors.get_slice, tensors.keys()):
                if (shape := tuple(part.get_shape())) and all(shape):
                    stored[shape].append(corner(part, shape))
    for name, weight in policy.named_parameters():
        if weight.requires_grad and weight.ndim and weight.numel():
            own = corner(weight.detach(), weight.shape).cpu()
            if not any(torch.equal(own, other.to(own.dtype)) for other in stored[weight.shape]):
                problem = f"LeRobot did not load {name} from {folder}, so it would stay random."
                raise SettingError("model", f"{problem} Install the version that saved it.")


def _load(folder: Path, checkpoint: Checkpoint, device: str) -> tuple[Any, Any, Any]:
    config = PreTrainedConfig.from_pretrained(folder)
    config.device = device
    if hasattr(config, "pretrained_backbone_weights"):
        config.pretrained_backbone_weights = None  # a download that the checkpoint would replace
    is_old = checkpoint.before is None  # its weights have the statistics among them
    policy = get_policy_class(config.type).from_pretrained(folder, config=config, strict=not is_old)
    _require_loaded(policy, folder)
    if is_old:
        if absent := sorted(policy.state_dict().keys() - set(checkpoint.weight_names)):
            problem = f"{folder} has no weights for {absent[0]}, which would stay random."
            raise SettingError("model", f"{problem} Convert it with LeRobot's migration script.")
        return policy, *make_pre_post_processors(config, dataset_stats=checkpoint.statistics)
    # Our inputs have the policy's own names already.
    changes = {"device_processor": {"device": device}}
    changes["rename_observations_processor"] = {"rename_map": {}}  # type: ignore[dict-item]
    overrides = {name: change for name, change in changes.items() if checkpoint.step(name)}
    return policy, *make_pre_post_processors(config, folder, preprocessor_overrides=overrides)
