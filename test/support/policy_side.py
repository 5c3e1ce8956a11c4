"""The normalizer and the runner, fed with ROS messages."""

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks._bags import START_NS, header, message
from sim2real_bridge.frames.transform import Transform
from sim2real_bridge.frames.tree import RecordedTree
from sim2real_bridge.motion.spline import Spline
from sim2real_bridge.observation import decoding
from sim2real_bridge.observation.joints import JointReading
from sim2real_bridge.pipeline.normalizer import Normalizer
from sim2real_bridge.pipeline.runner import Runner
from support.files import deployment
from support.rig import MS

TERMS = "inputs.obs.terms"
OPTICAL = [-0.5, 0.5, -0.5, 0.5]


class PolicySide:
    def __init__(self, deployment):
        self.deployment, self.now_ns, self.tree = deployment, START_NS, RecordedTree()
        self.normalizer, self._runner = Normalizer(deployment, self.tree), None
        self.frame("optical", xyzw=OPTICAL)

    @property
    def runner(self):
        self._runner = self._runner or Runner(self.deployment)
        return self._runner

    @property
    def problem(self):
        return " ".join(self.normalizer.problems)

    def frame(self, child, xyz=(0, 0, 0), xyzw=(0, 0, 0, 1), parent="base_link", stamp_ns=None):
        pose = Transform(np.array(xyz, float), Rotation.from_quat(xyzw))
        self.tree.add(parent, child, pose, stamp_ns)

    def publish(self, type_name, frame=None, source="s", age_ms=0, **fields):
        if frame is not None:
            fields["header"] = header(self.now_ns - age_ms * MS, frame)
        self.receive(message(type_name, **fields), source)

    def receive(self, made, source="s"):
        decoding.receive(
            self.normalizer.sensors.sources[source], made.__msgtype__, made, self.now_ns
        )

    def observe(
        self,
        position=(0, 0),
        epoch=1,
        command=None,
        velocity=(),
        effort=(),
        names=None,
        answered=True,
    ):
        """With `answered`, any earlier request counts as settled."""
        self.now_ns += 20 * MS
        if answered:
            self.normalizer.requests.reset()
        names = names or self.deployment.joints
        self.normalizer.sensors.joints.add(
            JointReading(self.now_ns, names, position, velocity, effort)
        )
        if epoch:
            held = [position[names.index(joint)] for joint in self.deployment.joints]
            command = command or Spline(0, 20 * MS, np.array([held], float))
            self.normalizer.on_commands(epoch, command, self.now_ns)
        return self.normalizer.step(self.now_ns)

    def seen(self, position=(0, 0), epoch=0, **joints):
        """The tensor `obs`."""
        observation = self.observe(position, epoch, **joints)
        assert observation is not None, self.problem
        return observation.inputs["obs"]

    def act(self, position=(0, 0), epoch=1, **joints):
        chunk = self.runner.step(self.observe(position, epoch, **joints))
        self.normalizer.on_action(chunk, self.now_ns)
        return chunk


def watching(folder, source, *terms, contract=None, parameters=None):
    """A policy with one source, `s`, that all of `terms` read."""
    source = {"type": source} if isinstance(source, str) else source
    changes = {"sources.s": source, TERMS: [{"source": "s", **term} for term in terms]}
    return PolicySide(deployment(folder, changes | (contract or {}), parameters))


def close(actual, expected, atol=1e-5):
    np.testing.assert_allclose(np.asarray(actual, float), expected, atol=atol)
