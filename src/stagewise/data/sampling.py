"""A sample of a column's distinct cells that is the same however its rows are ordered or cut.

Cells are chosen by checksum. One that is in the whole column's sample is therefore in the sample of
every partition that holds it, and its rows can be added up.
"""

import zlib
from typing import Any

import numpy as np

from stagewise.data.spelling import MARKERS
from stagewise.runtime.arrays import Array

SAMPLE_SIZE = 1000


def sample_cells(cells: list[Any], counts: Array) -> dict[Any, int]:
    """The rows of each marker, and of the cells with the lowest checksums."""
    if len(cells) <= SAMPLE_SIZE:
        return dict(zip(cells, counts.tolist(), strict=True))
    checksums = np.array(
        [
            -1 if text in MARKERS else zlib.crc32(text.encode("utf-8", "surrogatepass"))
            for text in map(str, cells)
        ]
    )
    highest = np.partition(checksums, SAMPLE_SIZE)[SAMPLE_SIZE]
    return {cells[at]: int(counts[at]) for at in np.flatnonzero(checksums <= highest)}
