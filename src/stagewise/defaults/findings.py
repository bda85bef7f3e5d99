"""Ask the data three questions.

Do random thresholds beat the best ones, as they do where the truth is smooth? Do pairs of columns
help? Should trees be deeper, or shallower? Each answer is a share of the model's members, so that
a close call is hedged instead of guessed.
"""

import math
import time
from dataclasses import replace
from typing import Any, NamedTuple

from stagewise.boosting.training import Problem
from stagewise.defaults.pairs import choose_pairs, with_pairs
from stagewise.defaults.request import Request
from stagewise.defaults.trials import Trial, try_out
from stagewise.runtime.arrays import Array

TRIAL_ROWS = 50_000
_FEATURES_WHEN_RANDOM, _L2_WHEN_RANDOM = 0.5, 0.5  # the noise regularises, and averages out
_DEEP, _SHALLOW, _L2_WHEN_DEEP = 10, 4, 0.2
_ROUNDS_THAT_WANT_DEPTH = 30
# A short run at a high rate is unfair to random thresholds, which learn slowly and gain most from
# averaging, and flatters pairs, which learn fast. That counts for most where classes are nearly
# separable: the loss then rests on a few rows, and on how smooth the boundary is near them.
_HEAD_START, _HEAD_START_IF_SEPARABLE = 0.6, 2.0
_CLEARLY = 0.95
_SHARE_OF_MAX_TIME = 0.3


class Findings(NamedTuple):
    random_cuts: float
    other_depth: float
    with_pairs: float
    random: dict[str, Any]  # the changes that those two traits make
    depth: dict[str, Any]
    pairs: Array
    best: Trial

    def traits(self, number: int, count: int) -> tuple[dict[str, Any], bool]:
        """A member's changes to the settings, and whether it takes the pairs.

        Each trait ranks the members in another order, so that traits mix.
        """
        places = [
            ((number * step + shift) % count + 0.5) / count
            for step, shift in ((1, 0), (1, 2), (3, 1))
        ]
        changes = self.random if places[0] < self.random_cuts else {}
        changes = changes | (self.depth if places[1] < self.other_depth else {})
        return changes, places[2] < self.with_pairs


def investigate(request: Request, problem: Problem, choices: dict[str, Any]) -> Findings:
    assert problem.validation is not None
    training = problem.training.sample(TRIAL_ROWS)
    validation = problem.validation.sample(TRIAL_ROWS // 2)
    sample = replace(problem, training=training, validation=validation)
    return request.data.cohort.decide(lambda: _ask(request, sample, choices))


def _ask(request: Request, problem: Problem, choices: dict[str, Any]) -> Findings:
    validation, now = problem.validation, time.monotonic()
    assert validation is not None
    request = replace(request, deadline=now + _SHARE_OF_MAX_TIME * (request.deadline - now))

    def trials(*entries: tuple[Problem, dict[str, Any]]) -> list[Trial]:
        return try_out(
            [(own, request.settings(**choices | changes)) for own, changes in entries], request
        )

    def share(challenger: Trial, holder: Trial, head_start: float = 0.0) -> float:
        """From 0 to 1, as the challenger's lead grows beyond what chance would give."""
        if not (challenger.loss > 0 and holder.loss > 0):
            return float(challenger.loss < holder.loss)
        telling_rows = validation.total_count * (
            holder.unexplained if validation.has_classes else 0.5
        )
        lead = math.log(holder.loss / challenger.loss) * math.sqrt(telling_rows)
        return (1 + math.tanh(lead + head_start)) / 2

    at_random = {
        "cuts": "random",
        "max_features": _FEATURES_WHEN_RANDOM * choices["max_features"],
        "l2_regularization": _L2_WHEN_RANDOM * choices["l2_regularization"],
    }
    centred, random = trials((problem, {}), (problem, at_random))
    head_start = _HEAD_START
    if validation.has_classes:
        head_start += _HEAD_START_IF_SEPARABLE * math.exp(-20 * centred.unexplained)
    random_cuts = share(random, centred, head_start)
    holder, cuts = (random, at_random) if random_cuts > 0.5 else (centred, {})
    depth: dict[str, Any] = {"max_depth": _SHALLOW}
    if holder.n_rounds > _ROUNDS_THAT_WANT_DEPTH:
        depth = {
            "max_depth": _DEEP,
            "l2_regularization": _L2_WHEN_DEEP * choices["l2_regularization"],
        }
    if choices["max_depth"] is None:  # the user's max_leaf_nodes bounds the trees
        del depth["max_depth"]
    pairs = choose_pairs(request, problem, request.settings(**choices), holder.importances)
    widened = with_pairs(problem, pairs, request.team)
    other, *rest = trials((problem, cuts | depth), *[(widened, cuts)] * bool(len(pairs)))
    paired = share(rest[0], holder, -head_start) if rest else 0.0
    if paired > _CLEARLY:  # with pairs it is another table, so ask the other questions again
        holder = rest[0]
        other, recut = trials((widened, cuts | depth), (widened, {} if cuts else at_random))
        random_cuts = share(*((holder, recut) if cuts else (recut, holder)), head_start)
    best = min(holder, other, *rest, key=lambda trial: trial.loss)
    return Findings(
        random_cuts,
        share(other, holder),
        paired,
        at_random,
        depth,
        pairs if paired > 1 / 8 else pairs[:0],
        best,
    )
