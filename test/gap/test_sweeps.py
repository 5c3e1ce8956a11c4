"""Ablation and tuning, on the worked examples and on a toy whose answers are known."""

import numpy as np
import pytest
from scipy.stats import binomtest
from support import slider
from support.files import DEMO_PARAMS, ROOT, changed, write_parameters, write_yaml

from sim2real_bridge.contract.errors import BridgeError
from sim2real_bridge.gap import workers
from sim2real_bridge.gap.samples import difference, wilson
from sim2real_bridge.gap.sweep import Plan

PILLAR, TURN = ROOT / "examples/pillar/worlds.yaml", ROOT / "examples/turn/worlds.yaml"
NO_CURVES = "--set=curves.factors=[]"
TOY = '''
import gymnasium, numpy as np

class Toy(gymnasium.Env):
    """One step. It succeeds while a + b stays under 1, and the best action is `best`."""
    action_space = observation_space = gymnasium.spaces.Box(-9, 9, (1,), np.float64)
    a = b = best = unused = 0.0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        print("users' code may print")
        return np.zeros(1), {}

    def step(self, action):
        margin = 1 - self.a - self.b - self.np_random.uniform(0, 0.001)
        cost = (action[0] - self.best) ** 2 + 0.001 * np.random.rand()
        return np.zeros(1), -cost, True, False, {"is_success": margin > 0, "margin": margin}

class Aim:
    at = 0.0
    def infer(self, observation):
        return np.array([self.at])
'''


@pytest.fixture
def toy(tmp_path):
    (tmp_path / "toy.py").write_text(TOY)
    study = {
        "format": 1,
        "run": {"env": "toy.py:Toy", "policy": "toy.py:Aim"},
        "episodes": 12,
        "target": {"env": {"a": 0.4, "b": 0.2}},
    }
    return lambda changes=None: write_yaml(tmp_path / "worlds.yaml", changed(study, changes))


def effects(candidate):
    return {effect["factor"]: effect for effect in candidate["effects"]}


def test_intervals_are_the_published_ones_and_scipys():
    assert [np.round(wilson(k, 200), 2).tolist() for k in (145, 88)] == [[0.66, 0.78], [0.37, 0.51]]
    for k in (0, 7, 20):
        assert wilson(k, 20) == pytest.approx(binomtest(k, 20).proportion_ci(method="wilson"))
    assert difference(np.repeat([1.0, -1, 0], [9, 2, 30])).p == pytest.approx(
        binomtest(9, 11).pvalue
    )
    assert not difference(np.array([*[1.0] * 20, -100.0])).is_clear()


def test_delay_dominates_at_the_pillar_and_gain_interacts(sweep):
    result = sweep("ablate", PILLAR, "--episodes=40", NO_CURVES, "--set=candidates={tight: {}}")
    tight = result["candidates"]["tight"]
    delay, gain = (effects(tight)[name] for name in ("delay", "gain"))
    assert (result["dominant_factor"], tight["nominal"]["successes"]) == ("delay", 40)
    assert (
        delay["alone"]["successes"] < tight["target"]["successes"] < delay["removed"]["successes"]
    )
    assert (gain["alone"]["successes"], "success" in gain["interacts"]) == (40, True)
    assert gain["removed"]["successes"] < tight["target"]["successes"]


def test_gains_tuned_across_robots_are_gentler_and_win_on_an_unseen_one(sweep, tmp_path):
    words = "--episodes=8", "--trials=41", "--set=tune.episodes=1", "--report", tmp_path / "r.html"
    result = sweep("tune", TURN, *words)
    untuned, naive, tuned = (entry["worlds"] for entry in result["entries"].values())
    assert 26 < untuned["training"]["third"]["cost_mean"] < 30
    assert result["best"]["policy.kp"] < 2
    unseen = [own["held_out"]["unseen"]["cost_mean"] for own in (untuned, naive, tuned)]
    assert unseen[2] < min(unseen[:2])
    assert tuned["held_out"]["beyond the range"]["success_rate"] < 0.5
    assert result["price_of_robustness"]["cost"]["mean"] > 0
    assert "beyond the range" in (tmp_path / "r.html").read_text()


