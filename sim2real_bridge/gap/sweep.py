"""Runs a study's episodes, each only once, on common random numbers."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sim2real_bridge.contract.errors import BridgeError, FileError
from sim2real_bridge.contract.study import Study, load_study
from sim2real_bridge.gap.journal import Journal, digest, fingerprint
from sim2real_bridge.gap.subject import Settings, Subject
from sim2real_bridge.gap.workers import Job, Workers, make_recipe, open_workers
from sim2real_bridge.sim.outcome import Outcome
from sim2real_bridge.sim.world_ranges import Gaps, Worlds

MAX_TOTAL_EPISODES = 2_000_000
ONLY_CANDIDATE = "as configured"

Condition = tuple[Settings, Gaps]
Sample = list[Outcome]  # by seed
Progress = Callable[[str, int, int], None]  # the stage, and its episodes done and in all


@dataclass(frozen=True)
class Options:
    workers: int | None = None
    dask: str = ""
    ray: str = ""
    fresh: bool = False  # forget an interrupted run


class Plan:
    """A worlds file, checked as far as can be without running an episode."""

    def __init__(self, file: Path, overrides: dict[str, Any] | None = None) -> None:
        self.file = file.absolute()
        self.study: Study = load_study(self.file, overrides)
        named = self.study.candidates or {ONLY_CANDIDATE: {}}
        self.candidates = {name: self.study.settings | own for name, own in named.items()}
        subjects = [self.subject(settings) for settings in self.candidates.values()]
        self.first = subjects[0]
        self.worlds = Worlds(self.study, self.file, self.first.model)
        self.stamp = fingerprint(file for subject in subjects for file in subject.files)
        for key, gaps in (("nominal", self.worlds.nominal), ("target", self.worlds.target)):
            self.first.require_fit(gaps, key)
        for key in ("training", "held_out"):
            for name in getattr(self.study, key):
                self.first.require_fit(getattr(self.worlds, key)[name], f"{key}.{name}")

    def subject(self, settings: Settings) -> Subject:
        return Subject(self.study.run, self.file, settings)

    def require_affordable(self, episodes: int) -> None:
        if episodes > MAX_TOTAL_EPISODES:
            problem = f"asks for {episodes:,} episodes, and at most {MAX_TOTAL_EPISODES:,} are run."
            raise FileError(self.file, "", f"{problem} Lower `episodes`, or split the study.")


class Sweep:
    def __init__(self, plan: Plan, workers: Workers, journal: Journal, progress: Progress) -> None:
        self.plan, self._workers, self._journal, self._progress = plan, workers, journal, progress
        self._known = journal.read()
        self._earlier, self._used = set(self._known), set[str]()

    @property
    def counts(self) -> dict[str, int]:
        return {"episodes_in_all": len(self._used), "resumed": len(self._used & self._earlier)}

    def run(self, stage: str, conditions: Sequence[Condition], seeds: range) -> list[Sample]:
        """A sample for each condition. Episode k has the same seed in all of them."""
        keys, jobs, run = [], dict[str, Job](), self.plan.study.run
        for settings, gaps in conditions:
            recipe = make_recipe(self.plan.stamp, run, self.plan.file, settings)
            name = digest(recipe.name, gaps)
            keys.append([f"{name}:{seed}" for seed in seeds])
            jobs |= {k: Job(k, recipe, gaps, s) for k, s in zip(keys[-1], seeds, strict=True)}
        self._used.update(jobs)
        left = [job for job in jobs.values() if job.key not in self._known]
        self._progress(stage, done := len(jobs) - len(left), len(jobs))
        for key, outcome in self._workers.run(sorted(left, key=lambda job: job.recipe.name)):
            self._known[key] = outcome
            self._journal.add(key, outcome)
            self._progress(stage, done := done + 1, len(jobs))
        return [[self._known[key] for key in row] for row in keys]


@contextmanager
def open_sweep(
    plan: Plan, command: str, options: Options, progress: Progress = lambda *_: None
) -> Iterator[Sweep]:
    """Whatever ends it early, the same command goes on from there."""
    journal, finished = Journal(digest(command, plan.file, plan.stamp)), False
    try:
        if options.fresh:
            journal.clear()
        with open_workers(options.workers, options.dask, options.ray) as workers:
            yield Sweep(plan, workers, journal, progress)
        finished = True
    except KeyboardInterrupt:
        raise BridgeError("Interrupted. Run the same command to go on from here.") from None
    except BrokenExecutor:
        problem = "A worker died, from a crash in native code or for lack of memory."
        raise BridgeError(f"{problem} Run again, with fewer --workers, to go on.") from None
    finally:
        journal.close(finished)
