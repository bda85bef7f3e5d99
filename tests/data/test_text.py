"""Columns of text: how they are told from categories, and what is learnt from them."""

import uuid

import numpy as np
import polars as pl
import pytest
from business import ALPHABETS, reviews
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import r2_score

from stagewise import (
    AdaBoostClassifier,
    Checkpoint,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    load,
    plot,
)
from stagewise.data.terms import Tokens, Vocabulary
from stagewise.data.text_learning import _ridge, _Sums
from stagewise.data.words import is_text, words_of

X, Y = reviews(800)
X_NEW, Y_NEW = reviews(300, seed=1)


@pytest.fixture(scope="module")
def model():
    return GradientBoostingRegressor().fit(X, Y + X["x"])


def plain(**parameters):
    return GradientBoostingRegressor(n_estimators=40, max_depth=3, **parameters)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Don't  STOP_me!", ["don", "'", "t", "stop", "me", "!"]),
        ("Cafe\u0301 Straße", ["café", "strasse"]),
        ("किताब अच्छी", ["किताब", "अच्छी"]),
        ("很好ok👍", ["很", "好", "ok", "👍"]),
    ],
)
def test_words(text, words):
    assert words_of(text) == words


@pytest.mark.parametrize(
    ("levels", "rows", "expected"),
    [
        (X["review"], 1, True),
        (X["review"], 50, False),
        ([f"customer {at}" for at in range(500)], 1, False),
        ([str(uuid.UUID(int=7**45 * at % 2**128)) for at in range(500)], 1, False),
        ([f"{a} {b}" for a in ("senior", "junior", "chief") for b in "abcdefg"], 3, True),
    ],
)
def test_text_is_told_by_its_content(levels, rows, expected):
    assert is_text(dict.fromkeys(levels, rows)) == expected


@pytest.mark.parametrize("script", ALPHABETS)
def test_words_are_learnt_in_any_script(script):
    assert plain().fit(*reviews(800, script)).score(*reviews(300, script, seed=1)) > 0.8


def test_misspelt_words_are_known_by_their_parts():
    misspelt = X_NEW.assign(review=X_NEW["review"].str.replace(" ", "q ") + "q")
    assert plain().fit(X, Y).score(misspelt, Y_NEW) > 0.4


def test_a_strong_column_does_not_drown_the_words():
    step, new_step = (50.0 * (each["x"] > 0) for each in (X, X_NEW))
    fitted = plain(learning_rate=0.3).fit(X.assign(x=step), Y + step)
    assert r2_score(Y_NEW, fitted.predict(X_NEW.assign(x=new_step)) - new_step) > 0.6


def test_no_label_leaks_into_its_own_row():
    noise = np.random.default_rng(0).normal(size=len(X))
    fitted = plain(text_features=["review"]).fit(X[["review"]], noise)
    assert fitted.columns_["kind"].to_list() == ["text"]
    assert fitted.predict(X_NEW[["review"]]).std() < 0.3


def test_words_that_tell_nothing_are_left_out():
    assert plain().fit(X, X["x"]).columns_["kind"].to_list() == ["category", "number"]


@pytest.mark.parametrize("nothing", [None, []])
def test_text_can_be_turned_off(nothing):
    assert plain(text_features=nothing).fit(X, Y).score(X_NEW, Y_NEW) < 0.1


@pytest.mark.parametrize("cells", [None, "", "?", "one two", 3.5])
def test_a_declared_text_may_hold_next_to_nothing(cells):
    fitted = plain(text_features=["review"]).fit(X.assign(review=cells), X["x"])
    assert fitted.score(X_NEW, X_NEW["x"]) > 0.9


def test_near_copies_do_not_give_away_their_noise():
    endings = ("ok", "thanks", "bye")
    rows = X.iloc[np.tile(np.arange(len(X)), len(endings))].copy()
    rows["review"] = [f"{text} {each}" for each in endings for text in X["review"]]
    random = np.random.default_rng(0)
    rows["x"], noise = random.normal(size=len(rows)), random.normal(size=len(X))
    fitted = plain().fit(rows, np.tile(noise, len(endings)))
    assert fitted.predict(X_NEW).std() < 0.3


