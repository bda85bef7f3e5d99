"""What a split asks, in terms of the user's columns and categories."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from stagewise.boosting.results import Fitted
from stagewise.data.cells import Kind
from stagewise.data.fields import level_in_words
from stagewise.data.recipes import DAY, Operation, Role, is_gap
from stagewise.runtime.arrays import Array, Record

_CYCLE_NAMES = {DAY: "day", 7 * DAY: "week"}
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_MONTH_LENGTHS = (31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)
_LEVELS_SHOWN = 8
_EXTRACTED_NAMES = {
    Role.LENGTH: "word count",
    Role.WORD_FIT: "word score",
    Role.WORD_MEANS: "word target mean",
    Role.TOPIC: "topic",
    Role.JOINT_COUNT: "count",
    Role.JOINT_MEAN: "target mean",
    Role.LINEAR_FIT: "linear fit",
    Role.COMPONENT: "component",
}


class Condition(NamedTuple):
    """Each side's text is rounded and shortened for reading. The other fields are exact."""

    feature: str
    left: str
    right: str
    threshold: float | None
    categories: list[str] | None
    missing_left: bool


class _Scale(NamedTuple):
    """How to speak of a numeric feature."""

    name: str
    short_name: str
    bound: Callable[[float], str]


class Describer:
    def __init__(self, fitted: Fitted) -> None:
        self._schema, self._features = fitted.schema, fitted.features
        self._scales: dict[int, _Scale] = {}

    def conditions(self, splits: Array, level_sets: Array) -> list[Condition]:
        """One for each split. The arguments are laid out as in a `Tree`."""
        sets, found = iter(np.unpackbits(level_sets, axis=1, bitorder="little")), []
        fields = ["feature", "threshold", "missing_left", "by_levels"]
        for feature, threshold, missing_left, by_levels in splits[fields].tolist():
            if not self._is_lookup(feature):
                found.append(self._on_number(feature, threshold, missing_left))
                continue
            made = self._recipe(feature)
            n_slots = len(self._schema.fields[made["first"]].levels) + 1
            values = self._features.lookups[made["start"] :][:n_slots].astype(np.float64)
            if by_levels:
                left = next(sets)[np.fmax(values + 1, 0).astype(int)] == 1
            else:
                left = np.where(np.isnan(values), missing_left, values <= threshold)
            found.append(self._on_category(made, values, left))
        return found

    def _on_category(self, made: Record, values: Array, left: Array) -> Condition:
        """`values` and `left` have a slot for a missing level, and then one for each level."""
        name, field = self._schema.labels[made["first"]], self._schema.fields[made["first"]]
        inside, outside = (
            [field.levels[code] for code in np.flatnonzero(side[1:]).tolist()]
            for side in (left, ~left)
        )
        if not (inside and outside):
            texts = [
                f"{name} is {'present' if side else level_in_words(field, math.nan)}"
                for side in (inside, outside)
            ]
        elif made["role"] == Role.RANK and not np.isnan(values[1:]).any():
            texts = _sides(name, inside[values[1:][left[1:]].argmax()])
        else:
            texts = [among(name, inside, outside), among(name, outside, inside)]
        return Condition(name, texts[0], texts[1], None, inside, bool(left[0]))

    def _on_number(self, feature: int, threshold: float, missing_left: bool) -> Condition:
        if feature not in self._scales:
            self._scales[feature] = self._scale(feature)
        name, short_name, bound = self._scales[feature]
        if threshold == math.inf:
            texts = [f"{short_name} is present", f"{short_name} is missing"]
        else:
            texts = _sides(short_name, (bound if abs(threshold) < 1e15 else _number)(threshold))
        return Condition(name, texts[0], texts[1], threshold, None, missing_left)

    def _scale(self, feature: int) -> _Scale:
        x, y = (
            self._schema.labels[at] + ("[0]" if at in self._schema.embeddings else "")
            for at in self._features.sources[feature]
        )
        if feature < self._features.n_columns:
            is_time = self._schema.fields[feature].kind == Kind.TIME
            return _Scale(x, x, time_in_words if is_time else _number)
        made = self._recipe(feature)
        if made["operation"] == Operation.EXTRACT:
            name = self._extracted_name(feature)
            return _Scale(name, name, _number)
        if made["operation"] == Operation.CYCLE:
            cycle = _CYCLE_NAMES.get(made["b"], "year")
            name = f"seconds into the {cycle} of {x}"
            bound = {"day": _time_of_day, "week": _time_of_week}.get(cycle)
            return (
                _Scale(name, f"time of {cycle} of {x}", bound)
                if bound
                else _Scale(name, name, _number)
            )
        if made["operation"] == Operation.REWIND:
            name = f"seconds from {time_in_words(made['a'])} to {x}, wound back"
            return _Scale(name, f"{x}, wound back", lambda since: time_in_words(made["a"] + since))
        if is_gap(made):
            return _Scale(f"days from {y} to {x}", f"days from {y} to {x}", _number)
        if made["operation"] != Operation.CALENDAR:
            return _Scale(_formula(made, x, y, repr), _formula(made, x, y, _rounded), _number)
        if made["b"]:
            return _Scale(f"100·month + day of {x}", f"day of year of {x}", _day_of_year)
        name = f"day of month {'a week after' if made['a'] else 'of'} {x}"
        return _Scale(name, name, lambda day: str(math.floor(day)))

    def _extracted_name(self, feature: int) -> str:
        """Several of one role, as for several classes, are numbered."""
        made, features = self._recipe(feature), self._features
        alike = features.recipes[features.extracted[made["start"]]]["role"] == made["role"]
        number = f" {alike[: int(made['a']) + 1].sum()}" if alike.sum() > 1 else ""
        columns = " × ".join(self._schema.labels[at] for at in features.columns_of(feature))
        return f"{_EXTRACTED_NAMES[made['role']]}{number} of {columns}"

    def _is_lookup(self, feature: int) -> bool:
        is_derived = feature >= self._features.n_columns
        return is_derived and self._recipe(feature)["operation"] == Operation.LOOKUP

    def _recipe(self, feature: int) -> Record:
        return self._features.recipes[feature - self._features.n_columns]


