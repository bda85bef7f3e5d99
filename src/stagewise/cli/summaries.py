"""What the commands say about data, models and metrics."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from stagewise.cli.labelled import Labelled
from stagewise.cli.terminal import print_table, remark
from stagewise.diagnostics.metrics import Metric


def column_kinds(X: Any, categorical: list[str]) -> dict[str, str]:
    def kind(name: str, dtype: pl.DataType) -> str:
        if name in categorical or not (
            dtype.is_numeric() or dtype.is_temporal() or dtype == pl.Boolean
        ):
            return "category"
        return (
            "time"
            if dtype in (pl.Date, pl.Datetime)
            else "duration"
            if dtype.is_temporal()
            else "number"
        )

    return (
        {name: kind(name, dtype) for name, dtype in X.schema.items()}
        if isinstance(X, pl.DataFrame)
        else {}
    )


def announce(
    path: Path, data: Labelled, task: str, target: str | None, kinds: dict[str, str]
) -> None:
    remark(f"Read {len(data.y):,} rows and {data.X.shape[1]:,} feature columns from {path}.")
    classes = f" into {len(set(data.y.tolist())):,} classes" if task == "classification" else ""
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
