"""Where episodes run: on this machine's cores, or on a Dask or Ray cluster."""

import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from joblib import Parallel, delayed, effective_n_jobs, parallel_config

from sim2real_bridge.contract.errors import BridgeError
from sim2real_bridge.contract.study import Run
from sim2real_bridge.gap.journal import digest
from sim2real_bridge.gap.subject import Settings, Subject
from sim2real_bridge.policy.interface import detail
from sim2real_bridge.sim.outcome import Outcome
from sim2real_bridge.sim.world_ranges import Gaps

CONNECT_S = 10
SUBJECTS_KEPT = 2  # jobs come sorted by their settings, and a policy may be large
RAY_JOBS_PER_WORKER = 16
_ONE_AT_A_TIME = threading.Lock()  # a Dask worker's threads share the policy and the global seeds


@dataclass(frozen=True)
class Recipe:
    """All that a worker needs to make a subject. Its name stands for the rest."""

    name: str
    run: Run
    file: Path
    settings: Settings

    def __hash__(self) -> int:
        return hash(self.name)


@dataclass(frozen=True)
class Job:
    key: str
    recipe: Recipe
    gaps: Gaps
    seed: int


def make_recipe(stamp: str, run: Run, file: Path, settings: Settings) -> Recipe:
    return Recipe(digest(stamp, run.model_dump(), settings), run, file, settings)


@lru_cache(SUBJECTS_KEPT)
def _subject(recipe: Recipe) -> Subject:
    return Subject(recipe.run, recipe.file, recipe.settings)


def _work(job: Job) -> tuple[str, Outcome | str]:
    """An error goes back as its text, which every backend can carry."""
    with _ONE_AT_A_TIME:
        try:
            return job.key, _subject(job.recipe).run(job.gaps, job.seed)
        except BridgeError as error:
            return job.key, f"{error} (seed {job.seed})"


class Workers:
    def __init__(self, parallel: Any, round_size: int | None) -> None:
        self._parallel, self._round_size = parallel, round_size

    def run(self, jobs: Sequence[Job]) -> Iterator[tuple[str, Outcome]]:
        """In any order."""
        size = self._round_size or max(len(jobs), 1)
        for first in range(0, len(jobs), size):
            for key, outcome in self._parallel(map(delayed(_work), jobs[first : first + size])):
                if isinstance(outcome, str):
                    raise BridgeError(outcome)
                yield key, outcome


@contextmanager
def open_workers(count: int | None, dask: str = "", ray: str = "") -> Iterator[Workers]:
    """Without a `count`, every core. `dask` and `ray` are the addresses of running clusters."""
    if dask and ray:
        raise BridgeError("--dask and --ray are both given. Choose one cluster.")
    backend, address = ("dask", dask) if dask else ("ray", ray) if ray else ("loky", "")
    with ExitStack() as stack:
        try:
            _connect(backend, address, stack)
        except ImportError:
            raise BridgeError(
                f"--{backend} lacks its package. Run `pip install '.[{backend}]'`."
            ) from None
        except (OSError, ValueError) as error:
            problem = f"no cluster answers ({detail(error)}). Start it, or correct the address."
            raise BridgeError(f"--{backend} {address}: {problem}") from None
        stack.enter_context(parallel_config(backend, n_jobs=count or -1))
        # Ray's backend returns only whole lists, so it gets rounds that are journalled one by one.
        parallel = Parallel(return_as="list" if ray else "generator_unordered")
        size = RAY_JOBS_PER_WORKER * effective_n_jobs(count or -1) if ray else None
        yield Workers(stack.enter_context(parallel), size)


def _connect(backend: str, address: str, stack: ExitStack) -> None:
    if backend == "dask":
        from distributed import Client

        stack.enter_context(Client(address, timeout=CONNECT_S))
    elif backend == "ray":
        import ray
        from ray.util.joblib import register_ray

        # Ray itself would go on trying for over a minute.
        if (place := urlsplit(address if "//" in address else f"//{address}")).port:
            socket.create_connection((place.hostname, place.port), CONNECT_S).close()
        stack.enter_context(ray.init(address, log_to_driver=False))
        register_ray()
