"""The pip build. It carries the demo's files inside the package; colcon uses CMakeLists.txt."""

from setuptools import find_packages, setup

SHARED_FOLDERS = {
    "sim2real_bridge.share.config": "config",
    "sim2real_bridge.share.msg": "msg",
    "sim2real_bridge.share.examples.reach": "examples/reach",
    "sim2real_bridge.share.examples.camera_reach": "examples/camera_reach",
}

setup(
    packages=[*find_packages(include=["sim2real_bridge*"]), *SHARED_FOLDERS],
    package_dir=SHARED_FOLDERS,
    package_data={
        name: ["*.yaml", "*.urdf", "*.onnx", "*.npz", "*.msg"] for name in SHARED_FOLDERS
    },
)
