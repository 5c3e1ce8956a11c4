"""Settings for recording runs, and for watching the robot drift."""

from typing import Literal

from pydantic import Field

from sim2real_bridge.contract.schema import Flag, Section

SignalGap = Literal["observation", "transition", "actuator", "timing", "contact"]


class Signal(Section):
    """A number that says how the task goes, such as slip. In MuJoCo, the sensor of that name."""

    topic: str = Field(
        "", description="A std_msgs number, Bool or float array. Empty means the signal's own name."
    )
    gap: SignalGap | None = Field(
        None, description="The gap that it is evidence of. Unset, its name decides."
    )


class Record(Section):
    """Traces. The recorder writes one for each arming."""

    folder: str = Field("", description="Where they go. Empty records nothing.")
    images: Flag = Field(False, description="Also pictures and point clouds, which replay needs.")
    before_s: float = Field(2.0, ge=0.5, le=60, description="Kept from before the arming [s].")
    after_s: float = Field(1.0, ge=0, le=60, description="And from after the stop [s].")
    min_free_mb: float = Field(
        200.0, ge=0, le=1e9, description="Recording ends when the disk has less room [MB]."
    )
    signals: dict[str, Signal] = Field({}, description="By a name of your choice.")


class Drift(Section):
    """Estimates that keep updating while the robot runs."""

    watch: Flag = Field(False, description="Start the drift monitor.")
    window_s: float = Field(10.0, ge=2, le=120, description="Motion behind each estimate [s].")
