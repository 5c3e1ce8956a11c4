"""Runs a trace's readings through the pipeline again, and finds where the results part.

The robot does not answer, so the normalizer is told of the commands that really moved it. Each
result is then what this policy and these settings would have made of the same moment.
"""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from heapq import merge
from itertools import pairwise
from operator import itemgetter
from typing import Any

import numpy as np

from sim2real_bridge.checks.offline import sound_policy
from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.contract.quantities import Array, to_ns
from sim2real_bridge.gap import live_changes
from sim2real_bridge.gap.replay_feed import Feed
from sim2real_bridge.gap.replay_relay import replay_relay
from sim2real_bridge.motion.chunk import TRIAL_EPOCH, ActionChunk
from sim2real_bridge.observation.decoding import nanoseconds
from sim2real_bridge.pipeline.messages import (
    read_chunk,
    read_commands,
    read_observation,
    read_setpoints,
)
from sim2real_bridge.pipeline.normalizer import Normalizer, Observation
from sim2real_bridge.pipeline.runner import Runner
from sim2real_bridge.trace import schema
from sim2real_bridge.trace.recording import Progress
from sim2real_bridge.trace.trace import Trace

SAME_MOMENT_S = 0.05
Event = tuple[int, int, Callable[[], None]]  # its time, its turn at that time, and what happens


@dataclass
class Stage:
    """One column for each label. `unit` is that of the tolerance too."""

    name: str
    unit: str
    tolerance: float
    labels: list[str] = field(default_factory=list)
    rows: list[tuple[float, Array, Array]] = field(default_factory=list)  # time, recorded, replayed
    skipped: str = ""  # why it was not compared

    def arrays(self) -> tuple[Array, Array, Array]:
        time_s, recorded, replayed = map(np.array, zip(*self.rows, strict=True))
        return time_s, recorded, replayed

    def summary(self) -> dict[str, Any]:
        if not self.rows:
            return {
                "compared": 0,
                "parts_at_s": None,
                "skipped": self.skipped or "nothing to compare",
            }
        time_s, recorded, replayed = self.arrays()
        apart = np.nan_to_num(np.abs(replayed - recorded), nan=np.inf)
        beyond = (apart > self.tolerance).any(axis=1)
        row = beyond.argmax() if beyond.any() else apart.max(axis=1).argmax()
        column = apart[row].argmax()
        return {
            "compared": len(time_s),
            "largest_difference": float(apart.max()),
            "parts_at_s": float(time_s[row]) if beyond.any() else None,
            "where": self.labels[column],
            "recorded": float(recorded[row, column]),
            "replayed": float(replayed[row, column]),
        }


@dataclass
class Replay:
    stages: list[Stage]
    stop: tuple[float, str] | None  # when and why the replay would have stopped the robot
    notes: list[str]

    def summary(self) -> dict[str, Any]:
        stages = {stage.name: stage.summary() for stage in self.stages}
        parted = {n: s["parts_at_s"] for n, s in stages.items() if s["parts_at_s"] is not None}
        earliest_s = min(parted.values(), default=0.0)
        first = next((n for n, at_s in parted.items() if at_s <= earliest_s + SAME_MOMENT_S), None)
        return {
            "success": not (parted or self.stop),
            "first_difference": first and {"stage": first, **stages[first]},
            "stages": stages,
            "stop": self.stop and {"time_s": self.stop[0], "reason": self.stop[1]},
            "notes": self.notes,
        }


def replay(trace: Trace, deployment: Deployment, tolerance: float, progress: Progress) -> Replay:
    """`trace` must have been loaded with everything. Raises FileError."""
    if set(deployment.joints) != set(trace.joints):
        problem = f"commands {', '.join(trace.joints)}, and this policy other joints."
        raise FileError(trace.name, "", f"{problem} Replay it with a policy for that robot.")
    trace = trace.of(deployment.joints)
    side = _PolicySide(trace, deployment, tolerance)
    side.run(tunings := live_changes.tuned_deployments(trace, deployment), progress)
    if not side.chunks:
        reason = side.stop[1] if side.stop else " ".join(side.normalizer.problems)
        raise FileError(trace.name, "", f"gave this policy no observation. {reason}")
    commands = Stage("command", "rad", tolerance, list(deployment.joints))
    commands.skipped, stop = trace.without_policy, None
    if not commands.skipped:
        stop = replay_relay(trace, deployment, side.chunks, tunings, commands.rows)
    # The recorded run's own end is no difference.
    stops = [s for s in (side.stop, stop) if s and s[0] < trace.time_s[-1] - 2 * SAME_MOMENT_S]
    notes, run = [*trace.notes, *live_changes.describe(trace)], trace.run
    if run and run.model_sha256 != schema.model_sha256(deployment):
        notes.append("The model is not the one that was recorded.")
    return Replay([side.observations, side.actions, commands], min(stops, default=None), notes)


