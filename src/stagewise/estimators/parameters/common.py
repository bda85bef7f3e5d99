"""The parameters of every estimator, and of every classifier."""

from typing import Any

from stagewise.estimators.parameters.declaring import parameter, parameter_group
from stagewise.estimators.parameters.domains import (
    BIN_COUNT,
    BOOLEAN,
    LIST,
    MAPPING,
    NON_NEGATIVE,
    POSITIVE,
    PROPER_SHARE,
    SHARE,
    THREAD_COUNT,
    Domain,
    integers,
    objects,
)

_MAX_LEAVES = 2**20  # the engine's limit, which cannot be imported without Numba
_SPLITTER = objects("splitter", "a scikit-learn splitter", "split", "get_n_splits")
_SCORER_NAME = Domain("str", "'loss', a scorer's name", lambda v: isinstance(v, str))
_METRIC_NAME = _SCORER_NAME._replace(description="a metric's name")


@parameter_group("All estimators")
class CommonParameters:
    max_depth: int | str | None = parameter(
        'The most splits from the root to a leaf. `None` is no limit, which is also what `"auto"` '
        'means beside `max_leaf_nodes`. Otherwise `"auto"` is 1 for AdaBoost, and 6 in a plain '
        "run of gradient boosting.",
        default="auto",
        allowed=(integers(1), None, "auto"),
    )
    max_leaf_nodes: int | None = parameter(
        "Grow best-first to this many leaves.",
        default=None,
        allowed=(integers(2, _MAX_LEAVES), None),
    )
    min_samples_leaf: int = parameter(
        "The fewest rows in a leaf, whatever their weight.",
        default=1,
        allowed=(integers(1),),
    )
    subsample: float | str = parameter(
        "The chance that a row helps to choose a tree's splits.",
        default="auto",
        allowed=(SHARE, "auto"),
        plain=1.0,
    )
    max_features: int | float | str | None = parameter(
        "The features drawn for each node, as a count or a share. `None` is all of them.",
        default="auto",
        allowed=(integers(1), SHARE, "sqrt", "log2", None, "auto"),
        plain=1.0,
    )
    max_bins: int | str = parameter(
        "The most bins that a feature's values are put in.",
        default="auto",
        allowed=(BIN_COUNT, "auto"),
        plain=255,
    )
    categorical_features: Any = parameter(
        "Further columns to read as categories: names, positions or a mask.",
        default="auto",
        allowed=(LIST, None, "auto"),
        option=False,
    )
    text_features: Any = parameter(
        'The columns whose words are used: names, positions or a mask. `"auto"` tells them by '
        "their content.",
        default="auto",
        allowed=(LIST, None, "auto"),
        option_note="Separate names with commas.",
    )
    early_stopping: bool | str = parameter(
        'Whether to stop when the validation score stalls, and keep the best round. `"auto"` is '
        'on if `n_iter_no_change` is set, `X_val` is given, or `n_estimators="auto"` and there '
        "are 16 rows. With `False`, a default fit finds its rounds first, and then trains on "
        "every row.",
        default="auto",
        allowed=(BOOLEAN, "auto"),
    )
    validation_fraction: float | str = parameter(
        "The share of rows that a run holds out, if no validation rows are given.",
        default="auto",
        allowed=(PROPER_SHARE, "auto"),
        plain=0.1,
        option_note="With 0, every row is trained on.",
    )
    validation_split: Any = parameter(
        'Which rows are held out. `"auto"` is random, stratified, and keeps `groups` and copies '
        'of a row whole. `"last"` takes the last rows. Of a scikit-learn splitter, the last split '
        "is used; it sees the rows of weight zero too.",
        default="auto",
        allowed=("auto", "last", _SPLITTER),
        option_note="Use last for rows in time order.",
    )
    scoring: Any = parameter(
        'What early stopping watches. It is `"loss"`, a scikit-learn scorer or its name, or '
        "`f(y, prediction, sample_weight)`; higher is better. A classifier passes `f` "
        "probabilities: of the second class alone, if there are two. A scorer's positive class is "
        "its `pos_label`, or the label 1, or else the second of `classes_`. Averages of ROC AUC "
        "and of average precision leave out classes that the validation rows lack.",
        default="loss",
        allowed=(_SCORER_NAME, objects("callable", "a function", "__call__")),
        option_note="Give loss, or a scorer such as roc_auc.",
    )
    metrics: Any = parameter(
        "Further figures to record in each round, as `train_<name>` and `validation_<name>` in "
        "`history_`. Each is a name that `stagewise evaluate` prints, or anything that `scoring` "
        "takes; a dict names them. They never change the model.",
        default=None,
        allowed=(_METRIC_NAME, LIST, MAPPING, objects("callable", "a function", "__call__"), None),
        option_note="Separate names with commas, such as roc_auc,accuracy.",
    )
    n_iter_no_change: int | None = parameter(
        "Stop after this many rounds without progress. In a plain run that stops early, `None` "
        "is 20.",
        default=None,
        allowed=(integers(1), None),
    )
    tol: float | str = parameter(
        "The least rise in the score that counts as progress.",
        default="auto",
        allowed=(NON_NEGATIVE, "auto"),
        plain=0.0,
    )
    max_time: float | None = parameter(
        "The most seconds to spend. At least one round is fitted.",
        default=None,
        allowed=(POSITIVE, None),
    )
    warm_start: bool = parameter(
        "Go on from the fitted model, up to `n_estimators` rounds in all. New rows may bring new "
        "levels or lack a class; without further rounds they raise.",
        default=False,
        allowed=(BOOLEAN,),
        option=False,
    )
    n_jobs: int | None = parameter(
        "The most threads, up to the cores that the process may use. `None` is all of those, "
        "within `OMP_NUM_THREADS`. It never changes the model.",
        default=None,
        allowed=(THREAD_COUNT, None),
    )
    device: str = parameter(
        'Where to fit, and to predict large batches. `"cuda"` is an NVIDIA GPU, and needs the '
        "`cuda` extra. It never changes the model.",
        default="cpu",
        allowed=("cpu", "cuda"),
    )
    random_state: Any = parameter(
        "The seed.",
        default=0,
        allowed=(integers(0, 2**32 - 1), objects("RandomState", "a RandomState", "randint"), None),
    )
    verbose: bool | int = parameter(
        "Show progress on standard error: a bar on a terminal, and in a log a line now and then. "
        "A number above 1 gives a line every so many rounds.",
        default=False,
        allowed=(BOOLEAN, integers(0)),
        option=False,
    )


@parameter_group("All classifiers")
class ClassParameters(CommonParameters):
    class_weight: Any = parameter(
        "A factor for each class. It multiplies the training and validation loss, and so shifts "
        "probabilities.",
        default=None,
        allowed=(MAPPING, "balanced", None),
        option_note='A dict is JSON, such as {"yes": 5}.',
    )
