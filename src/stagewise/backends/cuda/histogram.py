"""Sum rows' words by bin.

A block adds a slice of a node's rows into a window of its histogram: the cells and words that fit
in shared memory together. Neighbouring threads take the same row, and four features each. After
every tile, cells that another tile might overflow are moved to the whole histogram, in 64 bits.
"""

import numpy as np
from numba import cuda

from stagewise.backends.cuda.blocks import TILE_ROWS, block_items, thread_items
from stagewise.backends.cuda.device import DeviceArray, Kernel
from stagewise.backends.cuda.porting import device_function, int64
from stagewise.backends.cuda.quantising import LIMB_BITS
from stagewise.runtime.arrays import Array

SHARED_WORDS = 12_288  # 48 KiB, which every GPU gives a block
_NEARLY_FULL = 2**30  # TILE_ROWS · 2^LIMB_BITS is as much again
_FEWEST_FEATURES = 4  # in a window, if their cells allow
_ABSENT = -(2**20)  # the cell of a feature past the window's last: no bin brings it inside

# A window, as a row of integers.
_FIRST_FEATURE, _STOP_FEATURE, _FIRST_CELL, _N_CELLS, _FIRST_WORD, _N_WORDS = range(6)
WINDOW_WORDS = 6


def plan_windows(features: Array, n_words: int) -> Array:
    """(window, 6), covering each word of each cell once. A feature of many bins spans several."""
    stops = features["cell"] + features["n_bins"]
    most_words = max(SHARED_WORDS // (_FEWEST_FEATURES * int(features["n_bins"].max(initial=1))), 1)
    word_groups = np.array_split(np.arange(n_words), -(-n_words // most_words))
    room, n_cells = SHARED_WORDS // len(word_groups[0]), int(stops.max(initial=0))
    even_size, windows, cell = -(-n_cells // max(-(-n_cells // room), 1)), [], 0
    while cell < n_cells:
        first = int(np.searchsorted(stops, cell, side="right"))
        fitting = int(np.searchsorted(stops, cell + room, side="right")) - first
        wanted = int(np.searchsorted(stops, cell + even_size)) + 1 - first
        count = min(-(-wanted // 4) * 4, fitting // 4 * 4 or fitting, len(features) - first) or 1
        size = min(int(stops[first + count - 1]) - cell, room)
        windows += [(first, first + count, cell, size, own[0], len(own)) for own in word_groups]
        cell += size
    return np.array(windows, np.int64).reshape(-1, WINDOW_WORDS)


@Kernel
def build_histograms(
    bins: DeviceArray,
    order: DeviceArray,
    words: DeviceArray,
    features: DeviceArray,
    slices: DeviceArray,
    windows: DeviceArray,
    sizes: tuple[int, int, int, int, int],
    histograms: DeviceArray,
) -> None:
    """The histogram update, into (node, lane, cell).

    `features` is (feature, 2): its column of `bins`, and its first cell. `slices` is as from
    `cut_slices`, and `words` is (row, lane, limb).
    """
    n_slices, n_columns, n_lanes, n_limbs, n_cells = sizes
    sums, n_windows = cuda.shared.array(SHARED_WORDS, np.int32), len(windows) // WINDOW_WORDS
    for at in thread_items(0, SHARED_WORDS):
        sums[at] = 0
    cuda.syncthreads()
    for item in block_items(n_slices * n_windows):
        own, window = 3 * (item // n_windows), windows[item % n_windows * WINDOW_WORDS :]
        stop, into = slices[own + 1], histograms[slices[own + 2] * n_lanes * n_cells :]
        for start in range(slices[own], stop, TILE_ROWS):
            rows = order[start : min(start + TILE_ROWS, stop)]
            _add_rows(bins, n_columns, rows, words, n_lanes * n_limbs, features, window, sums)
            cuda.syncthreads()
            least = _NEARLY_FULL if start + TILE_ROWS < stop else 1
            _move_sums(sums, least, window, n_limbs, n_cells, into)
            cuda.syncthreads()


@device_function
def _add_rows(
    bins: DeviceArray,
    n_columns: int,
    rows: DeviceArray,
    words: DeviceArray,
    words_per_row: int,
    features: DeviceArray,
    window: DeviceArray,
    sums: DeviceArray,
) -> None:
    """`sums` is (word, cell), within the window."""
    first, stop, n_cells = window[_FIRST_FEATURE], window[_STOP_FEATURE], window[_N_CELLS]
    first_word, n_words, thread = window[_FIRST_WORD], window[_N_WORDS], int64(cuda.threadIdx.x)
    threads_per_row = min((stop - first + 3) // 4, cuda.blockDim.x)
    rows_at_once = cuda.blockDim.x // threads_per_row
    if thread >= rows_at_once * threads_per_row:
        return
    for feature in range(first + 4 * (thread % threads_per_row), stop, 4 * threads_per_row):
        one, two = _locate(features, feature, window), _locate(features, feature + 1, window)
        three, four = _locate(features, feature + 2, window), _locate(features, feature + 3, window)
        for position in range(thread // threads_per_row, len(rows), rows_at_once):
            row = int64(rows[np.uint64(position)])  # an unsigned index is not wrapped around
            at, own_words = row * n_columns, row * words_per_row + first_word
            first_cell, second_cell = _cell(bins, at, one), _cell(bins, at, two)
            third_cell, fourth_cell = _cell(bins, at, three), _cell(bins, at, four)
            for word in range(n_words):
                value, plane = words[np.uint64(own_words + word)], np.uint32(word * n_cells)
                if value:
                    _add(sums, plane, n_cells, first_cell, value)
                    _add(sums, plane, n_cells, second_cell, value)
                    _add(sums, plane, n_cells, third_cell, value)
                    _add(sums, plane, n_cells, fourth_cell, value)


@device_function
def _locate(features: DeviceArray, feature: int, window: DeviceArray) -> tuple[int, int]:
    """Its column, and its first cell counted from the window's."""
    if feature >= window[_STOP_FEATURE]:
        return 0, _ABSENT
    return features[2 * feature], features[2 * feature + 1] - window[_FIRST_CELL]


@device_function
def _cell(bins: DeviceArray, row_start: int, located: tuple[int, int]) -> np.uint32:
    """One before the window wraps around, and so lies beyond it."""
    return np.uint32(located[1] + int64(bins[np.uint64(row_start + located[0])]))


@device_function
def _add(sums: DeviceArray, plane: np.uint32, n_cells: int, cell: np.uint32, value: int) -> None:
    if cell < np.uint32(n_cells):
        cuda.atomic.add(sums, np.uint32(plane + cell), value)


@device_function
def _move_sums(
    sums: DeviceArray,
    least: int,
    window: DeviceArray,
    n_limbs: int,
    n_cells: int,
    into: DeviceArray,
) -> None:
    """Add the sums of at least that magnitude to the node's histogram, and clear them."""
    size = window[_N_CELLS]
    for word in range(window[_N_WORDS]):
        lane, limb = (window[_FIRST_WORD] + word) // n_limbs, (window[_FIRST_WORD] + word) % n_limbs
        first, unit = lane * n_cells + window[_FIRST_CELL], 1 << (LIMB_BITS * limb)
        for cell in thread_items(0, size):
            value = int64(sums[word * size + cell])
            if abs(value) >= least:
                cuda.atomic.add(into, first + cell, value * unit)
                sums[word * size + cell] = 0
