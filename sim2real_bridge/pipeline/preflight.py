"""Everything that can be found wrong with a deployment's files, without a robot."""

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.pipeline.runner import Runner


def check_files(deployment: Deployment) -> None:
    """Loads the model, and the emulated servo if there is one. Raises FileError."""
    Runner(deployment)
    if deployment.emulates_servo:
        from sim2real_bridge.dynamics.servo_emulation import ServoEmulator

        ServoEmulator(deployment)
