"""Which version of the package is running, told by a digest of its source files."""

import hashlib
from pathlib import Path


def _digest() -> str:
    sources = sorted(filter(Path.is_file, Path(__file__).parents[1].rglob("*.py")))
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()


IMPORTED = _digest()  # taken now, since the files can be upgraded under a running process


def replaced() -> bool:
    """Whether the files have changed since, so that this process may hold parts of two versions."""
    try:
        return _digest() != IMPORTED
    except OSError:  # an installer is at work
        return True
