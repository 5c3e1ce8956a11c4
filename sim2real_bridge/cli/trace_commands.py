"""The subcommands that read traces."""

from pathlib import Path
from typing import Annotated

import typer

from sim2real_bridge.cli.common import Json, ParamsFile, Policy, ReportFile, Settings, finish

app = typer.Typer()

MaybeParams = Annotated[
    str | None, typer.Option("--params-file", "--params", help="The robot's parameter file.")
]
JointTopic = Annotated[str, typer.Option(help="In a bag with several: the joint states.")]
CommandTopic = Annotated[str, typer.Option(help="In a bag with several: the commands.")]
CommandJoints = Annotated[
    str, typer.Option(metavar="A,B,...", help="For commands that are a plain array: its order.")
]


@app.command()
def diagnose(
    runs: Annotated[
        list[Path],
        typer.Argument(
            metavar="[SIM] REAL",
            help="Each a trace, a ROS 2 bag, a CSV file, or a folder of those. Without SIM, a "
            "simulated twin is made.",
        ),
    ],
    params_file: MaybeParams = None,
    model: Annotated[Path | None, typer.Option(help="A MuJoCo file for the twin.")] = None,
    settings: Settings = None,
    signals: Annotated[
        list[str] | None,
        typer.Option("--signal", metavar="NAME=GAP", help="What a task signal is evidence of."),
    ] = None,
    sim_outcome: Annotated[
        str, typer.Option(metavar="success|failure", help="Labels the simulated runs.")
    ] = "",
    real_outcome: Annotated[
        str, typer.Option(metavar="success|failure", help="Labels the real runs.")
    ] = "",
    anyway: Annotated[
        bool, typer.Option("--anyway", help="Compare runs of different policies or tasks too.")
    ] = False,
    joint_topic: JointTopic = "",
    command_topic: CommandTopic = "",
    command_joints: CommandJoints = "",
    report: ReportFile = None,
    as_json: Json = False,
) -> None:
    """Name the interface at which the robot differs from the simulator."""
    from sim2real_bridge.cli import explaining

    reading = explaining.choices(joint_topic, command_topic, command_joints)
    twin = explaining.Robot(None, params_file, settings or [], model)
    labels = sim_outcome, real_outcome
    finish(
        *explaining.diagnose(runs, reading, twin, labels, signals or [], anyway, report), as_json
    )


@app.command()
def identify(
    trace: Annotated[Path, typer.Argument(help="A trace, a ROS 2 bag or a CSV file.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A new YAML file for the result.")
    ] = None,
    model: Annotated[
        Path | None, typer.Option(help="A MuJoCo or URDF file: also fit masses and damping.")
    ] = None,
    params_file: Annotated[
        str | None,
        typer.Option("--params-file", "--params", help="The same, for this robot's model."),
    ] = None,
    joint_topic: JointTopic = "",
    command_topic: CommandTopic = "",
    command_joints: CommandJoints = "",
    report: ReportFile = None,
    as_json: Json = False,
) -> None:
    """Fit each joint's delay, gain and servo. Exits 1 if the motion tells of none."""
    from sim2real_bridge.cli import explaining

    reading = explaining.choices(joint_topic, command_topic, command_joints)
    robot = explaining.Robot(None, params_file, [], model)
    finish(*explaining.identify(trace, reading, robot, output, report), as_json)


@app.command()
def excite(
    policy: Policy = None,
    *,
    params_file: ParamsFile,
    output: Annotated[Path, typer.Option("--output", "-o", help="A new folder.")] = Path("excite"),
    amplitude_rad: Annotated[
        float,
        typer.Option("--amplitude", help="Furthest from the start [rad, or tenths of a metre]."),
    ] = 0.15,
    share: Annotated[float, typer.Option(help="Of each joint's limits.")] = 0.4,
    duration_s: Annotated[float, typer.Option("--duration", help="Seconds of motion.")] = 30.0,
    gantry: Annotated[
        Path | None, typer.Option(help="A legged robot's MuJoCo file, with its base fixed.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Write a gentle policy that collects what `identify` needs. This moves nothing."""
    from sim2real_bridge.cli import explaining

    robot = explaining.Robot(policy, params_file, [], None)
    finish(*explaining.excite(robot, output, amplitude_rad, share, duration_s, gantry), as_json)


@app.command()
def replay(
    trace: Annotated[Path, typer.Argument(help="A trace from the recorder or the simulator.")],
    policy: Annotated[str | None, typer.Argument(help="Another contract.")] = None,
    params_file: MaybeParams = None,
    settings: Settings = None,
    tolerance: Annotated[
        float, typer.Option(help="For targets and commands [rad]. Inputs get five times that.")
    ] = 0.01,
    report: ReportFile = None,
    as_json: Json = False,
) -> None:
    """Run a trace through the pipeline again. Exits 1 if the results part."""
    from sim2real_bridge.cli import explaining

    robot = explaining.Robot(policy, params_file, settings or [], None)
    finish(*explaining.replay(trace, robot, tolerance, report), as_json)
