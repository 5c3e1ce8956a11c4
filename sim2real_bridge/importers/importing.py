"""From a path and the user's answers to a checked file, or to the list of what is missing."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sim2real_bridge.contract.errors import BridgeError, FileError, suggest
from sim2real_bridge.contract.parameters import Parameters
from sim2real_bridge.contract.policy import FORMAT_VERSION, Contract
from sim2real_bridge.contract.schema import naming, validate
from sim2real_bridge.importers import robot, terms
from sim2real_bridge.importers.draft import Draft
from sim2real_bridge.importers.recognize import read_export
from sim2real_bridge.importers.writing import render, tidy, write_new

URDF_SUFFIXES = (".urdf", ".xacro", ".xml")


@dataclass(frozen=True)
class Imported:
    format: str
    file: Path | None  # what was written: a complete file, or a skeleton
    missing: dict[str, str]  # by name: what to give
    notes: list[str]


def import_path(
    path: Path,
    answers: dict[str, Any],
    output: Path | None = None,
    limit_files: Sequence[Path] = (),
) -> Imported:
    """An answer that no importer asks for sets the key of that name in the file."""
    is_robot = path.suffix.lower() in URDF_SUFFIXES
    if limit_files and not is_robot:
        raise BridgeError(f"--limits goes with a URDF, which {path} is not. Leave it out.")
    output = output or Path("robot.yaml" if is_robot else "policy.yaml")
    draft = Draft(answers, output.parent)
    with naming(path):
        if is_robot:
            robot.read(path, limit_files, draft)
        name = "URDF" if is_robot else read_export(path, draft)
    comments = [f"Imported from {draft.path(path)} ({name}).", *draft.notes]
    if draft.missing and not draft.is_skeleton:
        return Imported(name, None, draft.missing, draft.notes)
    if is_robot:
        values = tidy(_with_answers(draft, Parameters.model_fields), exact=True)
        validate(Parameters, values, f"The parameters for {path}")
        values = {"/**": {"ros__parameters": values}}
    else:
        values = _contract(draft, path)
        comments += [f"To fill in: {key}. {question}" for key, question in draft.missing.items()]
    write_new(output, render(values, comments))
    return Imported(name, output, draft.missing, draft.notes)


def _contract(draft: Draft, path: Path) -> dict[str, Any]:
    draft.values["format"] = FORMAT_VERSION
    values, origin = _with_answers(draft, Contract.model_fields), f"The contract for {path}"
    with suppress(TypeError, AttributeError):  # validation names an answer of the wrong form
        terms.declare_sources(values)
    values = {key: values[key] for key in Contract.model_fields if key in values}
    if draft.missing:
        return {k: v for k, v in values.items() if v is not None or k in draft.missing}
    values = dict(tidy(values))
    _check_sizes(draft, validate(Contract, values, origin), origin)
    return values


def _with_answers(draft: Draft, keys: Iterable[str]) -> dict[str, Any]:
    values: dict[str, Any] = draft.values
    for name, answer in draft.unused_answers().items():
        if name.partition(".")[0] not in keys:
            hint = suggest(name, [*draft.asked, *keys])
            raise BridgeError(f"--set {name}: nothing of that name is needed. {hint}")
        group, rest = values, name
        while "." in rest and rest not in group:
            # An input's own name may have dots in it.
            key = next((k for k in group if rest.startswith(f"{k}.")), rest.partition(".")[0])
            group[key] = group.get(key) or {}
            if not isinstance(group := group[key], dict):
                raise BridgeError(f"--set {name}: {key} has no keys. Give all of it.")
            rest = rest[len(key) + 1 :]
        group[rest] = answer
    return values


def _check_sizes(draft: Draft, contract: Contract, origin: str) -> None:
    joints = contract.joints
    made = {
        id(entry): len(term.labels(joints))
        if not term.stands_alone
        else math.prod(term.shape(joints))
        for name, spec in contract.inputs.items()
        for entry, term in zip(draft.values["inputs"][name]["terms"], spec.terms, strict=True)
    }
    sizes = [
        (name, sum(made[id(entry)] for entry in entries), size)
        for name, entries, size in draft.term_sizes
        if all(id(entry) in made for entry in entries)
    ]
    sizes += [
        (f"inputs.{name}", math.prod(spec.tensor_shape(joints)), draft.input_sizes[name])
        for name, spec in contract.inputs.items()
        if name in draft.input_sizes
    ]
    if draft.action_size:
        sizes.append(
            ("action", contract.action.horizon * len(contract.action_labels), draft.action_size)
        )
    for key, ours, theirs in sizes:
        if ours != theirs:
            problem = f"has {ours} values, but training had {theirs}."
            raise FileError(
                origin, key, f"{problem} Check the answers, and that it is the right model."
            )
