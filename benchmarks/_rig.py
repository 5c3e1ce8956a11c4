"""The relay's core, on any output, with a robot that does exactly what it is sent."""

from collections import Counter
from types import SimpleNamespace

import numpy as np

from benchmarks import _judge
from sim2real_bridge.contract.outputs import GRIPPER_TYPES
from sim2real_bridge.motion.chunk import ActionChunk
from sim2real_bridge.observation.joints import JointReading
from sim2real_bridge.pipeline.relays import make_relay
from sim2real_bridge.safety.events import Stage

MS = 1_000_000
NODES = ("frame_checker", "observation_normalizer", "policy_runner")


class Rig:
    """All that is sent is kept until `violations` judges it."""

    def __init__(self, deployment, start=None, joints_at=None):
        """A pose output needs `joints_at`, the robot's own inverse kinematics."""
        self.deployment, self.relay = deployment, make_relay(deployment)
        self.now_ns, self.tick, self.sent = 1_800_000_000_000 * MS, 0, 0
        self.offset, self.stuck_at, self.effort = 0.0, None, ()
        self.silent = set()  # nodes, "joints", "controller", or "windows" on their way to it
        self.reports_velocity = False  # or else zeros
        self.stiffness = None  # of compliant joints, as last sent
        self._held = np.zeros(len(deployment.joints)) if start is None else np.array(start, float)
        self._joints_at, self._rest = joints_at, np.zeros(len(self._held))
        self._sampled = [(sink, sink.period_ns) for sink in deployment.sinks if sink.is_sampled]
        self._measured = self._held.copy()
        self.windows, self._due_ns, self._waiting = {}, {}, []
        self._log, self._found, self._stepped_ns = {}, Counter(), 0
        self.run(0.2)

    @property
    def position(self):
        return self.command()

    def command(self, order=0):
        """Only trajectories have derivatives."""
        values = self._held.copy() if order == 0 else self._rest.copy()
        for sink, window in self.windows.values():
            values[sink.columns] = _judge.window_at(window, self.now_ns, order)
        return values

    @property
    def cause(self):
        return self.relay.supervisor.cause and self.relay.supervisor.cause.value

    @property
    def state(self):
        return self.relay.supervisor.state.value

    def arm(self, stage=Stage.FULL):
        epoch = self.relay.supervisor.epoch
        armed = self.relay.arm(self.now_ns, self.now_ns + self.relay.step_ns, stage)
        if self.relay.supervisor.epoch != epoch and (self._sampled or self.deployment.is_compliant):
            self._close_log()  # these start again from the measurement
            self._due_ns = {sink.name: self.now_ns + period_ns for sink, period_ns in self._sampled}
        return armed

    def send(self, rows, step_ns=20 * MS, age_ns=0, **changes):
        self.tick += 1
        self._stepped_ns = max(self._stepped_ns, self.now_ns)
        fields = {
            "epoch": self.relay.supervisor.epoch,
            "tick": self.tick,
            "stamp_ns": self.now_ns - age_ns,
            "step_ns": step_ns,
            "joints": self.deployment.joints,
            "positions": np.array(rows, dtype=float),
        }
        return self.relay.on_chunk(ActionChunk(**fields | changes), self.now_ns)

    def run(self, duration_s, target=None):
        """With a `target`, a single-step policy asks for it on every step."""
        for _ in range(round(duration_s * 1e9 / self.relay.step_ns)):
            if target is not None:
                self.send([target])
            self.step(self.relay.step_ns)

    def step(self, elapsed_ns, send_delay_ns=0, for_chunk=False, frozen=False):
        """Unless the relay is `frozen` meanwhile, sampled outputs run during `elapsed_ns`."""
        end_ns, relay = self.now_ns + elapsed_ns, self.relay
        if end_ns < self._stepped_ns:  # the robot finishes what it has, on the old clock
            self.now_ns += 10**12
            self._held, self.windows, self._waiting = self.position, {}, []
            self._close_log()
        elif self._sampled:
            self._sample_until(end_ns, frozen)
        self.now_ns = self._stepped_ns = end_ns
        self._sense()
        if self.deployment.is_compliant:
            for setpoints in relay.step(end_ns):
                self._waiting = [w for w in self._waiting if w[0] < setpoints.stamp_ns]
                self._waiting.append((setpoints.stamp_ns, setpoints.position, setpoints.stiffness))
                self._note("setpoints", (*self._waiting[-1], self._measured))
            return
        proposal = relay.step(end_ns, for_chunk) if relay.is_due(end_ns, for_chunk) else None
        self.now_ns += send_delay_ns
        if proposal and self.now_ns <= proposal.deadline_ns:
            for sink in self.deployment.sinks:
                if not (sink.is_sampled or "windows" in self.silent):
                    own = proposal.window.of(sink.columns)
                    self.windows[sink.name] = sink, (own.stamp_ns, own.offsets_ns, own.values)
                    self._note(sink.name, (self.now_ns, self.windows[sink.name][1]))
            relay.sent(proposal)

    def report(self, reference, joints=None, after_ns=0, scaling=1.0):
        """As the controllers."""
        for watch in self.relay.robot.controllers:
            own = reference if joints else np.asarray(reference)[watch.sink.columns]
            reading = JointReading(self.now_ns + after_ns, joints or watch.sink.joints, own)
            _, (begun_ns, *_) = self.windows.get(watch.sink.name, (None, [0]))
            watch.on_state(reading, scaling, reading.stamp_ns - begun_ns)

    def violations(self):
        """By kind, since the last call."""
        last = {name: entries[-3:] for name, entries in self._log.items()}
        self._close_log()
        found, self._found, self._log = dict(self._found), Counter(), last
        return found

    def _sense(self):
        relay, now_ns = self.relay, self.now_ns
        while self._waiting and self._waiting[0][0] <= now_ns:
            _, position, self.stiffness = self._waiting.pop(0)
            self._held = position if self.stiffness.any() else self._held
        for node in NODES:
            if node not in self.silent:
                relay.on_verdict(node, [], now_ns)
        position, before = self.position, self._measured
        self._measured = (
            position + self.offset if self.stuck_at is None else np.array(self.stuck_at)
        )
        velocity = (self._measured - before) / (relay.step_ns * 1e-9) * self.reports_velocity
        if "joints" not in self.silent:
            values = (self._measured.tolist(), velocity.tolist(), self.effort)
            relay.robot.joints.add(JointReading(now_ns, self.deployment.joints, *values))
        if "controller" not in self.silent:
            self.report(position)

    def _sample_until(self, end_ns, frozen):
        due = []
        for index, (sink, period_ns) in enumerate(self._sampled):
            first_ns = max(self._due_ns.get(sink.name, end_ns), end_ns if frozen else self.now_ns)
            for time_ns in range(first_ns, end_ns + 1, period_ns):
                due.append((time_ns, index))
                self._due_ns[sink.name] = time_ns + period_ns
        for time_ns, index in sorted(due):
            sink = self._sampled[index][0]
            if (values := self.relay.sample(sink, time_ns)) is not None:
                self._held[sink.columns] = (
                    self._joints_at(values) if sink.type == "pose" else values
                )
                self._note(sink.name, (time_ns, self._held[sink.columns]))

    def _note(self, name, entry):
        self._log.setdefault(name, []).append(entry)
        self.sent += 1

    def _close_log(self):
        log, self._log, limits = self._log, {}, self.deployment.limits
        if entries := log.get("setpoints"):
            period_s = max(self.deployment.contract.period_ns, self.relay.step_ns) * 1e-9
            self._found.update(
                _judge.judge_setpoints(*map(np.array, zip(*entries, strict=True)), limits, period_s)
            )
        for sink in self.deployment.sinks:
            own = SimpleNamespace(**{kind: row[sink.columns] for kind, row in vars(limits).items()})
            if (entries := log.get(sink.name)) and not sink.is_sampled:
                self._found.update(_judge.judge_windows(entries, own))
            elif entries:
                # A gripper is sent goals, with pauses between them, and finds its own way.
                is_goal = sink.type in GRIPPER_TYPES
                gap_ns, orders = (10**18, 1) if is_goal else (2 * sink.period_ns + 10 * MS, 3)
                times_ns, positions = map(np.array, zip(*entries, strict=True))
                self._found.update(_judge.judge_samples(times_ns, positions, own, gap_ns, orders))
