"""The few features that deserve more draws and finer bins than a table's size would give them."""

from dataclasses import replace

import numpy as np

from stagewise.defaults.contest import Changes, Contest
from stagewise.defaults.shared_bins import finest_bins
from stagewise.defaults.trials import Trial, strongest
from stagewise.defaults.waves import find_waves

_MOST_FAVOURED, _FAVOURED_SHARE = 48, 0.8
_DRAWS_THAT_MISS = 0.2  # with a smaller share, a trial may never meet a strong feature at the root
_SCREENING, _SCREENING_ROUNDS = {"max_features": 1.0, "max_depth": 4, "subsample": 1.0}, 6


class Favourites:
    def __init__(self, contest: Contest, first_trial: Trial) -> None:
        self._contest, self.evidence = contest, first_trial.evidence  # by feature
        self.screened = contest.choices["max_features"] < _DRAWS_THAT_MISS
        if self.screened:
            self.learn_from(*contest.run(contest.spec(_SCREENING, n_rounds=_SCREENING_ROUNDS)))
        offered = contest.problem.offered
        unproven = replace(contest.problem, offered=offered[self.evidence[offered] == 0])
        self.waves = find_waves(unproven, contest.spec({}).settings)

    def learn_from(self, *trials: Trial) -> None:
        for trial in trials:
            self.evidence = self.evidence + trial.evidence

    def changes(self) -> Changes:
        """Those that favour the strongest features; none if that would change little."""
        request, choices = self._contest.request, self._contest.choices
        favoured = np.union1d(strongest(self.evidence, _MOST_FAVOURED), self.waves)
        if not len(favoured) or 3 * self.evidence[favoured].sum() < 2 * self.evidence.sum():
            return {}  # no feature matters, or many do a little
        n_bins = finest_bins(request)
        finer = request.is_free("max_bins") and choices["max_bins"] < n_bins
        few = 2 * len(favoured) <= len(self._contest.problem.offered)  # else every draw has some
        oftener = request.is_free("max_features") and few
        if not (finer or (oftener and choices["max_features"] < 0.5)):
            return {}
        return {
            "favoured": tuple(favoured.tolist()),
            "favoured_share": _FAVOURED_SHARE if oftener else None,
            "favoured_bins": n_bins if finer else None,
        }
