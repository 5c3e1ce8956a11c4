"""The checks on a stream of messages, from a robot or a bag.

They are made by the step objects that gate arming, so the two cannot disagree.
"""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from sim2real_bridge.checks.result import Check, verdict
from sim2real_bridge.contract import camera_terms
from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.errors import FileError, SensorError
from sim2real_bridge.contract.quantities import to_s
from sim2real_bridge.contract.sources import CAMERA_TYPES, JOINT_STATES
from sim2real_bridge.contract.units import IN_SI
from sim2real_bridge.frames.transform import TransformTree
from sim2real_bridge.observation.joints import JointBuffer
from sim2real_bridge.observation.sensors import SourceBuffer
from sim2real_bridge.pipeline.frame_checker import FrameChecker
from sim2real_bridge.pipeline.normalizer import Normalizer, Observation
from sim2real_bridge.pipeline.runner import Runner
from sim2real_bridge.policy.interface import Policy
from sim2real_bridge.safety.excursions import Finding
from sim2real_bridge.safety.robot_watch import RobotWatch


class _Stream:
    """How one topic has behaved. Once it has worked, any lapse would have stopped the robot."""

    def __init__(self, buffer: JointBuffer | SourceBuffer) -> None:
        self.buffer, self.problem, self.oldest_ns = buffer, "", -1

    def step(self, now_ns: int) -> bool:
        try:
            age_ns = now_ns - self.buffer.read(now_ns).stamp_ns
        except SensorError as error:
            self.problem = str(error)
            return False
        if self.oldest_ns < 0:
            self.problem = ""
        self.oldest_ns = max(self.oldest_ns, age_ns, 0)
        return True


