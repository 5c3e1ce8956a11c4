"""The external stop and the dead-man switch."""

from collections.abc import Iterator

from sim2real_bridge.contract.quantities import to_ns
from sim2real_bridge.contract.safety_parameters import Operator
from sim2real_bridge.safety.events import Cause, Objection


class Switches:
    def __init__(self, settings: Operator) -> None:
        self._settings = settings
        self.stop_pressed = False
        self.held_ns: int | None = None  # when the dead-man switch last said so, unless released

    def objections(self, now_ns: int) -> Iterator[Objection]:
        settings, timeout_s = self._settings, self._settings.deadman_timeout_s
        if self.stop_pressed:
            yield Cause.EXTERNAL_STOP, f"'{settings.stop_topic}' is true. Publish false, then arm."
        held = self.held_ns is not None and 0 <= now_ns - self.held_ns <= to_ns(timeout_s)
        if settings.deadman_topic and not held:
            yield (
                Cause.DEADMAN,
                f"The dead-man switch on '{settings.deadman_topic}' is released, or was silent for "
                f"{timeout_s:g} s. Hold it, then arm.",
            )
