"""Progress on standard error: a bar on a terminal, and a line now and then in a log."""

import contextlib
import time
from collections.abc import Callable, Iterator

import jax
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

_SECONDS_BETWEEN_LINES = 5


@contextlib.contextmanager
def reporting(
    description: str, total: int, show: bool, done: int = 0
) -> Iterator[Callable[[float], None]]:
    """Yields a function to call with each amount of work done."""
    show = show and jax.process_index() == 0
    console = Console(stderr=True, quiet=not show, markup=False, highlight=False)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
    )
    live = show and console.is_terminal
    with Progress(*columns, console=console, transient=True, disable=not live) as bar:
        task, last_line = bar.add_task(description, total=total, completed=done), time.monotonic()

        def advance(amount: float) -> None:
            nonlocal last_line
            bar.advance(task, amount)
            if not live and time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
                console.print(f"{description}: {bar.tasks[0].completed:.0f} of {total}")
                last_line = time.monotonic()

        yield advance
