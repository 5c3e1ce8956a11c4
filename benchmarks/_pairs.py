"""Pairs of runs with a hidden gap: five robots in MuJoCo, each under its own policy."""

from dataclasses import dataclass, replace

import mujoco
import numpy as np

from benchmarks._third_party import ROOT, assemble
from sim2real_bridge.contract.deployment import load_deployment
from sim2real_bridge.observation.readings import Reading
from sim2real_bridge.sim.compliant_robot import CompliantRobot
from sim2real_bridge.sim.loop import Simulation
from sim2real_bridge.sim.task import ReachTask
from sim2real_bridge.trace.loading import load_trace

CAUSES = ("observation", "timing", "actuator", "transition", "contact")
ENCODERS = {"sim.position_noise_rad": 2e-4, "sim.velocity_noise_rad_s": 0.004}
EFFORT_NOISE_SHARE = 0.002  # of the joint's torque limit, at most 0.1 Nm
SLIP_NOISE_M_S = 0.01
# Each gap is `sim.<name>`, drawn evenly from its range and added to the nominal value. A ratio
# is set. A third number says that it goes either way. A torque limit is a share of the highest
# torque in the simulated run, since a limit above that would be no gap.
TIMING = {
    "command_delay_s": (0.01, 0.05),
    "sensor_delay_s": (0.01, 0.04),
    "inference_delay_s": (0.01, 0.04),
    "sensor_dropout": (0.1, 0.25),
}
ARM = {
    "observation": {
        "position_noise_rad": (0.001, 0.005),
        "velocity_noise_rad_s": (0.05, 0.2),
        "position_bias_rad": (0.01, 0.04, -1),
        "position_quantum_rad": (0.003, 0.01),
    },
    "timing": TIMING,
    "actuator": {
        "command_gain": (0.95, 0.975),
        "dead_band_rad": (0.005, 0.02),
        "backlash_rad": (0.01, 0.04),
    },
}
LEGS = {
    "observation": {
        "position_noise_rad": (0.004, 0.015),
        "velocity_noise_rad_s": (0.3, 1.0),
        "position_bias_rad": (0.015, 0.05, -1),
        "attitude_bias_rad": (0.04, 0.12, -1),
        "gyro_noise_rad_s": (0.2, 0.5),
    },
    "timing": TIMING | {"command_delay_s": (0.01, 0.03), "sensor_delay_s": (0.01, 0.03)},
    "actuator": {
        "motor_gain": (0.65, 0.85),
        "dead_band_rad": (0.01, 0.04),
        "backlash_rad": (0.015, 0.06),
        "effort_ratio": (0.5, 0.8),
    },
    "transition": {"mass_ratio": (1.15, 1.4), "joint_friction_nm": (0.7, 2.0)},
    "contact": {"friction_ratio": (0.2, 0.5)},
}
SET = ("command_gain", "motor_gain")


@dataclass(frozen=True)
class Robot:
    folder: str  # of ours, or a third party's name
    file: str
    duration_s: float
    settings: dict
    gaps: dict
    walks: bool = False


def with_more(gaps, **more):
    return gaps | {kind: gaps.get(kind, {}) | ranges for kind, ranges in more.items()}


ROBOTS = {
    "arm": Robot(
        "config",
        "demo.yaml",
        4.0,
        ENCODERS | {"task.goals": 2},
        with_more(
            ARM,
            observation={"camera_left_m": (0.01, 0.04, -1), "camera_pitch_rad": (0.02, 0.06, -1)},
            timing={"camera_delay_s": (0.015, 0.08)},
            transition={
                "mass_ratio": (1.2, 1.6),
                "payload_kg": (0.2, 1.0),
                "joint_friction_nm": (0.3, 1.5),
                "joint_drag_nm_s_rad": (0.5, 2.0),
            },
        ),
    ),
    "pusher": Robot(
        "examples/push",
        "params.yaml",
        2.5,
        {},
        {
            "observation": {
                "position_noise_rad": (0.0004, 0.002),
                "velocity_noise_rad_s": (0.01, 0.05),
                "position_bias_rad": (0.002, 0.01, -1),
            },
            "timing": TIMING,
            "actuator": {
                "motor_gain": (0.4, 0.75),
                "command_gain": (0.85, 0.96),
                "dead_band_rad": (0.001, 0.005),
                "effort_ratio": (0.5, 0.8),
            },
            "transition": {"payload_kg": (0.5, 2.0), "joint_friction_nm": (2.0, 8.0)},
            "contact": {"friction_ratio": (0.5, 0.85)},
        },
    ),
    "go1": Robot("go1_joystick", "params.yaml", 4.0, {}, LEGS, walks=True),
    "ur10": Robot(
        "ur10_reach",
        "params.yaml",
        6.0,
        {"task.goals": 2, "task.goal_duration_s": 3.0, "task.hold_s": 0.3, "task.tolerance_m": 0.1},
        with_more(
            ARM,
            transition={
                "mass_ratio": (1.2, 1.6),
                "payload_kg": (2.0, 8.0),
                "joint_friction_nm": (3.0, 12.0),
                "joint_drag_nm_s_rad": (5.0, 20.0),
            },
        ),
    ),
    "g1": Robot(
        "g1_walk_lstm",
        "params.yaml",
        4.0,
        {},
        LEGS,
        walks=True,
    ),
}


