"""Faults for a running graph. Each starts its fault, yields, and then repairs it."""

import math
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
from control_msgs.msg import SpeedScalingFactor
from controller_manager_msgs.srv import SwitchController
from sim2real_bridge.msg import ActionChunk
from std_msgs.msg import Bool

from benchmarks._fault_scene import COMMANDS, JOINTS, MAX_EFFORT, NODES, OPTICAL, ROBOTS
from benchmarks._graph import CONTROLLER
from sim2real_bridge.nodes.base import latched
from sim2real_bridge.nodes.messages import duration_message, time_message
from sim2real_bridge.observation.decoding import nanoseconds

EVERY, REAL, SIMULATED = tuple(ROBOTS), ("real_controller",), ("four_outputs", "compliant")
GOES_ON, NO_RELAY = "goes on", "no relay"
# Whoever is starved first is to blame.
LATENESS = ("relay_stalled", "node_silent", "joint_states", "controller", "observation", "deadman")


@dataclass(frozen=True)
class Fault:
    name: str
    outcomes: tuple[str, ...]  # causes
    inject: Callable
    robots: tuple[str, ...] = REAL
    words: str = ""  # that the reason must have
    # The controller halts, restarts or hears us late. What its reference does is listed apart.
    breaks_reference: bool = False


@contextmanager
def ended(scene, name, number):
    process = scene.processes[name]
    process.signal_all(number)
    scene.graph.until(lambda: process.popen.poll() is not None, "its end")
    yield
    scene.start(name)
    if name == "trajectory_relay":
        scene.status.state = ""


@contextmanager
def frozen(scene, name, duration_s=None):
    scene.processes[name].signal_all(signal.SIGSTOP)
    if duration_s:
        scene.graph.spin(duration_s)
        scene.processes[name].signal_all(signal.SIGCONT)
    yield
    scene.processes[name].signal_all(signal.SIGCONT)


@contextmanager
def setting(scene, **attributes):
    vars(scene).update(attributes)
    yield


def tampered(source, change):
    return lambda scene: setting(scene, **{f"tamper_{source}": change()})


def lost():
    return lambda message: []


def shifted(by_s):
    def shift(message):
        message.header.stamp = time_message(nanoseconds(message.header.stamp) + round(by_s * 1e9))
        return [message]

    return lambda: shift


def repeated():
    """A driver that hangs, and whose last message is sent again and again."""
    first = []
    return lambda message: first.append(message) or first[:1]


def doubled():
    """Each message twice, and then the one before it."""
    seen = []
    return lambda message: seen.append(deepcopy(message)) or [message, message, *seen[-2:-1]]


def edited(field, change):
    def edit(message):
        getattr(message, field)[0] = change(getattr(message, field)[0])
        return [message]

    return lambda: edit


@contextmanager
def policy_mode(scene, mode):
    (scene.graph.folder / "mode").write_text(mode)
    yield


@contextmanager
def bad_chunk(scene, age_s=0.0, **fields):
    stamp_ns = scene.motion[-1][1] - round(age_s * 1e9)
    chunk = {"joint_names": JOINTS, "positions": [0.0] * len(JOINTS), "tick": 10**9} | fields
    chunk |= {"stamp": time_message(stamp_ns), "step": duration_message(20_000_000)}
    scene.chunks.publish(ActionChunk(**{"epoch": scene.status.epoch} | chunk))
    yield


@contextmanager
def turned_camera(scene):
    scene.mount((0, 0, 0, 1))
    yield
    scene.mount(OPTICAL)


@contextmanager
def external_stop(scene):
    scene.stop_switch.publish(Bool(data=True))
    yield
    scene.stop_switch.publish(Bool(data=False))


@contextmanager
def rival(scene):
    topic, kind = next(iter(COMMANDS[scene.robot].items()))
    publisher = scene.graph.node.create_publisher(kind, topic, 1)
    yield
    scene.graph.node.destroy_publisher(publisher)


@contextmanager
def deactivated(scene):
    def switch(**which):
        service = "controller_manager/switch_controller"
        assert scene.graph.call(service, SwitchController, strictness=2, **which).ok

    switch(deactivate_controllers=[CONTROLLER])
    yield
    switch(activate_controllers=[CONTROLLER])


@contextmanager
def scaled(scene, factor):
    graph, topic = scene.graph, f"{CONTROLLER}/speed_scaling_input"
    slider = graph.node.create_publisher(SpeedScalingFactor, topic, latched(1))
    setting = SpeedScalingFactor(factor=factor)
    # Repeated, since on Fast DDS the controller listens best effort.
    timer = graph.node.create_timer(0.05, lambda: slider.publish(setting))
    yield
    setting.factor = 1.0
    graph.spin(0.5)
    timer.cancel()


