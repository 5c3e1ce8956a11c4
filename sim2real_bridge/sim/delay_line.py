"""A link that delivers in order, late by a delay that may jitter."""

from collections import deque
from collections.abc import Iterator
from typing import Generic, TypeVar

import numpy as np

from sim2real_bridge.contract.quantities import to_ns

T = TypeVar("T")
DRIFT_NS = to_ns(0.02)


class Delay:
    """Drawn afresh every 20 ms. With a draw for each of a fast stream's messages, the slowest
    would hold back all behind it, and the mean would rise."""

    def __init__(self, delay_s: float, jitter: float, random: np.random.Generator) -> None:
        self._delay_s, self._jitter, self._random = delay_s, jitter, random
        self._drawn_ns, self._until_ns = 0, 0

    def at(self, now_ns: int) -> int:
        if now_ns >= self._until_ns:
            self._drawn_ns = to_ns(self._delay_s * (1 + self._random.uniform(-1, 1) * self._jitter))
            self._until_ns = now_ns + DRIFT_NS
        return self._drawn_ns


class DelayLine(Generic[T]):
    def __init__(self, delay: Delay) -> None:
        self._delay = delay
        self._queue: deque[tuple[int, T]] = deque()

    def put(self, item: T, now_ns: int) -> None:
        self._queue.append((now_ns + self._delay.at(now_ns), item))

    @property
    def next_ns(self) -> int | None:
        return self._queue[0][0] if self._queue else None

    def take(self, now_ns: int) -> Iterator[T]:
        while self._queue and self._queue[0][0] <= now_ns:
            yield self._queue.popleft()[1]
