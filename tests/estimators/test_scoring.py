"""Every scorer of scikit-learn either gives the right value or says why it does not suit."""

import math

import numpy as np
import pytest
from sklearn import metrics
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.metrics import make_scorer as scorer_of

from stagewise import AdaBoostClassifier, GradientBoostingClassifier, GradientBoostingRegressor

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

NAMES = get_scorer_names()
WORDS = np.array(["no", "yes", "yes, at once", "zealous"])
REGRESSION = {
    name for name in NAMES if name.endswith(("error", "error_score", "deviance", "variance", "r2"))
}
CLUSTERING = {name for name in NAMES if "cluster" in get_scorer(name)._score_func.__module__}
MULTILABEL = {name for name in NAMES if name.endswith("_samples")}
BINARY = {"f1", "jaccard", "precision", "recall", "roc_auc"}
BINARY |= {"positive_likelihood_ratio", "neg_negative_likelihood_ratio"}


def rows(n_classes, seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(200, 2))
    ranks = np.argsort(np.argsort(X[:, 0] + random.normal(size=200)))
    return X, ranks * n_classes // 200


X_VAL, WEIGHTS = rows(2, 1)[0], np.arange(200) % 3


def fit(scoring, y, y_val, weights=None, kind=GradientBoostingClassifier, **parameters):
    """A model of one round, and its validation score."""
    model = kind(n_estimators=1, learning_rate=1.0, max_depth=3, scoring=scoring, **parameters)
    model.fit(rows(2, 0)[0], y, X_val=X_VAL, y_val=y_val, sample_weight_val=weights)
    return model, model.history_["validation_score"][0]


def targets(n_classes):
    return rows(n_classes, 0)[1], rows(n_classes, 1)[1]


def unsuited(n_classes, text, weighted):
    names = MULTILABEL | ({"top_k_accuracy"} if n_classes == 2 else BINARY)
    return names | (REGRESSION if text else set()) | (CLUSTERING if weighted else set())


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("text", [False, True], ids=["numbers", "text"])
@pytest.mark.parametrize("weighted", [False, True], ids=["plain", "weighted"])
def test_every_name_on_a_classifier(n_classes, text, weighted):
    """The oracle is scikit-learn on numbered classes, with rows repeated in place of weights."""
    y, y_val = targets(n_classes)
    labels, weights = WORDS if text else np.arange(4), WEIGHTS if weighted else None
    repeated = np.repeat(np.arange(200), WEIGHTS if weighted else 1)
    twin, _ = fit("loss", y, y_val)
    for name in NAMES:
        outside_domain = name.endswith("deviance")  # class 0 is not a positive number
        if name in unsuited(n_classes, text, weighted) or outside_domain:
            with pytest.raises(ValueError, match=f"scoring='{name}' "):
                fit(name, labels[y], labels[y_val], weights)
        else:
            expected = get_scorer(name)(twin, X_VAL[repeated], y_val[repeated])
            assert fit(name, labels[y], labels[y_val], weights)[1] == pytest.approx(expected), name


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
def test_every_name_on_a_regressor(weights):
    y, y_val = (each + 1.5 for each in targets(9))
    repeated = np.repeat(np.arange(200), 1 if weights is None else weights)
    for name in NAMES:
        if name in REGRESSION:
            model, score = fit(name, y, y_val, weights, GradientBoostingRegressor)
            expected = get_scorer(name)(model, X_VAL[repeated], y_val[repeated])
            assert score == pytest.approx(expected), name
        else:
            with pytest.raises(ValueError, match="is for classifiers"):
                fit(name, y, y_val, weights, GradientBoostingRegressor)


def test_a_name_cannot_score_several_quantiles():
    with pytest.raises(ValueError, match="several quantiles"):
        fit(
            "r2", *targets(9), None, GradientBoostingRegressor, loss="quantile", quantile=[0.1, 0.9]
        )


@pytest.mark.parametrize("n_classes", [3, 4])
def test_every_name_takes_rows_that_lack_a_class(n_classes):
    y, y_val = targets(n_classes)
    y_val[y_val == 1] = 0
    for name in sorted(set(NAMES) - unsuited(n_classes, text=True, weighted=False)):
        assert math.isfinite(fit(name, WORDS[y], WORDS[y_val])[1]), name


