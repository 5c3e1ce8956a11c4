"""The relay for a deployment's kind of joint."""

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.pipeline.compliant_relay import CompliantRelay
from sim2real_bridge.pipeline.stiff_relay import StiffRelay


def make_relay(deployment: Deployment) -> CompliantRelay | StiffRelay:
    return CompliantRelay(deployment) if deployment.is_compliant else StiffRelay(deployment)
