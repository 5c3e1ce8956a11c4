"""Writing an imported file for people to read. No file is ever replaced."""

import io
import re
import textwrap
from pathlib import Path
from typing import Any

import numpy as np
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.emitter import RoundTripEmitter
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from sim2real_bridge.contract.errors import FileError, printable

WIDTH = 100
# Anything else is quoted. ROS reads YAML 1.1, in which `on` and `y` are booleans.
PLAIN = re.compile(r"(?i)(?!(y|n|yes|no|on|off|true|false|null)$)([a-z_/]|\.\./)[\w./-]*", re.ASCII)


class _Emitter(RoundTripEmitter):
    def write_double_quoted(self, text: Any, split: bool = True) -> None:
        """Broken across lines, a text may come back with a space added."""
        super().write_double_quoted(text, split=False)


def tidy(value: Any, exact: bool = False) -> Any:
    """Without unset keys and, unless `exact`, the digits that float32 or a division added."""
    if isinstance(value, dict):
        return {k: tidy(v, exact) for k, v in value.items() if v is not None}
    if isinstance(value, list):
        return [tidy(item, exact) for item in value]
    if isinstance(value, float) and not exact and abs(value) < 1e30:
        return float(
            str(np.float32(value)) if float(np.float32(value)) == value else f"{value:.14g}"
        )
    return value


def render(values: dict[str, Any], comments: list[str]) -> str:
    yaml, stream = YAML(), io.StringIO()
    yaml.width, yaml.Emitter = WIDTH, _Emitter
    yaml.indent(sequence=4, offset=2)
    for comment in comments:
        # A line break in a file's name must not end the comment.
        for line in textwrap.wrap(
            printable(comment), WIDTH - 2, break_long_words=False, break_on_hyphens=False
        ):
            stream.write(f"# {line}\n")
    yaml.dump(_styled(values, 0), stream)
    return "".join(f"{line.rstrip()}\n" for line in stream.getvalue().split("\n")[:-1])


def write_new(file: Path, text: str) -> None:
    content = text.encode()
    try:
        if not (
            file.is_file() and file.stat().st_size == len(content) and file.read_bytes() == content
        ):
            with file.open("xb") as stream:
                stream.write(content)
    except FileExistsError:
        problem = "is there already, and is left as it is. Remove it, or choose another --output."
        raise FileError(file, "", problem) from None
    except OSError as error:
        problem = f"cannot be written ({error.strerror}). Choose another --output."
        raise FileError(file, "", problem) from None


def _styled(value: Any, depth: int) -> Any:
    """What is short and plain goes on one line."""
    if isinstance(value, dict):
        mapping = CommentedMap({_styled(k, 0): _styled(v, depth + 1) for k, v in value.items()})
        plain = not any(isinstance(v, dict | None) for v in value.values())
        if depth > 1 and plain and len(str(value)) < WIDTH - 2 * depth:
            mapping.fa.set_flow_style()
        return mapping
    if isinstance(value, list):
        sequence = CommentedSeq(_styled(item, depth + 1) for item in value)
        if not any(isinstance(item, dict) for item in value):
            sequence.fa.set_flow_style()
        return sequence
    if isinstance(value, str) and not PLAIN.fullmatch(value):
        return DoubleQuotedScalarString(value)
    return value
