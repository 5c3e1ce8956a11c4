"""Reading other projects' files as plain data. Nothing in them is imported, run or unpickled."""

import json
import math
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from pydantic import ConfigDict, model_validator
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.contract.files import read_bytes
from sim2real_bridge.contract.schema import Section, SettingError
from sim2real_bridge.contract.yaml_file import MAX_DEPTH, read_mapping, refuse_expansion

MAX_JSON_BYTES = 10_000_000
MAX_TENSOR_VALUES = 10_000_000


class Foreign(Section):
    """The keys of another project's file that we use. Its others are ignored."""

    model_config = ConfigDict(allow_inf_nan=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        for key in values:
            # Otherwise it would be ignored, like any key that we do not know.
            if (
                isinstance(key, str)
                and key not in cls.model_fields
                and key.strip() in cls.model_fields
            ):
                raise SettingError(key.strip(), "has a no-break space beside it. Retype the line.")
        for key, field in cls.model_fields.items():
            if field.is_required() and values.get(key) is None:
                raise SettingError(key, "missing. Use the file as its exporter wrote it.")
        return {key: value for key, value in values.items() if value is not None}


class _PlainConstructor(SafeConstructor):
    """Drops tags such as !!python/tuple, and keeps what they hold."""

    def untagged(self, tag: str, node: Node) -> Any:
        if isinstance(node, MappingNode):
            return self.construct_mapping(node, deep=True)
        if not isinstance(node, SequenceNode):
            units = {"!degrees": math.pi / 180, "!radians": 1.0}  # xacro's
            return float(node.value) * units[tag] if tag in units else node.value
        items = self.construct_sequence(node, deep=True)
        return slice(*items) if tag.endswith("builtins.slice") else items


_PlainConstructor.add_multi_constructor("", _PlainConstructor.untagged)


def read_yaml(file: Path) -> dict[str, Any]:
    return read_mapping(file, _PlainConstructor)


def read_json(file: Path) -> dict[str, Any]:
    return parse_json(read_bytes(file, MAX_JSON_BYTES), file)


def parse_json(content: bytes, file: Path) -> dict[str, Any]:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(mapping := dict(pairs)) < len(pairs):
            ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
            raise FileError(file, key, "is there twice. Keep only one of the two.")
        return mapping

    try:
        document = json.loads(content, object_pairs_hook=unique)
    except RecursionError:
        raise FileError(
            file, "", f"is nested over {MAX_DEPTH} deep. Is it the right file?"
        ) from None
    except ValueError as error:
        problem = f"is not JSON ({error}). Correct it there, and save it as UTF-8."
        raise FileError(file, "", problem) from None
    if not isinstance(document, dict):
        raise FileError(file, "", "holds no JSON object. Is it the right file?")
    refuse_expansion(file, document)
    return document


def read_tensors(
    file: Path, wanted: Callable[[str], bool] = bool
) -> tuple[dict[str, NDArray[Any]], list[str]]:
    """The wanted tensors of a safetensors file, and the names of all. No others are read."""
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(str(file), framework="np") as tensors:
            names = list(tensors.keys())
            chosen = list(filter(wanted, names))
            if sum(math.prod(tensors.get_slice(n).get_shape()) for n in chosen) > MAX_TENSOR_VALUES:
                raise FileError(file, "", f"has over {MAX_TENSOR_VALUES:,} values. Is it right?")
            return {name: tensors.get_tensor(name) for name in chosen}, names
    except (OSError, TypeError, SafetensorError) as error:
        problem = (
            f"cannot be read ({error}). Copy it again; a Git LFS pointer needs `git lfs pull`."
        )
        raise FileError(file, "", problem) from None
