"""The third-party walking robots in MuJoCo, with noisy sensors, commands and pushes."""

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from sim2real_bridge.contract.quantities import to_ns
from sim2real_bridge.frames.tree import RecordedTree
from sim2real_bridge.observation.joints import JointReading
from sim2real_bridge.observation.readings import Reading
from sim2real_bridge.pipeline.normalizer import Normalizer
from sim2real_bridge.pipeline.runner import Runner

# The IMU's frame, and the lowest and highest command.
ROBOTS = {
    "go1_joystick": ("imu", [-1, -0.5, -1], [1, 0.5, 1]),
    "g1_joystick": ("imu_in_pelvis", [-0.5, -0.3, -0.5], [1, 0.3, 0.5]),
}
PUSHES_S, PUSH_M_S = (3.0, 7.5), 0.4
IMU_READINGS_PER_TICK = 4
FALLEN_UP_COSINE = 0.5


def walk(deployment, seed, duration_s, watched):
    """The policy drives its own servos with no delay. Yields the normalizer after each tick.

    Ends early, with None, if the robot falls.
    """
    folder, contract = deployment.contract_file.parent, deployment.contract
    (frame, *commands), random = ROBOTS[folder.name], np.random.default_rng(seed)
    model = mujoco.MjModel.from_xml_path(str(folder / "model.xml"))
    data, velocity = mujoco.MjData(model), np.zeros(6)
    mujoco.mj_resetDataKeyframe(model, data, 0)
    data.qpos[7:] += random.uniform(-0.05, 0.05, model.nu)
    normalizer, runner = Normalizer(deployment, RecordedTree(), watched), Runner(deployment)
    normalizer.begin(epoch=1)
    for tick in range(round(duration_s * contract.rate_hz)):
        time_s, now_ns = tick / contract.rate_hz, to_ns(1.0) + tick * contract.period_ns
        if time_s % 5 == 0:
            command = random.uniform(*commands)
        if time_s in PUSHES_S:
            heading = random.uniform(0, 2 * np.pi)
            data.qvel[:2] += PUSH_M_S * np.array([np.cos(heading), np.sin(heading)])
        mujoco.mj_forward(model, data)
        mujoco.mj_objectVelocity(
            model, data, mujoco.mjtObj.mjOBJ_SITE, model.site(frame).id, velocity, 1
        )
        attitude = Rotation.from_quat(np.roll(data.qpos[3:7], -1))
        if attitude.as_matrix()[2, 2] < FALLEN_UP_COSINE:
            yield None
            return
        angular = random.normal(velocity[:3], 0.02)
        noisy_attitude = attitude * Rotation.from_rotvec(random.normal(0, 0.005, 3))
        parts = {
            "imu": {"orientation": noisy_attitude.as_quat(), "angular": angular},
            "odom": {"linear": random.normal(velocity[3:], 0.05), "angular": angular},
            "cmd_vel": {"linear": command * [1, 1, 0], "angular": command * [0, 0, 1]},
        }
        for name, buffer in normalizer.sensors.sources.items():
            buffer.add(
                Reading(now_ns, frame, parts[name], child_frame=frame * (name == "odom")),
                IMU_READINGS_PER_TICK,
            )
        joints = random.normal(data.qpos[7:], 0.002), random.normal(data.qvel[6:], 0.05)
        normalizer.sensors.joints.add(JointReading(now_ns, contract.joints, *joints))
        observation = normalizer.step(now_ns)
        yield normalizer
        if observation is None:
            return
        chunk = runner.step(observation)
        normalizer.on_action(chunk, now_ns)
        data.ctrl[:] = chunk.positions[0]
        mujoco.mj_step(model, data, round(1 / contract.rate_hz / model.opt.timestep))
