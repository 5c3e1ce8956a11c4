"""The relay for compliant joints, and prediction."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.files import REMOVE, deployment, write_deployment
from support.rig import MS, NODES

from benchmarks._episodes import Episode
from sim2real_bridge.contract.deployment import load_deployment
from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.motion.chunk import ActionChunk
from sim2real_bridge.motion.setpoints import Setpoints
from sim2real_bridge.observation.joints import JointReading
from sim2real_bridge.pipeline.compliant_relay import CompliantRelay
from sim2real_bridge.sim.compliant_robot import CompliantRobot
from sim2real_bridge.sim.drivers import BridgeDriver, RawDriver
from sim2real_bridge.sim.loop import Simulation

SERVO = {"servo": {"stiffness": 20.0, "damping": 0.5}}
COMPLIANT = {
    "robot.drive": "compliant",
    "limits.all": {"min_position": -1.0, "max_position": 1.0, "velocity": 10.0, "effort": 10.0},
}
ONE_JOINT_EACH = """<mujoco><option gravity="0 0 0"/><worldbody>
  <body><joint name="a" armature="{0}"/><geom size="0.01"/></body>
  <body pos="1 0 0"><joint name="b" armature="{0}"/><geom size="0.01"/></body>
</worldbody><actuator><position joint="a"/><position joint="b"/></actuator></mujoco>"""


class Rig:
    def __init__(self, deployment):
        self.relay, self.now_ns, self.tick = CompliantRelay(deployment), 1000 * MS, 0
        self.measured, self.sent = np.zeros(2), []
        self.step()
        assert self.sent == []
        assert self.relay.arm(self.now_ns, self.now_ns)

    def step(self, rows=None, elapsed_ns=20 * MS, due_in_ns=0):
        self.now_ns += elapsed_ns
        relay = self.relay
        for node in NODES:
            relay.on_verdict(node, [], self.now_ns)
        relay.robot.joints.add(JointReading(self.now_ns, ["a", "b"], self.measured, [0, 0]))
        if rows is not None:
            self.tick += 1
            chunk = ActionChunk(
                relay.supervisor.epoch,
                self.tick,
                self.now_ns + due_in_ns,
                20 * MS,
                ["a", "b"],
                np.array(rows, float),
            )
            relay.on_chunk(chunk, self.now_ns)
        self.sent += relay.step(self.now_ns)


@pytest.fixture(scope="module")
def compliant(tmp_path_factory):
    return deployment(tmp_path_factory.mktemp("compliant"), SERVO, COMPLIANT)


rows = st.lists(st.tuples(*[st.floats(-3, 3) | st.floats()] * 2), min_size=1, max_size=4)


@settings(max_examples=200)
@given(
    st.lists(
        st.tuples(
            st.none() | rows,
            st.integers(0, 90 * MS),
            st.integers(-50 * MS, 50 * MS),
            st.floats(-1, 1),
        ),
        max_size=25,
    )
)
def test_no_input_takes_a_setpoint_past_its_position_or_slew_limit(compliant, script):
    rig = Rig(compliant)
    for targets, elapsed_ns, due_in_ns, position in script:
        rig.measured = np.full(2, position)
        rig.step(targets, elapsed_ns, due_in_ns)
    driving = [setpoints for setpoints in rig.sent if setpoints.stiffness.any()]
    previous, changed_ns = np.zeros(2), 0
    for setpoints in driving:
        assert np.all(np.abs(setpoints.position) <= 1.0)
        elapsed_s = min(setpoints.stamp_ns - changed_ns, 20 * MS) * 1e-9
        assert np.all(np.abs(setpoints.position - previous) <= 10.0 * elapsed_s + 1e-9)
        if np.any(setpoints.position != previous):
            previous, changed_ns = setpoints.position, setpoints.stamp_ns


def test_a_far_target_is_slewed_to_and_held_at_the_torque_limit(compliant):
    rig = Rig(compliant)
    for _ in range(4):
        rig.step([[0.9, -0.1]])
    np.testing.assert_allclose(
        [s.position for s in rig.sent], [[0.2, -0.1], [0.4, -0.1], [0.5, -0.1], [0.5, -0.1]]
    )
    assert (rig.sent[0].stiffness.tolist(), rig.sent[0].damping.tolist()) == ([20, 20], [0.5, 0.5])
    assert "'a' was sent beyond its effort limit" in rig.relay.warnings(rig.now_ns)[0]
    rig.measured = np.array([0.45, 0.0])
    for _ in range(2):
        rig.step([[0.9, -0.1]])
    np.testing.assert_allclose(rig.sent[-1].position, [0.9, -0.1])


def test_replies_that_jitter_are_due_at_even_times(compliant):
    rig = Rig(compliant)
    rig.step([[0.0, 0.0]], due_in_ns=10 * MS)
    for late_ms, earlier_late_ms in [(8, 0), (1, 8), (5, 1)]:
        rig.step([[0.1, 0.1]], (20 + late_ms - earlier_late_ms) * MS, (10 - late_ms) * MS)
    assert np.diff([s.stamp_ns for s in rig.sent]).tolist() == [20 * MS] * 3


def test_each_row_of_a_chunk_goes_out_with_its_own_time(compliant):
    rig = Rig(compliant)
    rig.step(np.outer(np.arange(6), [0.05, 0.05]))
    start_ns = rig.now_ns
    for _ in range(5):
        rig.step()
    assert [(s.stamp_ns - start_ns) // MS for s in rig.sent] == [0, 20, 40, 60, 80, 100]
    np.testing.assert_allclose([s.position[0] for s in rig.sent], np.arange(6) * 0.05)


@pytest.mark.parametrize(
    ("rows", "cause"), [([[np.nan, 0]], "invalid_action"), (None, "no_action")]
)
def test_a_stop_is_damping_and_it_latches(compliant, rows, cause):
    rig = Rig(compliant)
    rig.step([[0.1, 0.1]])
    rig.step(rows)
    for _ in range(80):
        rig.step()
    count = len(rig.sent)
    rig.step([[0.2, 0.2]])
    supervisor = rig.relay.supervisor
    assert (supervisor.state.value, supervisor.cause.value, len(rig.sent)) == (
        "fault",
        cause,
        count,
    )
    assert (rig.sent[-1].stiffness.tolist(), rig.sent[-1].damping.tolist()) == ([0, 0], [0.5, 0.5])


@pytest.mark.parametrize(
    ("contract", "changes", "words"),
    [
        ({}, {}, "servo: missing, and compliant joints"),
        (SERVO, {"limits.all.effort": REMOVE}, "limits.a.effort: missing"),
        (SERVO, {"limits.all.jerk": 500.0}, "compliant joints have no such limit"),
    ],
)
def test_a_compliant_robot_needs_gains_and_its_own_limits(tmp_path, contract, changes, words):
    with pytest.raises(FileError, match=words):
        deployment(tmp_path, contract, COMPLIANT | changes)


def two_joints(folder, changes):
    (folder / "plant.xml").write_text(ONE_JOINT_EACH.format(0.05))
    return load_deployment(
        None, write_deployment(folder, SERVO, COMPLIANT | {"sim.model": "plant.xml"} | changes)
    )


def test_the_simulated_driver_drops_the_stiffness_when_the_relay_falls_silent(tmp_path):
    robot = CompliantRobot(two_joints(tmp_path, {}))
    robot.command(
        Setpoints(1, robot.now_ns, 10 * MS, np.ones(2), np.full(2, 20.0), np.full(2, 2.0))
    )
    for _ in range(200):
        robot.step()
    assert 0 < robot.position[0] < 0.2
    assert abs(robot.velocity[0]) < 1e-3


class Shaker:
    """Steps between two targets, and notes what it is shown."""

    def __init__(self):
        self.shown = []

    def infer(self, inputs):
        self.shown.append(float(inputs["obs"][0]))
        return np.full((1, 2), 0.15 * np.sign(np.sin(0.45 * len(self.shown))))

    def reset(self):
        """Its count goes on."""


@pytest.mark.parametrize(
    ("inertia", "expected"),
    [(0.05, "lone joints"), (None, "none: give"), (0.0002, "none: lone joints predicts worse")],
)
def test_lone_joints_predict_and_a_model_that_is_worse_than_none_is_dropped(
    tmp_path, inertia, expected
):
    model = {f"model.{joint}.inertia": inertia for joint in "ab"} if inertia else {}
    if "worse" in expected:
        model |= {f"model.{joint}.damping_ratio": 0.1 for joint in "ab"}
        model |= {f"model.{joint}.stiffness_ratio": 10.0 for joint in "ab"}
    delays = {"sim.sensor_delay_s": 0.02, "sim.command_delay_s": 0.025}
    rollout = Simulation(two_joints(tmp_path, model | delays), policy=Shaker()).run(8.0)
    assert rollout.prediction.startswith(expected)
    if expected == "lone joints":
        actuator = rollout.latency["actuator"]
        assert (actuator.trusted, actuator.p50_ns) == (True, pytest.approx(25 * MS, abs=2 * MS))


@pytest.mark.parametrize("name", ["ur10_reach", "go1_joystick", "g1_walk_lstm"])
def test_prediction_saves_a_third_party_policy_at_100_ms(third_party, name):
    folder = third_party(name)
    won, of = Episode(folder, BridgeDriver, 0.1, 100, {"latency.actuator_s": 0.02}).score()
    assert won == of
    assert Episode(folder, RawDriver, 0.1, 100).score()[0] == 0