def time_in_words(seconds: float) -> str:
    """On the clock that the seconds are counted on."""
    return str(np.datetime64(math.floor(seconds), "s"))


def _time_of_day(seconds: float) -> str:
    return time_in_words(seconds).partition("T")[2]


def _time_of_week(seconds: float) -> str:
    return f"{_WEEKDAYS[min(int(seconds // DAY), 6)]} {_time_of_day(seconds)}"


def _day_of_year(bound: float) -> str:
    """The last date whose 100·month + day is within the bound."""
    month, day = divmod(math.floor(bound) - 101, 100)
    return f"{min(day + 1, _MONTH_LENGTHS[month])} {_MONTHS[month]}"


def _number(value: float) -> str:
    return f"{value:.1f}".removesuffix(".0") if 1e5 <= abs(value) < 1e15 else f"{value:.6g}"


def _rounded(value: float) -> str:
    return f"{value:.4g}"


def _sides(name: str, bound: str) -> list[str]:
    return [f"{name} ≤ {bound}", f"{name} > {bound}"]


def among(name: str, levels: list[str], others: list[str]) -> str:
    """A side is named by its own levels, unless they are too many and the other side's are few."""
    if len(levels) > _LEVELS_SHOWN >= len(others):
        return f"{name} is other than {_listed(others)}"
    return f"{name} is {_listed(levels)}" if len(levels) == 1 else f"{name} in {_listed(levels)}"


def _listed(levels: list[str]) -> str:
    shown = [level or "(missing)" for level in levels[:_LEVELS_SHOWN]]
    if n_more := len(levels) - len(shown):
        shown.append(f"… {n_more:,} more")
    return shown[0] if len(shown) == 1 else f"{{{', '.join(shown)}}}"


def _formula(pair: Record, x: str, y: str, write: Callable[[float], str]) -> str:
    def scaled(name: str, centre: float, scale: float) -> str:
        shifted = f"({name} {'−' if centre > 0 else '+'} {write(abs(centre))})" if centre else name
        return f"({write(scale)}·{shifted})"

    a, b, c, d = (float(pair[name]) for name in "abcd")
    symbol = {Operation.SUM: "+", Operation.PRODUCT: "×", Operation.RATIO: "/"}[pair["operation"]]
    if symbol == "+" and d < 0:
        symbol, d = "−", -d
    return f"{scaled(x, a, c)} {symbol} {scaled(y, b, d)}"
