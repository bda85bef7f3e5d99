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
from stagewise.defaults.trials import Trial, thinned, try_out
from stagewise.runtime.arrays import Array

TRIAL_ROWS = 50_000
_DEEP, _SHALLOW, _ROUNDS_THAT_WANT_DEPTH = 9, 4, 30
_SHARE_OF_MAX_TIME = 0.3


class Findings(NamedTuple):
    random_cuts: float
    other_depth: float
    with_pairs: float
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
        changes: dict[str, Any] = {"cuts": "random"} if places[0] < self.random_cuts else {}
        return changes | (self.depth if places[1] < self.other_depth else {}), places[
            2
        ] < self.with_pairs


def investigate(request: Request, problem: Problem, choices: dict[str, Any]) -> Findings:
    assert problem.validation is not None
    validation, now = thinned(problem.validation, TRIAL_ROWS // 2), time.monotonic()
    problem = replace(
        problem, training=thinned(problem.training, TRIAL_ROWS), validation=validation
    )
    request = replace(request, deadline=now + _SHARE_OF_MAX_TIME * (request.deadline - now))

    def trials(*entries: tuple[Problem, dict[str, Any]]) -> list[Trial]:
        return try_out(
            [(own, request.settings(**choices | changes)) for own, changes in entries], request
        )

    def share(challenger: Trial, holder: Trial) -> float:
        """From 0 to 1, as the challenger's lead grows beyond what chance would give."""
        if not (challenger.loss > 0 and holder.loss > 0 and holder.first_loss > 0):
            return float(challenger.loss < holder.loss)
        telling_rows = validation.total_count * min(holder.loss / holder.first_loss, 1)
        return (
            1 + math.tanh(math.log(holder.loss / challenger.loss) * math.sqrt(telling_rows))
        ) / 2

    centred, random = trials((problem, {}), (problem, {"cuts": "random"}))
    holder, cuts = (random, {"cuts": "random"}) if random.loss < centred.loss else (centred, {})
    pairs = choose_pairs(request, problem, request.settings(**choices), holder.importances)
    depth = (
        {"max_depth": _DEEP if holder.n_rounds > _ROUNDS_THAT_WANT_DEPTH else _SHALLOW}
        if choices["max_depth"]
        else {}
    )
    paired_entries = [(with_pairs(problem, pairs, request.team), cuts)] if len(pairs) else []
    other, *paired = trials((problem, cuts | depth), *paired_entries)
    paired_share = share(paired[0], holder) if paired else 0.0
    best = min(holder, other, *paired, key=lambda trial: trial.loss)
    return Findings(
        share(random, centred),
        share(other, holder),
        paired_share,
        depth,
        pairs if paired_share > 1 / 8 else pairs[:0],
        best,
    )
