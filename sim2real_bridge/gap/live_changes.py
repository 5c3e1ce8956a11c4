"""The settings that were tuned while a recorded robot ran."""

import re

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.errors import FileError
from sim2real_bridge.contract.parameter_file import given_parameters
from sim2real_bridge.contract.tuning import Tuning
from sim2real_bridge.trace.trace import Trace


def tuned_deployments(trace: Trace, deployment: Deployment) -> list[tuple[int, Deployment]]:
    """With the time at which each took over. What `deployment` sets otherwise goes first."""
    assert trace.run is not None
    recorded, tuning = trace.run.parameters, Tuning(deployment)
    given = given_parameters(deployment.parameters)

    def stands(name: str) -> bool:
        for_all = re.sub(r"\..+\.", ".all.", name)
        unchanged = all(given.get(key) == recorded.get(key) for key in (name, for_all))
        return unchanged and name in tuning.tunables

    try:
        return [
            (time_ns, tuning.apply({name: changes[name] for name in filter(stands, changes)}))
            for time_ns, changes in trace.tunings
        ]
    except FileError as error:
        problem = f"was tuned live to a value that these settings do not allow. {error}"
        raise FileError(trace.name, "", f"{problem} Or give it with --set.") from None


def describe(trace: Trace) -> list[str]:
    """A note, if anything was tuned before the run ended."""
    during = [
        changes for time_ns, changes in trace.tunings if trace.since(time_ns) <= trace.time_s[-1]
    ]
    last = ", ".join(
        f"{name} to {value:g}" for changes in during[-1:] for name, value in changes.items()
    )
    return [f"{trace.name} was tuned live: {last}."] * bool(last)
