"""A policy reaches for targets with a MuJoCo arm. Ends by itself, and fails if the task did."""

from launch.actions import (
    DeclareLaunchArgument,
    LogInfo,
    OpaqueFunction,
)

from launch import Action, LaunchContext, LaunchDescription
from sim2real_bridge.contract.files import share_folder
from sim2real_bridge.nodes import launching
from sim2real_bridge.sim.loop import Simulation
from sim2real_bridge.sim.viewer import require_display


def start(context: LaunchContext) -> list[Action]:
    overrides: dict[str, object] = {
        **launching.numbers(context, goals="task.goals", seed="sim.seed"),
        "sim.viewer": launching.is_on(context, "viewer"),
    }
    deployment = launching.load(context, overrides)
    Simulation(deployment)  # finds any mistake in the files before a node starts
    if deployment.parameters.sim.viewer:
        require_display()
    actions = [
        LogInfo(msg=launching.isolate(context, deployment)),
        launching.end_with_task(any_exit_fails=True),
        launching.include_bridge(deployment, sim_time=True),
        launching.node(context, "sim_robot", deployment, sim_time=True),
    ]
    if deployment.parameters.task is None or deployment.is_compliant:
        return [
            *actions,
            LogInfo(msg="Publish the policy's commands, then call trajectory_relay/arm."),
        ]
    plotted = launching.load(
        context, overrides | {"task.plot": context.launch_configurations["plot"]}
    )
    return [
        *actions,
        launching.node(context, "reach_task", plotted, sim_time=True, output_format="{line}"),
    ]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            *launching.common_arguments(str(share_folder() / "config/demo.yaml")),
            launching.domain_argument(),
            launching.switch("viewer", "Show the robot in a window."),
            DeclareLaunchArgument(
                "plot", default_value="sim2real_demo.png", description="Where the plot goes."
            ),
            DeclareLaunchArgument("goals", default_value="", description="Overrides task.goals."),
            DeclareLaunchArgument("seed", default_value="", description="Overrides sim.seed."),
            OpaqueFunction(function=start),
        ]
    )
