"""What the commands say about data, models and metrics."""

from typing import Any

import numpy as np

from stagewise.cli.reading import Lesson
from stagewise.cli.terminal import print_table, remark
from stagewise.estimators.internal import fitted_model
from stagewise.explain.columns import Column, columns
from stagewise.objectives.metrics import Metric


def announce(source: str, lesson: Lesson, task: str) -> None:
    kinds, target = lesson.kinds, lesson.notes.get("target")
    remark(
        f"Read {lesson.n_rows:,} rows and {lesson.data.X.shape[1]:,} feature columns from {source}."
    )
    classes = f" into {len(lesson.labels):,} classes" if task == "classification" else ""
    remark(f"Task: {task}{f' of {target!r}' if target else ''}{classes} (--task overrides).")
    for kind in dict.fromkeys(kinds.values()):
        remark(f"  {kind}: {', '.join(name for name, own in kinds.items() if own == kind)}")


def facts(estimator: Any) -> dict[str, Any]:
    model = fitted_model(estimator)
    fitted = model.fitted
    described = zip(columns(fitted), estimator.feature_importances_.tolist(), strict=True)
    return {
        "estimator": type(estimator).__name__,
        "task": fitted.result.settings.objective.task,
        "target": model.notes.get("target"),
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


def by_name(metrics: list[Metric]) -> dict[str, dict[str, float]]:
    return {each.name: {"model": each.model, "baseline": each.baseline} for each in metrics}


def print_metrics(metrics: list[Metric], heading: str) -> None:
    if metrics:
        print_table([heading, "model", "constant baseline"], (each[:3] for each in metrics))
    else:
        remark("No rows were held out, so there are no metrics; use `stagewise evaluate`.")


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
