"""A stiff arm follows a smooth path that a policy reports in chunks, under delay and jitter."""

import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from ruamel.yaml import YAML

from benchmarks import _schedules
from benchmarks._episodes import JITTER, mismatch
from benchmarks._third_party import ROOT
from sim2real_bridge.contract.deployment import make_deployment
from sim2real_bridge.contract.parameter_file import read_parameter_file
from sim2real_bridge.contract.quantities import to_ns, to_s
from sim2real_bridge.observation.readings import Reading
from sim2real_bridge.sim.controller import Trajectory
from sim2real_bridge.sim.delay_line import Delay, DelayLine
from sim2real_bridge.sim.loop import Simulation
from sim2real_bridge.sim.robot import SERVO_FREQUENCY_RAD_S, SimRobot
from sim2real_bridge.sim.rollout import Rollout

DURATION_S, SETTLING_S, RISE_S = 9.0, 3.0, 2.0
CAMERA_SHARE, INFERENCE_SHARE, BUS_SHARE = 0.4, 0.45, 0.15
OFFSET_RAD, DRIFT_RAD_S = 0.01, 0.02  # standard deviations of a disagreeing chunk's error


@dataclass(frozen=True)
class Scenario:
    horizon: int
    rate_hz: int
    delay_ms: int
    disagrees: bool

    def __str__(self):
        kind = "disagreeing" if self.disagrees else "clean"
        return f"{self.horizon} rows at {self.rate_hz} Hz, {self.delay_ms} ms, {kind}"


class PathPolicy:
    """Knows the path, and from its camera the time. Row 0 is for the moment of the picture."""

    def __init__(self, scenario, start, seed):
        self._scenario, self._start, self._random = (
            scenario,
            start,
            np.random.default_rng([seed, 4]),
        )
        shape = (3, len(start))
        self._rates = 2 * np.pi * self._random.uniform(0.15, 0.9, shape)
        self._sizes = np.minimum(self._random.uniform(0.3, 0.6, shape) / self._rates, 0.2)
        self._phases = self._random.uniform(0, 2 * np.pi, shape)

    def path(self, times_s):
        rise = np.clip(np.asarray(times_s) / RISE_S, 0, 1)[:, None]
        waves = self._sizes * np.sin(self._rates * np.reshape(times_s, (-1, 1, 1)) + self._phases)
        return self._start + rise**3 * (10 - 15 * rise + 6 * rise**2) * waves.sum(axis=1)

    def chunk(self, captured_s):
        ahead_s = np.arange(self._scenario.horizon) / self._scenario.rate_hz
        offset, drift = self._random.normal(0, [[OFFSET_RAD], [DRIFT_RAD_S]], (2, len(self._start)))
        return self.path(captured_s + ahead_s) + self._scenario.disagrees * (
            offset + np.outer(ahead_s, drift)
        )

    def infer(self, inputs):
        return self.chunk(float(inputs["clock"][0]))

    def reset(self):
        """It has no state."""


@cache
def _contract_file(horizon, rate_hz):
    demo = YAML(typ="safe").load(ROOT / "examples/reach/policy.yaml")
    contract = {
        **{key: demo[key] for key in ("format", "model", "joints", "default_position")},
        "rate_hz": rate_hz,
        "align": "sensors",
        "sources": {"target": {"type": "array"}},
        "inputs": {
            "clock": {
                "normalization": "none",
                "terms": [{"term": "array", "source": "target", "size": 1}],
            }
        },
        "action": {"output": "actions", "mode": "absolute", "horizon": horizon},
    }
    folder = tempfile.TemporaryDirectory()
    YAML().dump(contract, Path(folder.name, "policy.yaml"))
    return Path(folder.name, "policy.yaml"), folder


@cache
def _demo_arm():
    parameters = read_parameter_file(ROOT / "config/demo.yaml")
    return {name: value for name, value in parameters.items() if not name.startswith("task.")}