def test_delay_compensation_settles_the_original_gains():
    plan = Plan(TURN.with_name("bridged.yaml"))
    with_it, without = (
        plan.subject(s).run(plan.worlds.target, 0) for s in plan.candidates.values()
    )
    assert (with_it.success, without.reason) == (True, "It did not settle.")
    assert with_it.cost < 3 < 25 < without.cost


def test_the_go1_walks_through_100_ms_of_delay_only_with_prediction(third_party):
    plan = Plan(third_party("go1_joystick") / "worlds.yaml", {"run.duration_s": 5.0})
    world = plan.worlds.target | {"sensor_delay_s": 0.08}
    with_it, without = (plan.subject(s).run(world, 0) for s in plan.candidates.values())
    assert (with_it.success, without.success) == (True, False)
    assert with_it.cost < 0.25 < without.cost
    assert with_it.margins["tilt_rad"] > 0.5


def test_cliffs_and_margins_are_found_where_all_succeed(sweep, toy):
    result = sweep("ablate", toy({"target.env.unused": 1.0}))
    (candidate,) = result["candidates"].values()
    assert candidate["target"]["successes"] == 12
    assert candidate["target"]["margins"]["margin"]["worst"] == pytest.approx(0.4, abs=0.002)
    a, b, _ = result["curves"]
    assert 0.97 < a["holds_to"] < 1 <= a["fails_at"] < 1.03
    assert (b["holds_to"], b["fails_at"], result["dominant_factor"]) == (0.6, None, None)
    assert not any(effect["interacts"] for effect in candidate["effects"])
    assert [line[:12] for line in result["not_modelled"] if "no episode" in line] == [
        "'env.unused'"
    ]
    around = sweep("ablate", toy({"curves.around": "target"}))["curves"][0]
    assert around["holds_to"] < 0.8 <= around["fails_at"] < 0.83


def test_a_harmless_gap_is_not_taken_for_one_without_effect(sweep, tmp_path):
    (tmp_path / "pole.py").write_text("def act(seen): return int(seen[2] + 0.3 * seen[3] > 0)")
    run = {"env": "CartPole-v1", "policy": "pole.py:act", "success": "survived", "duration_s": 1}
    study = {"format": 1, "run": run, "episodes": 2, "target": {"env.force_mag": 9}}
    result = sweep("ablate", write_yaml(tmp_path / "worlds.yaml", study), NO_CURVES)
    (effect,) = result["candidates"]["as configured"]["effects"]
    assert (effect["alone"]["cost_mean"], effect["changes_nothing"]) == (-50, False)


def test_interactions_and_reversals_are_flagged(sweep, toy):
    changes = {
        "target.env": {"a": 0.6, "b": 0.6, "best": 1.0},
        "candidates": {"low": {"policy": {"at": 0.1}}, "high": {"policy": {"at": 0.9}}},
        "gradients": {"policy": {"at": [0.4, 0.6]}},
    }
    result = sweep("ablate", toy(changes), NO_CURVES)
    flags = {name: e["interacts"] for name, e in effects(result["candidates"]["low"]).items()}
    assert flags == {"env.a": ["success"], "env.b": ["success"], "env.best": []}
    assert {(r["kind"], r["factor"], r["better_with"]) for r in result["reversals"]} == {
        ("ranking", "env.best", "high"),
        ("gradient", "env.best", "policy.at 0.6"),
    }
    assert [slope["cost"] for slope in result["slopes"]] == pytest.approx([1, -1])


@pytest.mark.parametrize(
    ("gate", "exit_code"),
    [
        ({"min_success": 0.7, "min_room": 2.4, "min_margin": {"margin": 0.39}, "max_cost": 0.1}, 0),
        ({"min_room": 2.6}, 1),
        ({"min_margin": {"margin": 0.41}}, 1),
        ({"max_cost": 0.0}, 1),
    ],
)
def test_the_gate_sets_the_exit_code(sweep, toy, gate, exit_code):
    assert sweep("ablate", toy({"gate": gate, "curves.bisections": 0}))["exit_code"] == exit_code


