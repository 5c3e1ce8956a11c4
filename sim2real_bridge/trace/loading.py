"""Reading a trace, a user's own ROS 2 bag or a CSV file."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from sim2real_bridge.contract.errors import FileError, suggest
from sim2real_bridge.trace import commands, schema
from sim2real_bridge.trace.assembling import tidy
from sim2real_bridge.trace.joint_table import Block, JointTable, gather
from sim2real_bridge.trace.recording import Progress, Recording, Sink, Topic
from sim2real_bridge.trace.table import read_table
from sim2real_bridge.trace.trace import Samples, Trace

TABLES = (".csv", ".tsv", ".txt")
TABLE_ARRAYS = {schema.JOINT_STATE: 3, schema.CONTROLLER_STATE: 1}
MAX_STEP_BACK_NS = 1_000_000_000
MAX_CLOCK_OFFSET_NS = 60_000_000_000


@dataclass(frozen=True)
class Choices:
    """What to read of a user's bag, where it has more than one candidate."""

    joint_topic: str = ""
    command_topic: str = ""
    command_joints: Sequence[str] = ()  # the order of an array of commands


def load_trace(
    path: Path,
    choices: Choices | None = None,
    progress: Progress = lambda share: None,
    everything: bool = False,
) -> Trace:
    """With `everything`, all that a replay needs is kept. Raises FileError."""
    if path.suffix.lower() in TABLES:
        return read_table(path, progress)
    if not path.exists():
        raise FileError(path, "", "does not exist. Check the path.")
    if not path.is_dir() and path.suffix.lower() not in (".mcap", ".db3"):
        kinds = "a .mcap trace, a ROS 2 bag's folder or .db3 file, or a table saved as .csv"
        raise FileError(path, "", f"is of no kind that can be read. Give {kinds}.")
    loader = _Loader(path, choices or Choices(), everything)
    loader.file.read(progress)
    return loader.trace()


def trace_of(entries: Iterable[tuple[int, str, str, bytes]], run: schema.Run) -> Trace:
    """From messages that were heard: each a time, a trace's topic, a type and its bytes."""
    loader = _Loader(Path("the running robot"), Choices(), False)
    loader.file.take(entries)
    loader.file.metadata[schema.RUN_RECORD] = run.record()
    return loader.trace()


