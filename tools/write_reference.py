"""Write docs/reference.md from the declarations of the settings. Run it with `make docs`."""

import inspect
import json
import typing
from collections.abc import Iterator
from pathlib import Path

from pydantic.fields import FieldInfo

from sim2real_bridge.contract.base_term import BaseTerm
from sim2real_bridge.contract.parameters import Parameters
from sim2real_bridge.contract.policy import Contract
from sim2real_bridge.contract.schema import LIVE, Section, bounds
from sim2real_bridge.contract.study import Study
from sim2real_bridge.contract.terms import Term

PAGE = Path(__file__).resolve().parents[1] / "docs/reference.md"
HEADER = "| key | default | allowed | meaning |\n| --- | --- | --- | --- |"


def leaves(annotation: object) -> Iterator[object]:
    if typing.get_origin(annotation) is typing.Literal or not typing.get_args(annotation):
        yield annotation
    else:
        for argument in typing.get_args(annotation):
            yield from leaves(argument)


def sections_in(annotation: object) -> list[type[Section]]:
    return [t for t in leaves(annotation) if inspect.isclass(t) and issubclass(t, Section)]


def row(key: str, field: FieldInfo) -> str:
    if field.is_required():
        default = "required"
    elif field.default in (None, {}, "") or isinstance(field.default, Section):
        default = ""
    else:
        default = f"`{json.dumps(field.default).strip(chr(34))}`"
    literals = (choice for t in leaves(field.annotation) for choice in typing.get_args(t))
    choices = [f"`{choice}`" for choice in dict.fromkeys(literals)]
    limits = bounds(field)
    allowed = f"{limits[0]:g} to {limits[1]:g}" if limits else ", ".join(choices)
    allowed += ", [live](tuning.md)" * (LIVE in field.metadata)
    return f"| `{key}` | {default} | {allowed} | {field.description} |"


def tables(
    section: type[Section], path: str, seen: set[type], skip: tuple[str, ...] = ()
) -> Iterator[str]:
    fields = {name: f for name, f in section.model_fields.items() if name not in skip}
    if path:
        yield f"### `{path}`"
    yield inspect.cleandoc(section.__doc__ or "")
    if fields:
        yield "\n".join([HEADER, *(row(name, field) for name, field in fields.items())])
    for name, field in fields.items():
        inner = [s for s in sections_in(field.annotation) if not issubclass(s, BaseTerm)]
        if inner and inner[0] not in seen:
            seen.add(inner[0])
            each = ".<name>" if typing.get_origin(field.annotation) is dict else ""
            yield from tables(inner[0], f"{path}.{name}{each}".lstrip("."), seen)


def page() -> str:
    seen: set[type] = set()
    parts = ["# Reference", "`make docs` writes this page from the code.", "## Policy contract"]
    parts += [*tables(Contract, "", seen), "## Terms", *tables(BaseTerm, "", seen)]
    for term in sections_in(Term):
        (name,) = typing.get_args(term.model_fields["term"].annotation)
        parts += tables(term, f"term: {name}", seen, skip=("term", *BaseTerm.model_fields))
    parts += ["## Robot parameters", *tables(Parameters, "", seen)]
    parts += ["## Worlds file", *tables(Study, "", seen)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
