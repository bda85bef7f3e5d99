"""The `Backend` for the GPU."""

from stagewise.backends.cuda import device
from stagewise.backends.cuda.bins import DeviceBins, bin_table
from stagewise.backends.cuda.rows import CudaRows
from stagewise.data.binning import Binning
from stagewise.data.dataset import Dataset
from stagewise.data.table import DenseTable, Table
from stagewise.runtime.team import Team


class CudaBackend:
    runs_side_by_side = False

    def __init__(self) -> None:
        device.require_gpu()

    def bin(self, binning: Binning, table: Table, team: Team) -> DeviceBins:
        assert isinstance(table, DenseTable)
        return bin_table(binning, table, team)

    def load(self, data: Dataset, n_scores: int, team: Team) -> CudaRows:
        assert data.bins is not None
        bins = data.bins.read(team)
        assert isinstance(bins, DeviceBins)
        return CudaRows(data, bins, n_scores, team)