class _Loader:
    def __init__(self, path: Path, choices: Choices, everything: bool) -> None:
        self._path, self._choices, self._everything = path, choices, everything
        self._tables: dict[str, JointTable] = {}
        self._topics: dict[str, Topic] = {}
        self.file = Recording(path, self._route)

    def _route(self, topic: Topic) -> Sink | None:
        if arrays := TABLE_ARRAYS.get(topic.type_name):
            return self._tables.setdefault(topic.name, JointTable(arrays)).add
        small = topic.type_name in schema.SIGNAL_TYPES | commands.DECODED_TYPES
        ours = topic.name.startswith(schema.SOURCES) or topic.type_name.startswith("sim2real_")
        for_replay = topic.name in ("/tf", "/tf_static", schema.IN_FLIGHT_TOPIC)
        if self._everything if for_replay else small or ours:
            return self._topics.setdefault(topic.name, topic).add
        return None

    def trace(self) -> Trace:
        run, outcome = self._metadata()
        blocks = {name: table.blocks() for name, table in self._tables.items()}
        filled = [n for n, found in blocks.items() if found]
        filled += [name for name, topic in self._topics.items() if topic.encoded]
        types = {name: self.file.types[name] for name in filled}
        joint_topic = self._choose(self._choices.joint_topic, _joint_topics(types), "joint")
        types.pop(joint_topic)
        command_topic = self._choose(
            self._choices.command_topic, commands.candidates(types, run is not None), "command"
        )
        sent, held = blocks.get(command_topic), types[command_topic] != schema.CONTROLLER_STATE
        if command_topic == schema.COMMAND_TOPIC and run:
            held = False
        if sent is None:
            readings, order = blocks[joint_topic], self._choices.command_joints
            sent, held = commands.decode(self._topics[command_topic], order, readings)
        joints = self._common(blocks[joint_topic], sent, run)
        for block in blocks[joint_topic]:
            self._require_steady_clock(joint_topic, block)
        measured, command = gather(blocks[joint_topic], joints), gather(sent, joints)
        trace = self._assemble(measured, command, held, command_topic, run)
        malformed = self._tables[joint_topic].malformed
        notes = [f"{self._path.name}: {malformed} malformed joint states were dropped."]
        notes = notes * bool(malformed) + self.file.cut_short * [
            f"{self._path.name} is cut short or damaged, and was read up to "
            f"{trace.time_s[-1]:.1f} s."
        ]
        readings = blocks[joint_topic] if self._everything else []
        return replace(trace, notes=notes, readings=readings, **outcome)

    def _assemble(
        self, measured: Block, command: Block, held: bool, taken: str, run: schema.Run | None
    ) -> Trace:
        topics = {name: topic for name, topic in self._topics.items() if name != taken or run}
        start_ns, end_ns = _while_running(topics.get(schema.STATUS_TOPIC) if run else None)
        start_ns = start_ns or int(max(command.stamps_ns[0], measured.stamps_ns[0]))
        ages_ns = measured.arrivals_ns - measured.stamps_ns
        # A bag that was recorded on the wall clock, of a robot on another.
        offset_ns = int(np.median(ages_ns))
        offset_ns *= abs(offset_ns) > MAX_CLOCK_OFFSET_NS
        signals = {
            name.removeprefix(schema.SIGNALS).strip("/"): _signal(topic, start_ns + offset_ns)
            for name, topic in topics.items()
            if topic.type_name in schema.SIGNAL_TYPES
            and (run is None or name.startswith(schema.SIGNALS))
        }
        position, velocity, effort = measured.values
        trace = Trace(
            str(self._path),
            list(measured.names),
            (measured.stamps_ns - start_ns) * 1e-9,
            position,
            Samples((command.stamps_ns - start_ns) * 1e-9, command.values[0], held),
            velocity,
            effort,
            None if offset_ns else ages_ns * 1e-9,
            {name: samples for name, samples in signals.items() if samples},
            run,
            start_ns=start_ns,
            topics=topics if run else {},
        )
        try:
            return tidy(trace, (end_ns - start_ns) * 1e-9 if end_ns else np.inf)
        except FileError as error:
            cut = " The file is cut short or damaged." * self.file.cut_short
            error.args = (f"{error}{cut}",)
            raise

    def _metadata(self) -> tuple[schema.Run | None, dict[str, Any]]:
        if schema.RUN_RECORD not in self.file.metadata:
            return None, {}
        try:
            run, outcome = (
                {key: json.loads(text) for key, text in self.file.metadata.get(name, {}).items()}
                for name in (schema.RUN_RECORD, schema.OUTCOME_RECORD)
            )
            if (version := run.pop("format")) != schema.FORMAT_VERSION:
                problem = f"found {version}, but this release reads {schema.FORMAT_VERSION}."
                raise FileError(self._path, "format", f"{problem} Use the one that recorded it.")
            known = outcome.keys() & {"success", "termination", "reason"}
            return schema.Run(**run), {key: outcome[key] for key in known}
        except (ValueError, TypeError, KeyError):
            raise FileError(self._path, "", "its description is damaged. Record again.") from None

    def _choose(self, wanted: str, candidates: list[list[str]], role: str) -> str:
        """`candidates` are groups, the likeliest first."""
        every = [name for group in candidates for name in group]
        if (wanted := wanted and "/" + wanted.lstrip("/")) and wanted in every:
            return wanted
        ours = schema.RUN_RECORD in self.file.metadata
        if wanted and not ours:
            problem = f"has no such topic of {role}s. {suggest(wanted, every)}"
            raise FileError(self._path, wanted, problem)
        if len(best := next(filter(None, candidates), [])) == 1:
            return best[0]
        if best:
            problem = f"has {role}s on {' and '.join(best)}. Choose one with --{role}-topic."
        elif self.file.cut_short:
            problem = f"is cut short or damaged before its first {role} message. Record it again."
        elif ours:
            problem = f"has no {role} messages, since the robot never moved. Record an armed run."
        else:
            needed = "a sensor_msgs/JointState" if role == "joint" else commands.WANTED
            found = ", ".join(sorted(self.file.types)[:20]) or "no ROS 2 topics"
            problem = f"has no {role} messages, only {found}. Record {needed}."
        raise FileError(self._path, "", problem)

    def _common(
        self, measured: list[Block], sent: list[Block], run: schema.Run | None
    ) -> list[str]:
        reported = {name for block in measured for name in block.names}
        commanded = list(dict.fromkeys(name for block in sent for name in block.names))
        order = run.contract["joints"] if run else commanded
        if not (joints := [joint for joint in order if joint in reported and joint in commanded]):
            problem = f"commands {commanded}, but measures {sorted(reported)}."
            raise FileError(self._path, "", f"{problem} Choose topics of the same joints.")
        return joints

    def _require_steady_clock(self, topic: str, block: Block) -> None:
        if (back_ns := -np.diff(block.stamps_ns).min(initial=0)) > MAX_STEP_BACK_NS:
            problem = f"its stamps jump back by {back_ns * 1e-9:.1f} s. Keep one run in each file."
            raise FileError(self._path, topic, problem)


def _joint_topics(types: dict[str, str]) -> list[list[str]]:
    states = [name for name, kind in types.items() if kind == schema.JOINT_STATE]
    usual = [name for name in states if name.endswith("/joint_states")]
    return [usual, [name for name in states if name not in usual]]


def _while_running(statuses: Topic | None) -> tuple[int, int]:
    """Zero for what is not known."""
    start_ns = 0
    for time_ns, status in statuses or ():
        if status.state == "running":
            start_ns = start_ns or time_ns
        elif start_ns:
            return start_ns, time_ns
    return start_ns, 0


def _signal(topic: Topic, start_ns: int) -> Samples | None:
    rows = [np.ravel(message.data) for _, message in topic]
    if len(rows) < 2 or len({len(row) for row in rows}) > 1 or not len(rows[0]):
        return None
    time_s, first = np.unique((np.array(topic.times_ns) - start_ns) * 1e-9, return_index=True)
    values = np.array(rows, float)[first]
    finite = np.isfinite(values).all(axis=1)
    return Samples(time_s[finite], values[finite]) if finite.sum() > 1 else None