@contextmanager
def starved(scene, controller_too):
    """For 3 s, each core has eight processes that never sleep."""
    controller = (
        None if controller_too else scene.launch and scene.launch.child("ros2_control_node")
    )
    threads = [t.id for t in controller.threads()] if controller else []
    ordinary = [thread for thread in threads if os.sched_getscheduler(thread) == os.SCHED_OTHER]
    for thread in ordinary:  # as `chrt` does, which the docs advise
        os.sched_setscheduler(thread, os.SCHED_FIFO, os.sched_param(45))
    busy = "import os, time\nend = time.time() + 3\n[os.fork() for _ in range(3)]\n"
    busy += "os.setsid()\nwhile time.time() < end: pass"
    hogs = [subprocess.Popen([sys.executable, "-Sc", busy]) for _ in range(os.cpu_count())]
    scene.graph.spin(3.3)
    for hog in hogs:
        hog.wait()
    for thread in ordinary:
        os.sched_setscheduler(thread, os.SCHED_OTHER, os.sched_param(0))
    yield


@contextmanager
def clock_reset(scene):
    scene.processes["sim_robot"].close()
    scene.start("sim_robot")
    yield


def _node_faults():
    for node in NODES[:-1]:
        robots = EVERY if node == "policy_runner" else REAL
        for name, inject in (
            ("killed", lambda s, n=node: ended(s, n, signal.SIGKILL)),
            ("frozen", lambda s, n=node: frozen(s, n)),
        ):
            yield Fault(f"{node} {name}", ("node_silent",), inject, robots, node)
    relay = NODES[-1]
    yield Fault("relay killed", (NO_RELAY,), lambda s: ended(s, relay, signal.SIGKILL), EVERY)
    yield Fault("relay interrupted", (NO_RELAY,), lambda s: ended(s, relay, signal.SIGINT), EVERY)
    yield Fault("relay frozen 0.15 s", (GOES_ON,), lambda s: frozen(s, relay, 0.15), EVERY)
    yield Fault("relay frozen 1 s", ("relay_stalled",), lambda s: frozen(s, relay, 1.0), EVERY)


def _sensor_faults():
    for source, cause, label in (
        ("joints", "joint_states", "joint states"),
        ("target", "observation", "sensor"),
    ):
        for name, change, words in (
            ("lost", lost, "stale"),
            ("late", shifted(-0.4), "stale"),
            ("repeated", repeated, "stale"),
            ("from the future", shifted(0.3), "future"),
        ):
            robots = EVERY if name == "lost" else REAL
            yield Fault(f"{label} {name}", (cause,), tampered(source, change), robots, words)
        yield Fault(f"{label} doubled and reordered", (GOES_ON,), tampered(source, doubled))
    for name, cause, field, change in (
        ("joint is NaN", "joint_states", "position", lambda _: math.nan),
        ("joint missing", "joint_states", "name", lambda _: "other"),
        ("joint pushed", "following_error", "position", lambda rad: rad + 0.4),
        ("joint overloaded", "effort", "effort", lambda _: 1.01 * MAX_EFFORT),
        (
            "joint shakes",
            "oscillation",
            "position",
            lambda q: q + 0.07 * math.sin(40 * time.time()),
        ),
    ):
        words = "heard/joint_states" if cause == "joint_states" else "'j0'"
        yield Fault(name, (cause,), tampered("joints", edited(field, change)), REAL, words)
    yield Fault("camera turned in tf", ("frames",), turned_camera, REAL, "body axes")
    yield Fault("motor hot", ("temperature",), lambda s: setting(s, celsius=95.0), EVERY, "'j0'")


def _action_faults():
    for name, mode, cause, robots in (
        ("model returns NaN", "nan", "policy", EVERY),
        ("model raises", "raise", "policy", REAL),
        ("model hangs", "hang", "no_action", EVERY),
        ("model aims far outside", "far", "interventions", EVERY),
    ):
        yield Fault(name, (cause,), lambda s, m=mode: policy_mode(s, m), robots)
    for name, fields in (
        ("is infinite", {"positions": [np.inf] * len(JOINTS)}),
        ("is too short", {"positions": [0.0] * 3}),
        ("has other joints", {"joint_names": JOINTS[::-1]}),
        ("is old", {"age_s": 5.0}),
    ):
        yield Fault(f"chunk {name}", ("invalid_action",), lambda s, f=fields: bad_chunk(s, **f))
    yield Fault("chunk of an old arming", (GOES_ON,), lambda s: bad_chunk(s, epoch=1))


FAULTS = [
    *_node_faults(),
    *_sensor_faults(),
    *_action_faults(),
    Fault("external stop", ("external_stop",), external_stop, EVERY),
    Fault("dead-man released", ("deadman",), lambda s: setting(s, deadman=False), EVERY),
    Fault("second commander", ("commander",), rival, EVERY, "/test"),
    Fault("controller deactivated", ("controller",), deactivated, breaks_reference=True),
    Fault("speed slider at half", ("speed_scaling",), lambda s: scaled(s, 0.5), REAL, "50 %", True),
    Fault(
        "protective stop", ("speed_scaling",), lambda s: scaled(s, 0.0), REAL, "protective", True
    ),
    Fault("CPU starved", (GOES_ON, *LATENESS), lambda s: starved(s, False), EVERY),
    Fault(
        "controller's CPU starved",
        (GOES_ON, *LATENESS),
        lambda s: starved(s, True),
        breaks_reference=True,
    ),
    Fault("clock paused", (GOES_ON,), lambda s: frozen(s, "sim_robot", 1.5), SIMULATED),
    Fault("clock reset", ("clock",), clock_reset, SIMULATED, breaks_reference=True),
]
