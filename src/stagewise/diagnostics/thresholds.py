"""What a classifier finds and misses: at each threshold, and in each class."""

from decimal import ROUND_FLOOR, Context, Decimal
from typing import Any

import numpy as np
import polars as pl

from stagewise.diagnostics.decisions import Decisions, decisions_of
from stagewise.diagnostics.metrics import Scored, positive_class, scored
from stagewise.diagnostics.targets import target_position
from stagewise.estimators.internal import fitted_model
from stagewise.objectives.tallies import Tally
from stagewise.runtime.arrays import Array

_FLAGGED = (0.0001, 0.0003, 0.001, 0.003, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9)
_ANSWERED = (0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99)
_SLACK = 0.05  # by which a share may be missed, for the sake of a round threshold
_LEAST_RECALL, _MOST_RECALL = 0.1, 0.995  # that are worth a row of the table


def threshold_table(
    model: Any,
    X: Any,
    y: Any,
    thresholds: Any = None,
    *,
    positive: Any = None,
    target: Any = None,
    sample_weight: Any = None,
    offset: Any = None,
) -> pl.DataFrame:
    """What comes of flagging the rows whose probability is at least each threshold.

    With more than two classes and no `positive`, a threshold instead decides whether the likeliest
    class is sure enough to be given as the answer.

    Parameters
    ----------
    model : fitted classifier
    X : table of shape (rows, columns)
        Of any kind that `fit` takes, but in memory.
    y : array-like of shape (rows,) or (rows, labels)
        The true labels.
    thresholds : sequence of float or "all", optional
        By default about ten, which flag from few rows to most, with 0.5 and that of the best F1.
        "all" gives each distinct probability: the points of the ROC, precision-recall and lift
        curves.
    positive : label, optional
        The class to find. Of two it is the second, unless the first is text and has under a fifth
        of the weight.
    target : str or int, optional
        The name or position of one of several labels. By default, all of them together.
    sample_weight : array-like of shape (rows,), optional
        Each row's weight, in the counts and in the shares.
    offset : float or array-like, optional
        As in `fit`. A model that was fitted with one needs one; 0 leaves it out.

    Returns
    -------
    polars.DataFrame
        From the highest `threshold` down: the share `flagged`, `precision`, `recall`,
        `false_positive_rate`, `f1`, `lift`, `accuracy`, and the counts `true_positives`,
        `false_positives`, `false_negatives` and `true_negatives`. For the likeliest class: the
        share `answered`, their `accuracy`, and the counts `right` and `wrong`. What is undefined
        is null.

    Examples
    --------
    >>> from stagewise import GradientBoostingClassifier, diagnostics
    >>> X, y = [[0], [1], [2], [3]], ["no", "no", "yes", "yes"]
    >>> model = GradientBoostingClassifier(n_estimators=10).fit(X, y)
    >>> table = diagnostics.threshold_table(model, X, y, [0.1, 0.5])
    >>> table.select("threshold", "precision", "recall").rows()
    [(0.5, 1.0, 1.0), (0.1, 0.5, 1.0)]
    """
    rows = scored(model, X, y, sample_weight, offset)
    chosen = positive_class(model, rows, positive)
    return by_threshold(model, rows, chosen, target_position(model, target), thresholds)


def class_table(
    model: Any, X: Any, y: Any, *, sample_weight: Any = None, offset: Any = None
) -> pl.DataFrame:
    """The figures of each class against the rest, or of each of several labels.

    Parameters
    ----------
    model : fitted classifier
    X : table of shape (rows, columns)
        Of any kind that `fit` takes, but in memory.
    y : array-like of shape (rows,) or (rows, labels)
        The true labels.
    sample_weight : array-like of shape (rows,), optional
        Each row's weight, in all but `rows`.
    offset : float or array-like, optional
        As in `fit`. A model that was fitted with one needs one; 0 leaves it out.

    Returns
    -------
    polars.DataFrame
        For each `class`: the `rows` that have it and their `share`; the `precision`, `recall` and
        `f1` of `predict`; `roc_auc` and `average_precision`; and the `best_f1` that any threshold
        gives, with that `best_threshold`. What is undefined is null.

    Examples
    --------
    >>> from stagewise import GradientBoostingClassifier, diagnostics
    >>> X, y = [[0], [1], [2], [3]], ["no", "no", "yes", "yes"]
    >>> model = GradientBoostingClassifier(n_estimators=10).fit(X, y)
    >>> diagnostics.class_table(model, X, ["no", "yes", "yes", "yes"])["precision"].to_list()
    [0.5, 1.0]
    """
    return by_class(model, scored(model, X, y, sample_weight, offset))


def by_threshold(
    model: Any,
    rows: Scored,
    positive: int | None,
    target: int | None = None,
    thresholds: Any = None,
) -> pl.DataFrame:
    """`positive` and `target` are positions."""
    decisions = decisions_of(model, rows, target)
    if positive is None and fitted_model(model).objective.n_classes:
        return _by_confidence(decisions, thresholds)
    tally = decisions.tally(target if positive is None else positive)
    cuts = _telling_thresholds(tally) if thresholds is None else _read_thresholds(thresholds, tally)
    found, taken = _at(tally, cuts)
    positives, total = (each[-1] if len(each) else 0.0 for each in (tally.found, tally.taken))
    wrong, negatives = taken - found, total - positives
    return _frame(
        threshold=cuts,
        flagged=_ratio(taken, total),
        precision=_ratio(found, taken),
        recall=_ratio(found, positives),
        false_positive_rate=_ratio(wrong, negatives),
        f1=_ratio(2 * found, taken + positives),
        lift=_ratio(found * total, taken * positives),
        accuracy=_ratio(found + negatives - wrong, total),
        true_positives=found,
        false_positives=wrong,
        false_negatives=positives - found,
        true_negatives=np.maximum(negatives - wrong, 0),
    )


