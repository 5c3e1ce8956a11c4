import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from support.files import ROOT, write_parameters, write_yaml
from support.slider import LAYOUT, SeenSlider, Slider

from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.contract.files import load_python
from sim2real_bridge.sim.wrappers import BridgeLimits, RandomWorlds

Hall = load_python("hall.py:Hall", ROOT / "examples/pillar/worlds.yaml", "")
RANGES = {
    "sensor_delay_s": [0, 0.05],
    "command_delay_s": [0, 0.05],
    "jitter": 0.3,
    "sensor_dropout": 0.1,
    "command_dropout": 0.1,
}
SLIDER_RANGES = RANGES | {
    "mass_ratio": [0.5, 2],
    "position_noise_rad": 0.01,
    "backlash_rad": [0, 0.01],
    "dead_band_rad": 0.01,
    "push_rad_s": 0.1,
}
pytestmark = pytest.mark.filterwarnings("ignore:.*WARN")  # that it is wrapped, and on its bounds


def robot(folder, drive):
    contract = {
        "format": 1,
        "model": "unused.onnx",
        "rate_hz": 50,
        "joints": ["rail"],
        "inputs": {"q": {"normalization": "none", "terms": [{"term": "joint_position"}]}},
        "action": {"output": "a", "mode": "absolute"},
        "servo": {"stiffness": 100, "damping": 20},
    }
    write_yaml(folder / "policy.yaml", contract)
    limits = {"min_position": -0.5, "max_position": 0.5, "velocity": 1.0}
    limits |= {"effort": 15.0} if drive == "compliant" else {"acceleration": 5.0, "jerk": 100.0}
    parameters = {"policy": "policy.yaml", "robot": {"drive": drive}, "limits": {"all": limits}}
    return write_parameters(folder / "robot.yaml", parameters)


def path(gaps, steps=50, env=Slider, layout=LAYOUT, action=0.3):
    wrapped = RandomWorlds(env(), gaps, layout)
    wrapped.reset(seed=0)
    return [wrapped.step(np.array([action]))[0] for _ in range(steps)]


@pytest.mark.parametrize(
    "make",
    [
        lambda _: RandomWorlds(gymnasium.make("CartPole-v1"), RANGES | {"env.length": [0.4, 0.6]}),
        lambda _: RandomWorlds(gymnasium.make("Pendulum-v1"), RANGES | {"observation_noise": 1.0}),
        lambda _: RandomWorlds(Hall(), ROOT / "examples/pillar/worlds.yaml"),
        lambda _: RandomWorlds(
            SeenSlider(), {"exposure_ratio": [0.5, 3]}, LAYOUT | {"key": "state"}
        ),
        lambda d: BridgeLimits(RandomWorlds(Slider(), SLIDER_RANGES, LAYOUT), robot(d, "stiff")),
        lambda d: BridgeLimits(
            RandomWorlds(Slider(), SLIDER_RANGES, LAYOUT), robot(d, "compliant")
        ),
    ],
)
def test_it_passes_the_environment_checker(make, tmp_path):
    check_env(make(tmp_path), skip_render_check=True)


def test_the_perfect_world_changes_nothing():
    plain, wrapped = gymnasium.make("Pendulum-v1"), RandomWorlds(gymnasium.make("Pendulum-v1"), {})
    for seed in (3, None):
        assert np.array_equal(plain.reset(seed=seed)[0], wrapped.reset(seed=seed)[0])
        for action in np.float32([[1], [-2], [0.3]]):
            assert np.array_equal(plain.step(action)[0], wrapped.step(action)[0])


@pytest.mark.parametrize(
    ("gaps", "speeds"),
    [
        ({}, [0.75, 0.938, 0.984]),
        ({"env.gain": 2.2, "env.drag": 3.4, "command_delay_s": 0.25}, [0, 0.55, 0.633]),
        ({"command_delay_s": 0.125}, [0.375, 0.844, 0.961]),
        ({"effort_ratio": 0.5}, [0.375, 0.469, 0.492]),
        ({"motor_gain": 2.0}, [1.5, 1.875, 1.969]),
        ({"action_dead_band": 1.1}, [0, 0, 0]),
    ],
)
def test_the_hall_has_the_published_speeds(gaps, speeds):
    env, found = RandomWorlds(Hall(), gaps), []
    env.reset(seed=0)
    for _ in speeds:
        env.step(np.array([1.0, 0.0]))
        found.append(env.unwrapped.velocity[0])
    assert found == pytest.approx(speeds, abs=5.1e-4)


