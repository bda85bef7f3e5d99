"""The parameter that belongs to a loss."""

import pytest
from samples import regression

from stagewise import GradientBoostingRegressor
from stagewise.objectives import REGISTRY
from stagewise.objectives.regression import Regression

X, SIGNAL = regression(200)
Y = abs(SIGNAL)


def begun(**parameters):
    model = GradientBoostingRegressor(n_estimators=2, warm_start=True, **parameters)
    return model.fit(X, Y).set_params(n_estimators=4)


def test_a_warm_start_keeps_its_quantile():
    with pytest.raises(ValueError, match="quantile cannot change"):
        begun(loss="quantile").set_params(quantile=0.9).fit(X, Y)


@pytest.mark.parametrize(("loss", "name"), [("huber", "huber_delta"), ("tweedie", "tweedie_power")])
def test_a_warm_start_warns_of_another_loss_for_the_same_scores(loss, name):
    model = begun(loss=loss, **{name: 1.2}).set_params(**{name: 1.7})
    with pytest.warns(UserWarning, match=f"{name} has changed from 1.2 to 1.7") as caught:
        model.fit(X, Y)
    assert caught[0].filename == __file__
    assert (model.n_estimators_, model.params_[name]) == (4, 1.7)


@pytest.mark.filterwarnings("error")
def test_a_warm_start_keeps_an_automatic_delta():
    model = begun(loss="huber")
    delta = model.params_["huber_delta"]
    assert model.fit(X, 2 * Y).params_["huber_delta"] == delta


def test_an_undeclared_parameter_says_what_to_add(monkeypatch):
    class Fair(Regression):
        parameter = "fair_c"

    monkeypatch.setitem(REGISTRY, "fair", Fair)
    with pytest.raises(TypeError, match=r"'fair_c'\. Add it to Settings"):
        GradientBoostingRegressor(loss="fair").fit(X, Y)