def by_class(model: Any, rows: Scored) -> pl.DataFrame:
    names, actual, predicted, _, weights = decisions = decisions_of(model, rows)
    held, claimed, hits = (
        (each * weights).sum(axis=0) for each in (actual, predicted, actual & predicted)
    )
    area, precision, f1, threshold = np.transpose(
        [_of_the_order(decisions.tally(at)) for at in range(len(names))]
    )
    return _frame(
        **{"class": names},
        rows=actual.sum(axis=0),
        share=_ratio(held, weights.sum(axis=0)),
        precision=_ratio(hits, claimed),
        recall=_ratio(hits, held),
        f1=_ratio(2 * hits, held + claimed),
        roc_auc=area,
        average_precision=precision,
        best_f1=f1,
        best_threshold=threshold,
    )


def _of_the_order(tally: Tally) -> tuple[float, ...]:
    if not tally.has_both:
        return (np.nan,) * 4
    return tally.roc_auc(), tally.average_precision(), tally.f1.max(), _best_threshold(tally)


def _by_confidence(decisions: Decisions, thresholds: Any) -> pl.DataFrame:
    is_right = (decisions.actual & decisions.predicted).sum(axis=1)
    tally = Tally.of(is_right, decisions.probabilities.max(axis=1), decisions.weights[:, 0])
    if thresholds is None:
        near = (_flagging(tally, share, _SLACK * min(share, 1 - share)) for share in _ANSWERED)
        cuts = _distinct(tally, [0.0, *near])
    else:
        cuts = _read_thresholds(thresholds, tally)
    right, taken = _at(tally, cuts)
    return _frame(
        threshold=cuts,
        answered=taken / tally.taken[-1],
        accuracy=_ratio(right, taken),
        right=right,
        wrong=taken - right,
    )


def _read_thresholds(thresholds: Any, tally: Tally) -> Array:
    if isinstance(thresholds, str) and thresholds == "all":
        return tally.thresholds
    cuts = np.ravel(thresholds)
    if not (len(cuts) and cuts.dtype.kind in "iuf" and ((cuts >= 0) & (cuts <= 1)).all()):
        raise ValueError(
            f"thresholds must be numbers from 0 to 1, or 'all'; got {thresholds!r:.80}."
        )
    return np.unique(cuts.astype(float))[::-1]


def _telling_thresholds(tally: Tally) -> Array:
    """A fixed grid would miss the probabilities of a rare class, and those of AdaBoost."""
    if not tally.has_both:
        return np.array([0.5])
    prevalence, enough = tally.precision[-1], tally.flagged[np.argmax(tally.recall >= _MOST_RECALL)]
    shares = [each for each in _FLAGGED if each >= _LEAST_RECALL * prevalence]
    shares = shares[: np.searchsorted(shares, enough) + 1]
    near = (_flagging(tally, share, _SLACK * share) for share in shares)
    return _distinct(tally, [0.5, _best_threshold(tally), *near])


def _distinct(tally: Tally, cuts: list[float]) -> Array:
    """Descending. Of those that flag the same rows, the first stays."""
    _, firsts = np.unique(_at(tally, np.array(cuts))[1], return_index=True)
    return np.array(cuts)[firsts]


def _best_threshold(tally: Tally) -> float:
    best = int(tally.f1.argmax())
    return _roundest(tally, best, best)


def _flagging(tally: Tally, share: float, slack: float) -> float:
    """A threshold that flags about this share of the weight, as far as ties allow."""
    first = int(np.searchsorted(tally.flagged, share - slack))
    return _roundest(
        tally, first, max(first, int(np.searchsorted(tally.flagged, share + slack)) - 1)
    )


def _roundest(tally: Tally, first: int, last: int) -> float:
    """The number of fewest digits that acts as one of the tally's thresholds in this range."""
    if last + 1 == len(tally.thresholds):
        return 0.0
    highest, too_low = float(tally.thresholds[first]), tally.thresholds[last + 1]
    exact = Decimal(repr(highest))
    shortened = (float(Context(digits, ROUND_FLOOR).plus(exact)) for digits in range(1, 17))
    return next((each for each in shortened if each > too_low), highest)


def _at(tally: Tally, cuts: Array) -> tuple[Array, Array]:
    """What is found and what is taken, at each of these thresholds."""
    n_reached = np.searchsorted(-tally.thresholds, -cuts, side="right")
    return np.r_[0.0, tally.found][n_reached], np.r_[0.0, tally.taken][n_reached]


def _ratio(above: Array, below: Any) -> Array:
    return above / np.where(below > 0, below, np.nan)


def _frame(**columns: Any) -> pl.DataFrame:
    return pl.DataFrame(columns, nan_to_null=True)