@pytest.mark.parametrize("by_weight", [False, True], ids=["absent", "weightless"])
def test_values_on_rows_that_lack_a_class(by_weight):
    y, y_val = targets(3)
    weights = (y_val != 1) * 1.0 if by_weight else None
    kept = y_val != 1 if by_weight else slice(None)
    y_val = y_val if by_weight else np.where(y_val == 1, 0, y_val)
    model, truth = fit("loss", y, y_val)[0], y_val[kept]
    p, f = model.predict_proba(X_VAL[kept]), model.decision_function(X_VAL[kept])
    area = np.mean([metrics.roc_auc_score(truth == k, p[:, k]) for k in (0, 2)])
    precision = np.mean([metrics.average_precision_score(truth == k, f[:, k]) for k in (0, 2)])
    log_likelihood = np.log(p[np.arange(len(p)), truth]).mean()
    own = scorer_of(metrics.log_loss, response_method="predict_proba", greater_is_better=False)
    for scoring, expected in [
        ("neg_log_loss", log_likelihood),
        (own, log_likelihood),
        ("roc_auc_ovr", area),
        ("roc_auc_ovo", area),
        ("average_precision", precision),
    ]:
        assert fit(scoring, WORDS[y], WORDS[y_val], weights)[1] == pytest.approx(expected), scoring


@pytest.mark.parametrize("name", ["f1", "recall", "average_precision", "roc_auc"])
def test_rows_without_a_positive_do_not_choose_the_first_round(name):
    with pytest.raises(ValueError, match="lack a class"):
        fit(name, targets(2)[0], np.zeros(200, int), n_iter_no_change=2)


def test_the_log_loss_needs_no_positive():
    model, score = fit("neg_log_loss", WORDS[targets(2)[0]], np.full(200, "no"))
    assert score == pytest.approx(np.log(model.predict_proba(X_VAL)[:, 0]).mean())


@pytest.mark.parametrize(
    ("scoring", "labels", "positive"),
    [
        ("f1", ["no", "yes"], "yes"),
        ("f1", [2, 4], 4),
        ("f1", [False, True], True),
        ("f1", [1, 2], 1),  # as scikit-learn has it
        (scorer_of(metrics.f1_score), ["no", "yes"], "yes"),
        (scorer_of(metrics.f1_score, pos_label="yes"), ["no", "yes"], "yes"),
        (scorer_of(metrics.f1_score, pos_label="no"), ["no", "yes"], "no"),
        (scorer_of(lambda y, p: metrics.f1_score(y == "no", p == "no")), ["no", "yes"], "no"),
    ],
)
def test_the_positive_class(scoring, labels, positive):
    y, y_val = (np.array(labels)[each] for each in targets(2))
    model, score = fit(scoring, y, y_val)
    assert score == pytest.approx(metrics.f1_score(y_val, model.predict(X_VAL), pos_label=positive))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_an_average_of_ones_own_with_text_labels(n_classes):
    y, y_val = (WORDS[each] for each in targets(n_classes))
    model, score = fit(scorer_of(metrics.fbeta_score, beta=2, average="macro"), y, y_val)
    expected = metrics.fbeta_score(y_val, model.predict(X_VAL), beta=2, average="macro")
    assert score == pytest.approx(expected)


def test_equal_weights_suit_a_scorer_that_takes_none():
    scoring = scorer_of(lambda y, p: np.mean(y == p))
    assert fit(scoring, *targets(2), np.full(200, 7.0))[1] == fit("accuracy", *targets(2))[1]
    with pytest.raises(ValueError, match="takes no sample_weight"):
        fit(scoring, *targets(2), WEIGHTS)


@pytest.mark.parametrize("name", ["neg_log_loss", "roc_auc_ovr"])
@pytest.mark.parametrize(
    "model",
    [GradientBoostingClassifier(learning_rate=0.3), AdaBoostClassifier()],
    ids=["gradient", "adaboost"],
)
def test_a_rare_class_under_the_models_own_split(model, name):
    X, y = rows(2, 0)
    y[:2] = 2
    model.set_params(scoring=name, n_iter_no_change=3).fit(X, WORDS[y])
    assert np.isfinite(model.history_["validation_score"]).all()
    assert model.score(X, WORDS[y]) > 0.6