def params_file(robot, scratch):
    if (ROOT / robot.folder).is_dir():
        return ROOT / robot.folder / robot.file
    if not (scratch / robot.folder).exists():
        assemble(robot.folder, scratch)
    return scratch / robot.folder / robot.file


class Run(Simulation):
    """With noisy efforts, and for a walker the signal `slip`: its feet's speed on the floor."""

    def __init__(self, deployment, robot, task_seed):
        self._random = np.random.default_rng([deployment.parameters.sim.seed, 77])
        self._walks, constants = robot.walks, None
        if robot.walks:
            ahead, turn = np.random.default_rng(task_seed).uniform([0.4, -0.3], [0.8, 0.3])
            parts = {"linear": np.array([ahead, 0, 0]), "angular": np.array([0, 0, turn])}
            constants = {"cmd_vel": Reading(0, parts=parts)}
        super().__init__(deployment, constants=constants, checked=False)
        if self.task:  # the same goals under other noise
            sim = deployment.parameters.sim.model_copy(update={"seed": task_seed})
            parameters = deployment.parameters.model_copy(update={"sim": sim})
            self.task = ReachTask(replace(deployment, parameters=parameters))
        self._noise = np.minimum(EFFORT_NOISE_SHARE * deployment.limits.effort, 0.1)
        self._noise = np.where(np.isfinite(deployment.limits.effort), self._noise, 0.02)
        self._noisy = None

    def step(self):
        reading = self.robot.joint_reading
        if reading is not self._noisy:
            self._noisy = reading
            object.__setattr__(reading, "effort", self._random.normal(reading.effort, self._noise))
        if self._walks:
            slip = abs(self._slip_m_s() + self._random.normal(0, SLIP_NOISE_M_S))
            self.driver.recorder.signal("slip", [slip], self.robot.now_ns)
        return super().step()

    def _slip_m_s(self):
        model, data = self.robot.plant.model, self.robot.plant.data
        jacobian, force, speeds, loads = np.zeros((3, model.nv)), np.zeros(6), [0.0], [1.0]
        for index, contact in enumerate(data.contact):
            mujoco.mj_jac(
                model, data, jacobian, None, contact.pos, model.geom_bodyid[contact.geom].max()
            )
            mujoco.mj_contactForce(model, data, index, force)
            speeds.append(np.linalg.norm(jacobian[:2] @ data.qvel))
            loads.append(abs(force[0]))
        return np.average(speeds, weights=loads)


def inject(robot, kinds, nominal, random):
    """The settings for one random gap of each kind."""
    settings = {}
    for kind in kinds:
        name = random.choice(sorted(robot.gaps[kind]))
        low, high, *either_way = robot.gaps[kind][name]
        value = random.uniform(low, high) * (random.choice([-1, 1]) if either_way else 1)
        is_set = name in SET or name.endswith("_ratio")
        settings[f"sim.{name}"] = float(value + (0 if is_set else getattr(nominal, name)))
    return settings


def torque_limits(file):
    plant = CompliantRobot(load_deployment(None, file)).plant
    model, own = plant.model, plant.model.actuator_forcerange[plant.actuators, 1]
    return np.where(
        own > 0, own, model.jnt_actfrcrange[model.actuator_trnid[plant.actuators, 0], 1]
    )


def make_pair(name, kinds, seed, scratch):
    """Writes the two traces, and returns their files and what was injected."""
    robot, random = ROBOTS[name], np.random.default_rng(seed)
    file, files = params_file(robot, scratch), []
    nominal = load_deployment(None, file, robot.settings).parameters.sim
    gaps = inject(robot, [kind for kind in kinds if kind in CAUSES], nominal, random)
    for side, extra in (("sim", {}), ("real", gaps)):
        if "sim.effort_ratio" in extra:
            trace = load_trace(files[0])
            peaks = np.quantile(np.abs(trace.effort), 0.99, axis=0)
            extra["sim.effort_ratio"] *= float(np.max(peaks / torque_limits(file)))
        settings = robot.settings | extra | {"sim.seed": int(random.integers(2**31))}
        if side == "real" and "evaluation" in kinds:  # the real task needs more than the proxy
            settings["task.tolerance_m"] = float(random.uniform(1e-5, 2e-4))
        files.append(scratch / f"{name}-{seed}-{side}.mcap")
        Run(load_deployment(None, file, settings), robot, seed).record(files[-1], robot.duration_s)
    return files, gaps
