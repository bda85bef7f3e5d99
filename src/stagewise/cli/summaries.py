"""What the commands say about data, models and metrics."""

from typing import Any

import numpy as np

from stagewise.cli.reading import Lesson
from stagewise.cli.terminal import print_table, remark
from stagewise.diagnostics.metrics import Metric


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
    fitted = estimator._server.fitted
    columns = zip(
        fitted.schema.labels,
        fitted.schema.fields,
        estimator.feature_importances_.tolist(),
        strict=True,
    )
    return {
        "estimator": type(estimator).__name__,
        "task": "classification" if len(fitted.classes) else "regression",
        "target": estimator._notes.get("target"),
        "classes": fitted.classes.tolist(),
        "rounds": estimator.n_estimators_,
        "trees": fitted.result.model.n_trees,
        "stop_reason": estimator.stop_reason_,
        "parameters": estimator.params_,
        "columns": [
            {
                "name": name,
                "type": field.kind.value,
                "levels": len(field.levels),
                "importance": share,
            }
            for name, field, share in columns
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
    schema, shares = estimator._server.fitted.schema, estimator.feature_importances_
    rows = (
        (schema.labels[at], schema.fields[at].kind, f"{shares[at]:.1%}")
        for at in np.argsort(-shares, kind="stable")[:top]
    )
    print_table(["top feature" if top else "column", "type", "importance"], rows)
