"""Ask the data four questions.

Do random thresholds beat the best ones, as they do where the truth is smooth? Do a few features
deserve more draws and finer bins? Should trees be deeper, or shallower? Do pairs of columns help?
Each answer is a share of the model's members, so that a close call is hedged instead of guessed.
"""

import math
import time
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from stagewise.boosting.problem import Edges, Problem
from stagewise.data.features import Features
from stagewise.defaults.pairs import choose_pairs, with_pairs
from stagewise.defaults.request import Request
from stagewise.defaults.sizes import crowding
from stagewise.defaults.trials import MOST_ROUNDS, TRIAL_ROWS, Entry, Trial, strongest, try_out
from stagewise.defaults.waves import find_waves
from stagewise.runtime.arrays import Array

Changes = dict[str, Any]  # to the settings

_FEATURES_WHEN_RANDOM, _L2_WHEN_RANDOM = 0.5, 0.5  # the noise regularises, and averages out
_DEEP, _SHALLOW, _L2_WHEN_DEEP = 10, 4, 0.2
_FEW_ROWS, _SIMPLEST = 2000, {"max_depth": 2, "max_features": 1.0}  # all that few rows may bear
_ROUNDS_THAT_WANT_DEPTH = 30
_MOST_FAVOURED, _FAVOURED_SHARE = 48, 0.8
_FINE_BINS, _FINEST_BINS = 255, 1000  # of favoured features; the finest with 32 rows for each
_DRAWS_THAT_MISS = 0.2  # with a smaller share, a trial may never meet a strong feature at the root
_SCREENING = {"max_features": 1.0, "max_depth": 4, "subsample": 1.0}
_SCREENING_ROUNDS, _FEWEST_ROUNDS, _GLANCE_ROUNDS = 6, 15, 30

# A short run at a high rate is unfair to random thresholds, which learn slowly and gain most from
# averaging, and flatters pairs and favoured features, which learn fast. That counts for most where
# classes are nearly separable: the loss then rests on a few rows, and on how smooth the boundary is
# near them.
_HEAD_START, _HEAD_START_IF_SEPARABLE = 0.6, 2.0
_WORTH_ITS_TIME = 0.94  # of the loss, that a change which slows the runs must reach
_NO_CLOSE_CALL = 0.1  # a share this near to 0 or 1 is not hedged
_HEAD_START_OF_WAVES = 1.0
_CLEARLY = 0.95
_SHARE_OF_MAX_TIME = 0.3


class Answer(NamedTuple):
    share: float  # of the members that make the changes
    changes: Changes

    @property
    def verdict(self) -> Changes:
        return self.changes if self.share > 0.5 else {}


class _Rival(NamedTuple):
    changes: Changes
    head_start: float = 0.0
    margin: float = 1.0


class Findings(NamedTuple):
    random_cuts: Answer
    other_depth: Answer
    focus: Answer
    with_pairs: float
    pairs: Array
    best: Trial
    features: Features  # of the trials, by which `focus` numbers the favoured

    def traits(self, number: int, count: int) -> tuple[Changes, bool]:
        """A member's changes to the settings, and whether it takes the pairs.

        Each trait ranks the members in another order, so that traits mix.
        """

        def place(step: int, shift: int) -> float:
            rank = (number * step + shift) % count
            return _NO_CLOSE_CALL + (1 - 2 * _NO_CLOSE_CALL) * (rank + 0.5) / count

        changes: Changes = {}
        orders = ((1, 0), (1, 2), (-1, -1))
        for answer, order in zip(
            (self.random_cuts, self.other_depth, self.focus), orders, strict=True
        ):
            changes |= answer.changes if place(*order) < answer.share else {}
        return changes, place(3, 1) < self.with_pairs


def investigate(request: Request, problem: Problem, choices: Changes) -> Findings:
    sample = _sampled(problem)
    return request.data.cohort.decide(lambda: _Inquiry(request, sample, choices).conclude())


def is_better(request: Request, rival: Problem, problem: Problem, choices: Changes) -> bool:
    """Whether a slower way to encode the same rows is worth its time."""
    rival, problem = _sampled(rival), _sampled(problem)
    return request.data.cohort.decide(lambda: _Inquiry(request, problem, choices).prefers(rival))


