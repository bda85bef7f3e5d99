"""Save, load, pickle and checkpoint estimators."""

import os
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import stagewise
from stagewise.boosting.results import Fitted, RoundState
from stagewise.estimators.fitted_model import FittedModel
from stagewise.estimators.internal import adopt, fitted_model
from stagewise.estimators.live import LiveFit
from stagewise.estimators.parameters.declaring import allowed_values
from stagewise.estimators.parameters.domains import check_values, integers
from stagewise.estimators.saved_settings import check_settings
from stagewise.storage import codec, container
from stagewise.storage.checks import check_fitted
from stagewise.storage.replacing import replacing

_ESTIMATORS = {  # with their tasks
    "AdaBoostClassifier": "classification",
    "GradientBoostingClassifier": "classification",
    "GradientBoostingRegressor": "regression",
    "GradientBoostingRanker": "ranking",
    "GradientBoostingSurvival": "survival",
}


def to_bytes(estimator: Any, quietly: bool = False) -> bytes:
    model = fitted_model(estimator)
    _check_savable(model.fitted)
    header, arrays = codec.encode(model.fitted)
    plain, objects = {}, []
    for name, value in model.parameters.items():
        try:
            plain[name] = codec.to_json(value)
        except TypeError:
            objects.append(name)
    if objects and not quietly:
        message = (
            f"The file leaves out {', '.join(objects)}, not being plain data. Predictions are the "
            "same."
        )
        warnings.warn(message, stacklevel=3)
    (kind,) = (
        each.__name__
        for each in type(estimator).__mro__
        if each.__name__ in _ESTIMATORS and each.__module__.startswith("stagewise.")
    )
    about = {"estimator": kind, "parameters": plain, "notes": model.notes}
    about["unsaved"] = sorted({*objects, *model.unsaved})
    return container.pack(about | header | {"written_by": stagewise.__version__}, arrays)


def _check_savable(fitted: Fitted) -> None:
    if reason := codec.why_not_savable(fitted):
        raise ValueError(
            f"This model cannot be saved as plain data, since {reason}. Pickle it instead."
        )


def from_bytes(data: bytes) -> Any:
    header, arrays = container.unpack(data)
    container.require(
        header["estimator"] in _ESTIMATORS and isinstance(header["notes"], dict),
        "the kind of estimator",
    )
    parameters = {name: codec.from_json(value) for name, value in header["parameters"].items()}
    estimator = getattr(stagewise, header["estimator"])(**parameters)
    check_values(parameters, allowed_values(type(estimator)))
    parameters = estimator.get_params(deep=False)
    fitted = codec.decode(header, arrays)
    check_settings(fitted.result.settings, _ESTIMATORS[header["estimator"]])
    check_fitted(fitted)
    unsaved = list(header.get("unsaved", ()))
    container.require(set(unsaved) <= parameters.keys(), "a parameter")
    adopt(estimator, FittedModel(fitted, header["estimator"], parameters, header["notes"], unsaved))
    return estimator


def save(estimator: Any, path: str | os.PathLike[str], quietly: bool = False) -> None:
    data = to_bytes(estimator, quietly)
    with replacing(Path(path)) as temporary:
        temporary.write_bytes(data)


def load(path: str | os.PathLike[str]) -> Any:
    """Open a model that `save` wrote. No code in the file is run.

    Parameters
    ----------
    path : str or path-like
        The file to read.

    Returns
    -------
    estimator
        Fitted, and of the class that was saved.

    Raises
    ------
    ValueError
        If the file is damaged, edited or of a newer format.

    Examples
    --------
    >>> from stagewise import GradientBoostingRegressor, load
    >>> X, y = [[0], [1], [2], [3]], [1, 1, 5, 5]
    >>> model = GradientBoostingRegressor(n_estimators=100).fit(X, y)
    >>> model.save("model.stagewise")
    >>> load("model.stagewise").predict(X).round(1)
    array([1., 1., 5., 5.])
    """
    try:
        return from_bytes(container.read_file(Path(path)))
    except container.MALFORMED as error:
        cause = error if isinstance(error, ValueError) else f"its header is malformed ({error!r})"
        raise ValueError(f"Cannot load {os.fspath(path)}: {str(cause).rstrip('.')}.") from None


class Checkpoint:
    """A callback that saves the fit so far.

    `stagewise.load(path).fit(X, y)`, on the same data, ends in the model of an unbroken fit.

    Parameters
    ----------
    path : str or path-like
        The file, which each checkpoint replaces.
    every : int >= 1, default=100
        The rounds from one checkpoint to the next.

    Examples
    --------
    >>> from stagewise import Checkpoint, GradientBoostingRegressor, load
    >>> X, y = [[0], [1], [2], [3]], [1, 1, 5, 5]
    >>> checkpoint = Checkpoint("fit.stagewise", every=4)
    >>> model = GradientBoostingRegressor(n_estimators=10).fit(X, y, callbacks=[checkpoint])
    >>> load("fit.stagewise").n_estimators_
    8
    >>> load("fit.stagewise").fit(X, y).n_estimators_
    10
    """

    def __init__(self, path: str | os.PathLike[str], every: int = 100) -> None:
        check_values({"every": every}, {"every": (integers(1),)})
        self.path, self.every = path, every
        self._snapshot: Callable[[], Any] | None = None

    def attach(self, fit: LiveFit) -> None:
        """Follow a fit that is about to start. `fit` calls this; users need not.

        Parameters
        ----------
        fit : LiveFit
            The fit in progress, from which each checkpoint's model is taken.
        """
        if Path(self.path).is_dir():
            raise IsADirectoryError(f"The checkpoint's path, {self.path}, is a folder.")
        try:
            tempfile.TemporaryFile(dir=Path(self.path).resolve().parent).close()
        except OSError as error:
            raise type(error)(
                f"Cannot write the checkpoint {self.path}: {error.strerror}."
            ) from None
        self._snapshot = fit.snapshot

    def __call__(self, state: RoundState) -> None:
        if self._snapshot is not None and state.round % self.every == 0:
            save(self._snapshot(), self.path)