def test_a_failing_target_fails_the_gate(sweep, toy):
    words = "--min-success=0.7", "--set=target.env.a=[0.5, 1.0]", NO_CURVES
    assert sweep("ablate", toy(), *words)["exit_code"] == 1


@pytest.mark.parametrize(("objective", "best"), [("mean", 1.0), ("worst", 1.5)])
def test_tuning_finds_the_optimum_of_its_objective(sweep, toy, objective, best):
    changes = {
        "training": {name: {"env": {"best": v}} for name, v in zip("xyz", (0, 0, 3), strict=True)},
        "tune": {"parameters": {"policy": {"at": [-2, 4]}}, "episodes": 1, "trials": 80},
    }
    entries = sweep("tune", toy(changes), "--objective", objective)["entries"]
    assert entries["tuned"]["settings"]["policy.at"] == pytest.approx(best, abs=0.1)
    assert entries["nominal-tuned"]["settings"]["policy.at"] == pytest.approx(0, abs=0.05)


def test_two_workers_give_the_same_numbers(sweep, toy):
    file = toy({"target.env.a": [0.5, 1.0], "curves.points": 2})
    assert sweep("ablate", file, "--workers=2") == sweep("ablate", file)


@pytest.mark.parametrize("edited", [False, True])
def test_an_interrupted_run_resumes_unless_its_code_changed(
    sweep, toy, monkeypatch, tmp_path, edited
):
    file, work, left = toy(), workers._work, iter(range(30))
    whole = sweep("ablate", file, NO_CURVES)

    def interrupted(job):
        if next(left, None) is None:
            raise KeyboardInterrupt
        return work(job)

    with monkeypatch.context() as patch:
        patch.setattr(workers, "_work", interrupted)
        with pytest.raises(BridgeError, match="Run the same command"):
            sweep("ablate", file, NO_CURVES)
    (journal,) = (tmp_path / "cache/sweeps").iterdir()
    journal.write_bytes(journal.read_bytes()[:-9])  # as a kill may leave it
    if edited:
        (tmp_path / "helper.py").write_text("")
    assert sweep("ablate", file, NO_CURVES) == whole | {"resumed": 0 if edited else 29}
    assert journal.exists() == edited


