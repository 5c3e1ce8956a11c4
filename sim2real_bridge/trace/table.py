"""A rollout as a CSV file, as a script or a spreadsheet saves it."""

import csv
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np

from sim2real_bridge.contract.errors import FileError, suggest
from sim2real_bridge.contract.quantities import Array
from sim2real_bridge.trace.assembling import fill_holes, tidy
from sim2real_bridge.trace.recording import Progress
from sim2real_bridge.trace.trace import Samples, Trace

MAX_BYTES = 4_000_000_000
MAX_TITLE_LINES, BLOCK_ROWS = 50, 10_000
MAX_PERIOD_S = 0.5
KINDS = ("command", "position", "velocity", "effort")
MISSING = {"", "-", "na", "n/a", "#n/a", "nan", "null", "none"}
TIME_UNITS = {"": 1.0, "s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
UNITS = dict.fromkeys(("", "rad", "m", "nm", "n"), 1.0) | {"mm": 1e-3, "mrad": 1e-3, "cm": 1e-2}
UNITS |= dict.fromkeys(("deg", "degrees", "\N{DEGREE SIGN}"), math.pi / 180)
TIME = re.compile(r"time(?:stamp)?(?:_(s|ms|us|ns))?", re.IGNORECASE)
LABEL = re.compile(r"[\s#]*(.*?)\s*(?:[\[(]([^\[(]*)[\])])?\s*", re.DOTALL)
LAYOUT = "time, command.<joint> and position.<joint>"


@dataclass(frozen=True)
class _Column:
    index: int
    label: str
    kind: str  # time, signal, or one of KINDS
    name: str
    scale: float


def read_table(file: Path, progress: Progress) -> Trace:
    try:
        if (size := file.stat().st_size) > MAX_BYTES:
            raise FileError(file, "", f"is over {MAX_BYTES:,} bytes. Cut it into parts.")
        with file.open(encoding="utf-8-sig", newline="") as stream:
            table = _Table(file, stream)
            blocks = []
            for block in table.blocks():
                blocks.append(block)
                progress(stream.buffer.tell() / size)  # type: ignore[attr-defined]
    except OSError as error:
        raise FileError(file, "", f"cannot be read ({error.strerror}). Check the path.") from None
    except (UnicodeError, csv.Error):
        raise FileError(file, "", "is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    if not blocks:
        raise FileError(file, "", "has no rows under its header. Is it the right file?")
    values, kinds = np.vstack(blocks), [column.kind for column in table.columns]
    timeless = np.isnan(values[:, kinds.index("time")]).sum()
    notes = [f"{file.name}: {timeless} rows without a time were left out."] * bool(timeless)
    return replace(_trace(file, table.columns, values), notes=notes)


class _Table:
    def __init__(self, file: Path, stream: TextIO) -> None:
        self._file, self._decimal = file, ""
        for number, line in enumerate(islice(stream, MAX_TITLE_LINES), start=1):
            if re.search(r"position\s*\.", line, re.IGNORECASE) and re.search("[,;\t|]", line):
                self._header_line, delimiter = number, max(",;\t|", key=line.count)
                break
        else:
            raise FileError(file, "", f"has no header line. Name the columns {LAYOUT}.")
        self._labels = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        self._rows = csv.reader(stream, delimiter=delimiter, skipinitialspace=True)
        self.columns = [self._column(*pair) for pair in enumerate(self._labels) if pair[1].strip()]
        keys = [(column.kind, column.name) for column in self.columns]
        if repeated := [c.label for c in self.columns if keys.count((c.kind, c.name)) > 1]:
            raise FileError(file, repeated[0], "this column is there twice. Keep one of them.")
        if ("time", "") not in keys:
            raise FileError(file, "", f"has no column 'time'. Name the columns {LAYOUT}.")

    def _column(self, index: int, label: str) -> _Column:
        name, unit = LABEL.fullmatch(label).groups("")  # type: ignore[union-attr]
        unit = re.sub(r"[\s.*·]", "", unit.lower()).replace("\N{MICRO SIGN}", "u")
        kind, _, joint = (part.strip() for part in name.partition("."))
        if time := TIME.fullmatch(name):
            kind, joint, unit, units = "time", "", (time[1] or unit).lower(), TIME_UNITS
        elif kind.lower() in KINDS and joint:
            kind, units = kind.lower(), UNITS
            unit = unit.removesuffix("/s") if kind == "velocity" else unit
        else:
            return _Column(index, label, "signal", name.removeprefix("signal."), 1.0)
        if unit not in units:
            problem = f"the unit '{unit}' is unknown. {suggest(unit, filter(None, units))}"
            raise FileError(self._file, label, problem)
        return _Column(index, label, kind, joint, units[unit])

    def blocks(self) -> Iterator[Array]:
        rows = self._whole_rows()
        while block := list(islice(rows, BLOCK_ROWS)):
            lines, cells = zip(*block, strict=True)
            texts = list(zip(*cells, strict=True))
            yield np.stack([self._numbers(c, texts[c.index], lines) for c in self.columns], axis=1)

    def _whole_rows(self) -> Iterator[tuple[int, list[str]]]:
        width = len(self._labels)
        for row in self._rows:
            line = self._header_line + self._rows.line_num
            if not "".join(row).strip() or row[0].startswith("#") or row == self._labels:
                continue
            if "".join(row[width:]).strip():
                problem = f"has {len(row)} values under {width} names. If its decimals have commas,"
                raise FileError(self._file, f"line {line}", f"{problem} separate with semicolons.")
            yield line, row[:width] + [""] * (width - len(row))

    def _numbers(self, column: _Column, texts: tuple[str, ...], lines: tuple[int, ...]) -> Array:
        try:
            values = np.array(texts, float)
            if column.kind != "signal" and "." in "".join(texts):
                self._note_decimal(".", column, lines[0])
        except ValueError:
            pairs = zip(texts, lines, strict=True)
            values = np.array([self._number(column, text, line) for text, line in pairs])
        return np.where(np.isfinite(values), values * column.scale, np.nan)

    def _number(self, column: _Column, text: str, line: int) -> float:
        plain = text.strip().replace("\N{MINUS SIGN}", "-")
        if plain.lower() in MISSING:
            return math.nan
        try:
            if column.kind == "time" and ":" in plain:
                return _clock_s(plain.replace(",", ".")) / column.scale
            value = float(plain.replace(",", "."))
        except ValueError:
            if column.kind == "signal":  # a remark
                return {"true": 1.0, "false": 0.0}.get(plain.lower(), math.nan)
            problem = f"found '{text[:40]}'. Write a plain number, with its unit in the header."
            raise FileError(self._file, f"line {line}, {column.label}", problem) from None
        if column.kind != "signal" and (mark := re.search("[.,]", plain)):
            self._note_decimal(mark[0], column, line)
        return value

    def _note_decimal(self, mark: str, column: _Column, line: int) -> None:
        """Where both appear, one of them groups thousands."""
        self._decimal = self._decimal or mark
        if mark != self._decimal:
            problem = "the numbers have both points and commas. Save them without grouping."
            raise FileError(self._file, f"line {line}, {column.label}", problem)


def _clock_s(text: str) -> float:
    """An ISO 8601 date and time, or hours:minutes:seconds."""
    if "-" not in text:
        return sum(float(part) * 60**k for k, part in enumerate(reversed(text.split(":"))))
    moment = datetime.fromisoformat(text.replace("Z", "+00:00"))
    return moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp()


def _trace(file: Path, columns: list[_Column], values: Array) -> Trace:
    data = {(column.kind, column.name): values[:, i] for i, column in enumerate(columns)}
    time_s, data = _by_time(file, data.pop(("time", "")), data)
    data = {key: column for key, column in data.items() if np.isfinite(column).any()}
    named = {kind: [name for found, name in data if found == kind] for kind in KINDS}
    for joint in named["command"]:
        if joint not in named["position"]:
            problem = f"has no values under position.{joint}. Add them, or correct the name."
            raise FileError(file, f"command.{joint}", problem)
    if not (joints := named["command"]):
        raise FileError(file, "", f"has no commands. Name the columns {LAYOUT}.")
    command, position, velocity, effort = (
        np.stack([data[kind, joint] for joint in joints], axis=1)
        if set(joints) <= set(named[kind])
        else None
        for kind in KINDS
    )
    assert command is not None
    assert position is not None
    sent, measured = np.isfinite(command).any(axis=1), np.isfinite(position).any(axis=1)
    time_s = time_s - time_s[sent][0]
    signals = {
        name: Samples(time_s[known], column[known, None])
        for (kind, name), column in data.items()
        if kind == "signal" and (known := np.isfinite(column)).sum() > 1
    }
    commands = Samples(time_s[sent], fill_holes(time_s[sent], command[sent], held=True), held=True)
    trace = Trace(str(file), joints, time_s, position, commands, velocity, effort, signals=signals)
    trace = trace.where(measured)
    trace = tidy(replace(trace, position=fill_holes(trace.time_s, trace.position)))
    if trace.period_s > MAX_PERIOD_S:
        problem = f"its rows are {trace.period_s:g} apart, which cannot be seconds."
        raise FileError(file, "time", f"{problem} Give the unit, as in 'time [ms]'.")
    return trace


def _by_time(
    file: Path, time_s: Array, data: dict[tuple[str, str], Array]
) -> tuple[Array, dict[tuple[str, str], Array]]:
    """Sorted. Rows with one time are joined, as from a log with a row for each message."""
    rows = np.flatnonzero(np.isfinite(time_s))
    unique_s, places = np.unique(time_s[rows], return_inverse=True)
    joined = {}
    for key, column in data.items():
        known, joined[key] = np.isfinite(column[rows]), np.full(len(unique_s), np.nan)
        joined[key][places[known]] = column[rows][known]
        clashes = joined[key][places[known]] != column[rows][known]
        if key[0] == "position" and clashes.sum() > 0.05 * len(rows):
            problem = f"{unique_s[places[known][clashes.argmax()]]:g} has several positions."
            raise FileError(file, "time", f"{problem} Save more digits, and one run in each file.")
    return unique_s, joined
