from unittest import mock

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def as_many_threads_as_asked():
    """Tests compare models across thread counts, which must differ on a small machine too."""
    with mock.patch("stagewise.runtime.team.thread_limit", return_value=64):
        yield
