"""Keeping other work off the relay's tick."""

import gc
import os
from pathlib import Path

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.errors import FileError

YOUNG_OBJECTS = 700  # Python's own threshold
USUAL_PRIORITY = 40
NOT_PERMITTED = (
    "is not permitted. Add 'USER - rtprio 99' to /etc/security/limits.conf and log in again, give "
    "a container --ulimit rtprio=99, or set realtime.priority to 0."
)


def claim_processor(deployment: Deployment, on_sim_time: bool) -> str | None:
    """For every thread, since a command also passes through the middleware's. May give advice."""
    settings = deployment.parameters.realtime
    priority = (
        USUAL_PRIORITY * (not on_sim_time) if settings.priority is None else settings.priority
    )
    if not (settings.cpus or priority):
        return None
    threads = [int(task.name) for task in Path("/proc/self/task").iterdir()]
    if not (available := os.sched_getaffinity(0)).issuperset(settings.cpus):
        problem = f"found {settings.cpus}, but this process may use {sorted(available)}."
        raise FileError(deployment.origin, "realtime.cpus", f"{problem} Choose among those.")
    for thread in threads:
        os.sched_setaffinity(thread, settings.cpus or available)
    try:
        for thread in threads if priority else ():
            os.sched_setscheduler(thread, os.SCHED_FIFO, os.sched_param(priority))
    except PermissionError:
        if settings.priority is None:
            return f"Other programs can delay the relay, since real-time priority {NOT_PERMITTED}"
        raise FileError(deployment.origin, "realtime.priority", NOT_PERMITTED) from None
    return None


def collect_garbage(commanding: bool) -> None:
    """In place of the automatic collector, which could start in the middle of a tick."""
    gc.disable()
    if gc.get_count()[0] > YOUNG_OBJECTS:
        gc.collect(1 if commanding else 2)
