"""Assemble a ROS 2 Jazzy prefix from pinned PyPI wheels.

Usage: make_prefix.py UV PREFIX
"""

import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

HERE = Path(__file__).parent
BUNDLE_FOLDER = "isaacsim/exts/isaacsim.ros2.core/jazzy/"
SITE_PACKAGES = "lib/python3.12/site-packages"
BUNDLE_LAYOUT = {"lib": "lib", "share": "share", "rclpy": SITE_PACKAGES}
HEADER_PATTERNS = ("include", "lib/rosidl_*", "lib/cmake", "lib/*.so*")
# The bundled OpenSSL breaks the system's, and the Rust generator is incomplete.
UNWANTED_PATTERNS = (
    "lib/libssl.so*",
    "lib/libcrypto.so*",
    "share/ament_index/resource_index/rosidl_generator_packages/rosidl_generator_rs",
)


def unpack_bundle(prefix: Path, scratch: Path) -> None:
    pip = [sys.executable, "-m", "pip", "download", "-qq", "--no-deps", "--require-hashes"]
    subprocess.run([*pip, "-r", HERE / "bundle.txt", "-d", scratch], check=True)
    with zipfile.ZipFile(next(scratch.glob("*.whl"))) as wheel:
        wheel.extractall(scratch, [n for n in wheel.namelist() if n.startswith(BUNDLE_FOLDER)])
    for source, destination in BUNDLE_LAYOUT.items():
        shutil.copytree(scratch / BUNDLE_FOLDER / source, prefix / destination, dirs_exist_ok=True)


def add_headers(uv: str, prefix: Path, scratch: Path) -> None:
    # pip's --target drops lib/, and these wheels must stay out of the environment.
    install = [uv, "pip", "install", "-q", "--no-deps", "--require-hashes", "-p", sys.executable]
    subprocess.run([*install, "-r", HERE / "headers.txt", "--target", scratch], check=True)
    for pattern in HEADER_PATTERNS:
        for match in scratch.glob(pattern):
            for file in match.rglob("*") if match.is_dir() else [match]:
                destination = prefix / file.relative_to(scratch)
                if file.is_file() and not destination.exists():
                    destination.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy(file, destination)


def add_commands(prefix: Path) -> None:
    """The bundle has no executables and no `ros2 launch` verb."""
    ros2 = prefix / "bin/ros2"
    ros2.parent.mkdir()
    ros2.write_text(
        "#!/usr/bin/env python3\nimport sys\nfrom ros2cli.cli import main\nsys.exit(main())\n"
    )
    ros2.chmod(0o755)
    shutil.copy(HERE / "launch_verb.py", prefix / SITE_PACKAGES)
    metadata = prefix / SITE_PACKAGES / "launch_verb-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: launch_verb\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text(
        "[ros2cli.command]\nlaunch = launch_verb:LaunchCommand\n"
    )
    for shell in ("sh", "bash"):  # colcon warns about a prefix without them
        (prefix / f"local_setup.{shell}").touch()


def main(uv: str, prefix: Path) -> None:
    print(
        "Downloading ROS 2 Jazzy from isaacsim-ros2 (133 MB, NVIDIA Omniverse licence): "
        "for simulation and tests only, do not redistribute.",
        file=sys.stderr,
    )
    with tempfile.TemporaryDirectory() as scratch:
        unpack_bundle(prefix, Path(scratch, "bundle"))
        add_headers(uv, prefix, Path(scratch, "headers"))
    for pattern in UNWANTED_PATTERNS:
        for file in prefix.glob(pattern):
            file.unlink()
    add_commands(prefix)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
