import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from samples import classification, problems

from stagewise import AdaBoostClassifier, GradientBoostingClassifier
from stagewise.diagnostics import error_bounds, rounds_needed


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(
    problems(),
    st.sampled_from([0.2, 1, 1.5]),
    st.sampled_from(["discrete", "real"]),
    st.sampled_from([1.0, 0.5]),
)
def test_the_chain_holds_for_the_model_that_predicts(problem, rate, algorithm, subsample):
    X, y, weights = problem
    model = AdaBoostClassifier(
        n_estimators=12, max_depth=2, learning_rate=rate, algorithm=algorithm, subsample=subsample
    ).fit(X, y, weights)
    bounds, binary, discrete = error_bounds(model), y.max() == 1, algorithm == "discrete"
    errors = [np.average(each != y, weights=weights) for each in model.staged_predict(X)]
    assert_allclose(bounds.training_error, errors, atol=1e-12)

    assert (bounds.product_bound is not None) == (binary or discrete)
    assert (bounds.exponential_bound is not None) == (binary and discrete and rate <= 1)
    chain = (errors, bounds.product_bound, bounds.exponential_bound, bounds.min_edge_bound)
    held = np.array([each for each in chain if each is not None])
    assert (held[:-1] <= held[1:] * (1 + 1e-9)).all()

    scores = model.decision_function(X)
    margins = scores * (2 * y - 1) if binary else scores[np.arange(len(y)), y] / y.max()
    if model.n_estimators_:
        assert_allclose(bounds.normalizers.prod(), np.average(np.exp(-margins), weights=weights))


@pytest.mark.parametrize("rate", [0.3, 1.0])
def test_normalizers_follow_the_formula(rate):
    model = AdaBoostClassifier(learning_rate=rate).fit(*classification())
    e = model.estimator_errors_
    step = rate * np.log((1 - e) / e) / 2
    assert_allclose(error_bounds(model).normalizers, (1 - e) * np.exp(-step) + e * np.exp(step))
    assert_allclose(error_bounds(model).edges, 0.5 - e)


def test_no_row_is_wrong_after_the_rounds_needed():
    X, y = classification(40)
    bounds = error_bounds(AdaBoostClassifier(n_estimators=400, max_depth=2).fit(X, y))
    needed = rounds_needed(len(y), bounds.edges.min())
    assert needed < 400
    assert not bounds.training_error[needed - 1 :].any()


def test_rounds_needed():
    assert rounds_needed(1000, 0.1) == 346
    assert rounds_needed(1000, 0.1, learning_rate=0.5) == 691
    for arguments in [(0, 0.1), (10, 0), (10, 0.6), (10, 0.1, 2)]:
        with pytest.raises(ValueError, match="got"):
            rounds_needed(*arguments)


def test_log_loss_has_no_bounds():
    with pytest.raises(ValueError, match="AdaBoostClassifier"):
        error_bounds(GradientBoostingClassifier(n_estimators=2).fit(*classification()))
