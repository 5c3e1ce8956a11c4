"""Compares what the policy is about to see with what it saw in training."""

from collections.abc import Iterator

import numpy as np

from sim2real_bridge.contract import base_term, camera_terms, terms
from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.inputs import Input
from sim2real_bridge.contract.quantities import Array
from sim2real_bridge.observation.inputs import TermValue, shape_term
from sim2real_bridge.safety import causes
from sim2real_bridge.safety.excursions import Finding

# The bridge makes these itself, so they cannot be miswired.
UNWATCHED = (
    terms.Prefix,
    terms.Delay,
    terms.LastAction,
    terms.LastTarget,
    terms.Phase,
    terms.Text,
    terms.Age,
)
# An element that barely moved in training would otherwise trip on sensor noise.
MIN_SHARE_OF_WIDEST_SPREAD = 0.1
SATURATION_FACTOR = 10  # training may saturate a little by design, but not by this much
DARK_SHARE, BLANK_LEVEL = 0.35, 0.02
MIN_RED_BLUE_GAP = 0.06
SAMPLES_PER_SIDE = 32


def slips_of(term: base_term.BaseTerm, deployment: Deployment) -> dict[float, str]:
    if isinstance(term, terms.JointPosition | terms.JointVelocity):
        types = {deployment.joint_type(joint) for joint in term.labels(deployment.joints)}
        return causes.ANGLE_SLIPS | (causes.LENGTH_SLIPS if "prismatic" in types else {})
    if isinstance(term, terms.AngularVelocity):
        return causes.ANGLE_SLIPS
    if isinstance(term, terms.LinearAcceleration):
        return causes.ACCELERATION_SLIPS
    if isinstance(
        term, terms.LocatedTerm | terms.LinearVelocity | camera_terms.Points | camera_terms.Depth
    ):
        return causes.LENGTH_SLIPS
    return {} if isinstance(term, terms.ProjectedGravity | terms.Orientation) else causes.ALL_SLIPS


def origin_of(term: base_term.BaseTerm, deployment: Deployment) -> Array | float:
    """What a term subtracts from the reading, in its unit. A wrong unit scales the reading."""
    if not (isinstance(term, terms.JointPosition) and term.relative_to == "default"):
        return 0.0
    contract = deployment.contract
    columns = contract.columns(term)
    return np.asarray(
        (contract.default_pose(observed=True) / contract.unit_gains_and_zeros()[0])[columns]
    )


def training_bands(spec: Input, deployment: Deployment) -> list[tuple[Array, Array] | None]:
    """For each term: the centre of its shaped values in training, and how far they may stray."""
    index, _ = spec.elements(deployment.joints)
    statistics = spec.full_statistics(deployment.joints)
    if (moments := statistics.centre_and_spread(len(index))) is None:
        return [None] * len(spec.terms)
    centre, spread = moments
    scaler, sigmas = spec.scaler(deployment.joints), deployment.parameters.guards.max_sigmas
    reach = sigmas * spread
    if extremes := statistics.pair("min_max", len(index)):
        reach = np.maximum(reach, np.abs(np.array(extremes) - centre).max(axis=0))
    bands: list[tuple[Array, Array] | None] = []
    for own in spec.newest_places(deployment.joints):
        own_reach = np.maximum(reach[own], MIN_SHARE_OF_WIDEST_SPREAD * reach[own].max())
        # Where training saw a constant, what matters is how much the normalizer amplifies.
        amplified = np.where(scaler.span[own] > 0, sigmas * scaler.span[own], np.inf)
        own_reach = np.where(scaler.degenerate[own] | (own_reach == 0), amplified, own_reach)
        bands.append((centre[own], own_reach))
    return bands


