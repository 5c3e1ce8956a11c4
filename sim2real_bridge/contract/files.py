"""Finding and reading the files that users name."""

import hashlib
import os
import runpy
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

from sim2real_bridge.contract.errors import FileError

PACKAGE_SCHEME = "package://"


def resolve(location: str, base: Path) -> Path:
    """An absolute path for `location`, which is a package:// URL or a path from `base`."""
    if not location.startswith(PACKAGE_SCHEME):
        return (base / Path(location).expanduser()).absolute()
    package, _, inside = location.removeprefix(PACKAGE_SCHEME).partition("/")
    if package == "sim2real_bridge":
        return share_folder() / inside
    for prefix in os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep):
        if prefix and (share := Path(prefix, "share", package)).is_dir():
            return share / inside
    raise FileError(location, "", f"no package '{package}'. Source its workspace, or give a path.")


def share_folder() -> Path:
    """Where config/ and examples/ are: in a wheel, a checkout or a colcon install."""
    package = Path(__file__).resolve().parents[1]
    folders = [package / "share", package.parent]
    folders += [prefix / "share" / package.name for prefix in package.parents]
    return next(folder for folder in folders if (folder / "examples/reach").is_dir())


def load_python(location: str, contract_file: Path, key: str) -> Any:
    """What `location`, file.py:name, stands for. The file is executed."""
    path, _, name = location.rpartition(":")
    if not path.endswith(".py"):
        raise FileError(contract_file, key, f"found '{location}'. Write file.py:name.")
    try:
        return runpy.run_path(str(resolve(path, contract_file.parent)))[name]
    except Exception as error:  # noqa: BLE001 (the user's code)
        problem = f"{location} cannot be loaded ({error!r}). Correct the name or the file."
        raise FileError(contract_file, key, problem) from None


def sha256(files: Iterable[Path]) -> str:
    """Of their bytes, one file after the other."""
    digest = hashlib.sha256()
    for file in files:
        with file.open("rb") as stream:
            while block := stream.read(1 << 20):
                digest.update(block)
    return digest.hexdigest()


def require_new(file: Path) -> None:
    """Call it before the work whose result goes to `file`."""
    if file.exists():
        raise FileError(file, "", "is there already, and is left as it is. Choose another name.")
    if not file.absolute().parent.is_dir():
        raise FileError(file, "", "is in a folder that does not exist. Create it first.")


def create(file: Path) -> BinaryIO:
    """A file to write. One that exists is never replaced."""
    require_new(file)
    try:
        return file.open("xb")
    except OSError as error:
        raise _unwritable(file, error) from None


def write_new(file: Path, text: str) -> None:
    try:
        with create(file) as stream:
            stream.write(text.encode(errors="replace"))
    except OSError as error:
        raise _unwritable(file, error) from None


def _unwritable(file: Path, error: OSError) -> FileError:
    return FileError(file, "", f"cannot be written ({error.strerror}). Choose another path.")


def read_bytes(file: Path, max_bytes: int) -> bytes:
    try:
        with file.open("rb") as stream:
            content = stream.read(max_bytes + 1)
    except OSError as error:
        raise FileError(file, "", f"cannot be read ({error.strerror}). Check the path.") from None
    if len(content) > max_bytes:
        raise FileError(file, "", f"is over {max_bytes:,} bytes. Is it the right file?")
    return content
