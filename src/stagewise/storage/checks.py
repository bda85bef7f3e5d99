"""What must hold before compiled code may index with a loaded model."""

import numpy as np

from stagewise.boosting.results import (
    ADABOOST_RECORDS,
    RUNS_BASELINES,
    RUNS_WIDE_UNTIL,
    Fitted,
    Result,
)
from stagewise.boosting.settings import Settings
from stagewise.data.binning import MOST_LEVELS
from stagewise.data.features import N_QUANTILES, Features
from stagewise.data.recipes import LEARNT, Operation, Role
from stagewise.data.schema import Schema
from stagewise.model.forest import Forest
from stagewise.model.intervals import Intervals
from stagewise.runtime.bit_sets import SET_BYTES
from stagewise.storage.container import require
from stagewise.storage.extractors import check_extractors
from stagewise.tree.rules import MAX_LEAVES


def check_fitted(fitted: Fitted) -> None:
    schema, features, classes, result = fitted
    settings, forest, n_columns = result.settings, result.model, len(schema.fields)
    assert isinstance(forest, Forest)
    require(
        n_columns and (schema.names is None or len(schema.names) == n_columns),
        "the list of columns",
    )
    require(schema.array_dtype in (None, "float32", "float64"), "the input type")
    require(classes.shape == (settings.n_classes,) and len(classes) != 1, "the list of classes")
    require(
        len(forest.baseline) == settings.n_scores and forest.width == settings.width,
        "the number of scores",
    )
    _check_features(features, schema)
    _check_forest(forest)
    require(np.isin(forest.splits["feature"], features.usable).all(), "a split's feature")
    by_levels = forest.splits["by_levels"]
    require(
        (features.by_levels[forest.splits["feature"]] == by_levels).all()
        and forest.level_sets.shape == (by_levels.sum(), SET_BYTES)
        and (forest.level_sets[:, 0] & 1 == forest.splits["missing_left"][by_levels]).all(),
        "a split's set of levels",
    )
    _check_history(result)
    if result.intervals:
        _check_intervals(result.intervals, features, settings)


def _check_intervals(intervals: Intervals, features: Features, settings: Settings) -> None:
    spread, n_targets = intervals.spread, len(settings.target_names) or 1
    require(
        np.isin(intervals.features, features.usable).all()
        and intervals.limits.shape == (2, n_targets)
        and intervals.errors.shape[1] == n_targets
        and (np.diff(intervals.errors, axis=0) >= 0).all()
        and len(spread.baseline) == spread.width == 1
        and (spread.splits["feature"] < len(intervals.features) + settings.n_scores).all()
        and not (spread.splits["by_levels"].any() or len(spread.level_sets)),
        "the intervals",
    )
    _check_forest(spread)


def _check_features(features: Features, schema: Schema) -> None:
    recipes = features.recipes
    require(np.isin(recipes["operation"], list(Operation)).all(), "a derived feature's operation")
    require(
        ((features.sources >= 0) & (features.sources < features.n_columns)).all(),
        "a derived feature's column",
    )
    lookups = recipes[recipes["operation"] == Operation.LOOKUP]
    sizes = np.array([len(field.levels) + 1 for field in schema.fields])[lookups["first"]]
    inside = (lookups["start"] >= 0) & (lookups["start"] <= len(features.lookups) - sizes)
    require(
        inside.all() and np.isin(lookups["first"], schema.categories).all(), "a category's lookup"
    )
    plain = recipes[~np.isin(recipes["operation"], LEARNT)]
    require(np.isin(recipes["role"], list(Role)).all() and not plain["role"].any(), "a role")
    require(
        np.count_nonzero(features.by_levels) == np.sum(lookups["role"] == Role.LEVELS), "a role"
    )
    check_extractors(features, schema)
    sets = lookups["role"] == Role.LEVELS
    for start, size in zip(lookups["start"][sets], sizes[sets], strict=True):
        codes = features.lookups[start : start + size]
        require(np.isin(codes[~np.isnan(codes)], range(MOST_LEVELS)).all(), "a level's code")
    column = features.offset_column
    require(
        column is None or (type(column) is int and 0 <= column < features.n_columns),
        "the offset's column",
    )
    if trend := features.trend:
        require(
            all(type(at) is int and 0 <= at < features.n_columns for at in trend.sources)
            and trend.lines.shape == (len(trend.columns), 4)
            and trend.by_series.shape == (len(trend.series) + 1, 2)
            and len(trend.limits) == 2
            and len(trend.shares) == len(trend.sources)
            and len(trend.columns) * len(trend.series),
            "the trend",
        )
    shapes = ((0, N_QUANTILES), (len(features.paired_columns), N_QUANTILES))
    require(features.quantiles.shape in shapes, "the array of quantiles")


def _check_forest(forest: Forest) -> None:
    starts, per_round = forest.starts, forest.trees_per_round
    require(
        len(starts) and starts[0] == 0 and starts[-1] == len(forest.splits) and (starts >= 0).all(),
        "the list of trees",
    )
    sizes = np.diff(starts)
    require(((sizes >= 0) & (sizes < MAX_LEAVES)).all(), "a tree's size")
    turn = len(forest.baseline) // forest.width
    require(
        type(per_round) is int
        and per_round > 0
        and not (forest.n_trees % per_round or per_round % turn),
        "the size of a round",
    )
    n_leaves = len(forest.splits) + forest.n_trees
    require(
        len(forest.codes) == len(forest.covers) == n_leaves
        and len(forest.gains) == len(forest.splits),
        "the number of leaves",
    )
    require(
        forest.scales is None or (len(forest.scales) == forest.n_trees and forest.width > 1),
        "a tree's scale",
    )
    numbers = (forest.baseline, forest.values, forest.covers, forest.gains)
    require(
        all(np.isfinite(each).all() for each in numbers) and (forest.covers > 0).all(),
        "a leaf's value or weight",
    )
    require(not np.isnan(forest.splits["threshold"]).any(), "a threshold")

    # If each root owns all of its tree's leaves, and each child owns its side of its parent's,
    # then every split is reached exactly once and every path ends.
    first, middle, stop = (
        forest.splits[name].astype(np.int64) for name in ("first", "middle", "stop")
    )
    roots, index = starts[:-1][sizes > 0], np.arange(len(first))
    require(
        (first[roots] == 0).all() and (stop[roots] == sizes[sizes > 0] + 1).all(), "a tree's root"
    )
    require(((first < middle) & (middle < stop)).all(), "a split's run of leaves")
    for child, low, high in ((index + 1, first, middle), (index + middle - first, middle, stop)):
        inner = high - low > 1
        child = child[inner]
        require((child < len(first)).all(), "a split's child")
        require(
            (first[child] == low[inner]).all() and (stop[child] == high[inner]).all(),
            "a split's child",
        )


def _check_history(result: Result) -> None:
    n_rounds, records = result.model.n_rounds, result.records
    lengths = {len(values) for values in result.history.values()}
    require(len(lengths) == 1 and lengths.pop() >= n_rounds, "the history")
    if result.is_average:
        n_members, rest = divmod(len(records[RUNS_BASELINES]), result.settings.n_scores)
        require(
            n_members
            and not rest
            and len(records.get(RUNS_WIDE_UNTIL, range(n_members))) == n_members,
            "the list of members",
        )
    elif (result.settings.stop_when_perfect and n_rounds) or records.keys() & ADABOOST_RECORDS:
        require(
            all(len(records[name]) == n_rounds for name in ADABOOST_RECORDS), "a record of rounds"
        )
