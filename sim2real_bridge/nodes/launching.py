"""What the launch files share. Every file is checked here, before any node starts."""

import os
import random
import time
from collections.abc import MutableMapping
from pathlib import Path
from typing import Any

import rclpy
from launch.actions import (
    DeclareLaunchArgument,
    IncludeLaunchDescription,
    RegisterEventHandler,
    Shutdown,
)
from launch.event_handlers import OnProcessExit
from launch.events.process import ProcessExited
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from rclpy.signals import SignalHandlerOptions

from launch import LaunchContext
from sim2real_bridge.contract.deployment import Deployment, load_deployment
from sim2real_bridge.contract.errors import BridgeError
from sim2real_bridge.contract.files import share_folder
from sim2real_bridge.contract.parameter_file import given_parameters

PACKAGE = "sim2real_bridge"
PRIVATE_DOMAINS = range(88, 102)
# A peer that misses our first announcements is heard at its next, up to 3 s later. A private
# domain can only hold another demo, so it gets a glance.
DISCOVERY_S, GLANCE_S, POLL_S = 3.5, 0.5, 0.02


def common_arguments(params_file: str | None) -> list[DeclareLaunchArgument]:
    return [
        DeclareLaunchArgument(
            "params_file", default_value=params_file, description="The robot's parameter file."
        ),
        DeclareLaunchArgument(
            "policy",
            default_value="",
            description="The policy's contract, if the parameter file does not name it.",
        ),
        DeclareLaunchArgument("namespace", default_value="", description="For every node."),
        DeclareLaunchArgument(
            "record", default_value="", description="A folder for traces; overrides record.folder."
        ),
    ]


def switch(name: str, description: str, default: str = "false") -> DeclareLaunchArgument:
    choices = ["true", "false", "True", "False"]
    return DeclareLaunchArgument(
        name, default_value=default, choices=choices, description=description
    )


def is_on(context: LaunchContext, name: str) -> bool:
    return bool(context.launch_configurations[name].lower() == "true")


def numbers(context: LaunchContext, **parameters: str) -> dict[str, float]:
    """Overrides from the launch arguments that were given, each with its parameter's name."""
    overrides = {}
    for argument, parameter in parameters.items():
        if text := context.launch_configurations[argument]:
            try:
                overrides[parameter] = float(text)
            except ValueError:
                raise BridgeError(f"{argument}:={text} is not a number. Give one.") from None
    return overrides


def load(context: LaunchContext, overrides: dict[str, Any]) -> Deployment:
    arguments = context.launch_configurations
    namespace = arguments["namespace"]
    if not namespace.startswith("/"):  # below any PushRosNamespace
        namespace = f"{arguments.get('ros_namespace', '')}/{namespace}"
    if folder := arguments.get("record"):
        overrides = overrides | {"record.folder": str(Path(folder).expanduser().absolute())}
    return load_deployment(arguments["policy"], arguments["params_file"], overrides, namespace)


def node(
    context: LaunchContext, executable: str, deployment: Deployment, sim_time: bool, **options: Any
) -> Node:
    """One of our nodes, given the parameters exactly as they were checked."""
    values = given_parameters(deployment.parameters)
    values |= {"policy": str(deployment.contract_file), "use_sim_time": sim_time}
    typed = {name: _typed(value) for name, value in values.items() if value != []}
    return Node(
        package=PACKAGE,
        executable=executable,
        namespace=context.launch_configurations["namespace"],
        parameters=[typed],
        output="screen",
        # The arrays are tiny: worker threads would only take time from the other nodes.
        additional_env={"OPENBLAS_NUM_THREADS": "1"},
        **options,
    )


def _typed(value: Any) -> Any:
    """Launch would read a text as YAML, and a name such as '1' as a number."""
    if isinstance(value, list) and isinstance(value[0], str):
        return ParameterValue(value, value_type=list[str])
    return ParameterValue(value, value_type=str) if isinstance(value, str) else value


def include_bridge(deployment: Deployment, sim_time: bool) -> IncludeLaunchDescription:
    """The bridge for a simulated or mock robot, whose inference takes `sim.inference_delay_s`."""
    parameters = deployment.parameters
    delay_s = parameters.sim.inference_delay_s + parameters.runner.added_delay_s
    return IncludeLaunchDescription(
        PythonLaunchDescriptionSource(str(share_folder() / "launch/bridge.launch.py")),
        launch_arguments=[
            ("params_file", deployment.origin),
            ("use_sim_time", str(sim_time)),
            ("added_delay_s", str(delay_s)),
        ],
    )


