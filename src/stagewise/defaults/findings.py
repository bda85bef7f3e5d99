"""Ask the data four questions.

Do random thresholds beat the best ones, as they do where the truth is smooth? Do a few features
deserve more draws and finer bins? Should trees be deeper, or shallower? Do pairs of columns help?
Each answer is a share of the model's runs, so that a close call is hedged instead of guessed.
"""

import math
from typing import NamedTuple

from stagewise.data.features import Features
from stagewise.defaults.contest import WORTH_ITS_TIME, Answer, Changes, Contest
from stagewise.defaults.favourites import Favourites
from stagewise.defaults.pairs import choose_pairs
from stagewise.defaults.sizes import crowding
from stagewise.defaults.trials import MOST_ROUNDS, Trial
from stagewise.defaults.widening import with_recipes
from stagewise.runtime.arrays import Array

_FEATURES_WHEN_RANDOM, _L2_WHEN_RANDOM = 0.5, 0.5  # the noise regularises, and averages out
_DEEP, _SHALLOW, _L2_WHEN_DEEP = 10, 4, 0.2
_FEW_ROWS = 2000  # up to which the simplest trees are tried too
_SIMPLEST = {"max_depth": 2, "max_features": 1.0}
_ROUNDS_THAT_WANT_DEPTH = 30

# A trial's few rounds are unfair to random thresholds, which learn slowly and gain most from
# averaging, and flatter pairs and favoured features, which learn fast. That counts for most where
# classes are nearly separable: the loss then rests on a few rows, and on how smooth the boundary is
# near them.
_HEAD_START, _HEAD_START_IF_SEPARABLE = 0.6, 2.0
_HEAD_START_OF_WAVES = 1.0  # a trial may give up before it has caught on to them
_NO_CLOSE_CALL = 0.1  # a share this near to 0 or 1 is not hedged
_HOPELESS = 2.0  # times the loss, from which finer bins cannot save random thresholds
_CLEARLY, _WORTH_KEEPING = 0.95, 0.2


class Findings(NamedTuple):
    random_cuts: Answer
    other_depth: Answer
    focus: Answer
    with_pairs: float
    pairs: Array
    best: Trial
    features: Features  # of the trials, by which `focus` numbers the favoured

    def traits(self, number: int, count: int) -> tuple[Changes, bool]:
        """A run's changes to the settings, and whether it takes the pairs.

        Each trait ranks the runs in another order, so that traits mix.
        """

        def place(step: int, shift: int) -> float:
            coprime_step = step if math.gcd(step, count) == 1 else 1
            rank = (number * coprime_step + shift) % count
            return _NO_CLOSE_CALL + (1 - 2 * _NO_CLOSE_CALL) * (rank + 0.5) / count

        changes: Changes = {}
        orders = ((self.random_cuts, 1, 0), (self.other_depth, 1, 2), (self.focus, -1, -1))
        for answer, step, shift in orders:
            if place(step, shift) < answer.share:
                changes |= answer.changes
        return changes, place(3, 1) < self.with_pairs


def investigate(contest: Contest) -> Findings:
    """The contest's rows are in the leader's memory."""
    return contest.request.data.network.broadcast(lambda: _Inquiry(contest).findings())


class _Rival(NamedTuple):
    changes: Changes
    head_start: float = 0.0
    margin: float = 1.0


