"""sim2real run and sim2real demo."""

from pathlib import Path
from typing import Any

from sim2real_bridge.cli.options import parse_constants, parse_settings
from sim2real_bridge.contract.deployment import load_deployment
from sim2real_bridge.contract.errors import BridgeError
from sim2real_bridge.sim.loop import Simulation
from sim2real_bridge.sim.report import compare_with_raw
from sim2real_bridge.sim.rollout import summary_table

MAX_DURATION_S = 3600


def run(
    policy: str | None,
    params_file: str,
    settings: list[str],
    constants: list[str],
    duration_s: float | None,
    plot: Path | None,
    record: Path | None = None,
    identified: Path | None = None,
) -> tuple[dict[str, Any], str]:
    """The result for programs, and for people."""
    if duration_s is not None and not 0.01 <= duration_s <= MAX_DURATION_S:
        raise BridgeError(f"--duration {duration_s:g}: give 0.01 to {MAX_DURATION_S} seconds.")
    deployment = load_deployment(policy, params_file, parse_settings(settings))
    if identified:
        from sim2real_bridge.gap.identified_robot import as_identified

        deployment = as_identified(deployment, identified)
    readings = parse_constants(constants, deployment.contract)
    simulation = Simulation(deployment, constants=readings)
    fed = {*readings, simulation.task and simulation.task.settings.source}
    fed |= set(getattr(simulation.robot, "base_sources", ()))
    for name, source in deployment.contract.sources.items():
        if (
            name not in fed
            and source.default is None
            and not (source.command and source.type == "twist")
        ):
            raise BridgeError(
                f"Nothing in the simulation feeds the source '{name}'. Pass --source "
                f"{name}=FRAME:X,Y,Z, or describe a task in {deployment.origin}."
            )
    rollout = simulation.record(record, duration_s) if record else simulation.run(duration_s)
    files = {name: str(f.absolute()) for name, f in (("trace", record), ("plot", plot)) if f}
    lines = "".join(f"\n{name.title()}: {file}" for name, file in files.items())
    if plot is None:
        return rollout.summary() | files, summary_table({"bridge": rollout}) + lines
    rollouts = compare_with_raw(deployment, rollout, plot, duration_s, readings)
    raw = {"raw": rollouts["raw actions"].summary()}
    return rollout.summary() | raw | files, summary_table(rollouts) + lines
