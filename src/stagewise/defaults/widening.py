"""Give a problem further features, which need nothing but their recipes."""

from dataclasses import replace

import numpy as np

from stagewise.boosting.problem import Problem
from stagewise.boosting.settings import Settings
from stagewise.data.dataset import Dataset
from stagewise.data.recipes import derive, join_recipes
from stagewise.data.table import Piece
from stagewise.defaults.request import Request
from stagewise.defaults.shared_bins import finely_binned
from stagewise.runtime.arrays import Array
from stagewise.runtime.team import Team


def with_recipes(request: Request, problem: Problem, recipes: Array, settings: Settings) -> Problem:
    """The problem with these further features, binned like the rest."""
    if not len(recipes):
        return problem
    return finely_binned(request, widened_by(problem, recipes, request.team), settings)


def widened_by(problem: Problem, recipes: Array, team: Team) -> Problem:
    lookups = problem.features.lookups  # a streamed table keeps the closure, but not the old bins

    def widened_piece(piece: Piece, _: slice) -> Piece:
        return piece.widened(derive(recipes, lookups, piece, team))

    def widened(data: Dataset) -> Dataset:
        n_features = data.table.n_features + len(recipes)
        return replace(data, table=data.table.changed(widened_piece, n_features))

    validation = problem.validation and widened(problem.validation)
    training = widened(problem.training)
    features, n_before = problem.features, len(problem.features.sources)
    return replace(
        problem,
        offered=np.r_[problem.offered, n_before + np.arange(len(recipes))],
        training=training,
        validation=validation,
        features=replace(features, recipes=join_recipes([features.recipes, recipes])),
    )
