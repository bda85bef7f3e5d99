"""What the commands say about data and models."""

from typing import Any

import numpy as np
import polars as pl

from stagewise.cli.columns import CATEGORY
from stagewise.cli.files.table import noted_targets
from stagewise.cli.reading import Lesson
from stagewise.cli.terminal import print_table, remark
from stagewise.data.spill import Spill
from stagewise.data.words import is_text
from stagewise.estimators.internal import fitted_model
from stagewise.explain.columns import Column, columns


def announce(source: str, lesson: Lesson, task: str, text_features: Any) -> None:
    remark(
        f"Read {lesson.n_rows:,} rows and {lesson.data.X.shape[1]:,} feature columns from {source}."
    )
    targets = ", ".join(map(repr, noted_targets(lesson.notes)))
    remark(f"Task: {task}{targets and f' of {targets}'}{_detail(lesson, task)} (--task overrides).")
    kinds = {
        name: "text" if _is_text(lesson, name, text_features) else kind
        for name, kind in lesson.kinds.items()
    }
    for kind in dict.fromkeys(kinds.values()):
        remark(f"  {kind}: {', '.join(name for name, own in kinds.items() if own == kind)}")


def _detail(lesson: Lesson, task: str) -> str:
    if task == "survival":
        return f" until {lesson.notes['event']!r}"
    if task == "ranking":
        assert lesson.data.groups is not None
        return f" within {len(set(lesson.data.groups.tolist())):,} queries"
    if task == "regression":
        return ""
    if lesson.data.has_several_columns:
        return " as labels of 0 or 1"
    return f" into {len(lesson.labels):,} classes"


def _is_text(lesson: Lesson, name: str, text_features: Any) -> bool:
    """As `fit` will find. Rows on a cluster are not read just to tell."""
    if text_features != "auto":
        return name in text_features
    X = lesson.data.X
    if lesson.kinds[name] != CATEGORY or not isinstance(X, pl.DataFrame | Spill):
        return False
    cells = X[name].alias("cell").drop_nulls()
    return cells.dtype in (pl.String, pl.Categorical) and is_text(dict(cells.value_counts().rows()))


def facts(estimator: Any) -> dict[str, Any]:
    model = fitted_model(estimator)
    fitted = model.fitted
    described = zip(columns(fitted), estimator.feature_importances_.tolist(), strict=True)
    return {
        "estimator": type(estimator).__name__,
        "task": fitted.result.settings.objective.task,
        "target": model.notes.get("target") or list(model.settings.target_names) or None,
        **{role: model.notes[role] for role in ("event", "group") if role in model.notes},
        "classes": fitted.classes.tolist(),
        "rounds": estimator.n_estimators_,
        "trees": model.forest("inspect").n_trees,
        "stop_reason": estimator.stop_reason_,
        "parameters": estimator.params_,
        "columns": [
            {"name": column.name, "type": column.kind}
            | {key: getattr(column, key) for key in ("text", "zone", "features", "used", "note")}
            | {"levels": column.levels or 0, "importance": share}
            for column, share in described
        ],
    }


def print_columns(estimator: Any, top: int | None = None) -> None:
    """Every column, by importance. Columns without names may be millions, so `top` limits those."""
    fitted, shares = fitted_model(estimator).fitted, estimator.feature_importances_
    described = list(columns(fitted))
    shown = np.argsort(-shares, kind="stable")[: None if fitted.schema.names else top]
    print_table(
        ["column", "read as", "made from it", "importance", "note"],
        (_row(described[at], shares[at]) for at in shown),
    )
    if len(shown) < len(described):
        remark(f"`stagewise inspect` lists all {len(described):,} columns.")


def _row(column: Column, share: float) -> tuple[str, ...]:
    reading = [f"{column.kind} from text" if column.text else column.kind]
    reading += [each for each in (column.text, column.zone) if each and each != "plain"]
    if column.levels or column.kind == "category":
        reading.append("1 level" if column.levels == 1 else f"{column.levels:,} levels")
    made = ", ".join(column.features)
    return column.name, ", ".join(reading), made, f"{share:.1%}", column.note or ""
