"""Fits give the pinned models, bit for bit."""

import golden
import pytest


@pytest.mark.parametrize("n_jobs", [1, 3])
@pytest.mark.parametrize("name", golden.NAMES)
def test_a_fit_gives_the_pinned_model(name, n_jobs):
    assert golden.fingerprint(golden.fit(name, n_jobs=n_jobs)) == golden.read_pinned()[name]


def test_no_two_pinned_models_are_the_same():
    digests = [each["digest"] for each in golden.read_pinned().values()]
    assert len(set(digests)) == len(golden.NAMES)
