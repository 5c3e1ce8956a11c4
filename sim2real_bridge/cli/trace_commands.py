"""The subcommands that read traces."""

import typer

app = typer.Typer()