def _sampled(problem: Problem) -> Problem:
    assert problem.validation is not None
    training = problem.training.sample(TRIAL_ROWS)
    validation = problem.validation.sample(TRIAL_ROWS // 2)
    return replace(problem, training=training, validation=validation, edges=Edges(training))


class _Inquiry:
    def __init__(self, request: Request, problem: Problem, choices: Changes) -> None:
        now = time.monotonic()
        self._request = replace(
            request, deadline=now + _SHARE_OF_MAX_TIME * (request.deadline - now)
        )
        self._problem, self._choices, self._head_start = problem, choices, _HEAD_START

    def conclude(self) -> Findings:
        random_cuts, focus, holder, evidence = self._ask_cuts_and_focus()
        settings = self._request.settings(**self._choices)
        pairs = choose_pairs(self._request, self._problem, settings, evidence + holder.evidence)
        widened = with_pairs(self._problem, pairs, self._request.team)
        if focus.changes:
            added = widened.offered[len(self._problem.offered) :].tolist()
            favoured = (*focus.changes["favoured"], *added)
            focus = Answer(focus.share, focus.changes | {"favoured": favoured})

        settled, depths = random_cuts.verdict | focus.verdict, self._other_depths(holder)
        entries = [self._entry(settled | each.changes) for each in depths]
        tried = self._try(*entries, *([self._entry(settled, widened)] if len(pairs) else []))
        depth = max(self._judge(depths, tried, holder), key=lambda answer: answer.share)
        pairs_share = self._share(tried[-1], holder, -self._head_start) if len(pairs) else 0.0
        if pairs_share > _CLEARLY:  # with pairs it is another table, so ask two questions again
            was_random, holder = bool(random_cuts.verdict), tried[-1]
            recut = focus.verdict | ({} if was_random else random_cuts.changes)
            depths = [each for each in depths if each.changes is depth.changes]
            tried = self._try(
                self._entry(settled | depth.changes, widened), self._entry(recut, widened)
            )
            (depth,), rival = self._judge(depths, tried, holder), tried.pop()
            random, centred = (holder, rival) if was_random else (rival, holder)
            random_cuts = random_cuts._replace(share=self._share(random, centred, self._head_start))
        best = min(holder, *tried, key=lambda trial: trial.loss)
        pairs = pairs if pairs_share > 1 / 5 else pairs[:0]
        return Findings(random_cuts, depth, focus, pairs_share, pairs, best, widened.features)

    def prefers(self, rival: Problem) -> bool:
        """A glance, at a depth that suffices to show a slope by level."""
        changes = {"max_features": max(self._choices["max_features"], 0.5), "max_depth": _SHALLOW}
        entries = (self._entry(changes, each, _GLANCE_ROUNDS) for each in (rival, self._problem))
        challenger, holder = self._try(*entries)
        return self._share(challenger, holder, margin=_WORTH_ITS_TIME) > 0.5

    def _ask_cuts_and_focus(self) -> tuple[Answer, Answer, Trial, Array]:
        """Also the trial that follows both verdicts, and the evidence for each feature."""
        at_random = {
            "cuts": "random",
            "max_features": _FEATURES_WHEN_RANDOM * self._choices["max_features"],
            "l2_regularization": _L2_WHEN_RANDOM * self._choices["l2_regularization"],
        }
        centred, random = self._try(self._entry({}), self._entry(at_random))
        if self._problem.training.has_classes:
            self._head_start += _HEAD_START_IF_SEPARABLE * math.exp(-20 * centred.unexplained)
        random_cuts = Answer(self._share(random, centred, self._head_start), at_random)
        holder, evidence = random if random_cuts.verdict else centred, centred.evidence
        screens = self._choices["max_features"] < _DRAWS_THAT_MISS
        if screens:
            evidence = (
                evidence + self._try(self._entry(_SCREENING, None, _SCREENING_ROUNDS))[0].evidence
            )
        unproven = replace(
            self._problem, offered=self._problem.offered[evidence[self._problem.offered] == 0]
        )
        waves = find_waves(unproven, self._entry({}).settings, self._request.team)
        if not (changes := self._favouring(evidence, waves)):
            return random_cuts, Answer(0, {}), holder, evidence
        (focused,) = self._try(self._entry(changes))
        handicap = -self._head_start if random_cuts.verdict else 0.0
        focus = Answer(self._share(focused, holder, handicap, _WORTH_ITS_TIME), changes)
        if (
            len(waves) and holder.unexplained > 0.5
        ):  # a trial may give up before it has caught on to them
            focus = Answer(
                max(focus.share, self._share(focused, holder, _HEAD_START_OF_WAVES)), changes
            )
        if not focus.verdict:
            return random_cuts, focus, holder, evidence
        if screens and focus.share > _CLEARLY:  # few features matter, so look for the weaker ones
            (thorough,) = self._try(self._entry(changes | {"max_features": 1.0}))
            evidence = evidence + focused.evidence + thorough.evidence
            focus = focus._replace(changes=self._favouring(evidence, waves))
            focused, random = self._try(
                self._entry(focus.changes), self._entry(focus.changes | at_random)
            )
        else:
            (random,) = self._try(self._entry(changes | at_random))
        random_cuts = Answer(self._share(random, focused, self._head_start), at_random)
        return random_cuts, focus, random if random_cuts.verdict else focused, evidence

    def _favouring(self, evidence: Array, waves: Array) -> Changes:
        """Favour the strongest features, as far as the user has left that open."""
        request, favoured = self._request, np.union1d(strongest(evidence, _MOST_FAVOURED), waves)
        if 3 * evidence[favoured].sum() < 2 * evidence.sum():  # many features matter a little
            return {}
        n_bins = _FINEST_BINS if request.data.n_distinct >= 32 * _FINEST_BINS else _FINE_BINS
        finer = request.is_free("max_bins") and self._choices["max_bins"] < n_bins
        # Where most features are strong, every draw has some.
        oftener = request.is_free("max_features") and 2 * len(favoured) <= len(
            self._problem.offered
        )
        if not (len(favoured) and (finer or (oftener and self._choices["max_features"] < 0.5))):
            return {}
        return {
            "favoured": tuple(favoured.tolist()),
            "favoured_share": _FAVOURED_SHARE if oftener else None,
            "favoured_bins": n_bins if finer else None,
        }

    def _other_depths(self, holder: Trial) -> list[_Rival]:
        rivals = [_Rival({"max_depth": _SHALLOW})]
        if holder.n_rounds > _ROUNDS_THAT_WANT_DEPTH and crowding(self._request) == 1:
            l2 = _L2_WHEN_DEEP * self._choices["l2_regularization"]
            # Where the trial ran out of rounds, deep trees lead partly by learning faster. With
            # several classes they are also dearest.
            flattered = holder.n_rounds > 0.9 * MOST_ROUNDS and len(self._request.classes) > 2
            margin = _WORTH_ITS_TIME if flattered else 1.0
            rivals = [_Rival({"max_depth": _DEEP, "l2_regularization": l2}, margin=margin)]
        if self._choices["max_depth"] is None:  # the user's max_leaf_nodes bounds the trees
            del rivals[0].changes["max_depth"]
        elif self._request.data.n_distinct <= _FEW_ROWS:
            rivals.append(_Rival(_SIMPLEST, _HEAD_START))
        return rivals

    def _judge(self, rivals: list[_Rival], trials: list[Trial], holder: Trial) -> list[Answer]:
        return [
            Answer(self._share(trial, holder, rival.head_start, rival.margin), rival.changes)
            for rival, trial in zip(rivals, trials, strict=False)
        ]

    def _entry(
        self, changes: Changes, problem: Problem | None = None, n_rounds: int = MOST_ROUNDS
    ) -> Entry:
        settings = self._request.settings(**self._choices | changes)
        affordable = max(round(MOST_ROUNDS / crowding(self._request)), _FEWEST_ROUNDS)
        return Entry(problem or self._problem, settings, min(n_rounds, affordable))

    def _try(self, *entries: Entry) -> list[Trial]:
        return try_out(entries, self._request)

    def _share(
        self, challenger: Trial, holder: Trial, head_start: float = 0.0, margin: float = 1.0
    ) -> float:
        """From 0 to 1, as the challenger's lead grows beyond what chance would give."""
        validation = self._problem.validation
        assert validation is not None
        if not (challenger.loss > 0 and holder.loss > 0):
            return float(challenger.loss < holder.loss)
        telling_rows = validation.n_distinct * (
            holder.unexplained if validation.has_classes else 0.5
        )
        lead = math.log(margin * holder.loss / challenger.loss) * math.sqrt(max(telling_rows, 2))
        return (1 + math.tanh(lead + head_start)) / 2
