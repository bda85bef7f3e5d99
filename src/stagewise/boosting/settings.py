"""The settings of one run of boosting, with no "auto" left but that of `smoothing`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from stagewise.backends.interface import Rows
from stagewise.data.binning import Binning
from stagewise.data.features import Features
from stagewise.objectives import Objective, objective_for
from stagewise.runtime.arrays import Array
from stagewise.tree.rules import Constraints, Criterion, Cuts, TreeRules
from stagewise.tree.spec import TreeSpec

_CRITERIA = {"error": Criterion.ERROR, "exponential": Criterion.EXPONENTIAL}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Fields mean what the estimators' parameters of the same name do."""

    loss: Any  # a name or a `Loss`
    n_classes: int  # 0 unless the target is one column of labels
    n_estimators: int
    learning_rate: float
    criterion: str
    max_depth: int | None
    max_leaf_nodes: int | None
    min_samples_leaf: int
    subsample: float
    max_features: float  # a count or a share
    max_bins: int
    n_iter_no_change: int | None  # None runs every round, and keeps the last
    tol: float
    random_state: int
    validation_fraction: float
    init: str = "zero"
    multiclass: str = "shared"
    l1_regularization: float = 0.0
    l2_regularization: float = 0.0
    min_split_gain: float = 0.0
    min_child_weight: float = 0.0
    max_features_per_tree: float = 1.0  # a count or a share
    max_delta_step: float | None = None
    quantile: float | tuple[float, ...] | None = None
    huber_delta: float | None = None
    tweedie_power: float | None = None
    aft_scale: float | None = None
    ndcg_at: int | None = None
    target_names: tuple[str, ...] = ()  # of several targets
    score_units: tuple[float, ...] = ()  # as in `Objective.units`
    monotonic_cst: tuple[int, ...] | None = None  # by column
    interaction_cst: tuple[tuple[int, ...], ...] | str | None = None  # by column
    algorithm: str = "real"
    smoothing: float | str = "auto"
    estimator: Any = None
    stop_when_perfect: bool = False
    cuts: str = "lowest"
    # Features that proved strong. Nodes draw them more often, and they have bins of their own.
    favoured: tuple[int, ...] = ()
    favoured_share: float | None = None  # None draws them like the rest
    favoured_bins: int | None = None
    pointwise_weight: float = 0.0  # in ranking: see `objectives/lambdas.py`
    relative_spread: bool = False  # under normal loss: see `objectives/normal.py`
    rounds_leaves: bool = False  # to a few bits: see `objectives/rounding.py`
    samples_by_gradient: bool = False  # see `tree/sampling.py`
    known_shares: tuple[float, ...] = ()  # of several targets: see `objectives/several.py`
    target_sign: int = 0  # 1 or -1 keeps quantiles on that side of zero
    least_reach: float = 0.0  # rounds times rate, before which early stopping takes no note
    needs_offset: bool = False  # it was fitted with `offset=`
    unitless_weights: bool = False  # they are scaled to a mean of 1

    @property
    def objective(self) -> Objective:
        return objective_for(vars(self), self.n_classes)

    @property
    def n_scores(self) -> int:
        return self.objective.n_scores

    @property
    def width(self) -> int:
        """How many scores one tree serves."""
        return 1 if self.multiclass == "per_class" else self.n_scores

    @property
    def needs_centring(self) -> bool:
        """Whether the scores should sum to zero, but have a tree each or are rounded."""
        return self.objective.sums_to_zero and (self.width == 1 or self.rounds_leaves)

    @property
    def has_byte_leaves(self) -> bool:
        """Log-odds share one unit, so a tree's need only one scale."""
        return self.rounds_leaves and self.width > 1 and self.loss == "log_loss"

    def tree_spec(
        self, rows: Rows, binning: Binning, features: Features, offered: Array
    ) -> TreeSpec:
        """For trees on the training `rows`, whose bins are of the `offered` features."""
        objective, data = self.objective, rows.data
        share = self.subsample if self.samples_by_gradient else 1  # of the sums, that splits see
        rules = TreeRules(
            criterion=_CRITERIA.get(self.criterion, Criterion.SQUARES),
            splits_by_weight=self.criterion == "squared_error",
            max_depth=self.max_depth,
            max_leaves=self.max_leaf_nodes,
            min_samples_leaf=self.min_samples_leaf,
            min_hessian=self.min_child_weight,
            l1=share * self.l1_regularization if self.criterion == "newton" else 0.0,
            l2=share * self.l2_regularization if self.criterion == "newton" else 0.0,
            min_gain=share * self.min_split_gain,
            subsample=self.subsample,
            tree_features=self.max_features_per_tree,
            max_features=self.max_features,
            favoured_share=self.favoured_share or 1.0,
            cuts=Cuts[self.cuts.upper()],
            seed=self.random_state,
        )
        if (objective.unit_hessian or rules.splits_by_weight) and data.weights is None:
            rules = rules.counted_by_hessian()
        return TreeSpec(
            rules,
            self._constraints(features, offered),
            binning,
            data,
            rows.find_missing(),
            n_scores=objective.n_scores,
            width=self.width,
            class_weights=objective.reweighs,
        )

    def _constraints(self, features: Features, offered: Array) -> Constraints:
        """No pair is ever made of a constrained column, so a feature's first source owns it."""
        owners = features.sources[offered, 0].copy()
        directions = np.array(self.monotonic_cst or [0] * features.n_columns, np.int64)[owners]
        listed = self.interaction_cst if isinstance(self.interaction_cst, tuple) else ()
        groups = np.zeros((len(listed) + 1 if listed else 0, features.n_columns), np.bool_)
        for group, columns in zip(groups, listed, strict=False):
            group[list(columns)] = True
        groups[-1:] = ~groups.any(axis=0)  # the columns that no group lists form one more
        most_owners = {"no_interactions": 1, "pairwise": 2}.get(str(self.interaction_cst), 0)
        favoured = np.isin(offered, self.favoured if self.favoured_share else ())
        scores = features.classes[offered] if self.width == 1 else np.full(len(offered), -1)
        by_levels = features.by_levels[offered]
        return Constraints(directions, by_levels, favoured, scores, owners, groups, most_owners)
