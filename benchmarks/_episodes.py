"""Third-party policies on their trained servos, on plants that differ from our model."""

from dataclasses import replace
from functools import cache

import mujoco
import numpy as np

from sim2real_bridge.contract.deployment import load_deployment
from sim2real_bridge.contract.quantities import to_ns
from sim2real_bridge.observation.readings import Reading
from sim2real_bridge.sim.loop import Simulation

# The parameter file, and the lowest and highest walking command.
ROBOTS = {
    "ur10_reach": ("compliant.yaml", None),
    "go1_joystick": ("params.yaml", ([-1, -0.5, -1], [1, 0.5, 1])),
    "g1_joystick": ("params.yaml", ([-0.5, -0.3, -0.5], [1, 0.3, 0.5])),
    "g1_walk_lstm": ("params.yaml", ([-0.5, -0.3, -0.5], [1, 0.3, 0.5])),
}
WALK_S, COMMAND_S, PUSHES_S, PUSH_M_S = 10.0, 5.0, (3.0, 7.5), 0.4
ARM_PUSH_RAD_S, ARM_PUSH_AFTER_S = 0.5, 1.5
JITTER, BUS_SHARE, INFERENCE_SHARE = 0.3, 0.25, 0.3


def delays(loop_s, period_s):
    """Inference stays within half a period, since each call needs the one before."""
    inference_s, bus_s = min(INFERENCE_SHARE * loop_s, period_s / 2), BUS_SHARE * loop_s
    return {
        "sim.sensor_delay_s": loop_s - inference_s - bus_s,
        "sim.inference_delay_s": inference_s,
        "sim.command_delay_s": bus_s,
        "sim.jitter": JITTER,
    }


def mismatch(model, random):
    """Masses off by up to 15 %, and friction by up to 30 %."""
    heavier = random.uniform(0.85, 1.15)
    model.body_mass[:] *= heavier
    model.body_inertia[:] *= heavier
    for friction in (model.geom_friction, model.pair_friction):
        friction[:] *= random.uniform(0.7, 1.3)
    model.dof_frictionloss[:] *= random.uniform(0.7, 1.3)
    mujoco.mj_setConst(model, mujoco.MjData(model))


@cache
def _period_s(params_file):
    return 1 / load_deployment(None, params_file).contract.rate_hz


class Episode:
    def __init__(self, folder, driver, loop_s, seed, settings=None):
        params_name, self._commands = ROBOTS[folder.name]
        overrides = {
            **delays(loop_s, _period_s(folder / params_name)),
            "sim.seed": seed,
            "sources.joint_states.max_age_s": 0.5,
            **{f"sources.{name}.max_age_s": 0.5 for name in _sensors(folder / params_name)},
            **(settings or {}),
        }
        deployment = load_deployment(None, folder / params_name, overrides)
        self.simulation = Simulation(deployment, driver, checked=False)
        robot, plant_random = self.simulation.robot, np.random.default_rng([seed, 7])
        mismatch(robot.plant.model, plant_random)
        robot.gain_errors = plant_random.uniform(0.8, 1.2, robot.gain_errors.shape)
        self._random = np.random.default_rng([seed, 8])
        start, count = robot.position, len(deployment.joints)
        if self._commands:
            start = start + self._random.uniform(-0.05, 0.05, count)
        else:
            start = start * self._random.uniform(0.75, 1.25, count)
        robot.place(start)

    def steps(self):
        """Yields after each step. Ends early if the robot falls or is stopped."""
        simulation, robot, task = self.simulation, self.simulation.robot, self.simulation.task
        self.stopped = " ".join(simulation.start())
        start_ns, command = robot.now_ns, None
        if task:
            task.start_ns = start_ns
        for elapsed_ns in range(0, task.duration_ns if task else to_ns(WALK_S), robot.step_ns):
            if self.stopped:
                return
            if task:
                if elapsed_ns % to_ns(task.settings.goal_duration_s) == to_ns(ARM_PUSH_AFTER_S):
                    robot.plant.data.qvel[:3] += ARM_PUSH_RAD_S * self._random.uniform(-1, 1, 3)
            else:
                if elapsed_ns % to_ns(COMMAND_S) == 0:
                    wish = self._random.uniform(*self._commands)
                    command = Reading(
                        0, parts={"linear": wish * [1, 1, 0], "angular": wish * [0, 0, 1]}
                    )
                if elapsed_ns % to_ns(0.1) == 0:
                    simulation.driver.sense("cmd_vel", replace(command, stamp_ns=robot.now_ns))
                if elapsed_ns in map(to_ns, PUSHES_S):
                    heading = self._random.uniform(0, 2 * np.pi)
                    robot.plant.data.qvel[:2] += PUSH_M_S * np.array(
                        [np.cos(heading), np.sin(heading)]
                    )
            self.stopped = simulation.step()
            yield

    def score(self):
        """Successes and trials: goals held for the arm, and one walk without a fall."""
        for _ in self.steps():
            pass
        task = self.simulation.task
        return (
            (sum(s.held for s in task.scores), task.settings.goals)
            if task
            else (int(not self.stopped), 1)
        )


@cache
def _sensors(params_file):
    sources = load_deployment(None, params_file).contract.sources
    return [name for name, source in sources.items() if not source.command]
