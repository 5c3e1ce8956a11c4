"""The parameters of inference."""

from pydantic import Field

from sim2real_bridge.contract.schema import Count, Live, Section


class Runner(Section):
    """Inference."""

    threads: Count = Field(1, ge=1, le=256, description="CPU threads for one inference.")
    request_period_s: Live[float] = Field(
        0.0,
        ge=0,
        le=60,
        description="Time between requests for a chunk [s]; 0 is as often as the model can. It is "
        "shortened when the measured latency would let the timeline run dry.",
    )
    added_delay_s: float = Field(
        0.0, ge=0, le=5, description="Hold each result back, to try out a slower model [s]."
    )
