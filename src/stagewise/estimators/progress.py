"""The progress bar."""

import contextlib
from collections.abc import Iterator

from stagewise.boosting.loop import Callback
from stagewise.boosting.results import RoundState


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