class _TermMonitor:
    def __init__(
        self, name: str, term: terms.Term, band: tuple[Array, Array] | None, deployment: Deployment
    ) -> None:
        self._subject, self._term, self._band = f"input {name}", term, band
        self._labels = term.labels(deployment.joints)
        topics = [deployment.topic(source) for source in term.source_names]
        self._name = f"Input '{name}', {term.term}" + "".join(f" from '{t}'" for t in topics)
        self._judged: tuple[object, list[Finding]] = (None, [])
        self._origin, self._slips = origin_of(term, deployment), slips_of(term, deployment)

    def findings(self, value: TermValue) -> list[Finding]:
        if value.physical is not self._judged[0]:  # a picture is often used for several ticks
            self._judged = value.physical, list(self._judge(value))
        return self._judged[1]

    def _judge(self, value: TermValue) -> Iterator[Finding]:
        term, physical, shaped = self._term, value.physical, value.shaped
        if isinstance(term, camera_terms.PictureTerm):
            steps = np.maximum(np.array(shaped.shape[:2]) // SAMPLES_PER_SIDE, 1)
            physical = physical[:: steps[0], :: steps[1]].reshape(-1, len(self._labels))
        if isinstance(term, camera_terms.Image):
            yield from self._exposure(
                np.ones(len(physical), np.float32)
                @ physical
                / (len(physical) * (255 if term.dtype == "uint8" else 1))
            )
            return
        if term.stands_alone:
            if not len(physical := physical[np.isfinite(physical).all(axis=1)]):
                yield self._finding("blank", "has no valid depth. Check the camera and its range.")
                return
            physical = physical.mean(axis=0)
            shaped = shape_term(term, physical)
        if self._band and (excess := np.abs(shaped - self._band[0]) / self._band[1]).max() > 1:
            worst = excess.argmax()
            (centre, reach), label = self._band, self._labels[worst]
            yield self._finding(
                "distribution",
                f"is out of distribution: '{label}' is {shaped[worst]:.4g}, and training allows "
                f"{centre[worst] - reach[worst]:.4g} to {centre[worst] + reach[worst]:.4g}."
                f"{self._cause(physical, centre, reach)} Correct the source, or start from a "
                "state that training covered.",
            )
        elif term.clip and not term.stands_alone:
            yield from self._saturation(physical, *term.clip)

    def _saturation(self, physical: Array, low: float, high: float) -> Iterator[Finding]:
        term = self._term
        clipped_first = term.order != "scale_then_clip"
        unclipped = (physical - term.offset) * (1.0 if clipped_first else term.scale)
        middle, half = (low + high) / 2, (high - low) / 2
        if (excess := np.abs(unclipped - middle)).max() > half:
            scale = np.abs(term.scale) if clipped_first else 1.0
            ones = np.ones_like(physical)
            centre, reach = self._band or (ones * middle * scale, ones * half * scale)
            serious = bool(excess.max() > SATURATION_FACTOR * half)
            yield self._finding(
                "saturation",
                f"is saturated: '{self._labels[excess.argmax()]}' is "
                f"{unclipped[excess.argmax()]:.4g}, and is clipped to {low:g} to {high:g}."
                f"{self._cause(physical, centre, reach) if serious else ''} Check its unit.",
                serious,
            )

    def _exposure(self, means: Array) -> Iterator[Finding]:
        """`means` are each channel's, from 0 to 1."""
        term, level = self._term, float(means.mean())
        if self._band is None:
            if not BLANK_LEVEL < level < 1 - BLANK_LEVEL:
                yield self._finding("exposure", "is blank. Check the lens cap and exposure.", False)
            return
        trained = self._unshape(self._band[0]) / (
            255 if getattr(term, "dtype", "") == "uint8" else 1
        )
        usual = float(trained.mean())
        too_bright = 1 - level < DARK_SHARE * (1 - usual) or level * DARK_SHARE > usual
        if level < DARK_SHARE * usual or too_bright:
            yield self._finding(
                "exposure",
                f"is {'over' if too_bright else 'under'}exposed: its mean level is {level:.2f}, "
                f"against {usual:.2f} in training. Correct the camera's exposure or the lighting.",
            )
            return
        gap, usual_gap = means[0] - means[-1], trained[0] - trained[-1]
        if abs(usual_gap) > MIN_RED_BLUE_GAP and abs(gap + usual_gap) < abs(usual_gap) / 2:
            yield self._finding(
                "channels",
                f"has the channel means {means.round(2)}, against {trained.round(2)} in training. "
                "Likely cause: red and blue swapped. Set the source's `encoding` parameter.",
            )

    def _unshape(self, shaped: Array) -> Array:
        scale = np.where(np.equal(self._term.scale, 0), 1.0, self._term.scale)
        return np.asarray(shaped / scale + self._term.offset)

    def _cause(self, physical: Array, centre: Array, reach: Array) -> str:
        middle = self._unshape(centre)
        reach = np.abs(self._unshape(centre + reach) - middle)
        values, middle = physical + self._origin, middle + self._origin
        return causes.hint(causes.likely_cause(values, middle, reach, self._labels, self._slips))

    def _finding(self, kind: str, text: str, serious: bool = True) -> Finding:
        return Finding(self._subject, f"{self._name} {kind}", f"{self._name}, {text}", serious)


class InputMonitor:
    def __init__(self, deployment: Deployment) -> None:
        self._monitors = [
            (name, index, _TermMonitor(name, term, band, deployment))
            for name, spec in deployment.contract.inputs.items()
            for index, (term, band) in enumerate(
                zip(spec.terms, training_bands(spec, deployment), strict=True)
            )
            if not isinstance(term, UNWATCHED)
        ]

    def findings(self, values: dict[str, list[TermValue]]) -> Iterator[Finding]:
        for name, index, monitor in self._monitors:
            yield from monitor.findings(values[name][index])
