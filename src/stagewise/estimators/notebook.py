"""What a notebook shows of a fitted estimator, under scikit-learn's diagram of its parameters.

It is plain HTML without scripts, needs no extra, and is as small for any model.
"""

from collections import Counter
from collections.abc import Callable
from html import escape
from typing import Any

import numpy as np

from stagewise.boosting.results import Fitted, Stop
from stagewise.estimators.curve_svg import learning_curve
from stagewise.estimators.state import FittedState
from stagewise.explain.columns import Column, columns
from stagewise.explain.importances import column_importances
from stagewise.runtime.arrays import Array

_MOST_COLUMNS, _MOST_NAMES, _MOST_CHARACTERS = 10, 5, 40
_ENDINGS = {
    Stop.EARLY_STOPPING: ", chosen by early stopping",
    Stop.CALLBACK: ", stopped by a callback",
    Stop.MAX_TIME: ", stopped by max_time",
    Stop.PERFECT_FIT: ", stopped at a perfect fit",
    Stop.NO_EDGE: ", stopped when no weak classifier beat chance",
    Stop.REFIT: ", with leaves refitted",
    Stop.CHECKPOINT: " so far: this is a checkpoint",
}
_CELL = 'style="text-align:left;padding:2px 12px 2px 0;white-space:nowrap;unicode-bidi:plaintext"'
_BAR = "display:inline-block;height:9px;margin-right:5px;background:#1f77b4"
_BAR_PIXELS = 60


class NotebookDisplay(FittedState):
    """Adds a summary to both of the ways in which a notebook asks for HTML."""

    @property
    def _repr_html_(self) -> Callable[[], str]:
        diagram = super()._repr_html_  # an AttributeError under set_config(display="text")
        return lambda: diagram() + self._summary()

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        bundle = super()._repr_mimebundle_(**kwargs)
        if "text/html" in bundle:
            bundle["text/html"] += self._summary()
        return bundle

    def _summary(self) -> str:
        return summary(self._fitted) if hasattr(self, "_fitted") else ""


def summary(fitted: Fitted) -> str:
    return (
        '<div class="stagewise-summary" style="font:13px/1.4 system-ui,sans-serif;margin-top:8px">'
        f'<p style="margin:0 0 6px">{_headline(fitted)}</p>'
        '<div style="display:flex;flex-wrap:wrap;gap:8px 24px;align-items:flex-start">'
        f"{learning_curve(fitted.result)}"
        f'<div style="max-width:100%;overflow-x:auto">{_columns(fitted)}</div>'
        "</div></div>"
    )


def _headline(fitted: Fitted) -> str:
    result, settings = fitted.result, fitted.result.settings
    facts = [f"<b>{_counted(result.model.n_rounds, 'round')}</b>{_ENDINGS.get(result.stop, '')}"]
    if result.n_runs > 1:
        facts.append(f"the mean of {result.n_runs} runs")
    facts.append(
        f"loss: {_text(settings.loss)}" if isinstance(settings.loss, str) else "a custom loss"
    )
    if len(fitted.classes):
        facts.append(f"{len(fitted.classes):,} classes: {_listed(fitted.classes)}")
    if settings.target_names:
        facts.append(f"{len(settings.target_names):,} targets: {_listed(settings.target_names)}")
    return " · ".join(facts)


def _columns(fitted: Fitted) -> str:
    """A table of the columns with the most gain, and a count of the rest."""
    described, shares = list(columns(fitted)), _shares(fitted)
    order = np.lexsort((np.array([not each.used for each in described]), -shares))
    rows = []
    for at in order[:_MOST_COLUMNS].tolist():
        column, gain = described[at], ""
        if shares[at] > 0:
            width = _BAR_PIXELS * shares[at] / shares.max()
            gain = f'<span style="{_BAR};width:{width:.0f}px"></span>{shares[at]:.1%}'
        rows.append([_text(column.name), _kind(column), gain, _notes(column)])
    table = _table(["Column", "Read as", "Share of gain", "Notes"], rows)
    rest = [described[at] for at in order[_MOST_COLUMNS:]]
    return table + (f'<p style="margin:6px 0 0">{_of_the_rest(rest)}</p>' if rest else "")


def _shares(fitted: Fitted) -> Array:
    try:
        return column_importances(fitted)
    except AttributeError:  # of an estimator= that has none
        return np.zeros(fitted.features.n_columns)


def _of_the_rest(rest: list[Column]) -> str:
    notes = Counter(each.note for each in rest if not each.used)
    unused = "; ".join(f"{count:,} {_text(note)}" for note, count in notes.most_common(_MOST_NAMES))
    more = _counted(len(rest), "more column") + (f" ({unused})" if unused else "")
    return f"And {more}. <code>columns_</code> lists them all."


def _kind(column: Column) -> str:
    return column.kind + (f", {_counted(column.levels, 'level')}" if column.levels else "")


def _notes(column: Column) -> str:
    return _text(column.note) if column.note else _listed(column.features, 2)


def _table(headings: list[str], rows: list[list[str]]) -> str:
    """Without its empty columns. The cells are HTML already."""
    filled = [at for at in range(len(headings)) if any(row[at] for row in rows)]

    def line(tag: str, cells: list[str]) -> str:
        return "<tr>" + "".join(f"<{tag} {_CELL}>{cells[at]}</{tag}>" for at in filled) + "</tr>"

    lines = line("th", headings) + "".join(line("td", row) for row in rows)
    return f'<table style="border-collapse:collapse;font:inherit">{lines}</table>'


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _listed(values: Any, most: int = _MOST_NAMES) -> str:
    return ", ".join(map(_text, values[:most])) + (", …" if len(values) > most else "")


def _text(value: Any) -> str:
    """The user's text, cut short. A span for each dollar keeps MathJax from pairing them."""
    text = str(value)
    if len(text) > _MOST_CHARACTERS:
        text = text[: _MOST_CHARACTERS - 1] + "…"
    text = escape("".join(each if each.isprintable() else " " for each in text))
    return text.replace("$", "<span>$</span>").replace("\\", "<span>\\</span>")
