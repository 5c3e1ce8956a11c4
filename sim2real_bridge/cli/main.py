"""The sim2real command. Each subcommand imports what it needs, so that --help stays quick."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from sim2real_bridge.cli import trace_commands
from sim2real_bridge.cli.common import Json, ParamsFile, Policy, Seed, Settings, finish
from sim2real_bridge.cli.sweep_commands import app as sweeps
from sim2real_bridge.contract.errors import BridgeError

app = typer.Typer(
    help="Put a learned policy on a real robot. Only `check --live` needs ROS.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
Record = Annotated[Path | None, typer.Option(help="A new .mcap file for its trace.")]


@app.command()
def demo(
    plot: Annotated[Path, typer.Option(help="Where the plot goes.")] = Path("sim2real_demo.png"),
    record: Record = None,
    seed: Seed = None,
    settings: Settings = None,
    as_json: Json = False,
) -> None:
    """Reach for targets with the demo arm under 65 ms of delay, on simulated time."""
    params_file = "package://sim2real_bridge/config/demo.yaml"
    run(
        params_file=params_file,
        plot=plot,
        record=record,
        seed=seed,
        settings=settings,
        as_json=as_json,
    )


@app.command()
def run(
    policy: Policy = None,
    *,
    params_file: ParamsFile,
    duration_s: Annotated[
        float | None,
        typer.Option("--duration", help="Simulated seconds. Default: the whole task, or 10."),
    ] = None,
    constants: Annotated[
        list[str] | None,
        typer.Option(
            "--source",
            metavar="NAME=FRAME:X,Y,Z...",
            help="A constant reading for one of the contract's sources; may be repeated.",
        ),
    ] = None,
    plot: Annotated[Path | None, typer.Option(help="Plot it beside the raw actions.")] = None,
    record: Record = None,
    identified: Annotated[
        Path | None, typer.Option(help="Simulate the robot that `sim2real identify` found.")
    ] = None,
    seed: Seed = None,
    settings: Settings = None,
    as_json: Json = False,
) -> None:
    """Run your policy on your robot in MuJoCo, on simulated time. Exits 1 if it fails."""
    from sim2real_bridge.cli import simulate

    overrides = (settings or []) + ([] if seed is None else [f"sim.seed={seed}"])
    finish(
        *simulate.run(
            policy, params_file, overrides, constants or [], duration_s, plot, record, identified
        ),
        as_json,
    )


@app.command()
def check(
    policy: Policy = None,
    *,
    params_file: ParamsFile,
    live: Annotated[
        bool, typer.Option("--live", help="Also check the running robot. Needs ROS.")
    ] = False,
    bag: Annotated[Path | None, typer.Option(help="Also check a ROS 2 bag.")] = None,
    duration_s: Annotated[
        float | None,
        typer.Option("--duration", help="Seconds to look at. Default: 3, or the whole bag."),
    ] = None,
    namespace: Annotated[str, typer.Option(help="The robot's namespace.")] = "",
    use_sim_time: Annotated[
        bool, typer.Option("--use-sim-time", help="With --live: use /clock.")
    ] = False,
    latency_s: Annotated[
        float | None,
        typer.Option("--latency", min=0, help="Inference time [s], in place of measuring it."),
    ] = None,
    save_images: Annotated[
        Path | None, typer.Option(help="A folder for the images as the policy sees them.")
    ] = None,
    settings: Settings = None,
    as_json: Json = False,
) -> None:
    """Check the contract, model and robot before anything moves. Exits 1 if a check fails."""
    from sim2real_bridge.cli import preflight

    stream = preflight.Stream(live, bag, duration_s, namespace, use_sim_time, save_images)
    checks = preflight.run(policy, params_file, settings or [], stream, latency_s)
    finish(*preflight.report(checks), as_json)


app.add_typer(sweeps)


@app.command(name="import")
def import_(
    path: Annotated[Path, typer.Argument(help="A training run's export or folder, or a URDF.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A new file. Default: policy.yaml, or robot.yaml."),
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="Answer a question; may be repeated."),
    ] = None,
    answers: Annotated[Path | None, typer.Option(help="A YAML file of such answers.")] = None,
    limits: Annotated[
        list[Path] | None,
        typer.Option(help="With a URDF: a MoveIt or ros2_control file; may be repeated."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Write a policy's contract, or a robot's parameters. Exits 1 if something is missing."""
    from sim2real_bridge.cli import importing

    finish(*importing.run(path, output, settings or [], answers, limits or []), as_json)


app.add_typer(trace_commands.app)


def main() -> None:
    try:
        app(prog_name="sim2real")
    except BridgeError as error:
        if "--json" in sys.argv:
            print(json.dumps({"success": False, "error": str(error)}))
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
