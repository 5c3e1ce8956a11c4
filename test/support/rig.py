"""The relay with a perfect robot, and a judge of its windows that shares no code with it."""

import numpy as np
from scipy.interpolate import BPoly, PPoly

from sim2real_bridge.motion.chunk import ActionChunk
from sim2real_bridge.observation.joints import JointReading
from sim2real_bridge.pipeline.stiff_relay import StiffRelay

MS = 1_000_000
NODES = ("frame_checker", "observation_normalizer", "policy_runner")


class Curve:
    """A window as the controller interpolates it: quintics, then a hold."""

    def __init__(self, window):
        self.window = window
        self.times_s = np.array(window.offsets_ns) * 1e-9
        (p0, v0, a0), (p1, v1, a1) = window.values[:, :-1], window.values[:, 1:]
        h = np.diff(self.times_s)[:, None]
        self._origin = window.values[0, -1]
        p0, p1 = p0 - self._origin, p1 - self._origin
        start = [p0, p0 + h * v0 / 5, p0 + 2 * h * v0 / 5 + h * h * a0 / 20]
        end = [p1 - 2 * h * v1 / 5 + h * h * a1 / 20, p1 - h * v1 / 5, p1]
        self._pieces = PPoly.from_bernstein_basis(BPoly(np.array(start + end), self.times_s))

    def at(self, time_ns, order=0):
        return self.after((time_ns - self.window.stamp_ns) * 1e-9, order)

    def after(self, elapsed_s, order):
        value = self._pieces(np.minimum(elapsed_s, self.times_s[-1]), order)
        return value + self._origin if order == 0 else value

    def assert_within(self, limits):
        assert np.isfinite(self.window.values).all()
        assert not self.window.values[1:, -1].any(), "it must end at rest"
        elapsed_s = np.linspace(0, self.times_s[-1], 5 * len(self.times_s))
        position = self.after(elapsed_s, 0)
        assert np.all(position >= limits.min_position - 1e-9)
        assert np.all(position <= limits.max_position + 1e-9)
        for order, limit in enumerate((limits.velocity, limits.acceleration, limits.jerk), start=1):
            assert np.all(np.abs(self.after(elapsed_s, order)) <= limit), f"derivative {order}"


class Rig:
    """Every window is judged as it is sent."""

    def __init__(self, deployment, start=(0.0, 0.0)):
        self.deployment, self.relay = deployment, StiffRelay(deployment)
        self.now_ns, self.offset = 1_800_000_000_000 * MS, 0.0
        self.curve, self.sent, self.tick, self._stepped_ns = None, 0, 0, 0
        self._rest = np.array(start)
        self.silent = set()  # nodes, "joints" or "controller"
        self.run(0.2)

    @property
    def position(self):
        return self.curve.at(self.now_ns) if self.curve else self._rest

    @property
    def cause(self):
        return self.relay.supervisor.cause and self.relay.supervisor.cause.value

    @property
    def state(self):
        return self.relay.supervisor.state.value

    def arm(self):
        return self.relay.arm(self.now_ns, self.now_ns + self.relay.step_ns)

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
        self.relay.on_chunk(ActionChunk(**fields | changes), self.now_ns)

    def run(self, duration_s, target=None):
        """With a `target`, a single-step policy asks for it on every step."""
        for _ in range(round(duration_s * 1e9 / self.relay.step_ns)):
            if target is not None:
                self.send([target])
            self.step(self.relay.step_ns)

    def step(self, elapsed_ns, send_delay_ns=0):
        self.now_ns += elapsed_ns
        if self.now_ns < self._stepped_ns and self.curve:  # the robot finishes its last window
            self._rest, self.curve = self.curve.window.values[0, -1], None
        self._stepped_ns = self.now_ns
        relay, joints = self.relay, self.deployment.joints
        for node in set(NODES) - self.silent:
            relay.on_verdict(node, [], self.now_ns)
        if "joints" not in self.silent:
            relay.robot.joints.add(JointReading(self.now_ns, joints, self.position + self.offset))
        if "controller" not in self.silent:
            self.report(self.position)
        proposal = relay.step(self.now_ns)
        self.now_ns += send_delay_ns
        if proposal and self.now_ns <= proposal.deadline_ns:
            self._judge(Curve(proposal.window))
            relay.sent(proposal)

    def report(self, reference, joints=None, after_ns=0, scaling=1.0):
        """As the controller."""
        reading = JointReading(self.now_ns + after_ns, joints or self.deployment.joints, reference)
        for watch in self.relay.robot.controllers:
            watch.on_state(reading, scaling)

    def _judge(self, curve):
        curve.assert_within(self.deployment.limits)
        assert (
            curve.window.stamp_ns
            < self.now_ns
            < curve.window.stamp_ns + curve.window.offsets_ns[-1]
        )
        # Whenever the controller switches, within 20 ms, the old and new windows agree.
        for time_ns in (self.now_ns, self.now_ns + 20 * MS):
            for order in range(3):
                before = self.curve.at(time_ns, order) if self.curve else self._rest * (order == 0)
                np.testing.assert_allclose(curve.at(time_ns, order), before, atol=1e-8 * 100**order)
        self.curve, self.sent = curve, self.sent + 1
