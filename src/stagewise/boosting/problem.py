"""The rows and features that a run of boosting works on, and their bins.

A table's values are binned once, by `Problem.binned`. Each trial and run then looks up the rows,
the features and the coarser bins that it needs, by `Problem.for_run`.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from stagewise.backends.interface import Backend
from stagewise.boosting.old_trees import OldTrees
from stagewise.boosting.results import Fitted, Result
from stagewise.boosting.settings import Settings
from stagewise.data.binning import Binning, level_edges
from stagewise.data.bins import BinnedRows, Selection
from stagewise.data.dataset import Dataset
from stagewise.data.edges import FeatureEdges, choose_edges
from stagewise.data.features import Features
from stagewise.data.schema import Schema
from stagewise.runtime.arrays import Array
from stagewise.runtime.team import Team

Scorer = Callable[[Array, Array | None, Array], float]  # of targets, weights and scores
Metrics = Callable[[Array, Array | None, Array], dict[str, float]]  # likewise, by name

# Near a half, but no simple fraction: a sum of chances would meet that, and rounding would decide.
MIDDLE_PHASE = 0.5 - 2**0.5 / 1000


@dataclass(frozen=True)
class Problem:
    """Rows to train and to validate on, whose tables hold the `features`."""

    training: Dataset
    validation: Dataset | None
    schema: Schema  # whose levels are those of the training rows
    features: Features
    offered: Array  # the features that trees may split on, ascending
    backend: Backend
    scorer: Scorer | None = None  # None scores by the loss
    reports: bool = False  # whether `held_out` will be asked for
    metrics: Metrics | None = None  # further figures for the history
    old_trees: OldTrees | None = None  # in a refit, which grows none
    # By feature, ascending: one for each column of the rows' bins.
    edges: dict[int, FeatureEdges] = field(default_factory=dict)

    @cached_property
    def binning(self) -> Binning:
        return _binning(self.edges)

    def fitted(self, result: Result) -> Fitted:
        return Fitted(self.schema, self.features, self.training.target.classes, result)

    def binned(self, settings: Settings, team: Team, fewest_bins: int | None = None) -> Self:
        """With bins for the offered features that lack them, which must follow all that have them.

        Only training rows decide the edges. Runs may coarsen them down to `fewest_bins`.
        """
        new = np.setdiff1d(self.offered, np.array(list(self.edges), int))
        if settings.estimator is not None:  # it reads the values themselves
            new = new[:0]
        by_levels, limits = self.features.by_levels[new], _most_bins(new, settings)
        found = {
            feature: FeatureEdges(level_edges(self.features.n_codes(feature)))
            for feature in new[by_levels].tolist()
        }
        table, counts = self.training.table, self.training.counts
        for limit in np.unique(limits[~by_levels]).tolist():
            alike = new[~by_levels & (limits == limit)]
            chosen = choose_edges(table, alike, counts, limit, fewest_bins or limit, team)
            found.update(zip(alike.tolist(), chosen, strict=True))
        edges = dict(sorted(found.items()))
        binning = _binning(edges)
        return self._changed(self.edges | edges, lambda data: self._add_bins(data, binning, team))

    def for_refit(self, trees: OldTrees, team: Team) -> Self:
        """With the bins that these trees ask about. The rows must have none yet."""
        binning = _binning(trees.edges)
        problem = self._changed(trees.edges, lambda data: self._add_bins(data, binning, team))
        return replace(problem, offered=binning.features, old_trees=trees)

    def validated_on(self, rows: Dataset, team: Team) -> Self:
        """With these validation rows, which are binned if the training rows are."""
        if self.training.bins:
            rows = self._add_bins(rows, self.binning, team)
        return replace(self, validation=rows)

    def for_run(self, settings: Settings, team: Team, phase: float = MIDDLE_PHASE) -> Self:
        """With bins of just its own rows and offered features, and no more than the settings allow.

        Runs at different `phase`s, in (0, 1), keep different edges.
        """
        edges, lookups = {}, {}
        limits = _most_bins(self.offered, settings).tolist()
        for at, feature in enumerate(self.offered.tolist()):
            edges[feature] = fine = self.edges[feature]
            if fine.weights is not None and len(fine.values) > limits[at]:
                edges[feature], lookups[at] = fine.coarsened(limits[at], phase)
        dtype = np.min_scalar_type(max((len(each.values) for each in edges.values()), default=0))
        selection = Selection(
            np.searchsorted(list(self.edges), self.offered),
            {at: lookup.astype(dtype) for at, lookup in lookups.items()},
            dtype,
        )

        def selected(data: Dataset) -> Dataset:
            assert data.bins is not None
            return replace(data, bins=BinnedRows(data.bins.read(team, selection)))

        return self._changed(edges, selected)

    def with_columns_of(self, other: Self, settings: Settings, team: Team) -> Self:
        """With the bins that `other`, which derives other features, has of the same columns."""
        columns = other.offered[other.offered < other.features.n_columns]
        known = replace(other, offered=columns).for_run(settings, team)
        validation = self.validation
        if validation and known.validation:
            validation = replace(validation, bins=known.validation.bins)
        training = replace(self.training, bins=known.training.bins)
        return replace(self, training=training, validation=validation, edges=known.edges)

    def _add_bins(self, data: Dataset, binning: Binning, team: Team) -> Dataset:
        """The one place where a fit turns values into bins."""
        bins = self.backend.bin(binning, data.table, team)
        return replace(
            data, bins=BinnedRows(data.bins.read(team).beside(bins) if data.bins else bins)
        )

    def _changed(
        self, edges: dict[int, FeatureEdges], change: Callable[[Dataset], Dataset]
    ) -> Self:
        training, validation = change(self.training), self.validation and change(self.validation)
        return replace(self, training=training, validation=validation, edges=edges)


class RunSpec(NamedTuple):
    """A run that has yet to start."""

    problem: Problem
    settings: Settings


def _most_bins(features: Array, settings: Settings) -> Array:
    finer = settings.favoured_bins or settings.max_bins
    return np.where(np.isin(features, settings.favoured), finer, settings.max_bins)


def _binning(edges: dict[int, FeatureEdges]) -> Binning:
    return Binning([each.values for each in edges.values()], np.array(list(edges), np.int64))
