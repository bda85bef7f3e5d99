"""The rows and features that a run of boosting works on."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np

from stagewise.boosting.settings import Settings
from stagewise.data.binning import Binning, level_edges
from stagewise.data.dataset import Dataset
from stagewise.data.edges import choose_edges
from stagewise.data.features import Features
from stagewise.runtime.arrays import Array
from stagewise.runtime.team import Team

Scorer = Callable[[Array, Array | None, Array], float]  # of targets, weights and scores


class Edges:
    """The bin edges of a table's features, chosen once for all the runs that share them."""

    def __init__(self, data: Dataset, narrower: "Edges | None" = None) -> None:
        """The table may begin with all the features of a `narrower` one."""
        self.data, self._narrower = data, narrower
        self._known, self._lock = dict[int, dict[int, Array]](), threading.Lock()
        self.binnings = dict[Hashable, Binning]()  # made of these edges, for runs to share

    def of(self, features: Array, max_bins: int, team: Team) -> dict[int, Array]:
        """By feature, for at least these."""
        inherited = {}
        if self._narrower:
            inside = features < self._narrower.data.table.n_features
            inherited = self._narrower.of(features[inside], max_bins, team)
            features = features[~inside]
        with self._lock:
            known = self._known.setdefault(max_bins, {})
            if new := [feature for feature in features.tolist() if feature not in known]:
                found = choose_edges(
                    self.data.table, np.array(new), self.data.counts, max_bins, team
                )
                known.update(zip(new, found, strict=True))
            return inherited | known


@dataclass(frozen=True)
class Problem:
    """Rows to train and to validate on, whose tables hold the `features`."""

    training: Dataset
    validation: Dataset | None
    features: Features
    offered: Array  # the features that trees may split on, ascending
    edges: Edges
    classes: Array
    scorer: Scorer | None = None  # None scores by the loss
    reports: bool = False  # whether `held_out` will be asked for

    def choose_binning(self, settings: Settings, team: Team) -> Binning:
        if settings.estimator is not None:
            return Binning([])
        offered, by_levels = self.offered, self.features.by_levels[self.offered]
        finer = np.isin(offered, settings.favoured if settings.favoured_bins else ()) & ~by_levels
        key = (offered.tobytes(), finer.tobytes(), settings.max_bins, settings.favoured_bins)
        if key not in self.edges.binnings:
            edges = self.edges.of(offered[~(by_levels | finer)], settings.max_bins, team)
            if settings.favoured_bins:
                fine = self.edges.of(offered[finer], settings.favoured_bins, team)
                edges |= {at: fine[at] for at in offered[finer].tolist()}
            for feature in offered[by_levels].tolist():
                edges[feature] = level_edges(self.features.n_codes(feature))
            self.edges.binnings[key] = Binning([edges[at] for at in offered.tolist()], offered)
        return self.edges.binnings[key]
