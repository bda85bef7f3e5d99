"""Save, load, pickle and checkpoint estimators."""

import os
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import stagewise
from stagewise.boosting.run import Fitted, RoundState
from stagewise.boosting.settings import Settings
from stagewise.estimators import parameters as allowed
from stagewise.storage import codec, container
from stagewise.storage.checks import check_fitted
from stagewise.storage.replacing import replacing

_ESTIMATORS = ("AdaBoostClassifier", "GradientBoostingClassifier", "GradientBoostingRegressor")


def to_bytes(estimator: Any, quietly: bool = False) -> bytes:
    fitted: Fitted = estimator._server.fitted
    _check_savable(fitted)
    header, arrays = codec.encode(fitted)
    plain, objects = {}, []
    for name, value in estimator._fitted_parameters.items():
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
    about = {"estimator": kind, "parameters": plain, "notes": estimator._notes}
    about["unsaved"] = sorted({*objects, *estimator._unsaved})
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
    allowed.check_parameters(parameters, estimator._allowed)
    fitted = codec.decode(header, arrays)
    _check_settings(fitted.result.settings, header["estimator"])
    check_fitted(fitted)
    estimator._adopt(fitted, estimator.get_params(deep=False))
    estimator._notes, estimator._unsaved = header["notes"], list(header.get("unsaved", ()))
    container.require(set(estimator._unsaved) <= estimator.get_params().keys(), "a parameter")
    return estimator


def _check_settings(settings: Settings, kind: str) -> None:
    allowed.check_parameters(vars(settings), allowed.SETTINGS)
    losses = allowed.REGRESSOR if kind.endswith("Regressor") else allowed.CLASSIFIER
    consistent = settings.loss in losses["loss"] and (settings.n_classes > 0) == (
        losses is allowed.CLASSIFIER
    )
    container.require(
        consistent and (settings.quantile is None or settings.loss == "quantile"), "the loss"
    )


def save(estimator: Any, path: str | os.PathLike[str], quietly: bool = False) -> None:
    data = to_bytes(estimator, quietly)
    with replacing(Path(path)) as temporary:
        temporary.write_bytes(data)


def load(path: str | os.PathLike[str]) -> Any:
    """Open a model that `save` wrote. A damaged, edited or newer file raises a ValueError."""
    try:
        return from_bytes(container.read_file(Path(path)))
    except container.MALFORMED as error:
        cause = error if isinstance(error, ValueError) else f"its header is malformed ({error!r})"
        raise ValueError(f"Cannot load {os.fspath(path)}: {str(cause).rstrip('.')}.") from None


class Checkpoint:
    """A callback that saves the fit so far to `path` every `every` rounds.

    `stagewise.load(path).fit(X, y)`, on the same data, ends in the model of an unbroken fit.
    """

    def __init__(self, path: str | os.PathLike[str], every: int = 100) -> None:
        allowed.check_parameters({"every": every}, {"every": allowed.ADABOOST["n_estimators"]})
        self.path, self.every = path, every
        self._snapshot: Callable[[], Any] | None = None

    def attach(self, fit: Any) -> None:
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
