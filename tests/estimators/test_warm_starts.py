"""A fit that goes on from another either learns from its rows or says why it cannot."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import classification, named, regression
from sklearn.model_selection import KFold, PredefinedSplit

from stagewise import (
    AdaBoostClassifier,
    Checkpoint,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    load,
)


@pytest.mark.parametrize("n_old", [3, 40])
@pytest.mark.parametrize("first_rounds", [20, "auto"])
def test_new_levels_are_learnt(n_old, first_rounds, tmp_path):
    old, new = np.arange(1200) % n_old, np.arange(1200) % (n_old + 2)
    means, X = (
        np.r_[np.arange(n_old), 100, 500],
        pd.DataFrame({"shop": named(np.arange(n_old + 2))}),
    )
    model = GradientBoostingRegressor(n_estimators=first_rounds, warm_start=True)
    before, n_rounds = model.fit(X.iloc[old], means[old]).predict(X[:n_old]), model.n_estimators_
    model.set_params(n_estimators=n_rounds + 200).fit(X.iloc[new], means[new]).save(tmp_path / "m")
    model = load(tmp_path / "m")
    assert_array_equal(list(model.staged_predict(X[:n_old]))[n_rounds - 1], before)
    assert_allclose(model.predict(X), means, atol=0.5)


@pytest.mark.parametrize(
    "model",
    [GradientBoostingClassifier(class_weight="balanced"), AdaBoostClassifier(max_depth=2)],
    ids=repr,
)
def test_a_batch_may_lack_a_class(model):
    X, y = classification(600, n_classes=3)
    model.set_params(n_estimators=10, warm_start=True).fit(X, y)
    before = model.score(X[y != 1], y[y != 1])
    model.set_params(n_estimators=20).fit(X[y != 1], y[y != 1])
    assert (model.n_estimators_, model.classes_.tolist()) == (20, [0, 1, 2])
    assert model.score(X[y != 1], y[y != 1]) > before


@pytest.mark.parametrize("n_estimators", [10, "auto"])
def test_new_rows_need_new_rounds(n_estimators):
    X, y = regression()
    model = GradientBoostingRegressor(n_estimators=n_estimators, warm_start=True).fit(X, y)
    expected = model.predict(X)
    with pytest.raises(ValueError, match=r"[Rr]aise n_estimators"):
        model.fit(*regression(seed=1))
    assert_array_equal(model.fit(X, y).predict(X), expected)


@pytest.mark.parametrize("rows", [slice(2400), slice(3000)], ids=["the same rows", "and more"])
def test_no_row_sees_its_label_in_a_later_fit(rows):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(3000, 2)), columns=["a", "b"])
    X["noise"], y = named(np.arange(3000) % 800), 3 * X.a * X.b + random.normal(size=3000)
    model = GradientBoostingRegressor(warm_start=True).fit(X[:2400], y[:2400])
    assert "pairs" in model.columns_["features"][0]
    n_rounds = model.n_estimators_
    model.set_params(n_estimators=n_rounds + 30, max_depth=1).fit(X[rows], y[rows])
    added = model.dump_trees().filter(pl.col("round") > n_rounds, feature="noise")
    assert added["gain"].sum() < 150  # means that hold the label explain a third of 2,400


@pytest.mark.parametrize("n_estimators", [30, "auto"])
def test_a_checkpoint_refuses_other_rows(n_estimators, tmp_path):
    X, y = regression()
    callbacks = [Checkpoint(tmp_path / "m", every=10), lambda state: state.round == 10]
    GradientBoostingRegressor(n_estimators=n_estimators).fit(X, y, callbacks=callbacks)
    for other in (regression(seed=1), (X, np.r_[y[0] + 1, y[1:]]), (X, y, np.arange(1, 301))):
        with pytest.raises(ValueError, match="checkpoint was made on other data"):
            load(tmp_path / "m").fit(*other)


def test_a_default_fit_of_exponential_loss_resumes(tmp_path):
    X, y = classification()
    model = GradientBoostingClassifier(loss="exponential")
    model.fit(X, y, callbacks=[Checkpoint(tmp_path / "m", every=5), lambda state: state.round == 5])
    assert_array_equal(load(tmp_path / "m").fit(X, y).predict(X), model.fit(X, y).predict(X))


@pytest.mark.filterwarnings("ignore:The file leaves out")
@pytest.mark.parametrize(
    "unsaved",
    [{"validation_split": KFold(4)}, {"scoring": lambda y, found, _: -abs(y - found).mean()}],
)
def test_a_checkpoint_asks_for_what_its_file_could_not_hold(unsaved, tmp_path):
    X, y = regression()
    model = GradientBoostingRegressor(n_estimators=30, early_stopping=True, **unsaved)
    model.fit(
        X, y, callbacks=[Checkpoint(tmp_path / "m", every=10), lambda state: state.round == 10]
    )
    with pytest.raises(ValueError, match=f"could not hold {next(iter(unsaved))}"):
        load(tmp_path / "m").fit(X, y)
    resumed = load(tmp_path / "m").set_params(**unsaved).fit(X, y)
    assert_array_equal(resumed.predict(X), model.fit(X, y).predict(X))


@pytest.mark.parametrize("name", ["absent/m", "."])
def test_a_checkpoint_that_cannot_be_written_fails_before_the_first_round(name, tmp_path):
    states = []
    with pytest.raises(OSError, match="checkpoint"):
        GradientBoostingRegressor().fit(
            *regression(), callbacks=[states.append, Checkpoint(tmp_path / name)]
        )
    assert not states


def test_a_splitter_counts_the_rows_of_weight_zero():
    X, y = regression()
    folds, weights = np.where(np.arange(300) < 200, -1, 0), np.arange(300) % 3
    model = GradientBoostingRegressor(n_estimators=20, early_stopping=True)
    model.fit(
        X[:200],
        y[:200],
        weights[:200],
        X_val=X[200:],
        y_val=y[200:],
        sample_weight_val=weights[200:],
    )
    expected = model.history_["validation_loss"]
    model.set_params(validation_split=PredefinedSplit(folds)).fit(X, y, weights)
    assert_array_equal(model.history_["validation_loss"], expected)
