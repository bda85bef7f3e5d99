"""Search on the host the histograms that the GPU has built, a panel of features to each task."""

from stagewise.runtime.arrays import Array, Record
from stagewise.runtime.tasks import Task
from stagewise.tree.nodes import GrowingTree, Requests
from stagewise.tree.search import SearchScratch, begin_search, search_feature, subtract_sibling

PANEL_FEATURES = 8


@Task
def cumulate(
    index: int,
    worker: int,
    step: Record,
    slots: Array,
    features: Array,
    received: Array,
    histograms: Array,
) -> None:
    """Put one panel of one histogram, from (built, lane, cell) of int64, in its node's slot."""
    panel, built = divmod(index, step.n_built)
    for feature in features[panel * PANEL_FEATURES : (panel + 1) * PANEL_FEATURES]:
        for lane in range(received.shape[1]):
            own = received[built, lane, feature.cell : feature.cell + feature.n_bins]
            left, running = histograms[slots[built], lane, feature.cell :], 0
            for bin_ in range(len(own)):
                running += own[bin_]
                left[bin_] = running


@Task
def search_panel(
    index: int,
    worker: int,
    tree: GrowingTree,
    requests: Requests,
    features: Array,
    histograms: Array,
    room: SearchScratch,
) -> None:
    """Find one request's candidate in one panel."""
    panel, number = divmod(index, tree.state.n_requests)
    request = requests.listed[number]
    if request.settled:
        return
    search = begin_search(tree, requests, number, panel, room, worker)
    first, stop = panel * PANEL_FEATURES, min((panel + 1) * PANEL_FEATURES, len(features))
    left = histograms[search.node.slot]
    subtract_sibling(request, left, histograms, features[first:stop])
    for position in range(first, stop):
        if requests.allowed[number, position]:
            feature = features[position]
            bins = room.every_bin[: feature.n_bins]
            search_feature(search, feature, left, feature.cell, bins, room, worker)
