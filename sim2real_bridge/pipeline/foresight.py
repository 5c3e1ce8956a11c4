"""What the robot will be doing when an action takes effect. There is one for each kind of joint."""

from abc import ABC, abstractmethod
from typing import Any

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.quantities import Array, to_ns
from sim2real_bridge.motion.chunk import ActionChunk
from sim2real_bridge.observation.joints import Joints
from sim2real_bridge.observation.latency import LatencyBudget
from sim2real_bridge.observation.moment import Moment


class Foresight(ABC):
    description = "off"  # the model in use, for the latency budget
    emulates = False
    speed_scale = 1.0

    def __init__(self, deployment: Deployment, latency: LatencyBudget) -> None:
        self._latency, self._count = latency, len(deployment.joints)
        self._enabled = deployment.parameters.robot.prediction != "none"
        self._measures = deployment.parameters.latency.measure_actuator
        self.tune(deployment)

    def tune(self, deployment: Deployment) -> None:
        self._deployment = deployment
        self._uncompensated_ns = to_ns(
            deployment.contract.trained_delay_s + deployment.parameters.latency.uncompensated_s
        )

    @abstractmethod
    def reset(self) -> None:
        """Forget the commands in flight."""

    @abstractmethod
    def accepts(self, command: Any) -> bool:
        """Whether this is a well-formed command from a relay that is armed."""

    @abstractmethod
    def on_commands(self, command: Any) -> None: ...

    @abstractmethod
    def sent(self, now_ns: int) -> Array | None:
        """The newest command that can no longer change. None until the relay has said."""

    @abstractmethod
    def expect(self, measured: Moment, tick: int) -> tuple[Moment, int]:
        """The moment that the policy is shown, and the time at which its first row is due."""

    def planned(self, time_ns: int, sent: Array) -> Array:
        """The command at the time that an observation describes."""
        return sent

    def watch(self, joints: Joints) -> None:
        """Called on every tick, also when no observation is made."""
        return

    def must_wait(self, now_ns: int, tick: int) -> bool:
        return False

    def on_action(self, action: ActionChunk, now_ns: int) -> ActionChunk | None:
        """Returns a chunk for the relay, if it is to get another than the policy's."""
        return None
