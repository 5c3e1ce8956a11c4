"""The episodes of a sweep that is not over, so that it can go on after an interruption."""

import hashlib
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.sim.outcome import Outcome

PACKAGE = Path(__file__).resolve().parents[1]
NEIGHBOURS = (".py", ".xml", ".urdf", ".data")  # what a named file may import or include
LIBRARIES = ("gymnasium", "mujoco", "numpy", "onnxruntime", "scipy")


def digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:32]


def fingerprint(files: Iterable[Path]) -> str:
    """Changes with these files, the code and models beside them, and our own code."""
    named = set(files)
    found = {*PACKAGE.rglob("*.py"), *named}
    for folder in {file.parent for file in named}:
        found.update(path for path in folder.iterdir() if path.suffix in NEIGHBOURS)
    found.update(path for folder in named if folder.is_dir() for path in folder.rglob("*"))
    marks = [(p, p.stat().st_size, p.stat().st_mtime_ns) for p in sorted(found) if p.is_file()]
    return digest(marks, [version(name) for name in LIBRARIES])


class Journal:
    """One line for each episode. It is removed when the sweep is over, so it is never a cache."""

    def __init__(self, name: str) -> None:
        cache = os.environ.get("SIM2REAL_CACHE") or Path.home() / ".cache/sim2real_bridge"
        self.file = Path(cache, "sweeps", f"{name}.jsonl")
        try:
            self.file.parent.mkdir(parents=True, exist_ok=True)
            self._stream = self.file.open("a+b", buffering=0)
        except OSError as error:
            raise self._refusal(error) from None

    def read(self) -> dict[str, Outcome]:
        self._stream.seek(0)
        outcomes = {}
        for line in self._stream.read().splitlines():
            with suppress(ValueError, TypeError):  # a line that was cut short is run again
                key, values = json.loads(line)
                outcomes[key] = Outcome(**values)
        return outcomes

    def add(self, key: str, outcome: Outcome) -> None:
        try:
            self._stream.write(b"\n" + json.dumps([key, asdict(outcome)]).encode())
        except OSError as error:
            raise self._refusal(error) from None

    def clear(self) -> None:
        self._stream.truncate(0)

    def close(self, finished: bool) -> None:
        is_empty = not os.fstat(self._stream.fileno()).st_size
        self._stream.close()
        if finished or is_empty:
            self.file.unlink(missing_ok=True)

    def _refusal(self, error: OSError) -> FileError:
        problem = f"cannot be written ({error.strerror}). Set SIM2REAL_CACHE to another folder."
        return FileError(self.file, "", problem)
