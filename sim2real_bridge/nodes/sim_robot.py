"""sim_robot: MuJoCo behind the topics of a real robot."""

import time

import numpy as np
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from tf2_msgs.msg import TFMessage

from sim2real_bridge.contract.quantities import to_ns, to_s
from sim2real_bridge.contract.sources import JOINT_STATES
from sim2real_bridge.dynamics.kinematics import Kinematics
from sim2real_bridge.nodes import base, messages
from sim2real_bridge.nodes.messages import doubles, time_message
from sim2real_bridge.nodes.sim_drivers import SetpointDriver, StiffDriver
from sim2real_bridge.sim.robot import START_NS
from sim2real_bridge.sim.timer import Timer
from sim2real_bridge.sim.viewer import Viewer

TF_PERIOD_NS = to_ns(0.02)


class SimRobotNode(base.BridgeNode):
    """With use_sim_time it publishes /clock, at most `sim.speed` times as fast as real time."""

    def __init__(self) -> None:
        super().__init__("sim_robot")
        deployment, sim = self.deployment, self.deployment.parameters.sim
        start_ns = START_NS if self.on_sim_time else self.now_ns()
        self._driver: SetpointDriver | StiffDriver = (
            SetpointDriver if deployment.is_compliant else StiffDriver
        )(self, start_ns)
        self._robot = robot = self._driver.robot
        self._kinematics = deployment.urdf and Kinematics(deployment.urdf, deployment.joints)
        self._viewer = Viewer(robot.plant.model, robot.plant.data) if sim.viewer else None
        if self.on_sim_time:
            self._clock_publisher = self.create_publisher(Clock, "/clock", 1)
        self._joint_states = self.create_publisher(JointState, deployment.topic(JOINT_STATES), 10)
        self._tf = self.create_publisher(TFMessage, "/tf", 10)
        self._tf_static = self.create_publisher(TFMessage, "/tf_static", base.latched(1))
        self._tf_static.publish(self._transforms(robot.now_ns, moving=False))
        self._tf_timer = Timer(TF_PERIOD_NS, robot.now_ns)
        self._stepped_ns = self._published_ns = 0
        self._pace_ns = robot.step_ns / sim.speed if self.on_sim_time else robot.step_ns
        self.create_steady_timer(to_s(self._pace_ns), self._step)

    def _step(self) -> None:
        robot = self._robot
        # After a stall the executor delivers every missed call; time must not race through them.
        if time.monotonic_ns() - self._stepped_ns < self._pace_ns / 2:
            return
        self._stepped_ns = time.monotonic_ns()
        while not self.on_sim_time and robot.now_ns + 2 * robot.step_ns <= self.now_ns():
            robot.step()
        self._driver.take_commands()
        robot.step()
        measured = robot.joint_reading.stamp_ns != self._published_ns
        if measured:
            self._publish_joints()
        self._driver.publish(measured)
        if self.on_sim_time:  # last, so that a tick which it sets off finds this step's readings
            self._clock_publisher.publish(Clock(clock=time_message(robot.now_ns)))

    def _publish_joints(self) -> None:
        reading = self._robot.joint_reading
        position, velocity, effort = (
            doubles(np.asarray(v)) for v in (reading.position, reading.velocity, reading.effort)
        )
        state = JointState(name=reading.names, position=position, velocity=velocity, effort=effort)
        state.header.stamp, self._published_ns = time_message(reading.stamp_ns), reading.stamp_ns
        self._joint_states.publish(state)
        if self._tf_timer.fires(reading.stamp_ns):
            if self._kinematics:
                self._kinematics.move(np.asarray(position)[: len(self.deployment.joints)])
                self._tf.publish(self._transforms(reading.stamp_ns, moving=True))
            if self._viewer:
                self._viewer.show()

    def _transforms(self, stamp_ns: int, *, moving: bool) -> TFMessage:
        if not (tree := self._kinematics):
            return TFMessage()
        return TFMessage(
            transforms=[
                messages.write_transform(parent, child, tree.lookup(parent, child), stamp_ns)
                for parent, child in tree.edges(moving=moving)
            ]
        )
