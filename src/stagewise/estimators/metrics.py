"""The `metrics` parameter: further figures for the history, which no decision of a fit reads."""

import math
import re
from collections.abc import Collection, Mapping
from typing import Any

from stagewise.boosting.problem import Metrics
from stagewise.boosting.settings import Settings
from stagewise.estimators.scoring import make_scorer
from stagewise.objectives import Objective
from stagewise.objectives.metrics import is_metric
from stagewise.objectives.ndcg import Queries
from stagewise.runtime.arrays import Array


def make_metrics(asked: Any, classes: Array, settings: Settings) -> Metrics | None:
    """The parameter as a function of targets, weights and scores; None if it asks for nothing."""
    named, objective = _by_name(asked), settings.objective
    if not named:
        return None
    own = {name: each for name, each in named.items() if _is_own(each, objective)}
    scorers = {
        name: scorer
        for name, each in named.items()
        if name not in own and (scorer := make_scorer(each, classes, settings, "metrics"))
    }

    seen = set[str]()  # on the training rows, which come first. Others may leave one undefined

    def measure(target: Array, weights: Array | None, scores: Array) -> dict[str, float]:
        figures = _own_figures(list(own.values()), objective, target, weights, scores)
        seen.update(figures)
        if lacking := [each for each in own.values() if each not in seen]:
            raise ValueError(
                f"metrics={lacking[0]!r} is not a figure of this model, which has "
                f"{', '.join(figures)}. See also sklearn.metrics.get_scorer_names()."
            )
        found = {name: figures.get(each, math.nan) for name, each in own.items()}
        found |= {name: scorer(target, weights, scores) for name, scorer in scorers.items()}
        return {name: found[name] for name in named}

    return measure


def _by_name(asked: Any) -> dict[str, Any]:
    if isinstance(asked, Mapping):
        pairs = list(asked.items())
    else:
        is_several = isinstance(asked, Collection) and not isinstance(asked, str)
        listed = list(asked) if is_several else [] if asked is None else [asked]
        pairs = [(_name_of(each), each) for each in listed]
    names = [name for name, _ in pairs]
    for name, each in pairs:
        if not (isinstance(each, str) or callable(each)):
            raise ValueError(f"metrics must hold names, scorers or functions; got {each!r}.")
        if name in ("loss", "score") or each == "loss":
            raise ValueError("history_ always has the loss and the score: leave it out of metrics.")
        if (
            not isinstance(name, str)
            or not re.fullmatch(r"[\w.@-]+", name)
            or names.count(name) > 1
        ):
            raise ValueError(
                f"metrics cannot record a figure as {name!r}. Pass a dict, with a distinct word "
                "for each."
            )
    return dict(pairs)


def _name_of(metric: Any) -> Any:
    function = getattr(metric, "_score_func", metric)
    return metric if isinstance(metric, str) else getattr(function, "__name__", None)


def _is_own(metric: Any, objective: Objective) -> bool:
    """Whether it is one of the objective's figures. For a name that both know, scorers do more."""
    if not isinstance(metric, str) or not is_metric(metric):
        return False
    from sklearn.metrics import get_scorer_names  # which is slow to import

    has_scorers = objective.task in ("regression", "classification")
    return not (has_scorers and metric in get_scorer_names())


def _own_figures(
    names: list[str], objective: Objective, y: Array, weights: Array | None, scores: Array
) -> dict[str, float]:
    found = {}
    for name in names:
        if objective.task == "ranking" and (cutoff := re.fullmatch(r"ndcg_([1-9]\d*)", name)):
            found[name] = Queries(y, weights).ndcg(scores[:, 0], int(cutoff[1]))
    if any(name not in found for name in names):
        found |= {each.name: each.model for each in objective.metrics(y, scores.copy(), weights)}
    return found
