"""The learning curve as a small SVG, for notebooks: it needs no Matplotlib."""

import math
from typing import Any

import numpy as np

from stagewise.boosting.results import Result
from stagewise.boosting.settings import Settings
from stagewise.runtime.arrays import Array

_WIDTH, _HEIGHT = 380, 230
_LEFT, _RIGHT, _TOP, _BOTTOM = 66, 362, 42, 196  # the edges of the axes, in pixels
_MOST_POINTS = 300
_CURVES = (("train_loss", "training", "#1f77b4"), ("validation_loss", "validation", "#ff7f0e"))
_FAINT = 'stroke="currentColor" stroke-opacity="0.2"'


def loss_in_words(settings: Settings) -> str:
    if settings.objective.task == "ranking":
        return f"1 − NDCG@{settings.ndcg_at}"
    return "loss, summed over the targets" if settings.target_names else "loss"


def learning_curve(result: Result) -> str:
    """Empty if there is no loss to draw. Text and axes take the page's colour."""
    history, kept = result.history, result.model.n_rounds
    curves = [each for each in _CURVES if np.isfinite(history[each[0]]).any()]
    if not curves:
        return ""
    losses = np.concatenate([history[key] for key, _, _ in curves])
    low, high = _range(losses[np.isfinite(losses)])
    last = int(history["round"][-1])

    def across(rounds: Array | float) -> Any:
        return np.interp(rounds, (0, last), (_LEFT, _RIGHT))

    def down(values: Array | float) -> Any:
        return np.interp(values, (low, high), (_BOTTOM - 6, _TOP))

    parts = [_label(0, 12, loss_in_words(result.settings), "start")]
    for value, text in _ticks(low, high):
        parts.append(f'<path d="M{_LEFT} {down(value):.1f}H{_RIGHT}" {_FAINT}/>')
        parts.append(_label(_LEFT - 6, down(value) + 4, text, "end"))
    parts.append(f'<path d="M{_LEFT} {_BOTTOM}H{_RIGHT}" stroke="currentColor"/>')
    for value, _ in _ticks(0, last):
        if value.is_integer():
            parts.append(_label(across(value), _BOTTOM + 15, f"{value:,.0f}"))
    parts.append(_label((_LEFT + _RIGHT) / 2, _HEIGHT - 3, "round"))
    for position, (key, name, colour) in enumerate(curves):
        known = np.flatnonzero(np.isfinite(history[key]))
        shown = known[np.linspace(0, len(known) - 1, min(len(known), _MOST_POINTS)).astype(int)]
        parts.append(_line(across(history["round"][shown]), down(history[key][shown]), colour))
        at_kept = f" {history[key][kept - 1]:.4g}" if kept else ""
        parts.append(_label(_LEFT + 150 * position, 30, name + at_kept, "start", colour))
    if kept < last:
        dotted = 'stroke="currentColor" stroke-dasharray="2 3"'
        parts.append(f'<path d="M{across(kept):.1f} {_TOP}V{_BOTTOM}" {dotted}/>')
        parts.append(_label(across(kept) + 4, _TOP + 12, "kept", "start"))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" role="img" aria-label="Learning curve" '
        f'viewBox="0 0 {_WIDTH} {_HEIGHT}" width="{_WIDTH}" height="{_HEIGHT}" font-size="12" '
        f'style="max-width:100%">{"".join(parts)}</svg>'
    )


def _range(values: Array) -> tuple[float, float]:
    """From the least to the greatest, widened if they are as good as equal."""
    low, high = float(values.min()), float(values.max())
    if high - low > max(abs(high) * 1e-4, 1e-300):
        return low, high
    room = abs(high) / 10 if abs(high) > 1e-290 else 1.0
    return low - room if low < 0 else max(low - room, 0.0), high + room


def _ticks(low: float, high: float) -> list[tuple[float, str]]:
    """A few round numbers in the range, each with its text."""
    unit = 10.0 ** math.floor(math.log10((high - low) / 5))
    step = next(unit * each for each in (1, 2, 5, 10, 20) if (high - low) / (unit * each) <= 5)
    values = [step * each for each in range(math.ceil(low / step), math.floor(high / step) + 1)]
    return [(value, f"{value:.6g}".replace("e+", "e")) for value in values]


def _line(xs: Array, ys: Array, colour: str) -> str:
    if len(xs) == 1:
        return f'<circle cx="{xs[0]:.1f}" cy="{ys[0]:.1f}" r="3" fill="{colour}"/>'
    points = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(xs, ys, strict=True))
    return f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="1.8"/>'


def _label(
    x: float, y: float, text: str, anchor: str = "middle", colour: str = "currentColor"
) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" fill="{colour}">{text}</text>'
