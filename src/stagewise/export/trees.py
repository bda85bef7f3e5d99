"""A forest's scores, from the operator TreeEnsembleRegressor.

Its successor TreeEnsemble is absent from onnxruntime before 1.21, and misreads some trees up to
1.23. This one compares in double precision, but lacks three things:

- A double result. A leaf's value is cut into parts whose sums fit a float32 each.
- Vector leaves. Such a tree yields the number of its leaf, whose values are then looked up.
- Sets. Each becomes a further column, which is 0 for a row in the set and 1 for any other.

The last two take memory for each row, so the rounds are run in groups that bound it.
"""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from stagewise.data.features import Features
from stagewise.export.builder import ML, Tensor
from stagewise.model.forest import NO_SETS, Forest
from stagewise.runtime.arrays import Array, record_type
from stagewise.runtime.bit_sets import SET_BYTES

_MOST_VECTOR_TREES, _MOST_SETS = 32, 256  # in a group
_N_PARTS, _FLOAT32_BITS = 3, 24
_BYTES_PER_LEAF = 128  # with its split. Within 2 GiB, a float32 can then number the leaves
_QUESTION = record_type(feature=np.int64, members=(np.uint8, SET_BYTES))


def scores_of(table: Tensor, features: Features, forest: Forest) -> Tensor:
    """From the table with its derived features, as (rows, scores)."""
    add = table.add
    shape = add("Concat", add("Shape", table, end=1), [len(forest.baseline)], axis=0)
    scores = add("Expand", forest.baseline, shape)
    total = _sum_in_parts if forest.width == 1 else _sum_by_lookup
    for group in _groups(forest):
        scores += total(*_without_sets(table, features, group))
    return scores


def file_bytes(forest: Forest, features: Features) -> int:
    """About what the trees take in a file, and rather more than less."""
    asked = np.bincount(forest.splits["feature"][forest.splits["by_levels"]])
    sets = sum(asked[at] * (features.n_codes(at) + 1) for at in np.flatnonzero(asked).tolist())
    return 8 * forest.codes.size + _BYTES_PER_LEAF * len(forest.codes) + int(sets)


def _groups(forest: Forest) -> Iterator[Forest]:
    """Runs of rounds within the bounds, or else single rounds."""
    per_round, has_vectors = forest.trees_per_round, forest.width > 1
    most_rounds = _MOST_VECTOR_TREES // per_round if has_vectors else forest.n_rounds
    questions = _set_questions(forest)[1].tolist()
    bounds = np.searchsorted(np.flatnonzero(forest.splits["by_levels"]), forest.starts[::per_round])
    start, asked = 0, set[int]()
    for number, (first, stop) in enumerate(itertools.pairwise(bounds.tolist())):
        asked.update(questions[first:stop])
        if number > start and (len(asked) > _MOST_SETS or number - start >= most_rounds):
            yield forest.rounds(start, number)
            start, asked = number, set(questions[first:stop])
    if forest.n_rounds:
        yield forest.rounds(start, forest.n_rounds)


def _set_questions(forest: Forest) -> tuple[Array, Array]:
    """The distinct features and sets that the splits by levels ask about, and which each asks."""
    questions = np.zeros(len(forest.level_sets), _QUESTION)
    questions["feature"] = forest.splits["feature"][forest.splits["by_levels"]]
    questions["members"] = forest.level_sets
    distinct, which = np.unique(questions.view(f"V{_QUESTION.itemsize}"), return_inverse=True)
    return distinct.view(_QUESTION), which


def _without_sets(table: Tensor, features: Features, forest: Forest) -> tuple[Tensor, Forest]:
    """The same forest with thresholds only, and the table that it then needs."""
    if not len(forest.level_sets):
        return table, forest
    add, (questions, which), answers = table.add, _set_questions(forest), []
    for own in np.split(questions, np.flatnonzero(np.diff(questions["feature"])) + 1):
        feature = own["feature"][0]
        n_slots, codes = features.n_codes(feature) + 1, table.columns(feature)
        slots = add("Where", add("IsNaN", codes), 0.0, codes + 1).astype(np.int64)
        outside = np.unpackbits(~own["members"], axis=1, count=n_slots, bitorder="little")
        answers.append(add("Gather", outside.T, slots))

    splits = forest.splits.copy()
    by_levels = forest.splits["by_levels"]
    numeric, splits["feature"][~by_levels] = np.unique(
        splits["feature"][~by_levels], return_inverse=True
    )
    splits["feature"][by_levels], splits["threshold"][by_levels] = len(numeric) + which, 0.5
    splits["by_levels"] = False
    parts = [table.columns(numeric.astype(np.int64))] if len(numeric) else []
    parts.append(add.side_by_side(answers).astype(np.float64))
    return add.side_by_side(parts), replace(forest, splits=splits, level_sets=NO_SETS)


