"""Errors meant for users. Each message gives the cause, the evidence and the fix."""

from collections.abc import Iterable
from difflib import get_close_matches


class BridgeError(Exception):
    """Shown as its message alone, without a traceback."""


class FileError(BridgeError):
    """A file that the user supplied cannot be used."""

    def __init__(self, file: object, key: str, problem: str) -> None:
        super().__init__(f"{file}: {key}: {problem}" if key else f"{file}: {problem}")


class SensorError(BridgeError):
    """A reading is missing, stale or unusable."""


class PolicyError(BridgeError):
    """The model failed, or returned something that is no action."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that points from a wrong name to the right one."""
    names = sorted(known)
    if nearest := get_close_matches(name, names, n=1):
        return f"Did you mean '{nearest[0]}'?"
    return f"Use one of: {', '.join(names)}." if names else "There are none; remove it."


def printable(text: object) -> str:
    """Names come from files and messages, and must not steer a terminal or break a page."""
    return "".join(character if character.isprintable() else " " for character in str(text))
