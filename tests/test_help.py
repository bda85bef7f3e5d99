"""`help()` is complete for everything public, and its examples run."""

import dataclasses
import doctest
import inspect
import re

import matplotlib as mpl
import matplotlib.pyplot as plt
import pandas as pd
import pytest
from sklearn.base import BaseEstimator

import stagewise
from stagewise import diagnostics, plot, report

ESTIMATORS = [
    each
    for each in (getattr(stagewise, name) for name in stagewise.__all__)
    if inspect.isclass(each) and issubclass(each, BaseEstimator)
]
LOSS_METHODS = {stagewise.Loss.loss, stagewise.Loss.derivatives}  # their example is the class's


def public_objects():
    """Each class and function in an `__all__`, and each method that Stagewise defines on them."""
    for module in (stagewise, diagnostics, plot, report):
        for name in module.__all__:
            if inspect.ismodule(found := getattr(module, name)):
                continue
            yield found
            for method_name, method in inspect.getmembers(found, inspect.isfunction):
                is_ours = method.__module__.startswith("stagewise.")
                is_internal = method_name.startswith("_") or method is stagewise.Checkpoint.attach
                if is_ours and not is_internal:
                    yield method


def label(documented):
    return f"{documented.__module__.split('.')[1]}.{documented.__qualname__}"


def section(documented, title):
    """The text under a numpydoc heading, or "" if there is none."""
    pattern = rf"^{title}\n-+\n(.*?)(?=^\w+\n-+\n|\Z)"
    found = re.search(pattern, inspect.getdoc(documented), re.DOTALL | re.MULTILINE)
    return found[1] if found else ""


def entries(documented, title):
    return re.findall(r"^(\w+) : \S", section(documented, title), re.MULTILINE)


PUBLIC = list(dict.fromkeys(public_objects()))


@pytest.mark.parametrize("documented", [x for x in PUBLIC if x is not stagewise.Loss], ids=label)
def test_every_argument_and_result_is_documented(documented):
    signature = inspect.signature(documented)
    title = "Attributes" if dataclasses.is_dataclass(documented) else "Parameters"
    assert entries(documented, title) == [name for name in signature.parameters if name != "self"]
    if inspect.isfunction(documented) and signature.return_annotation is not None:
        assert section(documented, "Returns") or section(documented, "Yields")


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_the_fitted_attributes_are_the_documented_ones(kind):
    model = kind(n_estimators=2)
    y = {"time": [1, 2, 3, 4], "event": [1] * 4} if "Survival" in kind.__name__ else [0, 0, 1, 1]
    model.fit(pd.DataFrame({"a": [0.0, 1.0, 2.0, 3.0]}), y, groups=[0, 1, 0, 1])
    names = sorted({*vars(model), *dir(kind)})
    fitted = [name for name in names if name.endswith("_") and not name.startswith("_")]
    assert sorted(entries(kind, "Attributes")) == fitted


@pytest.mark.parametrize("documented", [x for x in PUBLIC if x not in LOSS_METHODS], ids=label)
def test_the_example_runs(documented, tmp_path, monkeypatch):
    mpl.use("agg")
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(
        section(documented, "Examples"), {}, label(documented), None, 0
    )
    outcome = doctest.DocTestRunner(verbose=False).run(example)
    plt.close("all")
    assert outcome.attempted
    assert not outcome.failed
