"""Another library's name gets an error that gives ours, and the table behind that is true."""

import ast
import copy
import inspect
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
import sklearn.ensemble
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import get_scorer_names, mean_absolute_error
from sklearn.tree import DecisionTreeClassifier

import stagewise
from stagewise import AdaBoostClassifier as Ada
from stagewise import GradientBoostingClassifier as Classifier
from stagewise import GradientBoostingRanker as Ranker
from stagewise import GradientBoostingRegressor as Regressor
from stagewise import GradientBoostingSurvival as Survival
from stagewise.cli import main
from stagewise.estimators.foreign.guards import check_parameters
from stagewise.estimators.foreign.table import all_rows, find
from stagewise.objectives.metrics import is_metric

KINDS = [Classifier, Regressor, Ranker, Survival, Ada]
X = np.random.default_rng(0).normal(size=(60, 3))
Y = (X[:, 0] > 0).astype(int)
QUERIES = np.arange(60) // 6


@pytest.fixture(scope="module")
def model():
    return Classifier(n_estimators=3).fit(X, Y)


def message(kind, call, *arguments, **options):
    with pytest.raises(kind) as caught:
        call(*arguments, **options)
    return str(caught.value)


def lacking(text, *parts):
    return [part for part in parts if part not in text]


def rows(*sections):
    return [row for row in all_rows() if row.section in sections]


def test_one_message_has_every_name_and_value_of_a_call():
    theirs = {"num_leaves": 63, "objective": "binary", "scale_pos_weight": 4, "max_leaves": 0}
    theirs |= {"metric": ["auc", "binary_logloss"], "max_depth": -1, "importance_type": "gain"}
    ours = ["max_leaf_nodes=63", 'loss="log_loss"', "class_weight={0: 1, 1: 4}", "max_depth=None"]
    ours += ["max_leaf_nodes=None", 'metrics=["roc_auc", "log_loss"]', 'importances("gain")']
    assert not lacking(message(TypeError, Classifier, **theirs), *theirs, *ours)
    model = Classifier()
    assert not lacking(message(ValueError, model.set_params, **theirs), *theirs, *ours)
    assert model.max_depth == "auto"


@pytest.mark.parametrize(
    ("kind", "given", "expected"),
    [
        (Regressor, {"alpha": 0.9}, ["XGBoost: use `l1_regularization=0.9`", "`quantile=...`"]),
        (Regressor, {"objective": lambda y, scores: 0}, ["derivatives(y, scores)"]),
        (Regressor, {"scale_pos_weight": 2}, ["GradientBoostingRegressor has no `class_weight`"]),
        (Regressor, {"objective": "survival:cox"}, ['GradientBoostingSurvival(loss="cox")']),
        (Regressor, {"loss_function": "Quantile:alpha=0.9"}, ['loss="quantile"']),
        (Regressor, {"colsample_bytree": 1}, ["`max_features_per_tree=1.0`"]),
        (Regressor, {"colsample_bynode": 1}, ["`max_features=1.0`"]),
        (Regressor, {"callbacks": []}, ["an argument of `fit`"]),
        (Regressor, {"max_dept": 3, "zzz": 1}, ["mean `max_depth`?", "zzz: There is nothing"]),
        (Ranker, {"eval_metric": "ndcg@5"}, ['metrics=["ndcg_5"]']),
        (Survival, {"aft_loss_distribution_scale": 2}, ["aft_scale=2"]),
        (Ada, {"base_estimator": None, "algorithm": "SAMME"}, ["`estimator=", '"discrete"']),
    ],
)
def test_advice_suits_the_estimator(kind, given, expected):
    assert not lacking(message(TypeError, kind, **given), *expected)


def test_values_are_refused_together_by_fit():
    given = {"max_depth": -1, "loss": "l2", "verbose": -1, "scoring": "rmse", "metrics": ["l1"]}
    text = message(ValueError, Regressor(**given).fit, X, Y)
    ours = ["max_depth=None", 'loss="squared_error"', "verbose=False", 'metrics=["mae"]']
    assert not lacking(text, "5 parameters", 'scoring="neg_root_mean_squared_error"', *ours)
    assert 'algorithm="real"' in message(ValueError, Ada(algorithm="SAMME.R").fit, X, Y)


def test_arguments_of_methods(model):
    text = message(TypeError, model.fit, X, Y, eval_set=[], verbose=0, early_stopping_rounds=5)
    assert not lacking(text, "X_val=", "verbose: It is a parameter", "n_iter_no_change=5")
    text = message(TypeError, Ranker().fit, X, Y, group=[60], eval_qid=[])
    assert not lacking(text, "groups=", "np.repeat", "groups_val=")
    theirs = {"iteration_range": (0, 2), "raw_score": True, "pred_contrib": True}
    for method in (model.predict, model.predict_proba, model.staged_predict):
        text = message(TypeError, method, X, **theirs)
        assert not lacking(text, "n_rounds=", "decision_function(X)", "shap_values(X)")
    assert "It is for `predict`" in message(TypeError, Regressor().predict_interval, X, n_rounds=1)