class _PolicySide:
    def __init__(self, trace: Trace, deployment: Deployment, tolerance: float) -> None:
        self._trace, self._deployment, self._feed = trace, deployment, Feed(trace, deployment)
        self.normalizer = Normalizer(deployment, self._feed.tree)
        self._runner = Runner(deployment, sound_policy(deployment))
        self.observations = Stage("observation", "as the model sees it", 5 * tolerance)
        self.actions = Stage("action", "rad", tolerance, list(deployment.joints))
        self.chunks: list[tuple[int, ActionChunk]] = []  # for the relay, with when they were ready
        self.stop: tuple[float, str] | None = None
        self._answers = {
            (chunk.epoch, chunk.tick, chunk.stamp_ns): (time_ns, chunk)
            for time_ns, message in trace.topics.get(schema.ACTION_TOPIC, ())
            for chunk in [read_chunk(message)]
        }
        self._replies: deque[tuple[int, bool, ActionChunk]] = deque()
        self._turnaround_ns, self._inference_ns = 0, 0

    def run(self, tunings: list[tuple[int, Deployment]], progress: Progress) -> None:
        trace, normalizer = self._trace, self.normalizer
        end_ns = trace.start_ns + to_ns(float(trace.time_s[-1]))
        changes: list[Event] = [(ns, 0, partial(normalizer.tune, tuned)) for ns, tuned in tunings]
        for number, (now_ns, _, act) in enumerate(
            merge(self._ticks(), self._commands(), changes, key=itemgetter(0, 1))
        ):
            if now_ns > end_ns:
                break
            while self._replies and self._replies[0][0] <= now_ns:
                time_ns, emulated, action = self._replies.popleft()
                path = normalizer.on_action(action, time_ns)
                if (chunk := path if emulated else action) and chunk.epoch != TRIAL_EPOCH:
                    self.chunks.append((time_ns, chunk))
            act()
            problems = normalizer.problems + self._runner.problems
            if problems and self.chunks and not self.stop:
                self.stop = float(trace.since(now_ns)), problems[0]
            if not number % 500:
                progress(max(trace.since(now_ns), 0) / trace.duration_s)

    def _ticks(self) -> Iterator[Event]:
        """At the recorded moments, if the rate is the same, and once a period between them."""
        trace, period_ns = self._trace, self._deployment.contract.period_ns
        assert trace.run is not None
        same_rate = trace.run.contract["rate_hz"] == self._deployment.contract.rate_hz
        recorded = trace.topics.get(schema.OBSERVATION_TOPIC, ()) if same_rate else ()
        contract = self._deployment.contract.model_dump(mode="json", exclude_unset=True)
        same_inputs = trace.run.contract["inputs"] == contract["inputs"]
        next_ns = None if same_rate else trace.start_ns - to_ns(0.5)
        for _, message in recorded:
            made_ns, following = nanoseconds(message.made), same_inputs and message
            while next_ns and next_ns < made_ns - period_ns // 2:
                yield next_ns, 1, partial(self._tick_before, next_ns, following, on_beat=True)
                next_ns += period_ns
            if next_ns and (between_ns := (next_ns - period_ns + made_ns) // 2) < made_ns:
                yield (
                    between_ns,
                    1,
                    partial(self._tick_before, between_ns, following, on_beat=False),
                )
            yield made_ns, 1, partial(self._tick, made_ns, message)
            next_ns = made_ns + period_ns
        while next_ns:
            yield next_ns, 1, partial(self._tick, next_ns, None)
            next_ns += period_ns

    def _commands(self) -> Iterator[Event]:
        assert self._trace.run is not None
        theirs, ours = self._trace.run.contract["joints"], self._deployment.joints
        order, tell = [theirs.index(joint) for joint in ours], self.normalizer.on_commands
        answered_ns = {time_ns for time_ns, chunk in self._answers.values() if chunk.inference_ns}
        observed = (message for _, message in self._trace.topics.get(schema.OBSERVATION_TOPIC, ()))
        unaware_ns = {  # the last tick that had not yet heard of an arming
            after.epoch: nanoseconds(before.made)
            for before, after in pairwise(observed)
            if TRIAL_EPOCH != after.epoch != before.epoch
        }
        topics = (
            self._trace.topics.get(t, ()) for t in (schema.IN_FLIGHT_TOPIC, schema.SETPOINTS_TOPIC)
        )
        for time_ns, message in merge(*topics, key=itemgetter(0)):
            command: Any
            if hasattr(message, "stiffness"):
                command, scale = read_setpoints(message, ours), 1.0
            else:
                command, scale = read_commands(message, theirs), message.speed_scale
                command = command and replace(command, points=command.points[:, order])
            # One that an earlier tick's action set off came before the tick of that moment.
            when = (time_ns, 0 if time_ns in answered_ns else 2)
            heard_ns, turn = max(when, (unaware_ns.get(message.epoch, 0), 2))
            yield heard_ns, turn, partial(tell, message.epoch, command, heard_ns, scale)

    def _tick_before(self, now_ns: int, following: Any, on_beat: bool) -> None:
        """Real ticks come unevenly, so the `following` observation's count goes before the beat."""
        left = self.normalizer.ticks_until(following.epoch, following.tick) if following else None
        if on_beat if left is None else left > 0:
            self._tick(now_ns, None)

    def _tick(self, now_ns: int, message: Any) -> None:
        self._feed.fill(self.normalizer.sensors, now_ns, message)
        recorded = message and read_observation(message)
        answer = recorded and self._answers.get((recorded.epoch, recorded.tick, recorded.stamp_ns))
        if answer:
            self._turnaround_ns, self._inference_ns = answer[0] - now_ns, answer[1].inference_ns
        if not (observation := self.normalizer.step(now_ns)):
            return
        self.normalizer.requests.note_preprocessing(0)
        if not (action := self._runner.step(observation)):
            return
        action = replace(action, inference_ns=self._inference_ns)
        self._replies.append((now_ns + self._turnaround_ns, observation.emulated, action))
        if observation.epoch == TRIAL_EPOCH:
            return
        time_s = float(self._trace.since(now_ns))
        if recorded:
            self._compare_inputs(time_s, recorded, observation)
        else:
            self.observations.skipped = self.actions.skipped = "the policy ticks at other times"
        if answer:
            columns = [answer[1].joints.index(joint) for joint in self._deployment.joints]
            rows = min(len(action.positions), len(answer[1].positions))
            theirs, ours = answer[1].positions[:rows, columns], action.positions[:rows]
            worst = np.abs(ours - theirs).max(axis=1).argmax()
            self.actions.rows.append((time_s, theirs[worst], ours[worst]))

    def _compare_inputs(self, time_s: float, recorded: Observation, made: Observation) -> None:
        contract, stage = self._deployment.contract, self.observations
        names = [
            name
            for name, tensor in made.inputs.items()
            if name in recorded.inputs
            and recorded.inputs[name].shape == tensor.shape
            and tensor.dtype.kind != "U"
        ]
        if not names:
            stage.skipped = "the policy has other inputs"
            return
        # A picture counts by the pixel that differs most.
        worst = {
            n: [np.abs(made.inputs[n].astype(float) - recorded.inputs[n]).argmax()]
            if contract.inputs[n].stands_alone
            else slice(None)
            for n in names
        }
        both = (
            np.concatenate([o.inputs[n].ravel()[worst[n]] for n in names], dtype=float)
            for o in (recorded, made)
        )
        stage.rows.append((time_s, next(both), next(both)))
        stage.labels = stage.labels or [label for n in names for label in self._labels(n)]

    def _labels(self, name: str) -> list[str]:
        spec, joints = self._deployment.contract.inputs[name], self._deployment.joints
        if spec.stands_alone:
            return [name]
        step = [f"{term.term} {label}" for term in spec.terms for label in term.labels(joints)]
        return [
            step[index] + f" ({age} back)" * bool(age)
            for index, age in zip(*spec.elements(joints), strict=True)
        ]
