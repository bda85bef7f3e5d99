"""Inlining before types are known."""

from typing import Any

import numba


def inlined(function: Any) -> Any:
    """A helper whose source is put in its caller's, so that it can return records in a tuple."""
    return numba.njit(inline="always")(function)
