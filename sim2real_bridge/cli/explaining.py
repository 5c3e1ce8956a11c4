"""sim2real diagnose, identify, excite and replay."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

from sim2real_bridge.cli.options import parse_settings
from sim2real_bridge.cli.progress import progress_bar
from sim2real_bridge.contract.deployment import Deployment, load_deployment, make_deployment
from sim2real_bridge.contract.errors import BridgeError, FileError, suggest
from sim2real_bridge.contract.files import require_new, resolve, write_new
from sim2real_bridge.contract.parameter_file import read_parameter_file, with_absolute_paths
from sim2real_bridge.contract.trace_parameters import Drift, SignalGap
from sim2real_bridge.contract.yaml_file import as_yaml
from sim2real_bridge.gap import diagnosis, trace_report
from sim2real_bridge.gap.drift import drifts_within
from sim2real_bridge.gap.identify import identify as identify_joints
from sim2real_bridge.trace.loading import TABLES, Choices, load_trace
from sim2real_bridge.trace.recording import Progress
from sim2real_bridge.trace.trace import Trace

Result = tuple[dict[str, Any], str]
MAX_RUNS = 500
OUTCOMES = {"success": True, "failure": False}


@dataclass(frozen=True)
class Robot:
    """What the command line says of the policy and the robot."""

    policy: str | None
    params_file: str | None
    settings: list[str]
    model: Path | None

    def deployment(self, trace: Trace | None = None) -> Deployment:
        """What the command line and the parameter file leave open is as the trace has it."""
        overrides = parse_settings(self.settings)
        overrides |= {"sim.model": str(self.model)} if self.model else {}
        overrides = with_absolute_paths(overrides, Path.cwd())
        if self.params_file:
            if (
                trace
                and trace.run
                and "policy" not in read_parameter_file(resolve(self.params_file, Path.cwd()))
            ):
                overrides = {"policy": trace.run.parameters["policy"]} | overrides
            return load_deployment(self.policy, self.params_file, overrides)
        assert trace is not None
        assert trace.run is not None
        overrides |= {"policy": self.policy} if self.policy else {}
        try:
            return make_deployment(trace.run.parameters | overrides, trace.name)
        except FileError as error:
            hint = "If the files that the trace names have moved, pass --params-file."
            raise BridgeError(f"{error} {hint}") from None


def choices(joint_topic: str, command_topic: str, command_joints: str) -> Choices:
    order = [joint.strip() for joint in command_joints.split(",") if joint.strip()]
    return Choices(joint_topic, command_topic, order)


@contextmanager
def _doing(what: str) -> Iterator[Progress]:
    with progress_bar(counts=False) as bar:
        task = bar.add_task(what, total=1.0)
        yield lambda share: bar.update(task, completed=share)


def _load(path: Path, reading: Choices, everything: bool = False) -> Trace:
    with _doing(f"Reading {path.name}") as progress:
        return load_trace(path, reading, progress, everything)


def _runs_in(path: Path) -> list[Path]:
    if not path.is_dir() or (path / "metadata.yaml").exists():
        return [path]
    runs = [
        inner
        for inner in sorted(path.iterdir())
        if not inner.name.startswith(".")
        and (
            inner.suffix.lower() in (".mcap", ".db3", *TABLES[:2])
            or (inner / "metadata.yaml").exists()
        )
    ]
    if not 0 < len(runs) <= MAX_RUNS:
        raise FileError(
            path, "", f"holds {len(runs)} traces, bags or CSV files. Give 1 to {MAX_RUNS}."
        )
    return runs


def _policy_runs(path: Path, reading: Choices) -> list[Trace]:
    """A recorder's folder also holds the stages before those."""
    runs = [_load(run, reading) for run in _runs_in(path)]
    if not (kept := [run for run in runs if not run.without_policy]):
        problem = f"the policy did not move the robot: {runs[0].without_policy}."
        raise FileError(path, "", f"{problem} Give a run that was armed.")
    left_out = [f"Left out {r.name}: {r.without_policy}." for r in runs if r.without_policy]
    return [replace(kept[0], notes=[*kept[0].notes, *left_out]), *kept[1:]]


def _require_new(*files: Path | None) -> None:
    for file in filter(None, files):
        require_new(file)


def _with_files(summary: dict[str, Any], text: str, **files: Path | None) -> Result:
    written = {name: str(file.absolute()) for name, file in files.items() if file}
    lines = "".join(f"\n{name.title()}: {file}" for name, file in written.items())
    return summary | written, text + "\n" * bool(lines) + lines


