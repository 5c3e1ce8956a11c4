"""The demo policy in Gazebo Harmonic, through ros_gz_bridge. It arms by itself."""

import shutil
import uuid

from launch.actions import DeclareLaunchArgument, ExecuteProcess, LogInfo, OpaqueFunction, Shutdown
from launch_ros.actions import Node

from launch import Action, LaunchContext, LaunchDescription
from sim2real_bridge.contract.errors import BridgeError
from sim2real_bridge.contract.files import share_folder
from sim2real_bridge.nodes import launching

FOLDER = share_folder() / "examples/gazebo"


def start(context: LaunchContext) -> list[Action]:
    arguments, deployment = context.launch_configurations, launching.load(context, {})
    if not shutil.which("gz"):
        raise BridgeError("Gazebo's `gz` is not on the PATH. Install ros_gz, and source ROS.")
    isolation = launching.isolate(context, deployment)
    # Like its ROS side, it must find no other simulator.
    context.environment["GZ_IP"] = "127.0.0.1"
    partition = context.environment.setdefault("GZ_PARTITION", uuid.uuid4().hex)
    models = [context.environment.get("GZ_SIM_RESOURCE_PATH"), str(FOLDER.parent)]
    context.environment["GZ_SIM_RESOURCE_PATH"] = ":".join(filter(None, models))
    headless = [] if launching.is_on(context, "viewer") else ["-s", "--headless-rendering"]
    return [
        LogInfo(msg=f"{isolation} GZ_PARTITION={partition}."),
        *launching.task(context, deployment, sim_time=True),
        Node(
            package="ros_gz_bridge",
            executable="parameter_bridge",
            namespace=arguments["namespace"],
            parameters=[{"config_file": arguments["bridge_file"]}],
        ),
        ExecuteProcess(cmd=["gz", "sim", "-r", *headless, arguments["world"]], on_exit=Shutdown()),
        launching.state_publisher(context, deployment.require_urdf("tf").xml, sim_time=True),
        launching.include_bridge(deployment, sim_time=True),
    ]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            *launching.common_arguments(str(share_folder() / "config/gazebo.yaml")),
            launching.domain_argument(),
            launching.goals_argument(),
            launching.switch("viewer", "Show Gazebo's window."),
            DeclareLaunchArgument(
                "world",
                default_value=str(FOLDER / "world.sdf"),
                description="With the robot in it.",
            ),
            DeclareLaunchArgument(
                "bridge_file",
                default_value=str(FOLDER / "bridge.yaml"),
                description="The topics for ros_gz_bridge.",
            ),
            OpaqueFunction(function=start),
        ]
    )
