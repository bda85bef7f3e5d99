"""What stays the same for every tree of a fit, and so can be shared among growers."""

from stagewise.data.binning import Binning
from stagewise.data.bins import Bins, DenseBins
from stagewise.data.global_rows import GlobalRows
from stagewise.runtime.team import Team
from stagewise.tree.panels import has_missing, lay_out
from stagewise.tree.rules import MAX_LEAVES, Constraints, TreeRules
from stagewise.tree.statistics import Statistics

_BRIEF_VALUES = 2**23  # on so few, one thread grows even a deep tree in about a second


class Site:
    """Each tree fits `width` of the scores in `statistics`."""

    def __init__(
        self,
        bins: Bins,
        global_rows: GlobalRows,
        binning: Binning,
        rules: TreeRules,
        constraints: Constraints,
        statistics: Statistics,
        width: int,
        team: Team,
    ) -> None:
        self.bins, self.global_rows, self.binning, self.rules = bins, global_rows, binning, rules
        self.constraints, self.statistics, self.width = constraints, statistics, width
        self.has_missing, n_features = has_missing(bins, global_rows), max(len(binning.features), 1)
        self.searched_share = rules.searched_share(constraints.favoured)
        self.table = lay_out(
            bins,
            global_rows,
            binning.n_edges + 1,
            self.has_missing,
            constraints,
            self.searched_share,
            team,
        )
        self.n_values = global_rows.n_rows * n_features
        # A brief tree can be one compiled call: it needs no Python between its steps, cannot pass
        # the limit of leaves, and keeps Ctrl-C waiting only briefly.
        in_memory = global_rows.network.is_local and isinstance(bins, DenseBins)
        small = global_rows.n_rows <= MAX_LEAVES and self.n_values * width <= _BRIEF_VALUES
        self.brief = in_memory and small