def test_users_text_stays_text_in_the_report(sweep, toy, tmp_path):
    changes = {"candidates": {"<script>x": {}, "b": {}}, "not_modelled": ["<b>wind"]}
    sweep("ablate", toy(changes), "--set=curves.factors=[env.a]", "--report", tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert ("<script" in page, "&lt;script&gt;x" in page, "&lt;b&gt;wind" in page) == (
        False,
        True,
        True,
    )


def slider_study(folder, run, target, goal):
    (folder / "model.xml").write_text(slider.XML)
    inputs = {"q": {"normalization": "none", "terms": [{"term": "joint_position"}]}}
    told = {"normalization": "none", "terms": [{"term": "array", "source": "goal", "size": 1}]}
    contract = {
        "format": 1,
        "backend": "python",
        "model": f"{slider.__file__}:Go",
        "rate_hz": 50,
        "joints": ["rail"],
        "sources": {"goal": {"type": "array", "command": True}} if goal else {},
        "inputs": inputs | ({"goal": told} if goal else {}),
        "action": {"output": "a", "mode": "absolute"},
        "servo": {"stiffness": 100, "damping": 20},
    }
    write_yaml(folder / "policy.yaml", contract)
    limits = {"min_position": -1.0, "max_position": 1.0, "velocity": 2.0, "effort": 50.0}
    robot = {"drive": "compliant", "mujoco_model": "model.xml"}
    parameters = {"policy": "policy.yaml", "robot": robot, "limits": {"all": limits}}
    write_parameters(folder / "params.yaml", parameters)
    run = {"params_file": "params.yaml", "duration_s": 1.0, **run}
    return write_yaml(folder / "worlds.yaml", {"format": 1, "run": run, "episodes": 2, **target})


@pytest.mark.parametrize(
    "run",
    [
        {"task": f"{slider.__file__}:Park"},
        {"env": f"{slider.__file__}:Slider", "layout": slider.LAYOUT},
    ],
)
def test_own_tasks_and_environments_run_through_the_bridge(sweep, tmp_path, run):
    candidates = {
        "free": {},
        "fenced": {"limits.all.max_position": 0.1},
        "halved": {"contract.action.scale": 0.5},
    }
    study = {"target": {"backlash_rad": 0.1}, "candidates": candidates}
    found = sweep("ablate", slider_study(tmp_path, run, study, "task" in run), NO_CURVES)[
        "candidates"
    ]
    assert [own["nominal"]["successes"] for own in found.values()] == [2, 0, 0]
    assert found["free"]["target"]["successes"] == 0
    assert found["fenced"]["nominal"]["interventions_mean"] > 10


def test_a_source_that_nothing_feeds_is_named(tmp_path):
    with pytest.raises(BridgeError, match="nothing feeds the contract's source 'goal'"):
        Plan(slider_study(tmp_path, {}, {}, goal=True))


def test_identified_intervals_become_the_targets_ranges(tmp_path):
    def around(value, half):
        return {"value": value, "low": value - half, "high": value + half}

    joint = {
        "gain": around(0.75, 0.125),
        "delay_s": around(0.0625, 0.0),
        "lag_s": around(0.125, 0.0),
        "backlash_rad": around(0.5, 0),
        "friction_nm": around(0.25, 0),
    }
    write_yaml(tmp_path / "found.yaml", {"format": 1, "joints": {"demo_base": joint}})
    study = {
        "format": 1,
        "run": {"params_file": str(DEMO_PARAMS), "duration_s": 2.0},
        "identified": "found.yaml",
        "target": {"backlash_rad": 0},
    }
    plan = Plan(write_yaml(tmp_path / "worlds.yaml", study))
    # The demo's servo is critically damped at 200 rad/s, which is 10 ms of the lag already.
    assert plan.worlds.target == {
        "joints.demo_base.motor_lag_s": pytest.approx([0.0525] * 2, abs=0.002),
        "joints.demo_base.joint_friction_nm": [0.25, 0.25],
        "joints.demo_base.command_gain": [0.625, 0.875],
        "command_delay_s": [0.0625, 0.0625],
        "backlash_rad": 0,
    }
    assert (
        plan.first.run({}, 0).margins["goal_m"]
        > 0
        > plan.first.run({"camera_up_m": 0.03}, 0).margins["goal_m"]
    )


@pytest.mark.parametrize(
    ("command", "changes", "words"),
    [
        ("ablate", {"target.mass_ration": 2.0}, "target: mass_ration: unknown key. Did you mean"),
        ("ablate", {"target.jitter": 2.0}, "jitter: found 2.0"),
        ("ablate", {"target.jitter": "10 %"}, "Write a number"),
        ("ablate", {"target": None}, "is the same as nominal"),
        ("ablate", {"factors": {"x": ["env.c"]}}, "factors.x: there is no gap"),
        ("ablate", {"gate.min_success": 0.9}, "Run at least 35 episodes"),
        ("ablate", {"episodes": 10_000, "curves.points": 100}, "at most 2,000,000"),
        ("ablate", {"settings": {"policy": {"att": 1}}}, "Did you mean 'at'"),
        ("ablate", {"settings": {"policy": {"at": "x"}}}, "TypeError in .*seed 0"),
        ("ablate", {"run.env": "Pendulm-v1"}, "run.env: .*Pendulum"),
        ("tune", {}, "tune: missing"),
        ("tune", {"tune.parameters": {"guards": {"stall_rad": [1, 2]}}}, "never tuned"),
    ],
)
def test_mistakes_are_named(sweep, toy, command, changes, words):
    with pytest.raises(BridgeError, match=words):
        sweep(command, toy(changes))