def test_attributes_stay_absent(model):
    for row in rows("attribute"):
        for name in {name for names in row.names.values() for name in names}:
            assert (row.use or row.note) in message(AttributeError, getattr, model, name)
            assert name not in dir(model)
    assert message(AttributeError, getattr, model, "zzz").endswith("has no attribute 'zzz'")
    assert "only when an estimator=" in message(
        AttributeError, getattr, Ada().fit(X, Y), "estimators_"
    )
    assert "not fitted" in message(NotFittedError, getattr, Classifier(), "feature_importances_")
    for twin in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model), clone(model).fit(X, Y)):
        assert (twin.predict_proba(X) == model.predict_proba(X)).all()


def test_nested_parameters_are_still_set():
    assert Ada(DecisionTreeClassifier()).set_params(estimator__max_depth=2).estimator.max_depth == 2


def test_names_in_the_package():
    assert not hasattr(stagewise, "Dataset")
    assert ".fit(X, y)" in message(AttributeError, getattr, stagewise, "train")
    assert "GradientBoostingRanker" in message(ImportError, exec, "from stagewise import XGBRanker")


def test_objects_of_another_library(model):
    def of(module, name):
        return type(name, (), {"__module__": module, "__call__": print})()

    theirs = [of("lightgbm.callback", "_EarlyStoppingCallback"), of("xgboost.callback", "Other")]
    text = message(ValueError, Classifier().fit, X, Y, callbacks=theirs)
    assert not lacking(text, "n_iter_no_change", "RoundState")
    assert "library's DMatrix" in message(ValueError, model.predict, of("xgboost.core", "DMatrix"))


