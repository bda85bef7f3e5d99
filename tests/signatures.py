"""What a type checker sees through the decorators. `mypy` checks this file, and nothing runs it.

In strict mode an `ignore` that is not needed is an error, so each marks a call that is refused.
"""

from pathlib import Path
from typing import assert_type

from stagewise import AdaBoostClassifier, GradientBoostingClassifier, GradientBoostingRegressor
from stagewise.cli import main
from stagewise.cli.options import Reading
from stagewise.runtime.arrays import Array


def constructors() -> None:
    assert_type(GradientBoostingRegressor(max_depth=3, quantile=0.5).max_depth, int | str | None)
    assert_type(AdaBoostClassifier(None, class_weight="balanced").n_estimators, int)
    GradientBoostingRegressor(class_weight="balanced")  # type: ignore[call-arg]
    GradientBoostingClassifier(min_samples_leaf="many")  # type: ignore[arg-type]


def methods(model: GradientBoostingClassifier, X: Array) -> None:
    assert_type(model.fit(X, X), GradientBoostingClassifier)
    assert_type(model.predict_proba(X, offset=0), Array)
    model.shap_values(X, offset=0)  # type: ignore[call-arg]


def commands() -> None:
    main.evaluate(Path("model"), Path("data"), Reading())
    main.evaluate(Path("model"), Path("data"), "reading")  # type: ignore[arg-type]
