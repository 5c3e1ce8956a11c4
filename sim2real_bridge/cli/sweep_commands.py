"""The subcommands that run many episodes."""

from pathlib import Path
from typing import Annotated

import typer

from sim2real_bridge.cli.common import Json, ReportFile, Seed, finish

app = typer.Typer()

WorldsFile = Annotated[
    Path, typer.Argument(help="The worlds file: what runs, and in which worlds.")
]
ParamsFile = Annotated[
    str | None, typer.Option("--params-file", "--params", help="In place of its run.params_file.")
]
Episodes = Annotated[int | None, typer.Option(help="For each world. Default: the file's, or 50.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="NAME=VALUE",
        help="Override a key of the worlds file, such as target.mass_ratio, or a setting, such as "
        "robot.prediction; may be repeated.",
    ),
]
Workers = Annotated[int | None, typer.Option(min=1, max=1024, help="Default: one for each core.")]
Dask = Annotated[str, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler.")]
Ray = Annotated[str, typer.Option(metavar="ADDRESS", help="Run on this Ray cluster.")]
Fresh = Annotated[bool, typer.Option("--fresh", help="Do not resume an interrupted run.")]


@app.command()
def ablate(
    worlds: WorldsFile,
    params_file: ParamsFile = None,
    episodes: Episodes = None,
    seed: Seed = None,
    min_success: Annotated[
        float | None,
        typer.Option(help="Exit 1 unless the target's success is surely this high; 0 to 1."),
    ] = None,
    min_room: Annotated[
        float | None,
        typer.Option(help="Exit 1 if a cliff is within this many times the target's gap."),
    ] = None,
    overrides: Overrides = None,
    report: ReportFile = None,
    workers: Workers = None,
    dask: Dask = "",
    ray: Ray = "",
    fresh: Fresh = False,
    as_json: Json = False,
) -> None:
    """Find which gap breaks the policy, and how much room it has. Exits 1 if a gate fails."""
    from sim2real_bridge.cli import sweeping

    gate = {"gate.min_success": min_success, "gate.min_room": min_room}
    plan = sweeping.plan(
        worlds, params_file, overrides, report, episodes=episodes, seed=seed, **gate
    )
    finish(
        *sweeping.run_ablation(plan, sweeping.Options(workers, dask, ray, fresh), report), as_json
    )


@app.command()
def tune(
    worlds: WorldsFile,
    params_file: ParamsFile = None,
    episodes: Episodes = None,
    seed: Seed = None,
    objective: Annotated[
        str | None, typer.Option(metavar="mean|worst", help="Over the worlds. Default: the file's.")
    ] = None,
    trials: Annotated[int | None, typer.Option(help="Settings to try in each search.")] = None,
    overrides: Overrides = None,
    report: ReportFile = None,
    workers: Workers = None,
    dask: Dask = "",
    ray: Ray = "",
    fresh: Fresh = False,
    as_json: Json = False,
) -> None:
    """Search settings that work across worlds, and judge them on held-out ones."""
    from sim2real_bridge.cli import sweeping

    search = {"tune.objective": objective, "tune.trials": trials}
    plan = sweeping.plan(
        worlds, params_file, overrides, report, episodes=episodes, seed=seed, **search
    )
    finish(*sweeping.run_tuning(plan, sweeping.Options(workers, dask, ray, fresh), report), as_json)
