"""The subcommands that run many episodes."""

import typer

app = typer.Typer()
