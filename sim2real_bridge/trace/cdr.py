"""Stepping through a serialized message.

The layout is CDR: each number is aligned to its size, counted from the end of a 4-byte preamble,
and a sequence or string starts with its length.
"""

import struct
from typing import Any

AFTER_STAMP = 12


class Cursor:
    def __init__(self, encoded: bytes, offset: int = 4) -> None:
        self.encoded, self.offset, self.order = encoded, offset, "<" if encoded[1] & 1 else ">"

    def numbers(self, code: str, count: int, size: int) -> tuple[Any, ...]:
        start = self.offset + (4 - self.offset) % size
        self.offset = start + count * size
        return struct.unpack_from(f"{self.order}{count}{code}", self.encoded, start)

    def octets(self) -> memoryview:
        (count,) = self.numbers("I", 1, 4)
        self.offset += count
        return memoryview(self.encoded)[self.offset - count : self.offset]

    def text(self) -> str:
        return str(self.octets()[:-1], "utf-8", "replace")

    def doubles(self) -> tuple[float, ...]:
        (count,) = self.numbers("I", 1, 4)
        return self.numbers("d", count, 8) if count else ()

    def skip(self, widths: tuple[int, ...]) -> None:
        length, encoded, offset = f"{self.order}I", self.encoded, self.offset + -self.offset % 4
        for width in widths:
            if not width:
                offset += 8
            elif count := struct.unpack_from(length, encoded, (offset := offset + 4) - 4)[0]:
                offset += (4 - offset) % 8 + 8 * width * count
        self.offset = offset
