"""Tells a failure of the product from a pause of the machine under it."""

import subprocess
import sys
from contextlib import contextmanager

# A process of its own, which does nothing that could make it late.
METRONOME = """
import select, sys, time
longest, last = 0.0, time.monotonic()
while not select.select([sys.stdin], [], [], 0.005)[0]:
    now = time.monotonic()
    longest, last = max(longest, now - last), now
print(longest)
"""
MAX_PAUSE_S = 0.05


class MachinePausedError(Exception):
    pass


@contextmanager
def blame_pauses():
    command = [sys.executable, "-c", METRONOME]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as metronome:
        try:
            yield
        except AssertionError as failure:
            if (pause_s := float(metronome.communicate()[0])) > MAX_PAUSE_S:
                raise MachinePausedError(f"The machine paused for {pause_s:.3f} s.") from failure
            raise
        metronome.communicate()
