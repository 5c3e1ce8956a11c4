"""The arguments that the subcommands share, and the way they end."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

Policy = Annotated[
    str | None, typer.Argument(help="The contract, if the parameter file does not name it.")
]
ParamsFile = Annotated[
    str, typer.Option("--params-file", "--params", help="The robot's parameter file.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
ReportFile = Annotated[
    Path | None, typer.Option("--report", help="A new HTML file for the report.")
]
Seed = Annotated[int | None, typer.Option(min=0, help="Chooses the goals and the noise.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Override a parameter; may be repeated."),
]


def finish(result: dict[str, Any], text: str, as_json: bool) -> None:
    print(json.dumps(result) if as_json else text)
    raise typer.Exit(0 if result["success"] else 1)
