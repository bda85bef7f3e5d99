"""Tables of bin numbers on the GPU, and making them from values."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from stagewise.backends.cuda import device
from stagewise.backends.cuda.blocks import grid_items
from stagewise.backends.cuda.device import DeviceArray, Kernel
from stagewise.backends.cuda.matrices import DeviceMatrix, Layout, value_at
from stagewise.backends.cuda.porting import int64
from stagewise.data.binning import Binning
from stagewise.data.bins import Selection
from stagewise.data.global_rows import GlobalRows
from stagewise.data.table import DenseTable
from stagewise.runtime.arrays import Array
from stagewise.runtime.scalars import first_at_least
from stagewise.runtime.team import Team

_VALUES_PER_COPY, _VALUES_PER_THREAD = 2**23, 2**18


@dataclass(frozen=True)
class DeviceBins:
    """A `BinStore`."""

    n_rows: int
    n_columns: int
    bins: DeviceArray  # (row, column)

    @classmethod
    def empty(cls, n_rows: int, n_columns: int, dtype: np.dtype[Any]) -> Self:
        return cls(int(n_rows), int(n_columns), device.empty(n_rows * n_columns, dtype))

    @property
    def everything(self) -> Selection:
        return Selection(np.arange(self.n_columns), {}, self.bins.dtype)

    def subset(self, rows: Array | None, selection: Selection, team: Team) -> Self:
        n_rows = self.n_rows if rows is None else len(rows)
        result = self.empty(n_rows, len(selection.columns), selection.dtype)
        self._copy(rows, selection, result, 0)
        return result

    def beside(self, more: Self) -> Self:
        dtype = np.result_type(self.bins.dtype, more.bins.dtype)
        result = self.empty(self.n_rows, self.n_columns + more.n_columns, dtype)
        self._copy(None, self.everything, result, 0)
        more._copy(None, more.everything, result, self.n_columns)
        return result

    def gathered(self, global_rows: GlobalRows) -> Self:
        return self

    def find_missing(self) -> Array:
        found, size = device.zeros(self.n_columns, np.int64), self.n_rows * self.n_columns
        _mark_missing(device.blocks_for(size), self.bins, size, self.n_columns, found)
        return device.download(found, self.n_columns) > 0

    def _copy(self, rows: Array | None, selection: Selection, into: Self, first: int) -> None:
        starts, lookups = np.full(len(selection.columns), -1), [np.empty(0, np.int32)]
        sizes = [len(lookup) for lookup in selection.lookups.values()]
        starts[list(selection.lookups)] = np.cumsum(sizes) - sizes
        lookups += [lookup.astype(np.int32) for lookup in selection.lookups.values()]
        own = range(self.n_rows) if rows is None else rows
        source = DeviceMatrix(self.bins, own, self.n_columns, selection.columns.astype(np.int64))
        tables = (device.upload(starts), device.upload(np.concatenate(lookups)))
        n_blocks = device.blocks_for(len(own) * len(starts))
        _copy_bins(n_blocks, *source.arguments(), *tables, into.bins, into.n_columns, first)


def bin_table(binning: Binning, table: DenseTable, team: Team) -> DeviceBins:
    """`Binning.apply` on the GPU."""
    result = DeviceBins.empty(table.n_rows, len(binning.features), binning.dtype)
    edges = (
        device.upload(binning.edges),
        device.upload(np.r_[binning.first_edges, len(binning.edges)]),
    )
    bounds, sender = np.searchsorted(binning.features, table.part_starts).tolist(), _Sender(team)
    for index, part in enumerate(table.parts):
        first = bounds[index]
        columns = binning.features[first : bounds[index + 1]] - table.part_starts[index]
        if not len(columns):
            continue
        if isinstance(part, DeviceMatrix):
            whole = part[slice(None) if table.rows is None else table.rows, columns]
            chunks: Any = [(0, whole.arguments(), 0)]
        else:
            chunks = sender.send(table, part, columns)
        for first_row, values, stream in chunks:
            n_blocks = device.blocks_for(values[-1][0] * len(columns))
            into = (result.bins, result.n_columns, first_row, first)
            _bin_values(n_blocks, *values, *edges, *into, stream=stream)
        device.synchronize()
    return result


class _Sender:
    """Sends host rows a chunk at a time. While one travels, the next is made ready."""

    def __init__(self, team: Team) -> None:
        self._team = team
        self._lanes: dict[np.dtype[Any], list[tuple[Array, DeviceArray, Any]]] = {}

    def send(
        self, table: DenseTable, part: Array, columns: Array
    ) -> Iterator[tuple[int, tuple[Any, ...], Any]]:
        """Each chunk's first row, its `DeviceMatrix.arguments`, and the stream that has it."""
        width, dtype = part.shape[1], table.read(part, slice(0)).dtype
        step = min(max(_VALUES_PER_COPY // width, 1), table.n_rows)
        by_column = table.rows is None and abs(part.strides[0]) < abs(part.strides[1])
        row_step, offsets = (1, columns * step) if by_column else (width, columns)
        unlisted, offsets = device.empty(0, np.int64), device.upload(offsets.astype(np.int64))
        lanes = self._lanes_for(dtype, step * width, 1 if step == table.n_rows else 2)
        for turn, start in enumerate(range(0, table.n_rows, step)):
            (host, room, stream), n_rows = lanes[turn % len(lanes)], min(step, table.n_rows - start)
            stream.synchronize()
            staged = host[: step * width].reshape((step, width), order="F" if by_column else "C")
            self._stage(table, part, start, staged[:n_rows])
            room[: step * width].copy_to_device(host[: step * width], stream=stream)
            yield start, (room, unlisted, offsets, (n_rows, len(columns), row_step, 0)), stream
        device.synchronize()  # before the offsets are freed

    def _stage(self, table: DenseTable, part: Array, start: int, into: Array) -> None:
        n_shares = min(self._team.size, into.size // _VALUES_PER_THREAD + 1)
        cuts = np.linspace(0, len(into), n_shares + 1).astype(int).tolist()

        def copy(share: int) -> None:
            low, high = cuts[share : share + 2]
            into[low:high] = table.read(part, slice(start + low, start + high))

        self._team.map(copy, range(n_shares))

    def _lanes_for(
        self, dtype: np.dtype[Any], size: int, count: int
    ) -> list[tuple[Array, DeviceArray, Any]]:
        lanes = [lane for lane in self._lanes.get(dtype, []) if len(lane[0]) >= size]
        while len(lanes) < count:
            lanes.append((device.pinned(size, dtype), device.empty(size, dtype), device.stream()))
        self._lanes[dtype] = lanes
        return lanes


@Kernel
def _bin_values(
    values: DeviceArray,
    rows: DeviceArray,
    offsets: DeviceArray,
    layout: Layout,
    edges: DeviceArray,
    edge_starts: DeviceArray,
    bins: DeviceArray,
    n_bin_columns: int,
    first_row: int,
    first_column: int,
) -> None:
    """Bin a matrix into the table `bins`, from that row and column on."""
    n_rows, n_columns = layout[:2]
    for at in grid_items(n_rows * n_columns):
        row, column = at // n_columns, at % n_columns
        value, feature = (
            np.float64(value_at(values, rows, offsets, layout, row, column)),
            first_column + column,
        )
        own = edges[edge_starts[feature] : edge_starts[feature + 1]]
        bin_ = first_at_least(own, value) + 1 if value == value else 0
        bins[(first_row + row) * n_bin_columns + feature] = bin_


@Kernel
def _copy_bins(
    source: DeviceArray,
    rows: DeviceArray,
    offsets: DeviceArray,
    layout: Layout,
    lookup_starts: DeviceArray,
    lookups: DeviceArray,
    bins: DeviceArray,
    n_bin_columns: int,
    first_column: int,
) -> None:
    """Copy a matrix of bins into the table `bins`. A column with a lookup is renumbered by it."""
    n_rows, n_columns = layout[:2]
    for at in grid_items(n_rows * n_columns):
        row, column = at // n_columns, at % n_columns
        bin_ = int64(value_at(source, rows, offsets, layout, row, column))
        if lookup_starts[column] >= 0:
            bin_ = lookups[lookup_starts[column] + bin_]
        bins[row * n_bin_columns + first_column + column] = bin_


@Kernel
def _mark_missing(bins: DeviceArray, size: int, n_columns: int, found: DeviceArray) -> None:
    for at in grid_items(size):
        if bins[at] == 0:
            found[at % n_columns] = 1