class World:
    """One plant, camera and policy, for us or for a peer."""

    def __init__(self, scenario, seed, settings=None):
        self.loop_s, self.horizon, self.step_s = (
            scenario.delay_ms / 1000,
            scenario.horizon,
            1 / scenario.rate_hz,
        )
        overrides = {
            "sim.seed": seed,
            "sim.jitter": JITTER,
            "sim.inference_delay_s": INFERENCE_SHARE * self.loop_s,
            "sim.command_delay_s": BUS_SHARE * self.loop_s,
            "sim.position_noise_rad": 0.0005,
            "sources.target.max_age_s": 0.5,
            **(settings or {}),
        }
        contract_file, _ = _contract_file(scenario.horizon, scenario.rate_hz)
        self.deployment = make_deployment(
            _demo_arm() | overrides | {"policy": str(contract_file)}, "benchmark"
        )
        self.limits, self.start = self.deployment.limits, self.deployment.contract.default_pose()
        self.bus_s = BUS_SHARE * self.loop_s
        self.actuator_s = self.bus_s + 2 / SERVO_FREQUENCY_RAD_S
        self.policy, self._seed = PathPolicy(scenario, self.start, seed), seed
        self._camera = DelayLine(
            Delay(CAMERA_SHARE * self.loop_s, JITTER, np.random.default_rng([seed, 5]))
        )
        self._inference = Delay(
            INFERENCE_SHARE * self.loop_s, JITTER, np.random.default_rng([seed, 3])
        )
        self._captured_s, self._request, self.turnarounds_s = 0.0, None, []

    def measured(self):
        return np.asarray(self.robot.joint_reading.position)

    def request(self, now_s, label):
        if self._request:
            return False
        self._request = (
            now_s + to_s(self._inference.at(to_ns(now_s))),
            label,
            self._captured_s,
            now_s,
        )
        return True

    def reply(self, now_s):
        if not self._request or now_s < self._request[0]:
            return None
        (_, label, captured_s, requested_s), self._request = self._request, None
        self.turnarounds_s.append(now_s - requested_s)
        return self.policy.chunk(captured_s), label, captured_s, requested_s

    def run_peer(self, schedule):
        """Its setpoints go straight to the servo, as through a forward position controller."""

        def step(now_s, seen):
            self._captured_s = seen[-1][1] if seen else self._captured_s
            self.robot.command(Trajectory(0, [0], schedule(now_s)[0][None, None]))
            self.robot.step()

        return self._run(SimRobot(self.deployment), step)

    def run_bridge(self):
        self.simulation = simulation = Simulation(self.deployment, policy=self.policy)

        def step(_, seen):
            for stamp_ns, captured_s in seen:
                simulation.driver.sense(
                    "target", Reading(stamp_ns, parts={"values": np.array([captured_s])})
                )
            if not simulation.driver.relay.supervisor.epoch:
                simulation.driver.start()
            simulation.step()

        return self._run(simulation.robot, step)

    def _run(self, robot, step):
        self.robot, random = robot, np.random.default_rng([self._seed, 7])
        model, start_ns, rollout, positions = (
            robot.plant.model,
            robot.now_ns,
            Rollout(self.limits),
            [],
        )
        mismatch(model, random)
        gains = np.array([model.actuator_gainprm[:, 0], -model.actuator_biasprm[:, 2]])
        robot.plant.set_gains(*gains * random.uniform(0.8, 1.2, gains.shape))
        for elapsed_ns in range(0, to_ns(DURATION_S), to_ns(_schedules.TICK_S)):
            self._camera.put((robot.now_ns, to_s(elapsed_ns)), robot.now_ns)
            step(to_s(elapsed_ns), list(self._camera.take(robot.now_ns)))
            rollout.record(robot.now_ns, robot.commanded, 0.0)
            positions.append(robot.position)
        times_s = rollout.times_s + _schedules.TICK_S
        scored = times_s > SETTLING_S
        assert robot.now_ns - start_ns == to_ns(DURATION_S)
        return {
            "error": float(np.sqrt(np.mean((positions - self.policy.path(times_s))[scored] ** 2))),
            "jerk": float(np.sqrt(np.mean(rollout.derivative(3)[scored[3:]] ** 2))),
            "violations": int(not rollout.summary()["within_limits"]),
        }