class LiveCheck:
    """Feed `normalizer.sensors`, `frames` and `robot`, and call `step` each period."""

    def __init__(self, deployment: Deployment, tree: TransformTree) -> None:
        self.normalizer, self.frames = Normalizer(deployment, tree), FrameChecker(deployment, tree)
        self.robot = RobotWatch(deployment, self.normalizer.sensors.joints)
        self.with_controller = True  # false for a bag that lacks its state
        self.qos: dict[str, str] = {}  # by source, where it is known
        self._deployment, sensors = deployment, self.normalizer.sensors
        buffers: dict[str, JointBuffer | SourceBuffer] = {
            JOINT_STATES: sensors.joints,
            **sensors.sources,
        }
        self._streams = {name: _Stream(buffer) for name, buffer in buffers.items()}
        self._findings: dict[tuple[str, str], Finding] = {}
        self._sightings: Counter[tuple[str, str]] = Counter()
        self._observation: Observation | None = None
        self._observations = self._steps = self._first_ns = self._now_ns = 0
        self._observation_problem = self._controller_problem = ""

    def step(self, now_ns: int, *, at_rest: bool) -> None:
        """With `at_rest`, the robot must be still, as for arming."""
        self._now_ns, normalizer = now_ns, self.normalizer
        self._first_ns, self._steps = self._first_ns or now_ns, self._steps + bool(now_ns)
        healthy = [stream.step(now_ns) for stream in self._streams.values()]
        self.frames.look_at(normalizer.sensors.sources)
        normalizer.requests.reset()  # no runner answers here
        if observation := normalizer.step(now_ns):
            self._observation, self._observation_problem = observation, ""
            self._observations += 1
        elif all(healthy):
            self._observation_problem = " ".join(normalizer.problems)
        for finding in normalizer.findings:
            self._findings[finding.subject, finding.kind] = finding
            self._sightings[finding.subject, finding.kind] += 1
        try:
            if at_rest:
                self.robot.start_position(now_ns)
            objections = self.robot.controller_objections(None, now_ns)
            self._controller_problem = " ".join(reason for _, reason in objections)
        except SensorError as error:
            self._controller_problem = str(error)

    def checks(self, policy: Policy) -> Iterator[Check]:
        for name, stream in self._streams.items():
            yield verdict(f"topic {name}", stream.problem, self._describe(name, stream))
            yield from self._found(name, f"data {name}")
        for name, source in self._deployment.contract.sources.items():
            if name in self.frames.sources:
                problem = self.frames.problem(name, self._now_ns)
                yield verdict(f"frame {name}", problem, "its geometry is as in the contract")
            elif source.type in CAMERA_TYPES:
                detail = "It is not checked. Give the source `axes` and a `mount` in the contract."
                yield Check(f"frame {name}", "warn", detail)
        yield from self._observation_checks(policy)
        if not self.with_controller:
            yield Check("controller", "warn", "Its state was not recorded. Record it to check it.")
        elif not self._streams[JOINT_STATES].problem and (
            self._controller_problem or self.robot.controllers
        ):
            yield verdict(
                "controller", self._controller_problem, "active, with our joints and on our clock"
            )

    def save_images(self, folder: Path) -> list[Path]:
        """Each picture input as the policy gets it, before normalization."""
        from PIL import Image

        files = []
        for index, (name, values) in enumerate(self.normalizer.values.items()):
            term, pixels = self._deployment.contract.inputs[name].terms[0], values[0].physical
            if isinstance(term, camera_terms.Depth):  # 16-bit millimetres, 0 where invalid
                pixels = (
                    np.nan_to_num(pixels * IN_SI[term.unit] * 1000)
                    .clip(0, 65535)
                    .round()
                    .astype(np.uint16)
                )
            elif isinstance(term, camera_terms.Image):
                pixels = (
                    pixels if term.dtype == "uint8" else (255 * pixels).round().astype(np.uint8)
                )
                pixels = pixels[..., ::-1] if term.color == "bgr" else pixels
            else:
                continue
            files.append(folder / f"{index}_{re.sub(r'[^A-Za-z0-9_.-]', '_', name)}.png")
            try:
                folder.mkdir(parents=True, exist_ok=True)
                Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels).save(files[-1])
            except OSError as error:
                raise FileError(
                    files[-1], "", f"cannot be written ({error}). Choose another folder."
                ) from None
        return files

    def _describe(self, name: str, stream: _Stream) -> str:
        source = self._deployment.contract.sources.get(name)
        facts = [f"'{stream.buffer.topic}'", self.qos.get(name, "")]
        if rate_hz := stream.buffer.arrivals.rate_hz:
            facts.append(f"{rate_hz:.1f} Hz")
        if not (source and source.command):
            facts.append(f"up to {1000 * to_s(stream.oldest_ns):.0f} ms old")
        return ", ".join(filter(None, facts))

    def _found(self, subject: str, name: str) -> Iterator[Check]:
        for key, finding in self._findings.items():
            if finding.subject == subject:
                standing = any((f.subject, f.kind) == key for f in self.normalizer.findings)
                count = self._sightings[key]
                step_s = to_s(self._now_ns - self._first_ns) / max(self._steps - 1, 1)
                long = count * step_s > self._deployment.parameters.guards.max_excursion_s
                sustained = count > self._observations / 2 or (standing and long)
                yield Check(name, "fail" if finding.serious and sustained else "warn", finding.text)

    def _observation_checks(self, policy: Policy) -> Iterator[Check]:
        contract = self._deployment.contract
        if self._observation_problem:
            yield Check("observation", "fail", self._observation_problem)
        if self._observation is None:
            return
        for name in contract.inputs:
            found = list(self._found(f"input {name}", f"input {name}"))
            yield from found or [Check(f"input {name}", "ok", "no excursion")]
        runner = Runner(self._deployment, policy)
        runner.step(self._observation)
        yield verdict("trial inference", " ".join(runner.problems), "a finite action on live data")
        if contract.has_memory:
            detail = "The policy is fed its own past, and the robot does not respond in a dry run. "
            yield Check("dry run", "warn", detail + "Only its first action was tried.")
