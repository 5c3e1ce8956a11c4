import itertools

import pytest
from support.rig import MS

from sim2real_bridge.contract.safety_parameters import Operator
from sim2real_bridge.safety.events import EVENTS, Cause, Effect, Stage
from sim2real_bridge.safety.supervisor import State, Supervisor
from sim2real_bridge.safety.switches import Switches
from sim2real_bridge.safety.verdicts import CAUSES, Verdicts


def armed(stage):
    supervisor = Supervisor(last_epoch=7)
    supervisor.arm(stage)
    return supervisor


@pytest.mark.parametrize("stage", Stage)
def test_every_event_has_the_effect_and_the_message_of_its_row(stage):
    for cause in Cause:
        supervisor = armed(stage)
        assert (supervisor.epoch, supervisor.commands) == (8, stage is not Stage.SHADOW)
        effect = supervisor.report(cause, "evidence")
        assert supervisor.state is (State.BRAKING if effect.stops else State.RUNNING)
        assert not supervisor.at_rest_after_stop
        supervisor.came_to_rest()
        ends = {Effect.END: State.IDLE, Effect.FAULT: State.FAULT}
        assert supervisor.state is ends.get(effect, State.RUNNING)
        assert supervisor.message == (EVENTS[cause].message if effect.stops else "")
        assert supervisor.at_rest_after_stop == effect.stops


@pytest.mark.parametrize("stage", [Stage.REDUCED, Stage.FULL])
def test_under_a_policy_everything_stops_and_only_the_operator_leaves_no_fault(stage):
    effects = {cause: armed(stage).report(cause, "") for cause in Cause}
    gentle = {cause for cause, effect in effects.items() if effect is not Effect.FAULT}
    assert gentle == {Cause.REQUESTED, Cause.ARRIVED, Cause.DEADMAN}
    assert all(effect.stops for effect in effects.values())


def test_the_first_cause_is_kept_until_the_next_arming():
    supervisor = armed(Stage.FULL)
    supervisor.report(Cause.EFFORT, "first")
    for _ in range(2):
        assert supervisor.report(Cause.REQUESTED, "second") is Effect.IGNORE
        supervisor.came_to_rest()
    assert (supervisor.state, supervisor.reason) == (State.FAULT, "first")
    supervisor.arm(Stage.FULL)
    assert (supervisor.cause, supervisor.faulted, supervisor.epoch) == (None, False, 9)


def test_only_the_speed_can_change_without_a_new_arming():
    shifts = {(old, new) for old, new in itertools.product(Stage, Stage) if armed(old).shift(new)}
    assert shifts == {(Stage.REDUCED, Stage.FULL), (Stage.FULL, Stage.REDUCED)}
    assert not Supervisor(0).shift(Stage.REDUCED)


@pytest.mark.parametrize(
    ("age_ns", "held"), [(0, True), (250 * MS, True), (250 * MS + 1, False), (-1, False)]
)
def test_the_dead_man_switch_at_its_timeout_and_past_it(age_ns, held):
    switches = Switches(Operator(deadman_topic="enable"))
    switches.held_ns = 1000 * MS
    causes = [cause for cause, _ in switches.objections(1000 * MS + age_ns)]
    assert causes == ([] if held else [Cause.DEADMAN])


@pytest.mark.parametrize(("age_ns", "silent"), [(500 * MS, 0), (500 * MS + 1, 3)])
def test_a_node_at_its_timeout_and_past_it(age_ns, silent):
    verdicts = Verdicts(500 * MS)
    for node in CAUSES:
        verdicts.add(node, "", [], [], 0)
    assert [cause for cause, _ in verdicts.objections(age_ns)] == [Cause.NODE_SILENT] * silent


def test_a_node_cannot_pass_its_fault_off_as_a_requested_stop_and_strangers_are_not_heard():
    verdicts = Verdicts(500 * MS)
    for node in (*CAUSES, "stranger"):
        verdicts.add(node, "requested", [node], [], 0)
    causes = [cause for cause, _ in verdicts.objections(0)]
    assert causes == [Cause.FRAMES, Cause.OBSERVATION, Cause.POLICY]
