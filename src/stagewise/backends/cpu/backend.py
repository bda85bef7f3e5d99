"""The `Backend` for the processor."""

from stagewise.backends.cpu.rows import CpuRows
from stagewise.data.binning import Binning
from stagewise.data.bins import Bins, DenseBins, SparseBins
from stagewise.data.dataset import Dataset
from stagewise.data.table import Table
from stagewise.runtime.team import Team


class CpuBackend:
    runs_side_by_side = True

    def bin(self, binning: Binning, table: Table, team: Team) -> Bins:
        return binning.apply(table, team)

    def load(self, data: Dataset, n_scores: int, team: Team) -> CpuRows:
        assert data.bins is not None
        bins = data.bins.read(team)
        assert isinstance(bins, DenseBins | SparseBins)
        return CpuRows(data, bins, n_scores, team)