class _Inquiry:
    """Asks the questions in turn. `_holder` is the trial that follows the verdicts so far."""

    def __init__(self, contest: Contest) -> None:
        self._contest, choices = contest, contest.choices
        self._at_random = {
            "cuts": "random",
            "max_features": _FEATURES_WHEN_RANDOM * choices["max_features"],
            "l2_regularization": _L2_WHEN_RANDOM * choices["l2_regularization"],
        }
        centred, random = contest.run(contest.spec({}), contest.spec(self._at_random))
        self._head_start = _HEAD_START
        if contest.problem.training.has_classes:
            self._head_start += _HEAD_START_IF_SEPARABLE * math.exp(-20 * centred.unexplained)
        self._judge_cuts(centred, random)
        self._random_is_hopeless = random.loss > _HOPELESS * centred.loss
        self._favourites = Favourites(contest, centred)

    def findings(self) -> Findings:
        contest, focus = self._contest, self._ask_focus()
        evidence = self._favourites.evidence + self._holder.evidence
        settings = contest.spec({}).settings
        pairs = choose_pairs(contest.request, contest.problem, settings, evidence)
        widened = with_recipes(contest.request, contest.problem, pairs, settings)
        if focus.changes:
            added = widened.offered[len(contest.problem.offered) :].tolist()
            favoured = (*focus.changes["favoured"], *added)
            focus = Answer(focus.share, focus.changes | {"favoured": favoured})

        settled, holder, rivals = self._cuts.verdict | focus.verdict, self._holder, self._depths()
        specs = [contest.spec(settled | each.changes) for each in rivals]
        tried = contest.run(*specs, *([contest.spec(settled, widened)] if len(pairs) else []))
        depth_share, rival = max(
            (
                (self._share(each, trial, holder), each)
                for each, trial in zip(rivals, tried, strict=False)
            ),
            key=lambda judged: judged[0],
        )
        pairs_share = contest.share(tried[-1], holder, -self._head_start) if len(pairs) else 0.0
        if pairs_share > _CLEARLY:  # with pairs it is another table, so ask two questions again
            holder, was_random = tried[-1], bool(self._cuts.verdict)
            other_cuts = focus.verdict | ({} if was_random else self._at_random)
            deeper, recut = contest.run(
                contest.spec(settled | rival.changes, widened), contest.spec(other_cuts, widened)
            )
            depth_share, tried = self._share(rival, deeper, holder), [deeper]
            self._judge_cuts(*((recut, holder) if was_random else (holder, recut)))
        return Findings(
            random_cuts=self._cuts,
            other_depth=Answer(depth_share, rival.changes),
            focus=focus,
            with_pairs=pairs_share,
            pairs=pairs if pairs_share > _WORTH_KEEPING else pairs[:0],
            best=min(holder, *tried, key=lambda trial: trial.loss),
            features=widened.features,
        )

    def _judge_cuts(self, centred: Trial, random: Trial) -> None:
        self._cuts = Answer(self._contest.share(random, centred, self._head_start), self._at_random)
        self._holder = random if self._cuts.verdict else centred

    def _ask_focus(self) -> Answer:
        """If favoured features win, the cuts are judged again beside them."""
        contest, favourites, holder = self._contest, self._favourites, self._holder
        if not (changes := favourites.changes()):
            return Answer(0.0, {})
        (focused,) = contest.run(contest.spec(changes))
        handicap = -self._head_start if self._cuts.verdict else 0.0
        share = contest.share(focused, holder, handicap, WORTH_ITS_TIME)
        if len(favourites.waves) and holder.unexplained > 0.5:
            share = max(share, contest.share(focused, holder, _HEAD_START_OF_WAVES))
        if favourites.screened and share > _CLEARLY:  # few features matter: look for weaker ones
            favourites.learn_from(
                focused, *contest.run(contest.spec(changes | {"max_features": 1.0}))
            )
            changes = favourites.changes()
            self._judge_cuts(
                *contest.run(contest.spec(changes), contest.spec(changes | self._at_random))
            )
        elif share > 0.5 and self._random_is_hopeless and not favourites.screened:
            self._holder = focused
        elif share > 0.5:
            self._judge_cuts(focused, *contest.run(contest.spec(changes | self._at_random)))
        return Answer(share, changes)

    def _depths(self) -> list[_Rival]:
        request, choices = self._contest.request, self._contest.choices
        rivals, n_rounds = [_Rival({"max_depth": _SHALLOW})], self._holder.n_rounds
        if n_rounds > _ROUNDS_THAT_WANT_DEPTH and crowding(request) == 1:
            l2 = _L2_WHEN_DEEP * choices["l2_regularization"]
            # Where the trial ran out of rounds, deep trees lead partly by learning faster. With
            # several classes they are also dearest.
            flattered = n_rounds > 0.9 * MOST_ROUNDS and request.data.target.n_classes > 2
            margin = WORTH_ITS_TIME if flattered else 1.0
            rivals = [_Rival({"max_depth": _DEEP, "l2_regularization": l2}, margin=margin)]
        if choices["max_depth"] is None:  # the user's max_leaf_nodes bounds the trees
            del rivals[0].changes["max_depth"]
        elif request.data.n_distinct <= _FEW_ROWS:
            rivals.append(_Rival(_SIMPLEST, _HEAD_START))
        return rivals

    def _share(self, rival: _Rival, trial: Trial, holder: Trial) -> float:
        return self._contest.share(trial, holder, rival.head_start, rival.margin)
