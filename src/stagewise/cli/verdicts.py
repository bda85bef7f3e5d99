"""What `train` and `evaluate` say of how good a model is."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import polars as pl

from stagewise.cli.terminal import print_table, remark
from stagewise.diagnostics.deciles import by_decile
from stagewise.diagnostics.metrics import Scored, metrics_of, positive_class
from stagewise.diagnostics.thresholds import by_class, by_threshold
from stagewise.diagnostics.wording import in_words
from stagewise.estimators.internal import fitted_model
from stagewise.objectives.metrics import Metric

_ONLY_IN_JSON = (
    "share",
    "best_f1",
    "true_negatives",
    "false_negatives",
    "false_positives",
    "true_positives",
)
_TWO_LINES = {  # so that a table fits a terminal of 80 columns
    "average_precision": "average\nprecision",
    "best_threshold": "best f1\nat",
    "false_positive_rate": "false\npos. rate",
    "actual_rate": "actual\nrate",
    "expected_rate": "expected\nrate",
    "actual_over_expected": "actual /\nexpected",
}


class Verdict(NamedTuple):
    metrics: list[Metric]
    positive: int | None = None  # the position of the class to find
    label: Any = None  # and that class
    knows_offset: bool = False  # the baseline does
    tables: Mapping[str, pl.DataFrame] = {}

    @classmethod
    def on(cls, model: Any, rows: Scored | None, positive: str | None = None) -> Self:
        if rows is None:
            return cls([])
        at = positive_class(model, rows, positive)
        label = None if at is None else model.classes_.tolist()[at]
        return cls(metrics_of(model, rows, at), at, label, rows.offset is not None)

    def with_tables(self, model: Any, rows: Scored, thresholds: list[float] | None) -> Self:
        objective, tables = fitted_model(model).objective, {}
        if objective.task == "classification":
            tables["by_class"] = by_class(model, rows)
            tables["by_threshold"] = by_threshold(model, rows, self.positive, None, thresholds)
        if objective.log_link:
            tables["by_decile"] = by_decile(model, rows)
        return self._replace(tables=tables)

    def for_json(self) -> dict[str, Any]:
        figures = {own.name: {"model": own.model, "baseline": own.baseline} for own in self.metrics}
        positive = {} if self.positive is None else {"positive": self.label}
        tables = {name: table.to_dicts() for name, table in self.tables.items()}
        return {"metrics": figures, **positive, **tables}

    def print(self, heading: str) -> None:
        if not self.metrics:
            remark("No rows were held out, so there are no metrics; use `stagewise evaluate`.")
            return
        if self.positive is not None:
            remark(f"The positive class is {self.label!r}.")
        baseline = "offset and constant" if self.knows_offset else "constant baseline"
        print_table([heading, "model", baseline], (each[:3] for each in self.metrics))
        for table in self.tables.values():
            words = in_words(table.drop(_ONLY_IN_JSON, strict=False))
            headings = [_TWO_LINES.get(name, name) for name in words]
            print_table(headings, zip(*words.values(), strict=True))


def read_thresholds(model: Any, given: Sequence[str]) -> list[float] | None:
    """From the values of --thresholds."""
    if not given:
        return None
    if (task := fitted_model(model).objective.task) != "classification":
        raise ValueError(f"--thresholds needs a classifier, but this model is for {task}.")
    text = ",".join(given)
    cuts = pl.Series(text.split(",")).str.strip_chars().cast(pl.Float64, strict=False)
    if not cuts.is_between(0, 1).fill_null(False).all():
        raise ValueError(f"--thresholds takes numbers from 0 to 1, such as 0.2,0.5; got {text!r}.")
    return cuts.to_list()
