"""Traces, users' own bags and CSV files."""

import resource
import signal
from contextlib import closing

import numpy as np
import pytest
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from support.files import DEMO_PARAMS
from support.traces import record

from sim2real_bridge.contract.deployment import load_deployment
from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.sim.loop import Simulation
from sim2real_bridge.trace import schema
from sim2real_bridge.trace.bag import Bag
from sim2real_bridge.trace.loading import Choices, load_trace
from sim2real_bridge.trace.messages import encode, header, message, stamp, typestore
from sim2real_bridge.trace.writer import TraceWriter

START_NS, STEP_NS = 1_800_000_000 * 10**9, 10_000_000
TIME_S = np.arange(50) * 0.01


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return record(tmp_path_factory.mktemp("traces") / "demo.mcap", seed=4)


def test_a_trace_says_what_ran_and_is_an_ordinary_bag(demo):
    trace = load_trace(demo)
    assert (trace.success, trace.termination, trace.run.seed) == (True, "finished", 4)
    assert trace.run.contract["rate_hz"] == 50
    assert len(trace.run.model_sha256) == 64
    assert trace.duration_s == pytest.approx(2.0, abs=0.01)
    assert np.abs(trace.position - trace.command.at(trace.time_s - 0.013)).max() < 0.005
    with closing(Bag(demo)) as bag:
        topics = {topic for topic, _, _ in bag.messages(bag.types)}
    assert topics >= {"/joint_states", "/command", "/observation", "/policy_action", "/latency"}


def test_recording_changes_no_result(tmp_path):
    deployment = load_deployment(None, DEMO_PARAMS, {"sim.position_noise_rad": 1e-3})
    recorded = Simulation(deployment).record(tmp_path / "run.mcap", 0.5)
    assert np.array_equal(recorded.derivative(0), Simulation(deployment).run(0.5).derivative(0))


def test_nothing_is_overwritten(demo):
    before = demo.read_bytes()
    with pytest.raises(FileError, match="is there already"):
        record(demo)
    assert demo.read_bytes() == before


def test_a_full_disk_leaves_all_but_the_last_second(tmp_path):
    run = schema.Run.of(load_deployment(None, DEMO_PARAMS), simulated=True)
    writer, random = TraceWriter(tmp_path / "full.mcap", run), np.random.default_rng(0)
    written = []

    def fill():
        for time_ns in range(10**9, 10**12, STEP_NS):
            written.append(time_ns)
            fields = {"name": run.contract["joints"], "position": random.normal(size=6)}
            state = message(schema.JOINT_STATE, header=header(time_ns), **fields)
            for topic in (schema.JOINTS_TOPIC, schema.COMMAND_TOPIC):
                writer.put(topic, state, time_ns)

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, limits[1]))
    try:
        with pytest.raises(FileError, match="What it holds so far can be read"):
            fill()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    trace = load_trace(writer.file)
    assert trace.duration_s > (written[-1] - written[0]) * 1e-9 - 1.0 > 1.0
    assert "cut short" in trace.notes[0]


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.mcap", lambda whole: b"PK\x03\x04 an archive", "is no MCAP file"),
        ("a.mcap", lambda whole: b"", "is cut off at once"),
        ("a.mcap", lambda whole: whole[:5000], "cut short or damaged"),
        (
            "a.mcap",
            lambda whole: whole.replace(b"format\1\0\0\0001", b"format\1\0\0\0002"),
            "found 2",
        ),
        ("a.db3", lambda whole: b"no database", "not a readable ROS 2 bag"),
        ("a.xlsx", lambda whole: b"PK", "a table saved as .csv"),
        ("a.csv", lambda whole: whole, "not UTF-8 text"),
    ],
)
def test_a_foreign_or_truncated_file_is_named_as_such(demo, tmp_path, name, content, words):
    (tmp_path / name).write_bytes(content(demo.read_bytes()))
    with pytest.raises(FileError, match=words):
        load_trace(tmp_path / name)


def write_bag(path, storage, commands, store=None):
    """Two drivers share the joint states, one of which stamps nothing."""
    with Writer(path, version=9, storage_plugin=storage) as writer:
        states = writer.add_connection(
            "/left/joint_states", schema.JOINT_STATE, typestore=typestore()
        )
        for topic, (kind, _) in commands.items():
            commands[topic] = (
                writer.add_connection(topic, kind, typestore=store or typestore()),
                _,
            )
        for step, time_s in enumerate(TIME_S):
            time_ns = START_NS + step * STEP_NS
            for connection, make in commands.values():
                writer.write(connection, time_ns, make(time_ns, time_s))
            for name, value, stamp_ns in (("b", -time_s, time_ns), ("a", time_s, 0)):
                state = message(
                    schema.JOINT_STATE, header=header(stamp_ns), name=[name], position=[value]
                )
                writer.write(states, time_ns, encode(state))
    return path


def array(_, time_s):
    return encode(message("std_msgs/Float64MultiArray", data=[2 * time_s, 3 * time_s]))