def test_sensors_are_late_by_their_delay_and_pictures_by_theirs():
    plain = np.array(path({}))
    assert np.array(path({"sensor_delay_s": 0.06}))[3:] == pytest.approx(plain[:-3])
    halfway = (plain[1:] + plain[:-1]) / 2
    assert np.array(path({"sensor_delay_s": 0.01}))[1:] == pytest.approx(halfway)
    gaps = {"camera_delay_s": 0.03, "exposure_ratio": 2.0}
    seen = path(gaps, 10, SeenSlider, LAYOUT | {"key": "state"})[-1]
    assert (seen["picture"].max(), seen["state"][0]) == (2 * 108, plain[9, 0])


@pytest.mark.parametrize(
    ("gaps", "settled_m"),
    [
        ({"position_bias_rad": 0.02}, 0.32),
        ({"observation_quantum": 0.25}, 0.25),
        ({"command_gain": 0.5, "command_offset_rad": 0.01}, 0.16),
        ({"backlash_rad": 0.1}, 0.25),
        ({"dead_band_rad": 0.1}, 0.2),
        ({"motor_gain": 0.0}, 0.0),
    ],
)
def test_a_mujoco_environment_settles_where_its_gaps_put_it(gaps, settled_m):
    assert path(gaps, 100)[-1][0] == pytest.approx(settled_m, abs=2e-3)


def test_each_episode_has_its_own_world_and_none_piles_up():
    gaps = {
        "mass_ratio": [1.5, 2.0],
        "effort_ratio": 0.5,
        "object_hue_rad": 2.0944,
        "camera_left_m": 0.1,
    }
    env, masses = RandomWorlds(SeenSlider(), gaps, LAYOUT | {"key": "state"}), set()
    model = env.unwrapped.model
    for seed in (0, None, None):
        _, info = env.reset(seed=seed)
        assert model.body_mass[1] == pytest.approx(info["world"]["mass_ratio"])
        assert model.actuator_forcerange[0, 1] == 25
        assert model.geom_rgba[0] == pytest.approx([0, 1, 0, 1], abs=1e-4)
        assert model.cam_pos[0] == pytest.approx([-0.1, 0, 1])
        masses.add(model.body_mass[1])
    assert len(masses) == 3


@pytest.mark.parametrize("drive", ["stiff", "compliant"])
def test_wild_actions_stay_within_the_limits_and_calm_ones_arrive(drive, tmp_path):
    env = BridgeLimits(Slider(), robot(tmp_path, drive), layout=LAYOUT)
    env.reset(seed=0)
    wild = [*np.random.default_rng(0).uniform(-1, 1, 20).repeat(5), np.nan, *[1.0] * 80]
    infos = [env.step(np.array([action]))[-1] for action in [*wild, *[0.2] * 100]]
    commands = np.array([info["command"][0] for info in infos])
    bounds = [0.5, 1.0] + [5.0, 100.0] * (drive == "stiff")
    for order, bound in enumerate(bounds):
        assert np.abs(np.diff(commands, order)).max() / 0.02**order <= bound + 1e-6
    assert commands[-1] == pytest.approx(0.2, abs=1e-3)
    assert (infos[100]["intervention"], infos[-1]["intervention"]) == (True, False)


@pytest.mark.parametrize(
    ("name", "gaps", "words"),
    [
        ("Pendulum-v1", {"mass_ratio": 2.0}, "no MuJoCo `model`"),
        ("Pendulum-v1", {"env.mas": 2.0}, "no number in the environment called 'mas'"),
        ("Pendulum-v1", {"position_noise_rad": 0.1}, "layout.position"),
        ("Pendulum-v1", {"exposure_ratio": 2.0}, "no RGB picture"),
        ("Pendulum-v1", {"jitter": [0.5, 0.1]}, "is no range"),
        ("CartPole-v1", {"motor_gain": 2.0}, "not continuous"),
        ("MountainCar-v0", {"sensor_delay_s": 0.1}, "layout.step_s"),
    ],
)
def test_a_gap_that_would_do_nothing_is_refused(name, gaps, words):
    with pytest.raises(FileError, match=words):
        RandomWorlds(gymnasium.make(name), gaps)