def test_a_warning_of_fit_still_points_at_its_caller():
    with pytest.warns(UserWarning, match="learning_rate") as caught:
        Ada(n_estimators=1, learning_rate=2).fit(X, Y)
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (
            "--num-leaves 31 --objective=binary --eval_set v.csv --metric auc --max_depth 3",
            ["--max-leaf-nodes 31", "--loss log_loss", "--validation", "--metrics roc_auc"],
        ),
        ("--loss l2", ["--loss squared_error"]),
        ("--max-depth -1 --scoring auc", ["--max-depth None", "--scoring roc_auc"]),
    ],
)
def test_options_of_the_command_line(options, expected, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("a.csv").write_text("x,y\n1,0\n2,1\n3,0\n")
    monkeypatch.setattr("sys.argv", f"stagewise train a.csv --target y --model m {options}".split())
    monkeypatch.setattr("gc.set_threshold", lambda _: None)
    monkeypatch.setattr("warnings.showwarning", None)
    with pytest.raises(SystemExit):
        main.main()
    assert not lacking(capsys.readouterr().err, *expected)


def test_predict_takes_a_name_in_the_sense_of_prediction(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["stagewise", "predict", "m", "a.csv", "--num-iteration", "5"])
    monkeypatch.setattr("gc.set_threshold", lambda _: None)
    monkeypatch.setattr("warnings.showwarning", None)
    with pytest.raises(SystemExit):
        main.main()
    assert "Use --n-rounds 5." in capsys.readouterr().err


def test_each_of_our_names_in_the_table_exists(model):
    """In the code of `use`, and in that of the notes."""
    methods = [each for kind in KINDS for _, each in inspect.getmembers(kind, inspect.isfunction)]
    methods += [stagewise.plot.importances, stagewise.plot.learning_curves]
    ours = {name for each in methods for name in inspect.signature(each).parameters}
    ours |= {name for kind in KINDS for name in dir(kind)} | {*vars(model), *model.history_}
    ours |= {"feature_names_in_", "plot", *stagewise.__all__, *stagewise.plot.__all__}
    ours |= {*dir(stagewise.Loss), "stagewise", "model", "parameters", "scores", "f", "prediction"}
    others = {"np", "repeat", "arange", "len", "sizes", "log2", "log1p", "abs", "gain", "shap"}
    others |= {"cross_validate", "CUDA_VISIBLE_DEVICES", "time", "event"}
    others |= {"train_", "validation_", "validation_roc_auc"}
    for row in all_rows():
        for code in [row.use.replace("VALUE", "1"), *re.findall("`(.*?)`", row.note)]:
            nodes = list(ast.walk(ast.parse(code.removesuffix("="))))
            names = {
                getattr(node, field, None) for node in nodes for field in ("id", "attr", "arg")
            }
            assert names - {None} <= ours | others, row


def test_each_of_our_values_in_the_table_is_taken():
    names = {kind.__name__: kind for kind in KINDS}
    lives = {"time": np.exp(X[:, 0]), "event": Y}
    for row in rows("loss"):
        model = eval(row.use.replace("...", "0.5"), names).set_params(n_estimators=1)
        y = {Classifier: Y, Survival: lives}.get(type(model), Y + 1)
        assert model.fit(X, y, groups=QUERIES).n_estimators_ == 1
    for row in rows("value"):
        kind = Ada if row.of == "algorithm" else Classifier
        check_parameters(kind, eval(f"dict({row.use})"))
    for row in rows("metric"):
        is_numeric = row.scoring.startswith(("neg_", "r2", "loss")) and row.metric != "log_loss"
        kind = Ranker if "ndcg" in row.metric else Regressor if is_numeric else Classifier
        model = kind(n_estimators=1, metrics=row.metric or None, scoring=row.scoring)
        groups = {"groups": QUERIES, "groups_val": QUERIES} if kind is Ranker else {}
        if row.metric.endswith("_deviance"):
            model.set_params(loss=row.metric.partition("_")[0])
        model.fit(X, Y + 1, X_val=X, y_val=Y + 1, **groups)
        assert np.isfinite(model.history_[f"validation_{row.metric or 'score'}"]).all()


def test_no_metric_of_ours_is_taken_for_anothers():
    for row in rows("metric"):
        theirs = {name for names in row.names.values() for name in names} - {
            "ndcg"
        }  # lacks a cutoff
        assert set(filter(is_metric, theirs)) <= {row.metric}
        assert theirs & set(get_scorer_names()) <= {row.metric} & {row.scoring}


def test_each_of_our_options_in_the_table_exists():
    options = {
        f"--{name}".replace("_", "-")
        for command in (main.train, main.predict)
        for name in inspect.signature(main.for_typer(command)).parameters
    }
    assert {row.option.split()[0] for row in all_rows() if row.option.startswith("--")} <= options


def words_of(package):
    """Those of its Python source, and of its compiled library if it has one."""
    folder, words = Path(package.__file__).parent, set()
    for path in [*folder.glob("*.py"), *folder.glob("_hist*/*.py")]:
        words.update(re.findall(r"[\w.:-]+|\w+", text := path.read_text(encoding="utf-8")))
        words.update(re.findall(r"\w+", text))
    if package.__name__ == "xgboost":  # its compiler hides some names, which a configuration shows
        for objective in ("survival:aft", "reg:pseudohubererror", "rank:ndcg"):
            booster = package.Booster({"objective": objective, "num_feature": 1})
            words.update(re.findall(r'"(.*?)"', booster.save_config()))
    binaries = [
        path.read_bytes() for path in folder.rglob("*.so") if package is not sklearn.ensemble
    ]
    return lambda name: name in words or any(name.encode() in each for each in binaries)


@pytest.mark.parametrize("peer", ["lightgbm", "xgboost", "catboost", "sklearn"])
def test_their_names_are_theirs(peer):
    package = sklearn.ensemble if peer == "sklearn" else pytest.importorskip(peer)
    has = words_of(package)
    retired = {"base_estimator", "SAMME.R", "SAMME", "deviance", "friedman_mse"}  # scikit-learn's
    retired |= {"use_label_encoder", "ntree_limit", "best_ntree_limit", "gpu_id"}  # XGBoost's
    names = {name for row in all_rows() for name in row.names[peer]} - retired
    assert not {name for name in names if not has(name)}


@pytest.mark.parametrize(
    "path",
    [
        "lightgbm.LGBMClassifier",
        "lightgbm.LGBMRanker",
        "xgboost.XGBModel",
        "xgboost.XGBRanker",
        "sklearn.ensemble.HistGradientBoostingRegressor",
        "sklearn.ensemble.GradientBoostingRegressor",
    ],
)
def test_every_argument_of_their_estimators_has_an_answer(path):
    module, _, name = path.rpartition(".")
    kind = getattr(pytest.importorskip(module), name)
    methods = [each for own in KINDS for each in (own.__init__, own.fit, own.predict)]
    ours = {name for each in methods for name in inspect.signature(each).parameters} | {"kwargs"}
    for method in (kind.__init__, kind.fit, kind.predict):
        theirs = inspect.signature(method).parameters.keys() - ours
        assert not {name for name in theirs if not find(name, "parameter", "fit", "prediction")}


def test_an_explanation_says_why_it_takes_no_offset(model):
    assert "before any offset" in message(TypeError, model.explain, X, offset=0)


@pytest.mark.parametrize("parameter", ["metrics", "scoring"])
@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (mean_absolute_error, "make_scorer"),
        (lambda y, prediction: ("mine", 1.0, True), "must take three arguments"),
        (lambda y, prediction, weights: ("mine", 1.0, True), "must return one number"),
    ],
)
def test_a_metric_in_the_form_of_another_library(parameter, function, expected):
    value = {"mine": function} if parameter == "metrics" else function
    model = Regressor(n_estimators=2, **{parameter: value})
    assert not lacking(message(ValueError, model.fit, X, Y, X_val=X, y_val=Y), parameter, expected)
