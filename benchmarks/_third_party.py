"""Joins our contracts for third-party policies with those policies' own files."""

import os
import shutil
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SHARED = Path(os.environ.get("SIM2REAL_SHARED", ROOT.parent / "shared"))
ABSENT = f"the third-party policies are not in {SHARED}; set SIM2REAL_SHARED to their folder"


def available() -> bool:
    return (SHARED / "policies").is_dir()


def assemble(name: str, scratch: Path) -> Path:
    """A folder as a user would have it: the model and the robot beside the two files we wrote."""
    folder = Path(shutil.copytree(ROOT / "examples/third_party" / name, scratch / name))
    for file in (SHARED / "policies" / name).iterdir():
        (folder / file.name).symlink_to(file.resolve())
    return folder
