"""Reading YAML within stated limits."""

import io
import warnings
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import DuplicateKeyError, SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.contract.files import read_bytes

MAX_BYTES = 1_000_000
MAX_VALUES = 200_000
MAX_DEPTH = 20


def read_mapping(
    file: Path, constructor: type[SafeConstructor] = SafeConstructor
) -> dict[str, Any]:
    content = read_bytes(file, MAX_BYTES)
    yaml = YAML(typ="safe", pure=True)
    yaml.max_depth, yaml.Constructor = MAX_DEPTH, constructor
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            document = yaml.load(content)
    except MarkedYAMLError as error:
        where = f"line {error.problem_mark.line + 1}" if error.problem_mark else ""
        if isinstance(error, DuplicateKeyError):
            key = str(error.problem).split(" with value")[0]
            raise FileError(file, where, f"{key}. Keep only one of the two.") from None
        if "depth" in str(error.problem):
            raise FileError(file, where, f"is nested over {MAX_DEPTH} deep. Flatten it.") from None
        fix = "Correct the YAML there: indent with spaces, and close each bracket and quote."
        if "\N{NO-BREAK SPACE}".encode() in content:
            fix = "The file has no-break spaces, as text pasted from a web page does. Retype them."
        raise FileError(file, where, f"{error.problem}. {fix}") from None
    except (YAMLError, ValueError, TypeError) as error:
        problem = f"is not YAML text ({str(error).splitlines()[0]}). Save it as UTF-8."
        raise FileError(file, "", problem) from None
    if not isinstance(document, dict):
        raise FileError(file, "", "holds no 'key: value' lines. Is it the right file?")
    refuse_expansion(file, document)
    return document


def refuse_expansion(file: Path, document: dict[str, Any]) -> None:
    """Aliases can make a small file huge, or endless."""
    groups: list[Any] = [document]
    count = 0
    for _ in range(MAX_DEPTH):
        if (count := count + sum(map(len, groups))) > MAX_VALUES:
            break
        values = (v for g in groups for v in (g.values() if isinstance(g, dict) else g))
        groups = [value for value in values if isinstance(value, dict | list)]
    if groups:
        problem = f"expands past {MAX_VALUES:,} values or {MAX_DEPTH} levels. Check its aliases."
        raise FileError(file, "", problem)


def as_yaml(document: dict[str, Any]) -> str:
    yaml = YAML(typ="safe", pure=True)
    yaml.representer.sort_base_mapping_type_on_output, yaml.width = False, 120
    yaml.dump(document, stream := io.StringIO())
    return stream.getvalue()
