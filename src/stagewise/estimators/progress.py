"""Progress on standard error: bars for a terminal or a notebook, and plain lines for a log."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator, Sized
from typing import TypeVar

from stagewise.boosting.loop import Callback
from stagewise.boosting.results import RoundState

Batch = TypeVar("Batch", bound=Sized)

_LEAST_PAUSE, _LONGEST_PAUSE = 5.0, 60.0  # seconds between lines


class _Log:
    """Writes lines with the time so far. They fall due less often as the work goes on."""

    def __init__(self) -> None:
        self._started = self._last = time.monotonic()

    @property
    def is_due(self) -> bool:
        pause = min(max((self._last - self._started) / 4, _LEAST_PAUSE), _LONGEST_PAUSE)
        return time.monotonic() - self._last >= pause

    def write(self, text: str) -> None:
        self._last = time.monotonic()
        print(f"{text} ({self._last - self._started:.1f} s)", file=sys.stderr, flush=True)


def showing_rounds(n_rounds: int, every: int) -> contextlib.AbstractContextManager[Callback]:
    """A callback that shows the fit's progress. With `every` above 1 it always writes lines."""
    from rich.console import Console

    console = Console(stderr=True)
    if every == 1 and (console.is_interactive or console.is_jupyter):
        return _bar_of_rounds(n_rounds)
    return _lines_of_rounds(n_rounds, every)


def _figures(state: RoundState) -> str:
    figures = {"train loss": state.train_loss}
    if state.validation_loss is not None:
        figures["validation loss"] = state.validation_loss
        if state.validation_score not in (None, -state.validation_loss):
            figures["validation score"] = state.validation_score or 0.0
    figures |= {key.replace("_", " ", 1): value for key, value in state.metrics.items()}
    return ", ".join(f"{name} {value:.4g}" for name, value in figures.items())


@contextlib.contextmanager
def _lines_of_rounds(n_rounds: int, every: int) -> Iterator[Callback]:
    """The first and the last round always get a line."""
    log, is_first = _Log(), True
    unwritten: RoundState | None = None

    def write(state: RoundState) -> None:
        log.write(f"Round {state.round}/{n_rounds}: {_figures(state)}")

    def show(state: RoundState) -> None:
        nonlocal is_first, unwritten
        is_due = is_first or (log.is_due if every == 1 else state.round % every == 0)
        is_first, unwritten = False, None if is_due else state
        if is_due:
            write(state)

    yield show
    if unwritten:
        write(unwritten)


@contextlib.contextmanager
def _bar_of_rounds(n_rounds: int) -> Iterator[Callback]:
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
            progress.update(task, completed=state.round, losses=_figures(state))

        yield show


@contextlib.contextmanager
def counting_rows(
    label: str, n_rows: int | None, verbose: bool = True
) -> Iterator[Callable[[Batch], Batch]]:
    """A function that passes a batch on, and counts its rows. A log hears only of long work."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

    console = Console(stderr=True)
    if not (verbose and console.is_terminal):
        yield _logging_rows(label, n_rows) if verbose else lambda batch: batch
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


def _logging_rows(label: str, n_rows: int | None) -> Callable[[Batch], Batch]:
    log, n_done = _Log(), 0

    def count(batch: Batch) -> Batch:
        nonlocal n_done
        n_done += len(batch)
        if log.is_due:
            log.write(f"{label}: {n_done:,}{f' of {n_rows:,}' if n_rows else ''} rows")
        return batch

    return count
