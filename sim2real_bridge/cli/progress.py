"""The progress bar of every long subcommand."""

from rich import progress
from rich.console import Console


def progress_bar(counts: bool) -> progress.Progress:
    """On a terminal's standard error, and gone when it ends. It shows `counts`, or a share."""
    console = Console(stderr=True)
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn() if counts else progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
    )
    return progress.Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    )