def _sum_in_parts(table: Tensor, forest: Forest) -> Tensor:
    """Each part but the last is a whole number of a unit so large that its sums are exact."""
    n_scores, first_leaves = len(forest.baseline), forest.starts[:-1] + np.arange(forest.n_trees)
    rest, parts, units = forest.values[:, 0], [], []
    for number in range(1, _N_PARTS + 1):
        largest_sum = np.maximum.reduceat(np.abs(rest), first_leaves).sum()
        exponent = np.frexp(largest_sum)[1] + 1 - _FLOAT32_BITS
        units.append(max(np.ldexp(1.0, exponent), np.finfo(float).tiny))
        parts.append(np.rint(rest / units[-1]) if number < _N_PARTS else rest / units[-1])
        rest = rest - parts[-1] * units[-1]
    targets = (_tree_of_leaf(forest) % n_scores * _N_PARTS)[:, None] + np.arange(_N_PARTS)
    sums = _ensemble(table, forest, np.column_stack(parts), targets, n_scores * _N_PARTS)
    by_part = table.add("Reshape", sums.astype(np.float64), [0, n_scores, _N_PARTS])
    return table.add("ReduceSum", by_part * units, [2], keepdims=0)


def _sum_by_lookup(table: Tensor, forest: Forest) -> Tensor:
    numbers = np.arange(float(len(forest.codes)))[:, None]
    leaves = _ensemble(table, forest, numbers, _tree_of_leaf(forest)[:, None], forest.n_trees)
    values = table.add("Gather", forest.values, leaves.astype(np.int64))
    return table.add("ReduceSum", values, [1], keepdims=0)


def _tree_of_leaf(forest: Forest) -> Array:
    return np.repeat(np.arange(forest.n_trees), np.diff(forest.starts) + 1)


def _ensemble(
    table: Tensor, forest: Forest, weights: Array, targets: Array, n_targets: int
) -> Tensor:
    """Each leaf adds its row of `weights` to its row of `targets`. Nodes are listed in preorder."""
    splits, sizes = forest.splits, np.diff(forest.starts)
    roots = 2 * forest.starts[:-1] + np.arange(forest.n_trees)
    tree_of_node = np.repeat(np.arange(forest.n_trees), 2 * sizes + 1)
    number_in_tree = np.arange(len(tree_of_node)) - roots[tree_of_node]
    # A split comes after the earlier splits of its tree, and after the leaves to its left.
    own = np.arange(len(splits)) - np.repeat(forest.starts[:-1], sizes) + splits["first"]
    is_split = np.zeros(len(tree_of_node), bool)
    is_split[np.repeat(roots, sizes) + own] = True

    def by_node(by_split: Array) -> Array:
        values = np.zeros(len(is_split), by_split.dtype)
        values[is_split] = by_split
        return values

    return table.add(
        "TreeEnsembleRegressor",
        table,
        domain=ML,
        n_targets=n_targets,
        nodes_treeids=tree_of_node,
        nodes_nodeids=number_in_tree,
        nodes_modes=np.array([b"LEAF", b"BRANCH_LEQ"], object)[is_split.astype(int)],
        nodes_featureids=by_node(splits["feature"]),
        nodes_values_as_tensor=by_node(splits["threshold"]),
        nodes_missing_value_tracks_true=by_node(splits["missing_left"].astype(int)),
        nodes_truenodeids=by_node(own + 1),
        nodes_falsenodeids=by_node(own + 2 * (splits["middle"] - splits["first"])),
        target_treeids=np.repeat(tree_of_node[~is_split], weights.shape[1]),
        target_nodeids=np.repeat(number_in_tree[~is_split], weights.shape[1]),
        target_ids=targets.ravel(),
        target_weights=weights.ravel(),
    )
