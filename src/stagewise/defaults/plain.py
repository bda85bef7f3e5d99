"""The settings of a single run, for parameters left at "auto"."""

from typing import Any

from stagewise.boosting.settings import Settings

PATIENCE = 20


def plain_settings(given: dict[str, Any], n_features: int) -> Settings:
    """`given` holds the fields of `Settings`, of which any may be "auto"."""
    usual = {
        "n_estimators": 1000,
        "learning_rate": 0.1,
        "max_depth": None if given["max_leaf_nodes"] else 6,
        "subsample": 1.0,
        "max_features": n_features,
        "max_bins": 255,
        "multiclass": "shared",
        "l2_regularization": 1.0,
        "min_child_weight": 1e-3,
        "max_delta_step": 4.0 if given["loss"] == "log_loss" else None,
        "n_iter_no_change": PATIENCE,
    }
    chosen = {name: value for name, value in usual.items() if given.get(name) == "auto"}
    return Settings(**given | chosen)
