"""sim2real ablate and sim2real tune."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import Any

from sim2real_bridge.cli.options import parse_settings
from sim2real_bridge.cli.progress import progress_bar
from sim2real_bridge.contract.files import require_new, resolve
from sim2real_bridge.contract.study import Study
from sim2real_bridge.gap import ablation_report, tuning_report
from sim2real_bridge.gap.ablation import Design, ablate
from sim2real_bridge.gap.report import Report
from sim2real_bridge.gap.sweep import Options, Plan, Progress, Sweep, open_sweep
from sim2real_bridge.gap.sweep_text import as_text
from sim2real_bridge.gap.tuning import TUNED, Search, tune

__all__ = ["Options", "plan", "run_ablation", "run_tuning"]

LOG_PERIOD_S = 10.0


def plan(
    file: Path,
    params_file: str | None,
    settings: list[str] | None,
    report: Path | None,
    **flags: Any,
) -> Plan:
    if report:
        require_new(report)
    overrides = {
        name if name.partition(".")[0] in Study.model_fields else f"settings.{name}": value
        for name, value in parse_settings(settings or []).items()
    }
    flags["run.params_file"] = params_file and str(resolve(params_file, Path.cwd()))
    with redirect_stdout(sys.stderr):  # what users' code prints must not spoil the JSON
        return Plan(file, overrides | {k: v for k, v in flags.items() if v is not None})


def run_ablation(plan: Plan, options: Options, file: Path | None) -> tuple[dict[str, Any], str]:
    with redirect_stdout(sys.stderr):
        design = Design(plan)
        with _progress() as show, open_sweep(plan, "ablate", options, show) as sweep:
            result = ablate(sweep, design)
            report = ablation_report.ablation_report(plan, result)
            values, text = _publish(sweep, report, ablation_report.TERMINAL_SECTIONS, file)
    dominant = next(iter(result.candidates.values())).dominant_factor
    return {"success": result.passed, "dominant_factor": dominant, **asdict(result), **values}, text


def run_tuning(plan: Plan, options: Options, file: Path | None) -> tuple[dict[str, Any], str]:
    with redirect_stdout(sys.stderr):
        search = Search(plan)
        with _progress() as show, open_sweep(plan, "tune", options, show) as sweep:
            result = tune(sweep, search)
            report = tuning_report.tuning_report(plan, result)
            values, text = _publish(sweep, report, tuning_report.TERMINAL_SECTIONS, file)
    return {
        "success": True,
        "best": result.entries[TUNED].settings,
        **asdict(result),
        **values,
    }, text


def _publish(
    sweep: Sweep, report: Report, sections: int, file: Path | None
) -> tuple[dict[str, Any], str]:
    """While the sweep is open, so that a report that cannot be written loses no episode."""
    counts, notes = sweep.counts, []
    if counts["resumed"]:
        notes.append(f"{counts['resumed']:,} episodes came from an interrupted run.")
    if file:
        report.write(file)
        notes.append(f"Report: {file.absolute()}")
    values = {**counts, "report": file and str(file.absolute())}
    return values, "\n".join([as_text(report, sections), *notes])


@contextmanager
def _progress() -> Iterator[Progress]:
    """A bar on a terminal; in a log, a line now and then."""
    with progress_bar(counts=True) as bar:
        console = bar.console
        task, shown, next_line_s = bar.add_task("starting"), "", 0.0

        def show(stage: str, done: int, total: int) -> None:
            nonlocal shown, next_line_s
            if stage != shown:
                bar.reset(task, description=(shown := stage), total=total, completed=done)
            bar.update(task, completed=done)
            if not console.is_terminal and (now_s := console.get_time()) >= next_line_s:
                next_line_s = now_s + LOG_PERIOD_S
                print(f"{stage}: {done} of {total} episodes", file=sys.stderr)

        yield show