def end_with_task(*, any_exit_fails: bool) -> RegisterEventHandler:
    """Ends the launch when reach_task does, with its result."""

    def on_exit(event: ProcessExited, context: LaunchContext) -> list[Shutdown]:
        name = event.process_name.rpartition("-")[0]
        if context.is_shutdown or not (name == "reach_task" or any_exit_fails):
            return []
        if event.returncode:
            # Raising is the only way to make `ros2 launch` exit with an error.
            raise BridgeError(f"The task failed: {name} ended with {event.returncode}.")
        return [Shutdown(reason="the task is over")] if name in ("reach_task", "sim_robot") else []

    return RegisterEventHandler(OnProcessExit(on_exit=on_exit))


def state_publisher(context: LaunchContext, urdf: str, sim_time: bool) -> Node:
    return Node(
        package="robot_state_publisher",
        executable="robot_state_publisher",
        namespace=context.launch_configurations["namespace"],
        parameters=[{"robot_description": _typed(urdf), "use_sim_time": sim_time}],
    )


def goals_argument() -> DeclareLaunchArgument:
    return DeclareLaunchArgument("goals", default_value="0", description="To score; 0 for no end.")


def task(context: LaunchContext, deployment: Deployment, sim_time: bool) -> list[Any]:
    """reach_task with that many goals, if the parameters describe one."""
    from sim2real_bridge.sim.task import ReachTask  # MuJoCo is slow to import

    if not deployment.parameters.task:
        return []
    counted = load(context, numbers(context, goals="task.goals"))
    ReachTask(counted)  # finds any mistake in the task before a node starts
    return [node(context, "reach_task", counted, sim_time), end_with_task(any_exit_fails=False)]


def domain_argument() -> DeclareLaunchArgument:
    return DeclareLaunchArgument(
        "domain_id",
        default_value=os.environ.get("ROS_DOMAIN_ID") or "private",
        description="The ROS domain, or 'private' to pick a free one.",
    )


def keep_on_loopback(environment: MutableMapping[str, str], middleware: str) -> None:
    for name in ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", "ROS_LOCALHOST_ONLY"):
        environment.pop(name, None)
    environment["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    if "fastrtps" in middleware:
        profile = str(share_folder() / "config/fastdds_loopback.xml")
        environment["FASTRTPS_DEFAULT_PROFILES_FILE"] = profile
        environment["FASTDDS_DEFAULT_PROFILES_FILE"] = profile
        environment["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "SYSTEM_DEFAULT"
    elif environment.get("ROS_DISTRO") == "humble":
        environment["ROS_LOCALHOST_ONLY"] = "1"


def isolate(context: LaunchContext, deployment: Deployment) -> str:
    """Keep a robot that arms itself away from any real one. Returns a line for the log."""
    environment = context.environment
    keep_on_loopback(environment, rclpy.get_rmw_implementation_identifier())
    wanted = context.launch_configurations["domain_id"]
    if wanted != "private" and not (wanted.isdecimal() and int(wanted) <= 232):
        raise BridgeError(f"domain_id:={wanted} is no domain. Give 0 to 232, or 'private'.")
    domains = random.sample(PRIVATE_DOMAINS, 5) if wanted == "private" else [int(wanted)]
    namespace = context.launch_configurations["namespace"]
    patience_s = GLANCE_S if wanted == "private" else DISCOVERY_S
    for domain in domains:
        if not (topic := _robot_topic(domain, namespace, deployment, patience_s)):
            environment["ROS_DOMAIN_ID"] = str(domain)
            return f"Running on this machine only, with ROS_DOMAIN_ID={domain}."
    raise BridgeError(
        f"A robot or simulator already publishes {topic} in ROS domain {domain}, and this launch "
        "file arms by itself. Stop that one, or pass domain_id:=private."
    )


def _robot_topic(
    domain: int, namespace: str, deployment: Deployment, patience_s: float
) -> str | None:
    context = rclpy.Context()
    rclpy.init(
        args=[], context=context, domain_id=domain, signal_handler_options=SignalHandlerOptions.NO
    )
    try:
        probe = rclpy.create_node("_sim2real_probe", namespace=namespace, context=context)
        states = [f"{sink.controller}/controller_state" for sink in deployment.sinks]
        topics = ("/clock", deployment.topic("joint_states"), *states)
        found, end_s = None, time.monotonic() + patience_s
        while not found and time.monotonic() < end_s:
            time.sleep(POLL_S)  # absence gives no event to wait for
            found = next((topic for topic in topics if probe.count_publishers(topic)), None)
        probe.destroy_node()
        return found
    finally:
        context.try_shutdown()
