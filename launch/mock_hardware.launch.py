"""A policy against the real ros2_control_node and joint_trajectory_controller, on mock hardware."""

import json
import tempfile
from pathlib import Path
from xml.etree.ElementTree import SubElement, fromstring, tostring

from launch.actions import DeclareLaunchArgument, LogInfo, OpaqueFunction, RegisterEventHandler
from launch.event_handlers import OnShutdown
from launch_ros.actions import Node

from launch import Action, LaunchContext, LaunchDescription
from sim2real_bridge.checks.offline import require_sound
from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.contract.files import share_folder
from sim2real_bridge.nodes import launching
from sim2real_bridge.sim.robot import start_position

TYPE = "joint_trajectory_controller/JointTrajectoryController"
INTERFACES = {"command_interfaces": ["position"], "state_interfaces": ["position", "velocity"]}


def mock_description(deployment: Deployment, state_offset: float) -> str:
    """The robot's URDF, with mock hardware in place of any real hardware that it names."""
    robot = fromstring(deployment.require_urdf("mock hardware").xml)
    for real in robot.findall("ros2_control"):
        robot.remove(real)
    system = SubElement(robot, "ros2_control", name="mock", type="system")
    hardware = SubElement(system, "hardware")
    SubElement(hardware, "plugin").text = "mock_components/GenericSystem"
    SubElement(hardware, "param", name="calculate_dynamics").text = str(not state_offset).lower()
    SubElement(hardware, "param", name="position_state_following_offset").text = str(state_offset)
    for name, position in zip(deployment.joints, start_position(deployment), strict=True):
        joint = SubElement(system, "joint", name=name)
        SubElement(joint, "command_interface", name="position")
        for interface, initial in (("position", position), ("velocity", 0.0)):
            state = SubElement(joint, "state_interface", name=interface)
            SubElement(state, "param", name="initial_value").text = str(initial)
    return tostring(robot, encoding="unicode")


def ros2_control(context: LaunchContext, deployment: Deployment) -> list[Action]:
    namespace = context.launch_configurations["namespace"]
    offset = launching.numbers(context, state_offset="offset").get("offset", 0.0)
    folder = tempfile.TemporaryDirectory()
    joints_file = Path(folder.name, "joints.yaml")
    controllers = {
        sink.controller: INTERFACES | {"joints": sink.joints} for sink in deployment.sinks
    }
    nodes = controllers | {"controller_manager": {name: {"type": TYPE} for name in controllers}}
    joints_file.write_text(
        json.dumps({f"/**/{n}": {"ros__parameters": p} for n, p in nodes.items()})
    )
    files = [str(share_folder() / "config/mock_controllers.yaml"), str(joints_file)]
    return [
        RegisterEventHandler(OnShutdown(on_shutdown=lambda *_: folder.cleanup())),
        launching.state_publisher(context, mock_description(deployment, offset), sim_time=False),
        Node(
            package="controller_manager",
            executable="ros2_control_node",
            namespace=namespace,
            parameters=files,
            remappings=[("~/robot_description", "robot_description")],
        ),
        Node(
            package="controller_manager",
            executable="spawner",
            namespace=namespace,
            arguments=["joint_state_broadcaster", *controllers, "-p", files[0], "-p", files[1]],
        ),
    ]


def start(context: LaunchContext) -> list[Action]:
    deployment = launching.load(context, {})
    require_sound(deployment)
    if deployment.is_compliant:
        problem = "mock hardware has stiff joints. Use demo.launch.py for compliant ones."
        raise FileError(deployment.origin, "robot.drive", problem)
    if any(sink.is_sampled for sink in deployment.sinks):
        problem = "mock hardware has trajectory controllers only. Use demo.launch.py for these."
        raise FileError(deployment.origin, "outputs", problem)
    actions = [*ros2_control(context, deployment), launching.include_bridge(deployment, False)]
    actions += launching.task(context, deployment, sim_time=False)
    return [LogInfo(msg=launching.isolate(context, deployment)), *actions]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            *launching.common_arguments(str(share_folder() / "config/demo.yaml")),
            launching.domain_argument(),
            launching.goals_argument(),
            DeclareLaunchArgument(
                "state_offset",
                default_value="0.0",
                description="Added to every measured position [rad], as a sagging arm would.",
            ),
            OpaqueFunction(function=start),
        ]
    )