def test_ridge_solves_its_normal_equations():
    tokens = Tokens.of(X["review"][:12].tolist())
    vocabulary = Vocabulary.of(tokens, np.ones(12), 10_000)
    vectors, random = vocabulary.vectors(tokens), np.random.default_rng(0)
    residuals, weights = random.random((2, 12, 3), np.float32)
    found, matrix = _ridge(vectors, _Sums(residuals, weights, None)), vectors.tokens @ vectors.terms
    matrix = matrix.toarray()
    for fit in range(3):
        normal = matrix.T * weights[:, fit] @ matrix + np.eye(len(vocabulary.terms))
        assert_allclose(normal @ found[:, fit], matrix.T @ residuals[:, fit], atol=1e-5)


def test_classes_and_adaboost():
    labels, new_labels = np.sign(Y), np.sign(Y_NEW)
    assert GradientBoostingClassifier().fit(X, labels).score(X_NEW, new_labels) > 0.8
    assert AdaBoostClassifier(n_estimators=200).fit(X, Y > 0).score(X_NEW, Y_NEW > 0) > 0.7


def test_a_row_scores_the_same_however_it_comes(model, tmp_path):
    rows = X_NEW.astype({"review": object})
    rows.loc[:3, "review"] = [None, "", "never seen", "\0\N{GRINNING FACE}"]
    expected, records = model.predict(rows), rows.to_dict("records")
    model.save(tmp_path / "m")
    assert_array_equal(load(tmp_path / "m").predict(rows), expected)
    assert_array_equal(model.predict(pl.DataFrame(records)), expected)
    assert_array_equal(model.predict(rows.astype({"review": "category"})), expected)
    assert_array_equal([model.predict([each])[0] for each in records[:20]], expected[:20])


def test_explanations_credit_the_column(model):
    values = model.shap_values(X_NEW)
    assert_allclose(values.sum(axis=1) + model.expected_value_, model.predict(X_NEW))
    assert np.corrcoef(values[:, 0], Y_NEW)[0, 1] > 0.9
    assert model.feature_importances_[0] > 0.5
    assert "word score of review" in model.dump_trees()["feature"].to_list()
    assert "fit to words" in model.columns_["features"][0]
    assert len(plot.effect(model, X_NEW, "x").lines) == len(
        plot.effect(model, X_NEW, "review").lines
    )


def test_onnx_names_the_column_that_it_cannot_carry(model):
    with pytest.raises(ValueError, match="'review' is text"):
        model.to_onnx()


@pytest.mark.parametrize("split", ["auto", "last"])
def test_validation_rows_have_their_words(split):
    held_out = {"X_val": X_NEW, "y_val": Y_NEW} if split == "auto" else {}
    losses = plain(validation_split=split, n_iter_no_change=5).fit(X, Y, **held_out).history_
    assert losses["validation_loss"][-1] < 0.3 * losses["validation_loss"][0]


def test_a_warm_start_keeps_the_words_of_its_old_trees():
    fitted = plain(warm_start=True).fit(X, Y)
    before = fitted.predict(X_NEW)
    fitted.set_params(n_estimators=60).fit(*reviews(500, seed=2))
    assert_array_equal([*fitted.staged_predict(X_NEW)][39], before)
    assert fitted.score(X_NEW, Y_NEW) > 0.8


def test_a_checkpoint_resumes_beside_a_text_that_was_left_out(tmp_path):
    codes = reviews(800, seed=3)[0]["review"].to_numpy()[np.arange(800) % 100]
    rows, y = X.assign(note=codes), Y + 3 * (np.arange(800) % 100 == 0)
    whole = GradientBoostingRegressor(learning_rate=0.3)
    whole.fit(rows, y, callbacks=[Checkpoint(tmp_path / "m", every=10)])
    assert whole.columns_["kind"].to_list() == ["text", "number", "category"]
    assert_array_equal(load(tmp_path / "m").fit(rows, y).predict(rows), whole.predict(rows))


def test_a_frame_without_the_declared_column_is_refused():
    with pytest.raises(ValueError, match="text_features names 'title'"):
        plain(text_features=["title"]).fit(X, Y)
