"""Progress bars, on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

# Called with the amount done, the total, and a few words on the state of the job.
Update = Callable[[float, float, str], None]


@contextmanager
def bar(title: str, *, show: bool = True) -> Iterator[Update]:
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(20),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.fields[state]}", markup=False),
    )
    console = Console(stderr=True, quiet=not show)
    with Progress(*columns, console=console, disable=not show, redirect_stdout=False) as progress:
        task = progress.add_task(title, total=None, state="")
        yield lambda done, total, state: progress.update(
            task, completed=done, total=total, state=state
        )
