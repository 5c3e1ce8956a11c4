"""The four nodes, for a robot or simulator that is already running. Nothing moves until armed."""

from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node

from launch import LaunchContext, LaunchDescription
from sim2real_bridge.checks.offline import require_sound
from sim2real_bridge.nodes import launching


def start(context: LaunchContext) -> list[Node]:
    overrides = launching.numbers(context, added_delay_s="runner.added_delay_s")
    deployment = launching.load(context, overrides)
    require_sound(deployment)
    policy_side = ["frame_checker", "observation_normalizer", "policy_runner"]
    if not launching.is_on(context, "split"):
        policy_side = ["_and_".join(policy_side)]
    sim_time = launching.is_on(context, "use_sim_time")
    listeners = ["drift_monitor"] * deployment.parameters.drift.watch
    if deployment.parameters.record.folder:
        from sim2real_bridge.trace.writer import trace_folder  # rosbags is slow to import

        trace_folder(deployment)
        listeners.append("recorder")
    return [
        launching.node(context, executable, deployment, sim_time)
        for executable in (*policy_side, "trajectory_relay", *listeners)
    ]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            *launching.common_arguments(params_file=None),
            launching.switch("use_sim_time", "Take the time from /clock."),
            launching.switch("split", "Give every node a process of its own."),
            DeclareLaunchArgument(
                "added_delay_s", default_value="", description="Overrides runner.added_delay_s."
            ),
            OpaqueFunction(function=start),
        ]
    )
