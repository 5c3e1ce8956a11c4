"""sim_robot: MuJoCo behind the topics of a real robot."""

import time

import numpy as np
from control_msgs.msg import JointTrajectoryControllerState
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from tf2_msgs.msg import TFMessage
from trajectory_msgs.msg import JointTrajectory

from sim2real_bridge.contract.quantities import to_ns, to_s
from sim2real_bridge.contract.sources import JOINT_STATES
from sim2real_bridge.dynamics.kinematics import Kinematics
from sim2real_bridge.nodes import base, messages
from sim2real_bridge.nodes.messages import doubles, time_message
from sim2real_bridge.observation.decoding import nanoseconds
from sim2real_bridge.sim.controller import RejectedTrajectoryError, Trajectory
from sim2real_bridge.sim.robot import START_NS, SimRobot
from sim2real_bridge.sim.timer import Timer
from sim2real_bridge.sim.viewer import Viewer

TF_PERIOD_NS = to_ns(0.02)


class SimRobotNode(base.BridgeNode):
    """With use_sim_time it publishes /clock, at most as fast as real time."""

    def __init__(self) -> None:
        super().__init__("sim_robot")
        deployment, controller = self.deployment, self.deployment.parameters.robot.controller
        self._kinematics = Kinematics(deployment.require_urdf("simulation"), deployment.joints)
        self._robot = SimRobot(deployment, START_NS if self.on_sim_time else self.now_ns())
        self._viewer = Viewer(self._robot.plant) if deployment.parameters.sim.viewer else None
        self._trajectories = self.inbox(JointTrajectory, f"{controller}/joint_trajectory")
        if self.on_sim_time:
            self._clock_publisher = self.create_publisher(Clock, "/clock", 1)
        self._joint_states = self.create_publisher(JointState, deployment.topic(JOINT_STATES), 10)
        self._controller_states = self.create_publisher(
            JointTrajectoryControllerState, f"{controller}/controller_state", 10
        )
        self._tf = self.create_publisher(TFMessage, "/tf", 10)
        self._tf_static = self.create_publisher(TFMessage, "/tf_static", base.latched(1))
        self._tf_static.publish(self._transforms(self._robot.now_ns, moving=False))
        self._tf_timer = Timer(TF_PERIOD_NS, self._robot.now_ns)
        self._stepped_ns = 0
        self.create_steady_timer(to_s(self._robot.step_ns), self._step)

    def _step(self) -> None:
        robot = self._robot
        # After a stall the executor delivers every missed call; time must not race through them.
        if time.monotonic_ns() - self._stepped_ns < robot.step_ns // 2:
            return
        self._stepped_ns = time.monotonic_ns()
        while not self.on_sim_time and robot.now_ns + 2 * robot.step_ns <= self.now_ns():
            robot.step()
        if message := self._trajectories.newest():
            try:
                robot.command(_read_trajectory(message, self.deployment.joints))
            except RejectedTrajectoryError as error:
                self.get_logger().error(f"Rejected a trajectory: {error}")
        robot.step()
        if self.on_sim_time:
            self._clock_publisher.publish(Clock(clock=time_message(robot.now_ns)))
        self._publish_joints()
        self._publish_controller_state()

    def _publish_joints(self) -> None:
        reading = self._robot.joint_reading
        position, velocity = np.asarray(reading.position), np.asarray(reading.velocity)
        state = JointState(
            name=reading.names, position=doubles(position), velocity=doubles(velocity)
        )
        state.effort = doubles(np.asarray(reading.effort))
        state.header.stamp = time_message(reading.stamp_ns)
        self._joint_states.publish(state)
        if self._tf_timer.fires(reading.stamp_ns):
            self._kinematics.move(position[: len(self.deployment.joints)])
            self._tf.publish(self._transforms(reading.stamp_ns, moving=True))
            if self._viewer:
                self._viewer.show()

    def _publish_controller_state(self) -> None:
        robot = self._robot
        state = JointTrajectoryControllerState(joint_names=self.deployment.joints)
        state.header.stamp = time_message(robot.now_ns)
        reference, feedback = state.reference, state.feedback
        reference.positions, reference.velocities, reference.accelerations = map(
            doubles, robot.reference
        )
        feedback.positions = doubles(robot.plant.position)
        feedback.velocities = doubles(robot.plant.velocity)
        state.error.positions = doubles(robot.reference[0] - robot.plant.position)
        state.output.positions = reference.positions
        self._controller_states.publish(state)

    def _transforms(self, stamp_ns: int, *, moving: bool) -> TFMessage:
        tree = self._kinematics
        return TFMessage(
            transforms=[
                messages.write_transform(parent, child, tree.lookup(parent, child), stamp_ns)
                for parent, child in tree.edges(moving=moving)
            ]
        )


def _read_trajectory(message: JointTrajectory, joints: list[str]) -> Trajectory:
    if sorted(message.joint_names) != sorted(joints):
        raise RejectedTrajectoryError(f"It is for {list(message.joint_names)}, not {joints}.")
    offsets_ns = [nanoseconds(point.time_from_start) for point in message.points]
    derivatives = []
    for kind in ("positions", "velocities", "accelerations"):
        rows = [getattr(point, kind) for point in message.points]
        allowed = (len(joints),) if kind == "positions" else (0, len(joints))
        if any(len(row) not in allowed for row in rows):
            raise RejectedTrajectoryError(f"A point has the wrong number of {kind}.")
        if not all(rows):
            break
        derivatives.append(np.reshape(rows, (-1, len(joints))))
    order = [message.joint_names.index(joint) for joint in joints]
    stamp_ns = nanoseconds(message.header.stamp)
    return Trajectory(stamp_ns, offsets_ns, np.array(derivatives)[..., order])
