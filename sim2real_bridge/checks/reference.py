"""Replays a contract's reference vectors through the normalizer and the runner."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from sim2real_bridge.checks.mismatch import Mismatch, find_mismatch
from sim2real_bridge.checks.recording import Recording
from sim2real_bridge.checks.result import Check
from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.errors import PolicyError, SensorError
from sim2real_bridge.contract.inputs import Input
from sim2real_bridge.contract.normalization import STATISTICS_NEEDED, Normalization
from sim2real_bridge.contract.parameters import Parameters, Robot
from sim2real_bridge.contract.quantities import Array, Tensors, to_ns
from sim2real_bridge.contract.reference import Reference
from sim2real_bridge.frames.transform import TransformTree
from sim2real_bridge.frames.tree import RecordedTree
from sim2real_bridge.pipeline.normalizer import Normalizer
from sim2real_bridge.pipeline.runner import Runner
from sim2real_bridge.policy.interface import Policy
from sim2real_bridge.safety.causes import hint

NAME = "reference vectors"
RATE_TOLERANCE = 0.01


@dataclass(frozen=True)
class Replay:
    """Arrays of (ticks, values)."""

    inputs: dict[str, Array]
    actions: Array
    targets: Array


class _Playback:
    """The recorded actions, in place of the model."""

    def __init__(self, actions: Array) -> None:
        self._actions, self._tick = actions, -1

    def infer(self, inputs: Tensors) -> Array:
        self._tick += 1
        return np.asarray(self._actions[self._tick])

    def reset(self) -> None:
        self._tick = -1


def check_reference(deployment: Deployment, policy: Policy | None) -> Check:
    """Without a `policy`, everything but the model is checked."""
    spec = deployment.contract.reference
    if spec is None:
        return Check(
            NAME,
            "warn",
            "There are none, so a wrong order, scale or normalization in the contract cannot be "
            "seen. Record a few ticks in the training simulator, and add `reference`.",
        )
    recording = Recording(deployment, spec)
    scope = ""
    if policy is None or spec.sampled:
        policy, scope = _Playback(recording.actions), ", with their actions in place of the model's"
    try:
        mismatch = _compare(deployment, spec, recording, policy)
    except (SensorError, PolicyError) as error:
        mismatch = Mismatch(f"The replay failed. {error}", fix="")
    if mismatch is None:
        return Check(NAME, "ok", f"{recording.ticks} ticks match to {spec.tolerance:g}{scope}")
    if not scope:
        mismatch = _blame_normalization(deployment, spec, recording, policy, mismatch)
    return Check(NAME, "fail", f"{mismatch.evidence}{hint(mismatch.cause)} {mismatch.fix}".strip())


def _compare(
    deployment: Deployment, spec: Reference, recording: Recording, policy: Policy
) -> Mismatch | None:
    contract, tolerance = deployment.contract, spec.tolerance
    if spec.time and recording.ticks > 1:
        period_s = float(np.median(np.diff(recording.rows("time", spec.time, 1)[:, 0])))
        if not abs(period_s * contract.rate_hz - 1) < RATE_TOLERANCE:
            evidence = f"The recorded ticks are {period_s:.4g} s apart."
            return Mismatch(evidence, f"rate_hz, which is {contract.rate_hz:g}")
    replay = _replay(deployment, spec, recording, policy)
    for name, columns in spec.inputs.items():
        ours, input_spec = replay.inputs[name], contract.inputs[name]
        recorded = recording.rows(f"inputs.{name}", columns, ours.shape[1])
        labels = _labels(input_spec, contract.joints, ours.shape[1])
        restore = None if input_spec.stands_alone else input_spec.scaler(contract.joints).restore
        if found := find_mismatch(f"Input '{name}'", ours, recorded, labels, tolerance, restore):
            return found
    labels = [f"'{joint}'" for joint in contract.action_labels] * contract.action.horizon
    recorded = recording.actions.reshape(recording.ticks, -1)
    found = find_mismatch("The action", replay.actions, recorded, labels, tolerance)
    if found or not spec.target:
        return found
    # Targets are recorded under joint names, so they also show a wrong order in `joints`.
    rows = recording.rows("target", spec.target, contract.action.horizon * len(recording.joints))
    order = [recording.joints.index(joint) for joint in contract.joints]
    recorded = rows.reshape(len(rows), -1, len(recording.joints))[..., order].reshape(len(rows), -1)
    labels = [f"'{joint}'" for joint in contract.joints] * contract.action.horizon
    found = find_mismatch("The target", replay.targets, recorded, labels, tolerance)
    return found and replace(
        found, cause=_action_map_cause(replay, recorded, tolerance) or found.cause
    )


def _action_map_cause(replay: Replay, recorded: Array, tolerance: float) -> str | None:
    """If the error is in proportion to the action, the scale is wrong."""
    action, error = replay.actions, replay.targets - recorded
    if action.shape != error.shape:
        return None
    slope = (action * error).sum(axis=0) / np.maximum((action**2).sum(axis=0), 1e-12)
    proportional = len(action) > 1 and np.abs(error - slope * action).max() <= 10 * tolerance
    return "action.scale, or the joint's unit" if proportional else None


def _blame_normalization(
    deployment: Deployment, spec: Reference, recording: Recording, policy: Policy, found: Mismatch
) -> Mismatch:
    """If another kind of normalization reproduces the recorded actions, that is the cause."""
    contract = deployment.contract
    recorded = recording.actions.reshape(recording.ticks, -1)
    for name, old in contract.inputs.items():
        methods = [
            m
            for m, needs in STATISTICS_NEEDED.items()
            if all(getattr(old.statistics, n) for n in needs)
        ]
        for method in ["none"] * old.is_normalized + [
            m for m in methods if m != old.normalization.method
        ]:
            normalization = Normalization.model_validate({"method": method, "epsilon": 1e-8})
            inputs = contract.inputs | {
                name: old.model_copy(update={"normalization": normalization})
            }
            other = replace(deployment, contract=contract.model_copy(update={"inputs": inputs}))
            with suppress(SensorError, PolicyError):
                if (
                    np.abs(_replay(other, spec, recording, policy).actions - recorded).max()
                    <= 10 * spec.tolerance
                ):
                    twice = "normalization applied twice, or where training had none"
                    cause = (
                        twice if method == "none" else "normalization omitted, or of the wrong kind"
                    )
                    setting = "in_model or none" if method == "none" else method
                    fix = f"Set inputs.{name}.normalization to {setting}."
                    return Mismatch(found.evidence, cause, fix)
    return found


def _labels(spec: Input, joints: list[str], size: int) -> list[str]:
    if spec.stands_alone:
        return [f"value {index}" for index in range(size)]
    names = [f"{term.term} '{label}'" for term in spec.terms for label in term.labels(joints)]
    return [
        names[i] + f" of {age} steps ago" * bool(age)
        for i, age in zip(*spec.elements(joints), strict=True)
    ]


def _replay(
    deployment: Deployment, spec: Reference, recording: Recording, policy: Policy
) -> Replay:
    """The contract alone is on trial, so none of the robot's settings or limits take part."""
    endless = np.full(len(deployment.joints), np.inf)
    bare = replace(
        deployment,
        parameters=Parameters(robot=Robot(emulate_servo=False)),
        limits=replace(deployment.limits, min_position=-endless, max_position=endless),
    )
    tree: TransformTree = RecordedTree()
    kinematics = None
    if deployment.urdf:
        from sim2real_bridge.dynamics.kinematics import Kinematics  # MuJoCo is slow to import

        tree = kinematics = Kinematics(deployment.urdf, deployment.contract.observed_joints)
    normalizer, runner = Normalizer(bare, tree, watched=False), Runner(bare, policy)
    normalizer.begin(epoch=1)
    stamps_ns = [
        to_ns(1.0) + tick * deployment.contract.period_ns for tick in range(recording.ticks)
    ]
    readings = {name: recording.readings(name, stamps_ns) for name in spec.sources}
    observations, actions, targets = [], [], []
    for tick, joints in enumerate(recording.joint_readings(stamps_ns)):
        normalizer.sensors.joints.add(joints)
        for name, rows in readings.items():
            normalizer.sensors.sources[name].add(rows[tick])
        if kinematics:
            kinematics.move(normalizer.sensors.joints.read(joints.stamp_ns).position)
        normalizer.requests.reset()  # every tick was a request in training
        if (observation := normalizer.step(joints.stamp_ns)) is None:
            raise SensorError(" ".join(normalizer.problems))
        raw, chunk = runner.infer(observation)
        observations.append(observation.inputs)
        actions.append(raw.ravel())
        targets.append(chunk.positions[-len(raw) :].ravel())
        # The recorded action is fed back, so that one mistake does not spread to every term.
        normalizer.on_action(replace(chunk, raw=recording.actions[tick, 0]), joints.stamp_ns)
    inputs = {
        name: np.array([o[name].ravel() for o in observations], float) for name in spec.inputs
    }
    return Replay(inputs, np.array(actions), np.array(targets))
