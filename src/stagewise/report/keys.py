"""What a row is known by, so that a reader can find it again."""

from collections.abc import Mapping
from typing import Any

import narwhals as nw

from stagewise.data.cells import is_missing
from stagewise.explain.columns import IDENTIFIER_NOTE, columns
from stagewise.report.subject import Subject
from stagewise.runtime.arrays import Array


def read_keys(keys: Any, n_rows: int) -> dict[str, Any] | None:
    """The argument `keys`, as columns by their headings."""
    if keys is None:
        return None
    if isinstance(keys, Mapping):
        found = {str(name): cells for name, cells in keys.items()}
    elif hasattr(keys, "columns"):
        frame = nw.from_native(keys, eager_only=True)
        found = {str(name): frame.get_column(name).to_native() for name in frame.columns}
    else:
        found = {str(getattr(keys, "name", None) or "Key"): keys}
    for cells in found.values():
        if isinstance(cells, str) or not hasattr(cells, "__len__") or len(cells) != n_rows:
            raise ValueError(f"keys must have a value for each of the {n_rows:,} rows of X.")
    return found


def keys_of_rows(subject: Subject, rows: Array) -> dict[str, list[str]]:
    """The given keys, or a frame's index, or numbers. Then any identifier among the columns."""
    keys = subject.keys or _index(subject.X) or {"Row": range(1, len(subject.rows.y) + 1)}
    return {
        name: [_in_words(getattr(cells, "iloc", cells)[row]) for row in rows.tolist()]
        for name, cells in (keys | _identifier(subject)).items()
    }


def _index(X: Any) -> dict[str, Any]:
    if not nw.dependencies.is_pandas_dataframe(X):
        return {}
    index = X.index
    unnamed = [f"Index {at}" for at in range(index.nlevels)] if index.nlevels > 1 else ["Index"]
    return {
        str(name or unnamed[at]): index.get_level_values(at) for at, name in enumerate(index.names)
    }


def _identifier(subject: Subject) -> dict[str, Any]:
    """The first column that the model set aside as one, if `X` is a frame."""
    fitted = subject.trained.fitted
    frame = nw.from_native(subject.X, pass_through=True) if fitted.schema.names else None
    if not isinstance(frame, nw.DataFrame):
        return {}
    found = (each.name for each in columns(fitted) if each.note == IDENTIFIER_NOTE)
    name = next((each for each in found if each in frame.columns), None)
    return {} if name is None else {name: frame.get_column(name).to_native()}


def _in_words(key: Any) -> str:
    """As it would be searched for, so a number has no commas."""
    key = key.as_py() if hasattr(key, "as_py") else key  # Arrow's
    if is_missing(key):
        return "missing"
    return str(key).removesuffix(".0") if isinstance(key, float) else str(key)
