"""The bridge for an Isaac Sim that is already playing. Nothing moves until it is armed."""

from launch.actions import OpaqueFunction

from launch import Action, LaunchContext, LaunchDescription
from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.contract.files import share_folder
from sim2real_bridge.nodes import launching


def start(context: LaunchContext) -> list[Action]:
    deployment = launching.load(context, {})
    if not any(sink.type == "joint_state" for sink in deployment.sinks):
        raise FileError(
            deployment.origin,
            "outputs",
            "Isaac Sim takes a joint_state output, as in config/isaac.yaml. Add one. With "
            "ros2_control in between, use bridge.launch.py with use_sim_time:=true.",
        )
    return [launching.include_bridge(deployment, sim_time=True)]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            *launching.common_arguments(str(share_folder() / "config/isaac.yaml")),
            OpaqueFunction(function=start),
        ]
    )
