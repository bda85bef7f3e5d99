"""Every library with the same settings: rate 0.1, 255 bins, λ = 1, no sampling, 2 threads.

A leaf needs one row and a Hessian of 1, where the library has such a limit.
"""

from typing import NamedTuple

THREADS = 2


class Shape(NamedTuple):
    n_classes: int
    rounds: int = 100
    leaves: int | None = None  # grown best-first
    depth: int | None = 6


def stagewise(shape, **changes):
    import stagewise

    settings = {
        "n_estimators": shape.rounds,
        "learning_rate": 0.1,
        "max_depth": shape.depth,
        "max_leaf_nodes": shape.leaves,
        "max_bins": 255,
        "l2_regularization": 1,
        "min_child_weight": 1,
        "max_delta_step": None,
        "subsample": 1.0,
        "max_features": 1.0,
        "n_jobs": THREADS,
    }
    if shape.n_classes:
        return stagewise.GradientBoostingClassifier(
            **settings | {"multiclass": "per_class"} | changes
        )
    return stagewise.GradientBoostingRegressor(**settings | changes)


def lightgbm(shape, **changes):
    import lightgbm

    return (lightgbm.LGBMClassifier if shape.n_classes else lightgbm.LGBMRegressor)(
        n_estimators=shape.rounds,
        learning_rate=0.1,
        max_depth=shape.depth or -1,
        num_leaves=shape.leaves or 2**shape.depth,
        max_bin=255,
        reg_lambda=1,
        min_child_weight=1,
        min_child_samples=1,
        n_jobs=THREADS,
        verbose=-1,
    ).set_params(**changes)


def lightgbm_quantised(shape):
    return lightgbm(shape, use_quantized_grad=True)


def xgboost_settings(shape):
    return {
        "n_estimators": shape.rounds,
        "learning_rate": 0.1,
        "max_depth": shape.depth or 0,
        "max_leaves": shape.leaves or 0,
        "grow_policy": "lossguide" if shape.leaves else "depthwise",
        "max_bin": 255,
        "reg_lambda": 1,
        "min_child_weight": 1,
        "n_jobs": THREADS,
    }


def xgboost(shape, **changes):
    import xgboost

    kind = xgboost.XGBClassifier if shape.n_classes else xgboost.XGBRegressor
    return kind(**xgboost_settings(shape) | changes, enable_categorical=True)


def hessboost(shape):
    from hessboost import sklearn

    kind = sklearn.HessboostClassifier if shape.n_classes else sklearn.HessboostRegressor
    return kind(**xgboost_settings(shape))


def catboost(shape):
    import catboost

    best_first = {"grow_policy": "Lossguide", "max_leaves": shape.leaves} if shape.leaves else {}
    return (catboost.CatBoostClassifier if shape.n_classes else catboost.CatBoostRegressor)(
        iterations=shape.rounds,
        learning_rate=0.1,
        depth=shape.depth or 16,
        border_count=254,
        l2_leaf_reg=1,
        bootstrap_type="No",
        boosting_type="Plain",
        leaf_estimation_iterations=1,
        thread_count=THREADS,
        verbose=False,
        allow_writing_files=False,
        **best_first,
    )


def scikit_learn(shape):
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    return (HistGradientBoostingClassifier if shape.n_classes else HistGradientBoostingRegressor)(
        max_iter=shape.rounds,
        learning_rate=0.1,
        max_depth=shape.depth,
        max_leaf_nodes=shape.leaves,
        l2_regularization=1,
        min_samples_leaf=1,
        early_stopping=False,
    )


def bonsai(shape):
    import bonsai

    return (bonsai.BonsaiClassifier if shape.n_classes else bonsai.BonsaiRegressor)(
        n_iters=shape.rounds,
        learning_rate=0.1,
        max_depth=shape.depth or 64,
        max_leaves=shape.leaves or 2**shape.depth,
        grower="leafwise" if shape.leaves else "depthwise",
        max_bin=255,
        n_threads=THREADS,
        params={"tree.min_data_in_leaf": 1},
    )


LIBRARIES = {
    "stagewise": stagewise,
    "lightgbm": lightgbm,
    "lightgbm-quantised": lightgbm_quantised,
    "xgboost": xgboost,
    "catboost": catboost,
    "scikit-learn": scikit_learn,
    "bonsai-gbt": bonsai,
    "hessboost": hessboost,
}
TAKE_SPARSE = ("stagewise", "lightgbm", "lightgbm-quantised", "xgboost", "catboost", "hessboost")
