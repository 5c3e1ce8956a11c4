"""The checks that need only files."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress

import numpy as np

from sim2real_bridge.checks.reference import check_reference
from sim2real_bridge.checks.result import Check, verdict
from sim2real_bridge.contract import terms
from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.errors import FileError, PolicyError
from sim2real_bridge.contract.quantities import Array, to_s
from sim2real_bridge.contract.sources import CAMERA_TYPES
from sim2real_bridge.frames.tree import RecordedTree
from sim2real_bridge.motion.timeline import GRACE_NS
from sim2real_bridge.pipeline.normalizer import Normalizer
from sim2real_bridge.pipeline.relays import make_relay
from sim2real_bridge.policy.actions import ActionMap, action_map
from sim2real_bridge.policy.interface import Backend, Policy, blank_inputs
from sim2real_bridge.policy.loading import is_light, load_policy
from sim2real_bridge.safety import causes
from sim2real_bridge.safety.input_monitor import origin_of

# Limits may be tightened for a first run, so only what no tightening explains is a failure.
FAR_OUTSIDE_RANGES = 2.0
TIMED_CALLS, TIMING_BUDGET_S = 20, 1.0


def require_sound(deployment: Deployment) -> None:
    """Raises FileError for the first offline check that fails.

    A model that is slow to load is left out, for `sound_policy` in the process that runs it.
    """
    _relay(deployment)
    if is_light(deployment) or deployment.contract.is_remote:
        sound_policy(deployment).close()
    else:
        Normalizer(deployment, RecordedTree())
        _require_meaning(deployment, None)


def sound_policy(deployment: Deployment) -> Backend:
    """The policy, loaded once and checked. No server is waited for: its first call does that."""
    Normalizer(deployment, RecordedTree())
    policy = load_policy(deployment)
    _require_meaning(deployment, None if deployment.contract.is_remote else policy)
    policy.reset()
    return policy


def _require_meaning(deployment: Deployment, policy: Policy | None) -> None:
    for check in _meaning(deployment, policy):
        if check.status == "fail":
            raise FileError(deployment.contract_file, check.name, check.detail)


def offline_checks(
    deployment: Deployment,
    latency_s: float | None = None,
    more: Callable[[Policy], Iterable[Check]] = lambda _: (),
) -> Iterator[Check]:
    """Raises FileError if a file cannot be used at all. `latency_s` replaces the measured one.

    `more` comes last, while the model is still loaded.
    """
    contract, limits = deployment.contract, deployment.limits
    Normalizer(deployment, RecordedTree())
    counts = f"{len(contract.joints)} joints, {len(contract.terms)} terms"
    yield Check("contract", "ok", f"{counts}, {contract.rate_hz:g} Hz")
    described = "match the URDF" if deployment.urdf else "are not checked without robot.urdf"
    yield Check("robot", "ok", f"joints {described}; speeds up to {limits.velocity.max():g}")
    yield _relay(deployment)
    with closing(load_policy(deployment)) as policy:
        try:
            inference_s = _inference_s(deployment, policy)
        except PolicyError as error:
            yield Check("model", "fail", str(error))
            yield from _meaning(deployment, None)
        else:
            yield Check(
                "model", "ok", f"{policy.name} takes and returns what the contract describes"
            )
            yield from _meaning(deployment, policy)
            yield _horizon(deployment, inference_s, latency_s)
        yield from more(policy)


def _relay(deployment: Deployment) -> Check:
    """Making one finds any mistake in the zones and the outputs."""
    if warnings := make_relay(deployment).warnings(0):
        return Check("outputs", "warn", " ".join(warnings))
    return Check("outputs", "ok", f"commands go to {', '.join(deployment.command_topics)}")


def _meaning(deployment: Deployment, policy: Policy | None) -> Iterator[Check]:
    yield verdict(
        "units", next(_unit_problems(deployment), None), "the contract fits the joint limits"
    )
    yield from _statistics(deployment)
    yield check_reference(deployment, policy)


def _unit_problems(deployment: Deployment) -> Iterator[str]:
    contract, count = deployment.contract, len(deployment.joints)
    if contract.default_position is not None:
        yield from _outside_limits(deployment, "default_position", contract.default_pose())
    gains, zeros = (values[:count] for values in contract.unit_gains_and_zeros())
    for name, spec in contract.inputs.items():
        index, _ = spec.elements(contract.joints)
        moments = spec.full_statistics(contract.joints).centre_and_spread(len(index))
        for term, own in zip(spec.terms, spec.newest_places(contract.joints), strict=True):
            labels = term.labels(contract.joints)
            if not (
                moments and isinstance(term, terms.JointPosition) and labels == contract.joints
            ):
                continue
            for side in (-2, 2) if term.relative_to != "last_target" and np.all(term.scale) else ():
                values = (moments[0] + side * moments[1])[own] / term.scale + term.offset
                absolute = gains * (values + origin_of(term, deployment)) + zeros * (
                    term.relative_to == "zero"
                )
                yield from _outside_limits(deployment, f"inputs.{name}.statistics", absolute)
    moments = contract.action.statistics.centre_and_spread(len(contract.action_labels))
    if moments and set(contract.modes) == {"absolute"} and contract.action.quantity == "position":
        scaler, rest = contract.action_scaler(), np.zeros(count)
        for side in (-2, 2):
            raw = scaler.normalize(moments[0] + side * moments[1])[None]
            targets = ActionMap(contract).targets(raw, rest, rest)[0]
            yield from _outside_limits(deployment, "action.statistics", targets)


def _outside_limits(deployment: Deployment, key: str, position: Array) -> Iterator[str]:
    low, high = deployment.limits.min_position, deployment.limits.max_position
    margin = FAR_OUTSIDE_RANGES * np.maximum(high - low, deployment.tolerance_scale)
    if (excess := np.maximum(low - position, position - high) - margin).max() > 0:
        joint = deployment.joints[index := excess.argmax()]
        prismatic = deployment.joint_type(joint) == "prismatic"
        cause = "millimetres for metres" if prismatic else "degrees for radians"
        yield (
            f"By {key}, '{joint}' reaches {position[index]:.4g}, but its limits are "
            f"{low[index]:g} to {high[index]:g}.{causes.hint(cause)} Declare the policy's unit in "
            "joint_units, and give default_position in radians or metres."
        )


def _statistics(deployment: Deployment) -> Iterator[Check]:
    for name, spec in deployment.contract.inputs.items():
        if isinstance(spec.terms[0], terms.Text):
            continue
        scaler, check = spec.scaler(deployment.joints), f"statistics of {name}"
        if scaler.degenerate.any():
            yield Check(
                check,
                "warn",
                f"Element {np.flatnonzero(scaler.degenerate).tolist()} is degenerate: it never "
                f"varied in training, and follows the rule '{spec.normalization.epsilon_rule}'. "
                "Make sure that this is the training framework's rule.",
            )
        elif spec.full_statistics(deployment.joints).centre_and_spread(len(scaler.gain)) is None:
            detail = "There are none, so live values cannot be compared with training. Add them."
            yield Check(check, "warn", detail)
        else:
            yield Check(check, "ok", "live values will be compared with them")


def _inference_s(deployment: Deployment, policy: Policy) -> float:
    """Raises PolicyError."""
    inputs, rest = blank_inputs(deployment.contract), np.zeros(len(deployment.joints))
    actions = action_map(deployment)
    policy.infer(inputs)  # a server warms up
    durations_s: list[float] = []
    while len(durations_s) < TIMED_CALLS and sum(durations_s) < TIMING_BUDGET_S:
        start_s = time.perf_counter()
        raw = policy.infer(inputs)
        with suppress(PolicyError):  # zeros need not be a valid input
            actions.targets(raw.mean(axis=0) if raw.ndim == 3 else raw, rest, rest)
        durations_s.append(time.perf_counter() - start_s)
    return float(np.median(durations_s)) + deployment.parameters.runner.added_delay_s


def _horizon(deployment: Deployment, inference_s: float, latency_s: float | None) -> Check:
    contract, parameters = deployment.contract, deployment.parameters
    period_s = 1 / contract.rate_hz
    if latency_s is not None:
        inference_s = latency_s
    taken = f"inference takes {1000 * inference_s:.1f} ms"
    if inference_s >= parameters.guards.action_timeout_s:
        return Check("horizon", "fail", f"The {taken}. Raise guards.action_timeout_s above that.")
    if contract.action.horizon == 1:
        if inference_s <= period_s:
            return Check("horizon", "ok", f"{taken} of a {1000 * period_s:.1f} ms period")
        detail = (
            f"The {taken}, longer than the {1000 * period_s:.1f} ms period, so the policy runs "
        )
        return Check("horizon", "warn", detail + "slower than in training. Use a faster machine.")
    # A camera's observation cannot be predicted over the committed stretch.
    cameras = [
        s for s in contract.sources.values() if s.type in CAMERA_TYPES and contract.aligned_sources
    ]
    delay_s = inference_s + max(
        (parameters.motion.commit_s + 1 / (s.rate_hz or 30) for s in cameras), default=0
    )
    delay_s += parameters.latency.actuator_s
    # The last row is due one period before the chunk's nominal end, and is continued for a while.
    rows = contract.action.horizon + action_map(deployment).extra_rows
    horizon_s, needed_s = (
        (rows - 1) * period_s + to_s(GRACE_NS),
        delay_s + max(inference_s, period_s),
    )
    facts = (
        f"{taken}, so {1000 * needed_s:.0f} ms of a {1000 * horizon_s:.0f} ms horizon are needed"
    )
    if needed_s <= horizon_s:
        return Check("horizon", "ok", facts)
    result = "there will be gaps" if delay_s < horizon_s else "the robot will stop to infer"
    return Check(
        "horizon", "warn", f"The {facts}: {result}. Lengthen the horizon, or infer faster."
    )
