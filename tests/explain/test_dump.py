"""The dump says what the trees do."""

import functools
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from samples import STUMP, classification, regression
from shops import shop_model, shop_visits

from stagewise import GradientBoostingClassifier, GradientBoostingRegressor
from stagewise.explain.dump import Node, tree_nodes


def values_by_name(frame):
    """Each feature that a dump may name, worked out by pandas."""
    values, when = dict(frame.items()), frame["when"].dt
    time_of_day = (frame["when"] - when.normalize()).dt.total_seconds()
    return values | {
        "when": (frame["when"] - pd.Timestamp(0)).dt.total_seconds(),
        "seconds into the day of when": time_of_day,
        "seconds into the week of when": when.day_of_week * 86_400 + time_of_day,
        "100·month + day of when": 100 * when.month + when.day,
        "day of month of when": when.day,
        "day of month a week after when": (frame["when"] + pd.Timedelta(days=7)).dt.day,
    }


def leaves_by_dump(dump, values_of, n_rows):
    leaves = np.empty((n_rows, dump["tree"].max() + 1), int)
    for node in dump.iter_rows(named=True):
        if node["node"] == 0:
            reach = {0: np.ones(n_rows, bool)}
        here = reach[node["node"]]
        if node["leaf"] is not None:
            leaves[here, node["tree"]] = node["leaf"]
            continue
        values = pd.Series(values_of(node["feature"]))
        if node["categories"] is None:
            meets = values <= node["threshold"]
        else:
            meets = values.isin(node["categories"])
        left = np.where(values.isna(), node["missing_left"], meets)
        reach[node["left"]], reach[node["right"]] = here & left, here & ~left
    return leaves


def test_rows_routed_by_the_dump_reach_the_leaves_of_apply():
    model, frame = shop_model(), shop_visits(seed=1)[0]
    known = model._fitted.schema.fields[frame.columns.get_loc("shop")].levels
    shops = frame["shop"].astype(object).fillna("")  # beside rare levels, gaps are a level
    values = values_by_name(frame.assign(shop=shops.where(shops.isin(known))))
    dump = model.dump_trees()
    assert set(dump["feature"].drop_nulls()) == set(values)
    assert_array_equal(leaves_by_dump(dump, values.get, len(frame)), model.apply(frame))


@pytest.mark.parametrize("multiclass", ["shared", "per_class"])
def test_nodes_fit_together_and_hold_the_trees_own_figures(multiclass):
    model = GradientBoostingClassifier(n_estimators=3, max_leaf_nodes=12, multiclass=multiclass)
    fitted = model.fit(*classification(600, n_classes=3))._fitted
    forest, dump = fitted.result.model, model.dump_trees()
    assert dump.columns == list(Node._fields)
    assert dump.columns[10:] == (
        ["condition", "threshold", "categories", "missing_left", "gain", "right_condition"]
    )
    for index, rows in enumerate(dump.partition_by("tree")):
        nodes, tree = [Node(*row) for row in rows.iter_rows()], forest.tree(index)
        assert nodes == tree_nodes(fitted, forest, index)
        assert [node.node for node in nodes] == list(range(2 * len(tree.splits) + 1))
        assert (nodes[0].depth, nodes[0].cover) == (0, 600)
        for node in nodes:
            if node.leaf is None:
                left, right = nodes[node.left], nodes[node.right]
                assert left.depth == right.depth == node.depth + 1
                assert left.cover + right.cover == node.cover
            else:
                assert_array_equal(node.value, tree.values[node.leaf])
                assert node.cover == tree.covers[node.leaf]
        assert_array_equal(rows["gain"].drop_nulls(), tree.gains)


def test_a_model_without_splits_has_the_same_columns():
    X, y = classification(100, n_classes=3)
    model = GradientBoostingClassifier(n_estimators=2, multiclass="shared")
    usual, bare = (model.fit(table, y).dump_trees() for table in (X, 0 * X))
    assert bare.schema == usual.schema
    assert bare["feature"].is_null().all()


def test_the_formula_of_a_pair_is_exact():
    X, y = regression(1500)
    X += 1e6
    model = GradientBoostingRegressor().fit(X, y)
    symbols = str.maketrans("·×−", "**-")

    @functools.cache
    def values_of(formula):
        values = eval(formula.translate(symbols), {f"x{at}": X[:, at] for at in range(5)})
        return values.astype(np.float32).astype(float) if "(" in formula else values

    dump = model.dump_trees().head(5000)
    dump = dump.filter(dump["tree"] < dump["tree"].max())
    assert dump["feature"].str.contains("×").any()
    found = leaves_by_dump(dump, values_of, len(X))
    assert_array_equal(found, model.apply(X).reshape(len(X), -1)[:, : found.shape[1]])


HOURS = pd.Series(pd.date_range("2021-01-01", "2023-12-31", freq="5h"))
SIZES = ["small", "medium", "large", "huge", "vast", "cosmic"]


MANY = [f"m{number}" for number in range(12)]


@pytest.mark.parametrize(
    ("column", "goes_right", "conditions"),
    [
        (HOURS, lambda x: x.dt.hour > 8, "time of day of x ≤ 08:30:00"),
        (HOURS, lambda x: x.dt.day_of_week > 4, "time of week of x ≤ Fri 23:30:00"),
        (HOURS, lambda x: x.dt.day > 1, "day of month of x ≤ 1"),
        (HOURS, lambda x: x.dt.month > 4, "day of year of x ≤ 30 Apr"),
        (pd.Categorical(SIZES * 30, SIZES, ordered=True), lambda x: x > "large", "x ≤ large"),
        ([1_234_567, 1_234_568], lambda x: x % 2 == 0, "x ≤ 1234567.5"),
        (["a", "b", None] * 30, pd.Series.isna, {"x is present", "x is missing"}),
        ([1, 2, None] * 30, pd.Series.isna, {"x is present", "x is missing"}),
        (["No", "Yes"] * 30, lambda x: x == "No", {"x is No", "x is Yes"}),
        (
            SIZES[:4] * 30,
            lambda x: x.isin(["small", "huge"]),
            {"x in {small, huge}", "x in {medium, large}"},
        ),
        (MANY * 30, lambda x: x == "m3", {"x is m3", "x is other than m3"}),
    ],
)
def test_conditions_in_words(column, goes_right, conditions):
    frame = pd.DataFrame({"x": column})
    model = GradientBoostingRegressor(**STUMP, max_bins=1000).fit(frame, 1.0 * goes_right(frame.x))
    found = model.dump_trees().select("condition", "right_condition").row(0)
    if isinstance(conditions, str):
        assert found == (conditions, conditions.replace("≤", ">"))
    else:
        assert set(found) == conditions


def test_each_side_s_condition_names_the_levels_that_go_there():
    model = shop_model()
    fields = dict(zip(model._fitted.schema.names, model._fitted.schema.fields, strict=True))
    splits = model.dump_trees().drop_nulls("categories").unique("condition")
    checked = 0
    for node in (Node(*row) for row in splits.iter_rows()):
        left = set(node.categories)
        right = set(fields[node.feature].levels) - left
        for text, own, other in (
            (node.condition, left, right),
            (node.right_condition, right, left),
        ):
            assert " not " not in text
            if words := re.fullmatch(r"\w+ (in|is other than) \{([^…]*)\}", text):
                named = {each.replace("(missing)", "") for each in words[2].split(", ")}
                assert named == (own if words[1] == "in" else other)
                checked += 1
    assert checked > 5
