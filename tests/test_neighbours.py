"""MLflow and Optuna, called as docs/neighbours.md says."""

import pickle
import re
from pathlib import Path

import numpy as np
import optuna
import pytest
from numpy.testing import assert_array_equal
from samples import classification, customers, every_estimator
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from stagewise import AdaBoostClassifier, GradientBoostingClassifier

PAGE = (Path(__file__).parents[1] / "docs/neighbours.md").read_text(encoding="utf-8")
MODEL, MLFLOW, OPTUNA = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


def run(*blocks):
    exec("\n".join(blocks), names := {})
    return names


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    """The page's names, once it has logged its model to a new store."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("mlflow"))
        patch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
        patch.setenv("DO_NOT_TRACK", "true")
        names = run(MODEL, MLFLOW)
        yield names
        names["mlflow"].set_tracking_uri(None)


@pytest.fixture
def mlflow(page):
    with page["mlflow"].start_run():
        yield page["mlflow"]


def log(mlflow, model, **options):
    if "serialization_format" not in options:
        own = f"{type(model).__module__}.{type(model).__name__}"
        options.setdefault("skops_trusted_types", [own])
    return mlflow.sklearn.log_model(model, name="model", pip_requirements=[], **options).model_uri


def test_the_page_logs_and_loads_a_model(page):
    model, X, loaded = page["model"], page["X"], page["estimator"]
    assert_array_equal(page["probabilities"], model.predict_proba(X))
    assert_array_equal(loaded.predict(X), model.predict(X))
    assert loaded.get_params() == model.get_params()
    assert page["mlflow"].get_run(page["logged"].run_id).data.params["learning_rate"] == "0.1"


def test_the_default_fails_on_the_estimators_class_alone(page, mlflow):
    with pytest.raises(mlflow.MlflowException, match=r"untrusted types.*\['stagewise[\w.]+'\]"):
        log(mlflow, page["model"], skops_trusted_types=None)


def test_every_estimator_needs_only_its_class_named(mlflow):
    X, signal = customers(120)
    X["plan"] = X["plan"].astype("category")
    for model in every_estimator(X, signal):
        served = mlflow.pyfunc.load_model(log(mlflow, model))
        assert_array_equal(served.predict(X), model.predict(X))


def test_a_signature_takes_categories_as_text(page, mlflow):
    model, X = page["model"], page["X"]
    text = X.astype({"plan": object})
    served = mlflow.pyfunc.load_model(log(mlflow, model, input_example=text.head()))
    assert_array_equal(served.predict(text), model.predict(X))
    with pytest.raises(mlflow.MlflowException, match="plan"):
        served.predict(X)


def test_models_that_hold_objects_or_code(mlflow):
    import skops.io

    X, y = classification(60)
    step = AdaBoostClassifier(n_estimators=3, early_stopping=True, validation_split=KFold(3))
    pipeline = make_pipeline(step).fit(X, y)
    classes = skops.io.get_untrusted_types(data=skops.io.dumps(pipeline))
    loaded = mlflow.sklearn.load_model(log(mlflow, pipeline, skops_trusted_types=classes))
    assert_array_equal(loaded.predict_proba(X), pipeline.predict_proba(X))

    model = AdaBoostClassifier(DecisionTreeClassifier(max_depth=1), n_estimators=3).fit(X, y)
    loaded = mlflow.sklearn.load_model(log(mlflow, model, serialization_format="cloudpickle"))
    assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))


def test_the_page_prunes_poor_trials_early():
    study = run(MODEL, OPTUNA)["study"]
    pruned = study.get_trials(states=[optuna.trial.TrialState.PRUNED])
    assert pruned
    assert min(trial.last_step for trial in pruned) == 10
    assert study.best_value == min(study.best_trial.intermediate_values.values())
    assert all(trial.value > study.best_value for trial in pruned)


@pytest.mark.parametrize("n_estimators", [50, "auto"])
def test_a_pruned_fit_leaves_the_estimator_as_it_was(n_estimators):
    X, y = classification()
    model = GradientBoostingClassifier(n_estimators=2, n_jobs=2).fit(X, y)
    before = pickle.dumps(model.set_params(n_estimators=n_estimators))
    study = optuna.create_study(pruner=optuna.pruners.ThresholdPruner(upper=0, n_warmup_steps=3))

    def objective(trial):
        def prune(state):
            trial.report(state.validation_loss, state.round)
            if trial.should_prune():
                raise optuna.TrialPruned

        model.fit(X[:200], y[:200], X_val=X[200:], y_val=y[200:], callbacks=[prune])

    study.optimize(objective, n_trials=1)
    (trial,) = study.trials
    assert trial.state == optuna.trial.TrialState.PRUNED
    assert list(trial.intermediate_values) == [1, 2, 3]
    assert np.isfinite(trial.value)
    assert pickle.dumps(model) == before
