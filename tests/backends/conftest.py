import contextlib
import importlib.util

import pytest

if importlib.util.find_spec("numba_cuda") is None:
    collect_ignore_glob = ["*.py"]


@pytest.fixture
def n_rows():
    """Gives a GPU and a large size for tables; or else the emulator, and a small size."""
    import stand_ins

    is_real = stand_ins.device.is_available()
    with contextlib.nullcontext() if is_real else stand_ins.emulated():
        yield 2_000_000 if is_real else 12_000
