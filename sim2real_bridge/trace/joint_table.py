"""Many messages of a header, joint names and arrays, decoded at once.

A topic's messages nearly all share one layout, so they are rows of one matrix of bytes.
"""

import struct
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim2real_bridge.contract.quantities import NS_PER_S, Array
from sim2real_bridge.trace.cdr import AFTER_STAMP, Cursor

BATCH = 20_000
Stamps = NDArray[np.int64]


@dataclass(frozen=True)
class Block:
    """`values` is (arrays, samples, joints), and NaN where a message has none."""

    names: tuple[str, ...]
    stamps_ns: Stamps
    arrivals_ns: Stamps
    values: Array


class JointTable:
    """Reads the first `arrays`: a JointState's three, or a controller's reference positions."""

    def __init__(self, arrays: int) -> None:
        self.malformed = 0
        self._arrays = arrays
        self._waiting: dict[int, tuple[list[int], list[bytes]]] = defaultdict(lambda: ([], []))
        self._blocks: dict[tuple[str, ...], list[Block]] = defaultdict(list)

    def add(self, time_ns: int, encoded: bytes) -> None:
        times_ns, messages = self._waiting[len(encoded)]
        times_ns.append(time_ns)
        messages.append(encoded)
        if len(messages) == BATCH:
            self._decode(len(encoded))

    def blocks(self) -> list[Block]:
        """One for each set of names."""
        for size in list(self._waiting):
            self._decode(size)
        return [join(self._blocks.pop(names)) for names in list(self._blocks)]

    def _decode(self, size: int) -> None:
        times_ns, messages = self._waiting.pop(size)
        matrix = np.frombuffer(b"".join(messages), np.uint8).reshape(len(messages), size)
        left = np.arange(len(messages))
        while len(left):
            try:
                names, fixed, starts, order = self._layout(messages[left[0]])
            except (struct.error, IndexError, ValueError):
                self.malformed, left = self.malformed + 1, left[1:]
                continue
            labels = matrix[np.ix_(left, fixed)]
            alike = (labels == labels[0]).all(axis=1)
            rows, left = left[alike], left[~alike]
            values = np.full((self._arrays, len(rows), len(names)), np.nan)
            for index, start in starts.items():
                values[index] = _numbers(matrix, rows, start, len(names), f"{order}f8")
            stamps_ns = _numbers(matrix, rows, 4, 2, f"{order}i4") @ np.array([NS_PER_S, 1])
            arrivals_ns = np.array(times_ns, np.int64)[rows]
            # Some drivers stamp nothing.
            stamps_ns = np.where(stamps_ns == 0, arrivals_ns, stamps_ns)
            self._blocks[names].append(Block(names, stamps_ns, arrivals_ns, values))

    def _layout(self, encoded: bytes) -> tuple[tuple[str, ...], list[int], dict[int, int], str]:
        """The names, the bytes that say so, and where each array starts. Padding may be any."""
        cursor, fixed, names, starts = Cursor(encoded, AFTER_STAMP), [1], [], {}

        def length() -> int:
            (count,) = cursor.numbers("I", 1, 4)
            fixed.extend(range(cursor.offset - 4, cursor.offset))
            return int(count)

        def text() -> str:
            size = length()
            if (end := cursor.offset + size) > len(encoded):
                raise ValueError
            fixed.extend(range(cursor.offset, end))
            cursor.offset = end
            return encoded[end - size : end - 1].decode(errors="replace")

        text()
        names = [text() for _ in range(length())]
        for index in range(self._arrays):
            if (count := length()) not in (0, len(names)):
                raise ValueError
            if count:
                cursor.numbers("d", count, 8)
                starts[index] = cursor.offset - 8 * count
        return tuple(names), fixed, starts, cursor.order


def _numbers(matrix: Any, rows: Any, start: int, count: int, kind: str) -> Any:
    end = start + count * np.dtype(kind).itemsize
    return np.ascontiguousarray(matrix[rows, start:end]).view(kind)


def join(blocks: Sequence[Block]) -> Block:
    """Of the same names, in order of arrival."""
    arrivals_ns = np.concatenate([block.arrivals_ns for block in blocks])
    stamps_ns = np.concatenate([block.stamps_ns for block in blocks])
    values = np.concatenate([block.values for block in blocks], axis=1)
    if (np.diff(arrivals_ns) >= 0).all():
        return Block(blocks[0].names, stamps_ns, arrivals_ns, values)
    order = arrivals_ns.argsort(kind="stable")
    return Block(blocks[0].names, stamps_ns[order], arrivals_ns[order], values[:, order])


def gather(blocks: Sequence[Block], joints: Sequence[str]) -> Block:
    """Those joints, at the stamps of the first. Several drivers may have shared the topic."""
    own = [join(list(_columns(blocks, joint))) for joint in joints]
    first = _increasing(own[0])
    values = np.empty((*first.values.shape[:2], len(joints)))
    for column in range(len(joints)):
        one = _increasing(own.pop(0))
        if np.array_equal(one.stamps_ns, first.stamps_ns):
            values[..., column] = one.values[..., 0]
        else:
            at, known = (block.stamps_ns - first.stamps_ns[0] for block in (first, one))
            values[..., column] = [np.interp(at, known, array[:, 0]) for array in one.values]
    return Block(tuple(joints), first.stamps_ns, first.arrivals_ns, values)


def _columns(blocks: Sequence[Block], joint: str) -> Iterator[Block]:
    for block in blocks:
        if joint in block.names:
            column = block.names.index(joint)
            values = block.values[..., column : column + 1]
            yield Block((joint,), block.stamps_ns, block.arrivals_ns, values)


def _increasing(block: Block) -> Block:
    """By stamp. Of a repeated one, the first counts."""
    if (np.diff(block.stamps_ns) > 0).all():
        return block
    stamps_ns, rows = np.unique(block.stamps_ns, return_index=True)
    return Block(block.names, stamps_ns, block.arrivals_ns[rows], block.values[:, rows])