def trajectory(_, time_s):
    ahead = {
        "positions": np.array([2, 3]) * (time_s + 0.1),
        "time_from_start": stamp(10**8, "Duration"),
    }
    now = {"positions": [2 * time_s, 3 * time_s], "time_from_start": stamp(0, "Duration")}
    points = [ahead] if time_s else [now | {"time_from_start": stamp(1, "Duration")}, ahead]
    return encode(message("trajectory_msgs/JointTrajectory", joint_names=["a", "b"], points=points))


@pytest.mark.parametrize("storage", list(StoragePlugin))
@pytest.mark.parametrize("kind", ["array", "trajectory", "controller"])
def test_a_users_own_bag_gives_commands_and_positions_by_name(tmp_path, storage, kind):
    store = get_typestore(Stores.ROS2_JAZZY)
    point = "trajectory_msgs/JointTrajectoryPoint"
    definition = (
        f"std_msgs/Header header\nstring[] joint_names\n{point} reference\n{point} feedback"
    )
    store.register(get_types_from_msg(definition, schema.CONTROLLER_STATE))

    def controller(time_ns, time_s):
        points = [message(point, positions=np.array(v) * time_s) for v in ([3, 2], [9, 9])]
        state = store.types[schema.CONTROLLER_STATE](header(time_ns), ["b", "a"], *points)
        return store.serialize_cdr(state, schema.CONTROLLER_STATE)

    commands = {
        "array": {"/arm/commands": ("std_msgs/msg/Float64MultiArray", array)},
        "trajectory": {
            "/arm/joint_trajectory": ("trajectory_msgs/msg/JointTrajectory", trajectory)
        },
        "controller": {"/arm/controller_state": (schema.CONTROLLER_STATE, controller)},
    }
    bag = write_bag(tmp_path / "bag", storage, commands[kind], store)
    trace = load_trace(bag, Choices(command_joints=["a", "b"])).of(["a", "b"])
    assert trace.position == pytest.approx(np.outer(trace.time_s, [1, -1]), abs=1e-6)
    assert trace.command.at(trace.time_s) == pytest.approx(np.outer(trace.time_s, [2, 3]), abs=1e-6)
    assert trace.velocity is trace.effort is None


def test_a_bag_that_leaves_a_choice_asks_for_it(tmp_path):
    commands = {f"/{arm}/commands": ("std_msgs/msg/Float64MultiArray", array) for arm in "xy"}
    bag = write_bag(tmp_path / "bag", StoragePlugin.MCAP, commands)
    with pytest.raises(FileError, match="Choose one with --command-topic"):
        load_trace(bag)
    with pytest.raises(FileError, match="as --command-joints"):
        load_trace(bag, Choices(command_topic="x/commands"))


def table(head="time,command.a,position.a", row="{t},{c},{p}", scale=(1, 1)):
    rows = [row.format(t=t * scale[0], c=2 * t * scale[1], p=t * scale[1]) for t in TIME_S.round(2)]
    return [head, *rows]


SAVED = {
    "clean": table(),
    "spreadsheet": ["\ufeffRun 3;;", ";;", "Time;command.a;position.a;"]
    + [line.replace(".", ",") for line in table(row="{t};{c};{p};")[1:]]
    + [";;;"],
    "tabs and remarks": table('# time\t"position.a"\tnote\tcommand.a', "{t}\t{p}\tfine\t {c}"),
    "units": table("time [ms],command.a (deg),position.a (deg)", scale=(1000, 180 / np.pi)),
    "clock": table(row="2027-01-04T10:00:{t:06.3f},{c},{p}"),
    "newest first": [table()[0], *table()[:0:-1]],
    "a row for each message": table(row="{t},{c},\n{t},,{p}"),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, form):
    (file := tmp_path / "run.csv").write_text("\r\n".join(SAVED[form]))
    trace = load_trace(file)
    assert trace.time_s == pytest.approx(TIME_S, abs=1e-6)
    assert trace.position[:, 0] == pytest.approx(TIME_S)
    assert trace.command.values[:, 0] == pytest.approx(2 * TIME_S)


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        (table("t,command.a,position.a"), "has no column 'time'"),
        (table("time,command.a,position.b"), "has no values under position.a"),
        (table("time,position.a,position.a"), "there twice"),
        (table("time,command.a,position.a [turns]"), "the unit 'turns' is unknown"),
        (table(scale=(1000, 1)), r"Give the unit, as in 'time \[ms\]'"),
        ([*table(), "0.5,1,0.5 rad"], "line 52, position.a: found '0.5 rad'"),
        ([*table(), "0,5,1,0,5"], "line 52: has 5 values under 3 names"),
        ([*table(), '0.5,"1,000",0.5'], "both points and commas"),
        ([*table(), "1e6,1,1"], "its time jumps"),
        (table() + table(scale=(1, 2))[1:], "one run in each file"),
        (table()[:5], "At least 20 positions"),
    ],
)
def test_a_table_that_could_be_misread_is_refused(tmp_path, lines, words):
    (file := tmp_path / "run.csv").write_text("\n".join(lines))
    with pytest.raises(FileError, match=words):
        load_trace(file)
