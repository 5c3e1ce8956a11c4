"""A LEAPP bundle's YAML file, in LEAPP's own dialect or Isaac ROS Deploy's."""

from pathlib import Path
from typing import Any

from pydantic import Field, model_validator

from sim2real_bridge.contract.foreign import Foreign, read_yaml
from sim2real_bridge.contract.schema import Count, SettingError, require_known, validate


class Port(Foreign):
    name: str
    shape: list[Count]
    dtype: str = "float32"
    kind: str = ""
    element_names: list[Any] = Field([])
    temporal_period_ms: float | None = Field(None, gt=0)
    history_length: Count = 0

    @property
    def labels(self) -> list[str]:
        """Of its last axis, if they are given."""
        names = self.element_names
        last = names[-1] if names and isinstance(names[-1], list) else names
        return last if [len(last)] == self.shape[-1:] and set(map(type, last)) == {str} else []


class Artifact(Foreign):
    model_path: str
    sha256sum: str = ""


class Node(Foreign):
    inputs: list[Port]
    outputs: list[Port]
    parameters: Artifact


class Pipeline(Foreign):
    inputs: dict[str, list[str]] = Field({})
    outputs: dict[str, list[str]] = Field({})
    data_flow: dict[str, list[str]] = Field({})
    feedback_flow: dict[str, list[str]] = Field({})
    feedback_connections: dict[str, list[str]] = Field({})
    initial_values: str = ""
    configs: dict[str, Any] = Field({})


class Bundle(Foreign):
    """Ports are named node/port. The nodes stand in the order of their execution."""

    models: dict[str, Node] = Field(min_length=1)
    pipeline: Pipeline
    semantic: dict[str, Any] = Field({})

    @property
    def inputs(self) -> dict[str, Port]:
        return {f"{n}/{port.name}": port for n, node in self.models.items() for port in node.inputs}

    @property
    def outputs(self) -> dict[str, Port]:
        return {f"{n}/{p.name}": p for n, node in self.models.items() for p in node.outputs}

    @property
    def external_inputs(self) -> list[str]:
        return [f"{node}/{port}" for node, ports in self.pipeline.inputs.items() for port in ports]

    @property
    def external_outputs(self) -> list[str]:
        return [f"{node}/{port}" for node, ports in self.pipeline.outputs.items() for port in ports]

    @property
    def feedback(self) -> dict[str, list[str]]:
        return self.pipeline.feedback_connections | self.pipeline.feedback_flow

    @model_validator(mode="after")
    def _is_wired(self) -> "Bundle":
        flows = [*self.pipeline.data_flow.items(), *self.feedback.items()]
        fed = [*self.external_inputs, *(target for _, targets in flows for target in targets)]
        require_known(fed, self.inputs, "pipeline", "input")
        used = [*self.external_outputs, *(source for source, _ in flows)]
        require_known(used, self.outputs, "pipeline", "output")
        if unfed := sorted(self.inputs.keys() - set(fed)):
            raise SettingError("pipeline", f"nothing feeds '{unfed[0]}'. Export the bundle again.")
        return self


def read_bundle(file: Path) -> Bundle:
    return validate(Bundle, read_yaml(file), file)
