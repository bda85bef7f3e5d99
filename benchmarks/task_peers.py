"""The peers of `tasks.py`: at their defaults, and with the settings of `peers.py`."""

import importlib

import measure
import numpy as np
import pandas as pd
import peers
from peers import THREADS

from stagewise.objectives.concordance import concordance
from stagewise.objectives.ndcg import Queries

N_FEATURES, N_TARGETS, QUERY_ROWS, TEST_ROWS = 28, 20, 100, 20_000
SIZES = {
    "ranking": (5000, 500_000),
    "cox": (5000, 500_000),
    "aft": (5000, 500_000),
    "targets": (5000, 100_000),
    "labels": (5000, 100_000),
    "normal": (5000, 500_000),
}


def _catboost_ranker(X, y):
    from catboost import CatBoostRanker

    model = CatBoostRanker(thread_count=THREADS, verbose=False, allow_writing_files=False)
    return model.fit(X, y["target"], group_id=pd.factorize(y["query"])[0]).predict


def _lightgbm_ranker(X, y):
    from lightgbm import LGBMRanker

    sizes = np.bincount(pd.factorize(y["query"])[0])
    return LGBMRanker(n_jobs=THREADS, verbose=-1).fit(X, y["target"], group=sizes).predict


def _xgboost_ranker(X, y):
    from xgboost import XGBRanker

    return XGBRanker(n_jobs=THREADS).fit(X, y["target"], qid=pd.factorize(y["query"])[0]).predict


def _scikit_survival(module, name, **parameters):
    def fit(X, y):
        known = pd.get_dummies(X, dtype=float)

        def standardised(rows):
            return ((pd.get_dummies(rows, dtype=float) - known.mean()) / known.std()).fillna(0)

        model = getattr(importlib.import_module(f"sksurv.{module}"), name)(**parameters)
        model.fit(standardised(X), np.rec.fromarrays([y["event"] > 0, y["time"]]))
        return lambda rows: model.predict(standardised(rows))

    return fit


DEFAULTS = {  # each fits, and returns a function that predicts
    "ranking": {
        "catboost": _catboost_ranker,
        "lightgbm": _lightgbm_ranker,
        "xgboost": _xgboost_ranker,
    },
    "survival": {
        "ridge_cox": _scikit_survival("linear_model", "CoxPHSurvivalAnalysis", alpha=1),
        "sksurv_boosting": _scikit_survival("ensemble", "GradientBoostingSurvivalAnalysis"),
    },
}


def conformalised_quantiles(X, y, X_test, ends):
    """LightGBM's two quantiles, moved apart as a held-out quarter of the rows asks."""
    from lightgbm import LGBMRegressor

    held = np.random.default_rng(0).random(len(y)) < 0.25
    low, high = (
        LGBMRegressor(objective="quantile", alpha=end, n_jobs=THREADS, verbose=-1).fit(
            X[~held], y[~held]
        )
        for end in ends
    )
    excess = np.sort(np.maximum(low.predict(X[held]) - y[held], y[held] - high.predict(X[held])))
    margin = excess[int(np.ceil((len(excess) + 1) * (ends[1] - ends[0]))) - 1]
    return low.predict(X_test) - margin, high.predict(X_test) + margin


def generated(task, n_rows, seed):
    """X and y. Lifetimes are (rows, 2), and a query is `QUERY_ROWS` consecutive rows."""
    random = np.random.default_rng(seed)
    X = random.standard_normal((n_rows, N_FEATURES), dtype=np.float32)
    parts = np.c_[X[:, 0] * X[:, 1], np.sin(2 * X[:, 2]), X[:, 3:9] / 2].astype(float)
    signal, noise = parts.sum(axis=1), random.normal(size=n_rows)
    if task == "ranking":
        return X, np.digitize(signal + noise, [0, 1.5, 3, 4.5])
    if task == "normal":
        return X, signal + noise * np.exp(X[:, 9] / 2)
    if task in ("cox", "aft"):
        times, ends = random.exponential(np.exp(-signal / 2)), random.exponential(2, n_rows)
        return X, np.c_[np.minimum(times, ends), times <= ends]
    mixed = parts @ np.random.default_rng(0).normal(size=(parts.shape[1], N_TARGETS))
    mixed += random.normal(size=mixed.shape)
    return X, mixed if task == "targets" else (mixed > 1).astype(int)


