"""What to tell someone who has used a name, or a value, from the table."""

import inspect
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from stagewise.estimators.foreign.table import Row, find, find_value
from stagewise.estimators.parameters import GROUPS
from stagewise.estimators.parameters.domains import Choices, is_allowed

_LONGEST_VALUE = 60  # characters that a message repeats
_SHARES_OR_COUNTS = ("max_features", "max_features_per_tree")  # elsewhere, always shares
ANY_VALUE: Any = ...


def listed(heading: str, lines: Sequence[str]) -> str:
    return "\n".join([heading, *(f"- {line}" for line in lines)])


def for_rows(name: str, rows: Sequence[Row], value: Any = ANY_VALUE) -> str:
    """Where libraries mean different things by the name, each meaning is given."""
    if len(rows) == 1:
        return for_row(rows[0], value)
    return " ".join(
        f"As in {' and '.join(row.peers_with(name))}: {_lowered(for_row(row, value))}"
        for row in rows
    )


def for_row(row: Row, value: Any = ANY_VALUE) -> str:
    use = row.use.replace("VALUE", _shown(value))
    if use == row.parameter and value is not ANY_VALUE:
        if use == "metrics":
            return _for_metrics(value, row.note)
        if translated := for_value(use, value):
            return translated
        if use in _SHARES_OR_COUNTS and type(value) is int and value == 1:
            return _sentences(f"{use}=1.0", "The integer 1 would mean one feature.")
        use = f"{use}={_shown(value) if is_allowed(value, _allowed(use)) else '...'}"
    return _sentences(use, row.note)


def for_value(parameter: str, value: Any) -> str:
    """Nothing, unless the value is another library's and not ours."""
    if parameter == "metrics":
        return _for_metrics(value) if any(map(_foreign_metric, _items(value))) else ""
    if parameter == "loss" and inspect.isfunction(value):
        return for_rows("obj", find("obj", "parameter"))
    if (row := find_value(parameter, value)) is None:
        return ""
    if row.section != "metric":
        return "" if is_allowed(value, _allowed(parameter)) else _sentences(row.use, row.note)
    return "" if value == row.scoring else _sentences(f'scoring="{row.scoring}"', row.note)


def for_attribute(name: str) -> str:
    return for_rows(name, rows) if (rows := find(name, "attribute")) else ""


def for_module(name: str) -> str:
    return for_rows(name, rows) if (rows := find(name, "module", "callback")) else ""


def _for_metrics(value: Any, note: str = "") -> str:
    """With the whole list in our words."""
    ours, notes, scorings = [], [], []
    for each in _items(value):
        row = find_value("metrics", each)
        if row is None:
            ours.append(_shown(each))
            continue
        cutoff = re.fullmatch(r"\w+(?:@|:top=)(\d+)", each)
        name = f"ndcg_{cutoff[1]}" if cutoff and row.metric.startswith("ndcg") else row.metric
        ours += [_shown(name)] if name else []
        notes.append(row.note)
        scorings.append(row.scoring)
    if ours and note:
        example = f', such as "{scorings[-1]}"' if scorings and scorings[-1] != "loss" else ""
        notes.append(f"{note.removesuffix('.')}{example}.")
    use = f"metrics=[{', '.join(dict.fromkeys(ours))}]" if ours else ""
    return _sentences(use, *dict.fromkeys(notes))


def _foreign_metric(name: Any) -> bool:
    row = find_value("metrics", name)
    return row is not None and name != row.metric


def _items(value: Any) -> list[Any]:
    if isinstance(value, Mapping):
        return list(value.values())
    if isinstance(value, str):
        return value.split(",")
    return list(value) if isinstance(value, Collection) else [value]


def _allowed(parameter: str) -> Choices:
    """By any of our estimators."""
    declared = (group.parameters[parameter] for group in GROUPS if parameter in group.parameters)
    return tuple(choice for each in declared for choice in each.allowed)


def _shown(value: Any) -> str:
    is_plain = value is None or isinstance(value, str | int | float | list | tuple | dict)
    text = f'"{value}"' if isinstance(value, str) else repr(value) if is_plain else "..."
    return text if len(text) <= _LONGEST_VALUE and text.isprintable() else "..."


def _sentences(use: str, *notes: str) -> str:
    return " ".join(filter(None, [use and f"Use `{use}`.", *notes]))


def _lowered(sentence: str) -> str:
    return sentence[:1].lower() + sentence[1:]
