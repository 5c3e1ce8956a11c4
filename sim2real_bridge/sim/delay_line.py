"""A link that delivers in order, late by a delay that may jitter, and that may drop out."""

from collections import deque
from collections.abc import Iterator
from typing import Any, Generic, TypeVar

import numpy as np

from sim2real_bridge.contract.quantities import to_ns
from sim2real_bridge.contract.world import World
from sim2real_bridge.sim.world import Stream, stream

T = TypeVar("T")
DRIFT_NS = to_ns(0.02)


class Delay:
    """Drawn afresh every 20 ms. With a draw for each of a fast stream's messages, the slowest
    would hold back all behind it, and the mean would rise."""

    def __init__(self, delay_s: float, jitter: float, random: np.random.Generator) -> None:
        self._delay_s, self._jitter, self._random = delay_s, jitter, random
        self._drawn_ns, self._until_ns = 0, 0
        self.longest_ns = to_ns(delay_s * (1 + jitter))

    def at(self, now_ns: int) -> int:
        if now_ns >= self._until_ns:
            self._drawn_ns = to_ns(self._delay_s * (1 + self._random.uniform(-1, 1) * self._jitter))
            self._until_ns = now_ns + DRIFT_NS
        return self._drawn_ns


class Dropouts:
    """Time is cut into stretches, each lost or not. A higher share loses the same ones and more."""

    def __init__(self, share: float, length_s: float, random: np.random.Generator) -> None:
        self._share, self._length_ns, self._random = share, to_ns(length_s), random
        self._lost, self._until_ns = False, 0

    def at(self, now_ns: int) -> bool:
        if self._share and now_ns >= self._until_ns:
            self._lost = self._random.random() < self._share
            self._until_ns = now_ns + self._length_ns
        return self._lost


class DelayLine(Generic[T]):
    def __init__(self, delay: Delay, dropouts: Dropouts | None = None) -> None:
        self._delay, self._dropouts = delay, dropouts
        self._queue: deque[tuple[int, T]] = deque()

    def put(self, item: T, now_ns: int) -> None:
        due_ns = now_ns + self._delay.at(now_ns)
        if not (self._dropouts and self._dropouts.at(now_ns)):
            self._queue.append((due_ns, item))

    @property
    def next_ns(self) -> int | None:
        return self._queue[0][0] if self._queue else None

    def take(self, now_ns: int) -> Iterator[T]:
        while self._queue and self._queue[0][0] <= now_ns:
            yield self._queue.popleft()[1]


def sensor_link(world: World, seed: int) -> DelayLine[Any]:
    return DelayLine(
        Delay(world.sensor_delay_s, world.jitter, stream(seed, Stream.SENSOR_DELAY)),
        Dropouts(world.sensor_dropout, world.dropout_s, stream(seed, Stream.SENSOR_LOSS)),
    )


def command_link(world: World, seed: int) -> DelayLine[Any]:
    return DelayLine(
        Delay(world.command_delay_s, world.jitter, stream(seed, Stream.COMMAND_DELAY)),
        Dropouts(world.command_dropout, world.dropout_s, stream(seed, Stream.COMMAND_LOSS)),
    )