def libraries_for(task):
    """LightGBM has no survival loss, and only hessboost fits a distribution."""
    others = {
        "ranking": ["lightgbm", "xgboost"],
        "cox": ["xgboost"],
        "aft": ["xgboost"],
        "normal": [],
    }
    several = ["lightgbm", "xgboost", "xgboost-shared", "hessboost-shared"]
    return ["stagewise", "hessboost", *others.get(task, several)]


def _stagewise(task, X, y):
    import stagewise

    settings = peers.stagewise(peers.Shape(0)).get_params()
    del settings["loss"], settings["quantile"], settings["huber_delta"], settings["tweedie_power"]
    if task == "ranking":
        queries = np.arange(len(y)) // QUERY_ROWS
        return stagewise.GradientBoostingRanker(**settings).fit(X, y, groups=queries).predict
    if task in ("cox", "aft"):
        model = stagewise.GradientBoostingSurvival(loss=task, **settings)
        return model.fit(X, {"time": y[:, 0], "event": y[:, 1]}).predict
    if task == "labels":
        return stagewise.GradientBoostingClassifier(**settings).fit(X, y).predict_proba
    loss = "normal" if task == "normal" else "squared_error"
    return stagewise.GradientBoostingRegressor(loss=loss, **settings).fit(X, y).predict


def _lightgbm(task, X, y):
    """It has a model for each target."""
    from lightgbm import LGBMRanker

    if task == "ranking":
        model = LGBMRanker(**peers.lightgbm(peers.Shape(0)).get_params())
        return model.fit(X, y, group=[QUERY_ROWS] * (len(y) // QUERY_ROWS)).predict
    objective = "binary" if task == "labels" else "l2"
    models = [peers.lightgbm(peers.Shape(0), objective=objective).fit(X, own) for own in y.T]
    return lambda rows: np.transpose([model.predict(rows) for model in models])


def _like_xgboost(library, task, X, y):
    name, _, shared = library.partition("-")
    module, settings = importlib.import_module(name), peers.xgboost_settings(peers.Shape(0))
    rounds, settings["nthread"] = settings.pop("n_estimators"), settings.pop("n_jobs")
    settings["objective"] = {
        "ranking": "rank:ndcg",
        "targets": "reg:squarederror",
        "labels": "binary:logistic",
        "normal": "dist:normal",
    }.get(task, f"survival:{task}")
    if shared:
        settings["multi_strategy"] = "multi_output_tree"
    labels = {"label": y}
    if task == "ranking":
        labels["group"] = [QUERY_ROWS] * (len(y) // QUERY_ROWS)
    elif task == "cox":
        labels = {"label": np.where(y[:, 1], y[:, 0], -y[:, 0])}
    elif task == "aft":
        labels = {
            "label_lower_bound": y[:, 0],
            "label_upper_bound": np.where(y[:, 1], y[:, 0], np.inf),
        }
        settings["aft_loss_distribution"] = "logistic"
    model = module.train(settings, module.DMatrix(X, **labels), rounds)
    return lambda rows: model.predict(module.DMatrix(rows)) * (-1 if task == "aft" else 1)


def race(library, task, n_rows):
    """The seconds of a fit, and its figure on new rows."""
    (X, y), (X_test, y_test) = generated(task, n_rows, 0), generated(task, TEST_ROWS, 1)
    own = {"stagewise": _stagewise, "lightgbm": _lightgbm}
    fit = own.get(library, lambda *arguments: _like_xgboost(library, *arguments))
    fit(task, X[:5000], y[:5000])  # loads what it needs
    models = []
    taken = measure.seconds(lambda: models.append(fit(task, X, y)))
    return taken, _figure(task, y_test, np.asarray(models[-1](X_test), float))


def _figure(task, y, predicted):
    if task == "ranking":
        return {
            "NDCG@10": Queries(np.c_[y, np.arange(len(y)) // QUERY_ROWS], None).ndcg(predicted, 10)
        }
    if task in ("cox", "aft"):
        return {"C": concordance(y, predicted, None)}
    if task == "labels":
        return {"log loss": -np.log(np.where(y, predicted, 1 - predicted)).mean()}
    means = predicted.reshape(len(y), -1)[:, 0] if task == "normal" else predicted
    return {"RMSE": np.sqrt(np.square(y - means).mean())}
