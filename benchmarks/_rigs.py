"""Working deployments, each with what its robot publishes while it waits to be armed."""

import copy
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from ruamel.yaml import YAML
from scipy.spatial.transform import Rotation

from benchmarks import _third_party, _walker
from benchmarks._bags import Scene, Stream, header, image, message
from sim2real_bridge.contract.deployment import load_deployment
from sim2real_bridge.dynamics.kinematics import Kinematics
from sim2real_bridge.sim.loop import Simulation
from sim2real_bridge.sim.task import ReachTask

STATISTICS_SEEDS = range(1000, 1010)
NOISE = {"sim.position_noise_rad": 0.001, "sim.velocity_noise_rad_s": 0.02}


@dataclass
class Rig:
    """A fault edits a copy of `contract` and `parameters`, and the scene."""

    name: str
    folder: Path
    contract: dict
    parameters: dict
    scene: Scene | None = None

    @property
    def walks(self):
        return self.name in _walker.ROBOTS

    def save(self):
        YAML().dump(self.contract, self.folder / "policy.yaml")
        YAML().dump({"/**": {"ros__parameters": self.parameters}}, self.folder / "params.yaml")
        return self.folder / "params.yaml"

    def at_rest(self, seed):
        """A copy with a scene: a random start pose, and noise on every sensor."""
        deployment = load_deployment(None, self.save(), {"sim.seed": seed})
        random, rig = np.random.default_rng(seed), copy.deepcopy(self)
        joints = deployment.joints
        pose = deployment.contract.default_pose() + random.uniform(-0.05, 0.05, len(joints))

        def joint_state(ns):
            position, velocity = random.normal(pose, 0.002), random.normal(0 * pose, 0.03)
            fields = {"name": list(joints), "position": position, "velocity": velocity}
            return message("sensor_msgs/JointState", header=header(ns), **fields)

        rig.scene = Scene({"joint_states": Stream(joint_state, 100)})
        (_standing if self.walks else _seeing)(rig.scene, deployment, random)
        return rig

    def run(self, seed, watched=True):
        """A closed-loop run. Yields the normalizer after each step, or None for a real fall."""
        if self.walks:
            yield from _walker.walk(load_deployment(None, self.save()), seed, 10.0, watched)
            return
        simulation = Simulation(load_deployment(None, self.save(), {"sim.seed": seed, **NOISE}))
        yield from _steps(simulation)


def _steps(simulation):
    normalizer = simulation.driver.normalizer
    simulation.start()
    simulation.task.start_ns = simulation.robot.now_ns
    while len(simulation.task.scores) < 2:
        stopped = simulation.step() or ("" if simulation.driver.relay.running else "stopped")
        normalizer.problems = normalizer.problems or [stopped] * bool(stopped)
        yield normalizer


def _seeing(scene, deployment, random):
    tree, task = Kinematics(deployment.urdf, deployment.joints), ReachTask(deployment)
    for parent, child in tree.edges(moving=False):
        pose = tree.lookup(parent, child)
        scene.transforms[child] = [parent, pose.translation_m, pose.rotation]
    name = task.settings.source
    source, topic, seen = deployment.contract.sources[name], deployment.topic(name), task.reading(0)

    def point(ns):
        position = random.normal(seen.parts["position"], 0.003)
        return message("geometry_msgs/PointStamped", header=header(ns, seen.frame), point=position)

    def pose(ns):
        return message(
            "geometry_msgs/PoseStamped", header=header(ns, seen.frame), pose=dict(seen.parts)
        )

    if lens := source.intrinsics:
        light = random.uniform(0.85, 1.1)
        k = np.array([lens.fx, 0, lens.cx, 0, lens.fy, lens.cy, 0, 0, 1]) * random.uniform(
            0.995, 1.005
        )
        info = {"width": lens.width, "height": lens.height, "k": k}
        scene.streams[topic] = Stream(
            lambda ns: image(
                (task.reading(0).payload.rgb * light).astype(np.uint8), "rgb8", ns, seen.frame
            ),
            30,
            0.03,
        )
        scene.streams[deployment.camera_info_topic(name)] = Stream(
            lambda ns: message("sensor_msgs/CameraInfo", header=header(ns, seen.frame), **info), 30
        )
    else:
        scene.streams[topic] = Stream(point if source.type == "point" else pose, 30, 0.03)


def _standing(scene, deployment, random):
    """The IMU is mounted on its side, and odometry is for the trunk."""
    frame = _walker.ROBOTS[deployment.contract_file.parent.name][0]
    mount = Rotation.from_euler("x", np.pi / 2)
    scene.transforms[frame] = ["base_link", [0.02, -0.05, 0.0], Rotation.identity()]
    scene.transforms["imu_link"] = ["base_link", [0.02, -0.05, 0.0], mount]
    trunk = Rotation.from_euler("xyz", random.uniform([-0.03, -0.03, -3], [0.03, 0.03, 3]))

    def imu(ns):
        attitude = trunk * Rotation.from_rotvec(random.normal(0, 0.005, 3)) * mount
        return message(
            "sensor_msgs/Imu",
            header=header(ns, "imu_link"),
            orientation=attitude.as_quat(),
            angular_velocity=random.normal(0, 0.02, 3),
            linear_acceleration=random.normal(attitude.inv().apply([0, 0, 9.81]), 0.2),
        )

    def odometry(ns):
        twist = {"linear": random.normal(0, 0.05, 3), "angular": random.normal(0, 0.02, 3)}
        return message(
            "nav_msgs/Odometry",
            header=header(ns, "odom"),
            child_frame_id="base_link",
            pose={"pose": {"orientation": trunk.as_quat()}},
            twist={"twist": twist},
        )

    scene.streams |= {"imu": Stream(imu, 200), "odom": Stream(odometry, 50, 0.01)}


def own_rig(name, params_name, scratch):
    folder = Path(shutil.copytree(_third_party.ROOT / "examples" / name, scratch / name))
    return _load(name, folder, _third_party.ROOT / "config" / params_name)


def third_party_rig(name, scratch):
    """These come without statistics, so runs on other seeds stand in for their training data."""
    folder = _third_party.assemble(name, scratch)
    rig = _load(name, folder, folder / "params.yaml")
    samples = [
        np.concatenate([value.shaped for value in normalizer.values["obs"]])
        for seed in STATISTICS_SEEDS
        for normalizer in rig.run(seed, watched=False)
        if normalizer
    ]
    statistics = {"mean": np.mean(samples, axis=0), "std": np.std(samples, axis=0)}
    rig.contract["inputs"]["obs"]["statistics"] = {k: v.tolist() for k, v in statistics.items()}
    if rig.walks:
        rig.contract["sources"]["imu"]["rate_hz"] = 200
    return rig


def _load(name, folder, params_file):
    yaml = YAML(typ="safe")
    parameters = yaml.load(params_file)["/**"]["ros__parameters"] | {"policy": "policy.yaml"}
    return Rig(name, folder, yaml.load(folder / "policy.yaml"), parameters)
