"""The progress bars."""

import contextlib
from collections.abc import Callable, Iterator, Sized
from typing import TypeVar

from stagewise.boosting.loop import Callback
from stagewise.boosting.results import RoundState

Batch = TypeVar("Batch", bound=Sized)


@contextlib.contextmanager
def progress_bar(n_rounds: int) -> Iterator[Callback]:
    """A callback that draws on standard error."""
    from rich.console import Console
    from rich.progress import (
        BarColumn,
        MofNCompleteColumn,
        Progress,
        TextColumn,
        TimeRemainingColumn,
    )

    columns = (
        BarColumn(bar_width=12),
        MofNCompleteColumn(),
        TextColumn("{task.fields[losses]}"),
        TimeRemainingColumn(),
    )
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as progress:
        task = progress.add_task("Boosting", total=n_rounds, losses="")

        def show(state: RoundState) -> None:
            losses = f"train loss {state.train_loss:.4g}"
            if state.validation_loss is not None:
                losses += f", validation loss {state.validation_loss:.4g}"
            progress.update(task, completed=state.round, losses=losses)

        yield show


@contextlib.contextmanager
def counting_rows(
    label: str, n_rows: int | None, verbose: bool = True
) -> Iterator[Callable[[Batch], Batch]]:
    """A function that passes a batch on, and adds its rows to a bar that only a terminal shows."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

    console = Console(stderr=True)
    if not (verbose and console.is_terminal):
        yield lambda batch: batch
        return
    columns = (
        TextColumn(label),
        BarColumn(bar_width=12),
        TextColumn("{task.completed:,} rows"),
        TimeRemainingColumn(),
    )
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as progress:
        task = progress.add_task(label, total=n_rows)

        def count(batch: Batch) -> Batch:
            progress.advance(task, len(batch))
            return batch

        yield count
