"""How a feature is computed from one or two columns, as a record that compiled code can follow."""

from collections.abc import Iterable
from enum import IntEnum

import numpy as np

from stagewise.data.table import Piece
from stagewise.runtime.arrays import Array, Record, record_type
from stagewise.runtime.jit import helper, kernel
from stagewise.runtime.tasks import Task
from stagewise.runtime.team import Team

_ROWS_PER_READ, _ROWS_PER_TASK = 65_536, 1024


class Operation(IntEnum):
    """On the columns x = `first` and y = `second`. Results are rounded to float32."""

    LOOKUP = 0  # lookups[start + 1 + x] for a category's code; lookups[start] if it is missing
    CYCLE = 1  # (x + a) mod b: the time of day or of the week
    SUM = 2  # (x - a)·c + (y - b)·d
    PRODUCT = 3  # (x - a)·c · (y - b)·d
    RATIO = 4  # (x - a)·c / ((y - b)·d)
    CALENDAR = 5  # b · month + day of the month, at the time x + a
    EXTRACT = 6  # the feature numbered a of extractors[start], whose first column is x
    REWIND = 7  # x - a, which past a is wound back by whole periods b to below 0, and c more


LEARNT = (Operation.LOOKUP, Operation.EXTRACT)  # from the training rows. Only these have a role


class Role(IntEnum):
    """What a lookup holds for each level, or what an extractor makes."""

    UNSTATED = 0
    INDICATOR = 1
    MEAN = 2  # with a > 0, the share of class a - 1
    FREQUENCY = 3
    RANK = 4  # in the order that the column declares
    LEVELS = 5  # a code below b ≤ 255, or NaN. Trees split these into sets
    LENGTH = 6
    WORD_FIT = 7
    WORD_MEANS = 8
    TOPIC = 9
    JOINT_COUNT = 10
    JOINT_MEAN = 11
    LINEAR_FIT = 12
    COMPONENT = 13


RECIPE = record_type(
    operation=np.int64,
    first=np.int64,
    second=np.int64,  # the same as `first`, for a feature of one column
    start=np.int64,
    a=np.float64,
    b=np.float64,
    c=np.float64,
    d=np.float64,
    role=np.int64,
)
DAY = 86_400.0
_ROLE_WORDS = {
    Role.UNSTATED: "level statistics",
    Role.INDICATOR: "indicators",
    Role.MEAN: "target means",
    Role.FREQUENCY: "frequency",
    Role.RANK: "declared order",
    Role.LEVELS: "sets of levels",
    Role.LENGTH: "length",
    Role.WORD_FIT: "fit to words",
    Role.WORD_MEANS: "target means of words",
    Role.TOPIC: "topics",
    Role.JOINT_COUNT: "combinations",
    Role.JOINT_MEAN: "combinations",
    Role.LINEAR_FIT: "linear fit",
    Role.COMPONENT: "components",
}


def recipe(operation: Operation, first: int, second: int | None = None, **fields: float) -> Array:
    """One element of `RECIPE`."""
    made = np.zeros(1, RECIPE)
    made["operation"], made["first"] = operation, first
    made["second"] = first if second is None else second
    for name, value in fields.items():
        made[name] = value
    return made


def join_recipes(recipes: Iterable[Array]) -> Array:
    return np.frombuffer(bytearray().join(each.tobytes() for each in recipes), RECIPE)


def in_words(made: Record) -> str:
    """What kind of feature a recipe makes."""
    if made["operation"] in LEARNT:
        return _ROLE_WORDS[made["role"]]
    if made["operation"] == Operation.CYCLE:
        return "time of " + {DAY: "day", 7 * DAY: "week"}.get(made["b"], "year")
    if made["operation"] == Operation.CALENDAR:
        return "month and day" if made["b"] else "day of month" + " a week later" * bool(made["a"])
    if made["operation"] == Operation.REWIND:
        return "earlier seasons for later dates"
    return "days between dates" if is_gap(made) else "pairs"


def is_gap(made: Record) -> bool:
    """Whether it is the days from the time y to the time x."""
    return (made["operation"], made["a"], made["c"]) == (Operation.SUM, 0, 1 / DAY)


def derive(recipes: Array, lookups: Array, table: Piece, team: Team) -> Array:
    """The recipes' values, as (rows, recipes)."""
    own, derived = recipes.copy(), np.empty((len(recipes), table.n_rows), np.float32)
    needed, positions = np.unique([recipes["first"], recipes["second"]], return_inverse=True)
    own["first"], own["second"] = positions.reshape(2, -1)
    for start in range(0, table.n_rows, _ROWS_PER_READ):
        rows = slice(start, min(start + _ROWS_PER_READ, table.n_rows))
        columns = table.block(needed, rows)
        team.run(
            _derive, -(-columns.shape[1] // _ROWS_PER_TASK), columns, own, lookups, start, derived
        )
    return derived.T


@helper
def _month_and_day(seconds: float) -> tuple[float, float]:
    """In the Gregorian calendar. Years are counted from 1 March, which puts the leap day last."""
    days = np.floor(seconds / DAY) + 719_468  # since 1 March of the year 0
    days -= np.floor(days / 146_097) * 146_097  # the calendar repeats after 400 years
    days -= min(np.floor(days / 36_524), 3) * 36_524  # whole centuries
    days -= np.floor(days / 1461) * 1461  # whole runs of four years
    days -= min(np.floor(days / 365), 3) * 365
    months = np.floor((5 * days + 2) / 153)  # their lengths repeat after five, or 153 days
    return months + (3 if months < 10 else -9), days - np.floor((153 * months + 2) / 5) + 1


@helper
def feature_value(made: Record, x: float, y: float, lookups: Array) -> np.float32:
    if made.operation == Operation.LOOKUP:
        return lookups[made.start + (np.int64(x) + 1 if x == x else 0)]
    if made.operation == Operation.EXTRACT:  # filled in afterwards
        return np.float32(np.nan)
    if made.operation == Operation.REWIND:
        since = x - made.a
        return np.float32(
            since - (np.ceil(since / made.b) + made.c) * made.b if since > 0 else since
        )
    if made.operation == Operation.CYCLE:
        return np.float32(x + made.a - np.floor((x + made.a) / made.b) * made.b)
    if made.operation == Operation.CALENDAR:
        month, day = _month_and_day(x + made.a)
        return np.float32(made.b * month + day)
    x, y = (x - made.a) * made.c, (y - made.b) * made.d
    if made.operation == Operation.SUM:
        return np.float32(x + y)
    return np.float32(x * y if made.operation == Operation.PRODUCT else x / y)


@Task
def _derive(
    index: int,
    worker: int,
    columns: Array,
    recipes: Array,
    lookups: Array,
    start: int,
    derived: Array,
) -> None:
    first = index * _ROWS_PER_TASK
    for number in range(len(recipes)):
        made, out = recipes[number], derived[number, start + first :]
        xs, ys = (
            columns[made.first, first : first + _ROWS_PER_TASK],
            columns[made.second, first:],
        )
        for row in range(len(xs)):
            out[row] = feature_value(made, xs[row], ys[row], lookups)


@kernel
def extend_rows(rows: Array, recipes: Array, lookups: Array, extended: Array) -> None:
    for row in range(len(rows)):
        out = extended[row]
        for column in range(rows.shape[1]):
            out[column] = rows[row, column]
        for number in range(len(recipes)):
            made = recipes[number]
            out[rows.shape[1] + number] = feature_value(
                made, out[made.first], out[made.second], lookups
            )
