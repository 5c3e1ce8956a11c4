"""Keeping other work off the relay's tick."""

import gc
import os
from pathlib import Path

from sim2real_bridge.contract.deployment import Deployment
from sim2real_bridge.contract.errors import FileError

YOUNG_OBJECTS = 700  # Python's own threshold


def claim_processor(deployment: Deployment) -> None:
    """For every thread, since a command also passes through the middleware's."""
    settings = deployment.parameters.realtime
    if not (settings.cpus or settings.priority):
        return
    threads = [int(task.name) for task in Path("/proc/self/task").iterdir()]
    if not (available := os.sched_getaffinity(0)).issuperset(settings.cpus):
        problem = f"found {settings.cpus}, but this process may use {sorted(available)}."
        raise FileError(deployment.origin, "realtime.cpus", f"{problem} Choose among those.")
    try:
        for thread in threads:
            os.sched_setaffinity(thread, settings.cpus or available)
            if settings.priority:
                os.sched_setscheduler(thread, os.SCHED_FIFO, os.sched_param(settings.priority))
    except PermissionError:
        raise FileError(
            deployment.origin,
            "realtime.priority",
            "is not permitted. Add 'USER - rtprio 99' to /etc/security/limits.conf and log in "
            "again, give a container --ulimit rtprio=99, or remove the setting.",
        ) from None


def collect_garbage(commanding: bool) -> None:
    """In place of the automatic collector, which could start in the middle of a tick."""
    gc.disable()
    if gc.get_count()[0] > YOUNG_OBJECTS:
        gc.collect(1 if commanding else 2)
