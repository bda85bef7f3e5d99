"""A default fit bins its table once, and its trials and runs look up what they need."""

import weakref
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from samples import regression
from scipy import sparse

from stagewise import GradientBoostingRegressor
from stagewise.boosting import problem
from stagewise.data.binning import Binning
from stagewise.data.bins import Selection
from stagewise.data.edges import FeatureEdges, choose_edges
from stagewise.data.table import DenseTable, SparseTable
from stagewise.defaults import runs
from stagewise.runtime.team import Team


def diagonal(n_rows):
    """A target that takes pairs."""
    X = np.random.default_rng(n_rows).normal(size=(n_rows, 4))
    return X, np.sin(2 * (X[:, 0] - X[:, 1])) + X[:, 2] * X[:, 3]


@pytest.fixture(autouse=True)
def without_calibration(monkeypatch):
    """It bins a small table of its own, from the held-out rows."""
    monkeypatch.setattr(GradientBoostingRegressor, "_calibrates", False)


@pytest.fixture
def passes(monkeypatch):
    """The rows of each pass over the first column: to choose its edges, and to bin it."""
    found, apply, choose = {"edges": [], "bins": []}, Binning.apply, problem.choose_edges

    def applying(binning, table, team):
        if 0 in binning.features:
            found["bins"].append(table.n_rows)
        return apply(binning, table, team)

    def choosing(table, features, *rest):
        if 0 in features:
            found["edges"].append(table.n_rows)
        return choose(table, features, *rest)

    monkeypatch.setattr(Binning, "apply", applying)
    monkeypatch.setattr(problem, "choose_edges", choosing)
    return found


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("early_stopping", ["auto", False])
def test_a_table_is_binned_once(passes, form, early_stopping):
    X, y = diagonal(600)
    model = GradientBoostingRegressor(early_stopping=early_stopping, learning_rate=0.5)
    model.fit(form(X), y)
    assert passes == {"edges": [600], "bins": [600]}
    assert model.params_["feature_pairs"] == "auto"  # it took some


def test_the_users_validation_rows_are_binned_once_and_choose_no_edge(passes):
    X_val, y_val = diagonal(200)
    GradientBoostingRegressor(learning_rate=0.5).fit(*diagonal(600), X_val=X_val, y_val=y_val)
    assert passes == {"edges": [600], "bins": [600, 200]}


def test_each_split_of_the_users_has_edges_of_its_training_rows(passes):
    model = GradientBoostingRegressor(validation_split="last", validation_fraction=0.1)
    model.set_params(learning_rate=0.5).fit(*diagonal(600))
    assert passes == {"edges": [600, 480, 540], "bins": [600, 480, 120, 540, 60]}


def test_runs_interleave_edges_that_fit_in_a_byte():
    model = GradientBoostingRegressor(max_bins=64, feature_pairs=False).fit(*regression(1500))
    splits = model.dump_trees().select("feature", "threshold").drop_nulls().unique()
    assert 2 * 64 < max(Counter(splits["feature"]).values()) <= 255


def test_the_shared_bins_are_freed_before_the_runs_start(monkeypatch):
    made, alive, apply, start = [], [], Binning.apply, runs.Run

    def applying(binning, table, team):
        bins = apply(binning, table, team)
        made.append(weakref.ref(bins))
        return bins

    def starting(*arguments):
        alive.append(sum(each() is not None for each in made))
        return start(*arguments)

    monkeypatch.setattr(Binning, "apply", applying)
    monkeypatch.setattr(runs, "Run", starting)
    GradientBoostingRegressor(feature_pairs=False, learning_rate=0.5).fit(*diagonal(600))
    assert (len(made), alive) == (1, [0] * 8)


@pytest.mark.parametrize("phase", [0.01, 0.4, 0.99])
@pytest.mark.parametrize("max_bins", [2, 10, 99])
def test_coarser_bins_hold_about_equal_weight(max_bins, phase):
    fine = FeatureEdges(np.r_[np.arange(99.0), np.inf], np.ones(100))
    coarse, lookup = fine.coarsened(max_bins, phase)
    inner = np.bincount(lookup[1:])[2:-1]  # the phase shortens the outer two
    assert (len(coarse.values), coarse.values[-1], lookup[0]) == (max_bins, np.inf, 0)
    assert (np.abs(inner - 99 / (max_bins - 1)) <= 1).all()


@pytest.mark.parametrize("phase", [0.01, 0.4, 0.99])
def test_a_heavy_value_keeps_a_bin_to_itself(phase):
    weights = np.where(np.arange(100) == 40, 200.0, 1.0)
    coarse, lookup = FeatureEdges(np.r_[np.arange(99.0), np.inf], weights).coarsened(10, phase)
    assert len(coarse.values) == 10
    assert np.count_nonzero(lookup == lookup[41]) == 1


@pytest.mark.parametrize("is_sparse", [False, True])
def test_looked_up_bins_are_those_of_the_values(is_sparse):
    random, team = np.random.default_rng(0), Team(1)
    X = random.normal(size=(900, 3)) * (random.random((900, 3)) < 0.6)
    X[::11, 2] = np.nan
    table = SparseTable(sparse.csr_array(X)) if is_sparse else DenseTable((X,))
    fine = choose_edges(table, np.arange(3), None, 400, 20, team)
    rows, features = np.arange(1, 900, 3), np.array([0, 2])
    edges, lookups = zip(*(fine[at].coarsened(20, 0.3) for at in features), strict=True)

    first, rest = (
        Binning([fine[at].values for at in own], np.array(own)).apply(table, team)
        for own in ([0], [1, 2])
    )
    selection = Selection(features, dict(enumerate(lookups)), np.dtype(np.uint8))
    looked_up = first.beside(rest).subset(rows, selection, team)
    direct = Binning([each.values for each in edges], features).apply(table.take(rows), team)
    (found,), (expected,) = (each.chunks(np.arange(2), team) for each in (looked_up, direct))
    assert_array_equal(found.columns[:, :300], expected.columns[:, :300], strict=True)
