"""The parameters of inference."""

from typing import Annotated

from pydantic import Field

from sim2real_bridge.contract.schema import Count, Live, Section, expecting


class Runner(Section):
    """Inference."""

    threads: Count = Field(1, ge=1, le=256, description="CPU threads for one inference.")
    device: Annotated[
        str,
        Field(pattern=r"^(cpu|(cuda|tensorrt)(:\d{1,2})?)$"),
        expecting("cpu, cuda, cuda:1 or the like, or tensorrt"),
    ] = Field(
        "cpu",
        description="Where the model runs: cpu, cuda, cuda:1 or, for ONNX, tensorrt. One that "
        "cannot be used is an error.",
    )
    endpoint: str = Field(
        "",
        description="The policy server: ws://HOST:8000 or wss://HOST for openpi, tcp://HOST:5555 "
        "for GR00T. Several, with commas between them, make an ensemble.",
    )
    api_key_env: str = Field(
        "", description="The name of the environment variable that holds the server's key."
    )
    deadline_s: float = Field(
        1.0, ge=0.005, le=60, description="A server that takes longer stops the robot [s]."
    )
    warm_up_s: float = Field(
        120.0,
        ge=0.1,
        le=3600,
        description="Time for a new connection's first reply, which is thrown away [s].",
    )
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