def diagnose(
    paths: list[Path],
    reading: Choices,
    twin: Robot,
    outcomes: tuple[str, str],
    signals: list[str],
    anyway: bool,
    report: Path | None,
) -> Result:
    if len(paths) > 2:
        raise BridgeError("Give SIM and REAL. For two sets, put each in a folder.")
    if len(paths) == 2 and (twin.params_file or twin.model or twin.settings):
        raise BridgeError(
            "--params-file, --model and --set make a twin. Give REAL alone with them."
        )
    gaps = dict(signal.rpartition("=")[::2] for signal in signals)
    for gap in set(gaps.values()) - set(get_args(SignalGap)):
        raise BridgeError(
            f"--signal: write NAME=GAP, not '{gap}'. {suggest(gap, get_args(SignalGap))}"
        )
    for outcome in set(outcomes) - {"", *OUTCOMES}:
        raise BridgeError(f"'{outcome}' is no outcome. Write success or failure.")
    _require_new(report)
    *given, reals = (_policy_runs(path, reading) for path in paths)
    sims = given[0] if given else [_twin(real, twin) for real in reals]
    sims, reals = (
        [replace(trace, success=OUTCOMES.get(outcome, trace.success)) for trace in traces]
        for traces, outcome in zip((sims, reals), outcomes, strict=True)
    )
    with _doing("Comparing") as progress:
        found = diagnosis.diagnose(sims, reals, gaps, anyway, progress)
    if report:
        trace_report.diagnosis_report(found).write(report)
    text = trace_report.as_text(*trace_report.diagnosis_summary(found))
    return _with_files(found.summary(), text, report=report)


def _twin(real: Trace, robot: Robot) -> Trace:
    from sim2real_bridge.gap import twin  # MuJoCo is slow to import

    with _doing("Simulating its twin") as progress:
        if robot.model and not robot.params_file:
            return twin.open_loop_twin(real, robot.model, progress)
        if real.run is None:
            problem = "holds no policy to run again. Give a simulated run first, or --model alone."
            raise FileError(real.name, "", problem)
        return twin.closed_loop_twin(real, robot.deployment(real), progress)


def identify(
    path: Path, reading: Choices, robot: Robot, output: Path | None, report: Path | None
) -> Result:
    _require_new(output, report)
    trace = _load(path, reading)
    model = _model(robot, trace)
    with _doing("Fitting") as progress:
        result = identify_joints(trace, progress)
    with _doing("Looking for drift") as progress:
        drifts = drifts_within(trace, Drift().window_s, progress)
    if model:
        from sim2real_bridge.gap.rigid_fit import Nominal, fit_rigid

        fit_rigid(result, trace, Nominal.of(model, trace.joints))
    summary = result.summary()
    summary["drift"] = [
        {"time_s": d.time_s, "gap": d.evidence.quantity.gap, "text": d.text} for d in drifts
    ]
    if output := output if summary["success"] else None:
        write_new(output, as_yaml(result.model().model_dump(exclude_none=True)))
    if report:
        trace_report.identification_report(result, drifts, trace).write(report)
    text = trace_report.as_text(*trace_report.identification_summary(result, drifts))
    return _with_files(summary, text, output=output, report=report)


def _model(robot: Robot, trace: Trace) -> Any:
    if not (robot.params_file or robot.model):
        return None
    from sim2real_bridge.contract.urdf import load_urdf
    from sim2real_bridge.dynamics.model import compile_model
    from sim2real_bridge.gap.identified_robot import simulated_model

    if robot.params_file or not robot.model:
        model = simulated_model(deployment := robot.deployment(trace))
        given = [j.stiffness for j in deployment.parameters.sim.joints.values() if j.stiffness]
        if trace.effort is None and not deployment.is_compliant and len(given) < model.nu:
            model.actuator_biasprm[:] = 0  # our own guess at a stiff servo implies no efforts
        return model
    return compile_model(load_urdf(robot.model) if robot.model.suffix == ".urdf" else robot.model)


def excite(
    robot: Robot,
    folder: Path,
    amplitude_rad: float,
    share: float,
    duration_s: float,
    gantry: Path | None,
) -> Result:
    from sim2real_bridge.gap.excite import write_excitation  # MuJoCo is slow to import

    ranges = {
        "amplitude": (amplitude_rad, 0.005, 1),
        "share": (share, 0.01, 0.8),
        "duration": (duration_s, 5, 3000),
    }
    for option, (value, low, high) in ranges.items():
        if not low <= value <= high:
            raise BridgeError(f"--{option} {value:g}: give {low:g} to {high:g}.")
    file = write_excitation(robot.deployment(), folder, amplitude_rad, share, duration_s, gantry)
    name = shlex.quote(str(file))
    text = (
        f"Every joint will move up to {amplitude_rad:g} rad from where it is armed, for "
        f"{duration_s:g} s, and then hold. Clear that space.\n"
        f"  try it:    sim2real run --params-file {name} --duration {duration_s:g}\n"
        f"  run it:    ros2 launch sim2real_bridge bridge.launch.py params_file:={name}\n"
        f"Arm it, and stop it once it holds. Then identify the trace in {folder}."
    )
    return {"success": True, "params_file": str(file.absolute())}, text


def replay(path: Path, robot: Robot, tolerance: float, report: Path | None) -> Result:
    from sim2real_bridge.gap.replay import replay as run

    if not 0 <= tolerance < 1e3:
        raise BridgeError(f"--tolerance {tolerance:g}: give 0 to 1000.")
    _require_new(report)
    if (trace := _load(path, Choices(), everything=True)).run is None:
        problem = "has no observations or actions to compare with. Replay a recorder's trace."
        raise FileError(path, "", problem)
    with _doing("Replaying") as progress:
        result = run(trace, robot.deployment(trace), tolerance, progress)
    if report:
        trace_report.replay_report(result, trace).write(report)
    text = trace_report.as_text(*trace_report.replay_summary(result))
    return _with_files(result.summary(), text, report=report)
