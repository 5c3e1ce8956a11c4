"""A file in the making: what an export says, and what only the user can."""

import os
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError

from sim2real_bridge.contract.errors import BridgeError

Name = Annotated[str, Field(min_length=1)]
Names = Annotated[list[Name], Field(min_length=1, max_length=1000)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Draft:
    """An importer carries on past a question that is open, so that all are asked at once."""

    def __init__(self, answers: dict[str, Any], folder: Path) -> None:
        """Paths in the file count from `folder`."""
        self.values: dict[str, Any] = {}
        self.missing: dict[str, str] = {}  # by name: what to give
        self.notes: list[str] = []
        self.asked: set[str] = set()
        self.is_skeleton = False  # worth writing although questions are open
        # What the export says of sizes, to hold the finished contract against.
        self.term_sizes: list[tuple[str, list[dict[str, Any]], int]] = []
        self.input_sizes: dict[str, int] = {}
        self.action_size: int | None = None
        self._answers, self._folder = answers, folder

    def given(self, name: str, kind: Any = Any) -> Any:
        """An answer that may be left out."""
        self.asked.add(name)
        if (answer := self._answers.get(name)) is None:
            return None
        try:
            return TypeAdapter(kind).validate_python(answer, strict=True)
        except ValidationError as errors:
            wanted = errors.errors()[0]["msg"].replace("Input", "It")
            raise BridgeError(f"--set {name}: found {answer!r:.60}. {wanted}.") from None

    def ask(self, name: str, question: str, kind: Any = Any) -> Any:
        """None while it is unanswered."""
        if (answer := self.given(name, kind)) is None:
            self.missing.setdefault(name, question)
        return answer

    def lack(self, name: str, fix: str) -> None:
        """Something that no answer can stand in for."""
        self.missing[name] = fix

    def rate_hz(self, period_s: float | None) -> None:
        question = "How often the policy was called in training [Hz]."
        self.values["rate_hz"] = (
            1 / period_s if period_s else self.ask("rate_hz", question, Positive)
        )

    def joints(self, name: str, question: str, count: int | None) -> list[str] | None:
        joints: list[str] | None = self.ask(name, f"{question} Write [a, b, ...].", Names)
        if joints and count is not None and len(joints) != count:
            raise BridgeError(f"--set {name}: has {len(joints)} names. The export needs {count}.")
        if joints and len(set(joints)) < len(joints):
            raise BridgeError(f"--set {name}: a name is there twice. Give each once.")
        return joints

    def joint_units(self) -> None:
        self.values["joint_units"] = self.ask(
            "joint_units",
            "The unit of the joints in the data: rad, deg, or by joint, as in {all: deg, gripper: "
            "{unit: normalized, range: [0, 100], calibration: [-0.2, 1.6]}}.",
        )

    def path(self, file: Path) -> str:
        """Relative if the two are near each other, so that they can be moved together."""
        relative = os.path.relpath(file.parent.resolve() / file.name, self._folder.resolve())
        if relative.startswith("~"):
            return f"./{relative}"
        return os.path.normpath(file.absolute()) if relative.startswith("../../") else relative

    def unused_answers(self) -> dict[str, Any]:
        return {name: value for name, value in self._answers.items() if name not in self.asked}
