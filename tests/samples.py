"""Small tables and settings that many tests share."""

import numpy as np
import pandas as pd
from hypothesis import strategies as st

import stagewise

TEXTBOOK = {
    "init": "zero",
    "criterion": "squared_error",
    "learning_rate": 1.0,
    "l2_regularization": 0.0,
    "min_child_weight": 0.0,
    "min_samples_leaf": 1,
    "max_delta_step": None,
    "subsample": 1.0,
    "max_features": 1.0,
    "early_stopping": False,
}
STUMP = TEXTBOOK | {"init": "prior", "n_estimators": 1, "max_depth": 1}


def column(*values):
    return np.array(values, float)[:, None]


def pairs():
    y = np.arange(40) % 2
    return y[:, None].astype(float), y


def regression(n_rows=300, n_features=5, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, n_features))
    return X, X[:, 0] * X[:, 1] + np.sin(2 * X[:, -1]) + X[:, 0] + random.normal(0, 0.5, n_rows)


def classification(n_rows=300, n_features=5, n_classes=2, seed=0):
    X, signal = regression(n_rows, n_features, seed)
    return X, np.digitize(signal, np.quantile(signal, np.arange(1, n_classes) / n_classes))


ANY_CLASSES = st.integers(2, 5)


@st.composite
def problems(draw, n_classes=ANY_CLASSES):
    """Tables with repeated values and gaps; labels, or values for 0 classes; uneven weights."""
    random = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    n_rows, n_features, classes = (
        draw(st.integers(12, 70)),
        draw(st.integers(1, 5)),
        draw(n_classes),
    )
    X = random.integers(0, draw(st.sampled_from([3, 10, 1000])), (n_rows, n_features)).astype(float)
    X[random.random(X.shape) < draw(st.sampled_from([0, 0, 0.2]))] = np.nan
    y = random.permutation(n_rows) % classes if classes else random.normal(size=n_rows)
    weights = random.uniform(1, 3, n_rows) if draw(st.booleans()) else np.ones(n_rows)
    return X, y, weights


def customers(n_rows=600, seed=0):
    """A frame of mixed types, and a signal that depends on each of its columns."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": random.uniform(18, 80, n_rows).round(),
            "spend": random.lognormal(3, 1, n_rows).round(2),
            "plan": random.choice(["basic", "plus", "pro", "größe"], n_rows),
            "zip": random.choice([f"{code:05}" for code in range(990, 1020)], n_rows),
            "active": random.random(n_rows) < 0.5,
            "joined": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(random.integers(0, 400, n_rows), "D"),
        }
    )
    signal = (
        (frame.age - 50) / 20
        + np.log(frame.spend) - 3
        + frame.plan.map({"basic": -1, "plus": 1, "pro": 0, "größe": 0.5})
        + frame.zip.astype(int) % 2
        - frame.active
        + (frame.joined.dt.day_of_week > 4)
        + random.normal(0, 0.3, n_rows)
    )  # fmt: skip
    frame.loc[::11, "spend"] = np.nan
    frame.loc[::13, "plan"] = None
    return frame, signal.to_numpy(float)


def noisy_rows(n_rows, seed=0):
    """Six normal columns, with P(y) = sigmoid(a + 0.7 b)."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(n_rows, 6)), columns=list("abcdef"))
    return X, (X.a + 0.7 * X.b + random.logistic(size=n_rows) > 0).to_numpy(int)


def named(codes):
    """Levels as text."""
    return np.array([f"L{code}" for code in codes], object)


def rmse(predicted, actual):
    return float(np.sqrt(np.mean((predicted - actual) ** 2)))


NEWTON = {"n_estimators": 3, "max_depth": 2, "learning_rate": 0.5, "l2_regularization": 1.0}
NEWTON |= {"max_delta_step": None}  # the settings of `oracle.newton_boosting`


def graded(signal, per_query=8, seed=0):
    """Relevances from 0 to 3, and queries that are scattered over the rows."""
    queries = np.random.default_rng(seed).permutation(len(signal)) // per_query
    return np.digitize(signal, np.quantile(signal, [0.4, 0.7, 0.9])), queries


def lifetimes(signal, seed=0):
    """The hazard is exp(signal). About a third of the rows are censored."""
    random = np.random.default_rng(seed)
    times, ends = random.exponential(np.exp(-signal)), random.exponential(2, len(signal))
    return pd.DataFrame({"time": np.minimum(times, ends), "event": times <= ends})


def several(X, signal):
    """Three targets in very different units, each with gaps."""
    first = np.asarray(X)[:, 0].astype(float)
    y = pd.DataFrame({"a": signal, "b": 1e6 * (signal + first), "c": 1e-4 * np.cos(first)})
    return y.mask(np.random.default_rng(0).random(y.shape) < 0.1)


def multilabel(X, signal):
    y = several(X, signal)
    return (y > y.median()).astype(float).mask(y.isna())


def every_estimator(X, signal):
    """A small fitted model of each class, with default fits and several targets among them."""
    few, (grades, queries) = {"n_estimators": 5, "n_jobs": 1}, graded(signal)
    labels = np.where(signal > 0, "yes", "no").astype(object)
    yield stagewise.AdaBoostClassifier(**few).fit(X, labels)
    yield stagewise.GradientBoostingClassifier(**few).fit(X, multilabel(X, signal))
    yield stagewise.GradientBoostingRegressor(learning_rate=0.5, n_jobs=1).fit(X, signal)
    yield stagewise.GradientBoostingRanker(**few).fit(X, grades, groups=queries)
    yield stagewise.GradientBoostingSurvival(**few).fit(X, lifetimes(signal))
