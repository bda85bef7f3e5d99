"""Exact path-dependent TreeSHAP, for a block of rows at a time. `paths.py` has the formula."""

from stagewise.data.table import Piece
from stagewise.explain.paths import (
    ROWS,
    Path,
    Trees,
    Walk,
    next_edge,
    pass_up,
    ratio_change,
    start_path,
    sum_at,
)
from stagewise.runtime.arrays import Array
from stagewise.runtime.tasks import Task
from stagewise.runtime.vectors import add_to, load


def tree_shap(walk: Walk, table: Piece, n_jobs: int | None) -> Array:
    """The values as (players, scores, rows)."""
    values = walk.by_player(table.n_rows)
    with walk.team_for(table, n_jobs) as team:
        walk.run(_explain_block, table, team, values)
    return values[:, :, : table.n_rows]


@Task
def _explain_block(
    block: int,
    worker: int,
    bins: Array,
    start: int,
    first_row: int,
    trees: Trees,
    paths: Path,
    out: Array,
) -> None:
    path, row, width = start_path(paths, worker), start + block * ROWS, trees.values.shape[1]
    _, n_scores, stride = out.shape
    for tree in range(len(trees.starts) - 1):
        level, first_score = 0, tree * width % n_scores
        while True:
            level = next_edge(level, tree, bins, row, trees, path)
            if not level:
                break
            own = (path.edges[level].player * n_scores + first_score) * stride + first_row + row
            for q in range(len(trees.points)):
                change = ratio_change(level, q, trees, path)
                for k in range(width):
                    at = sum_at(level, k, q, path)
                    below = load(path.sums, at, ROWS)
                    add_to(out, own + k * stride, below * change)
                    pass_up(level, at, below, path, path.sums)
