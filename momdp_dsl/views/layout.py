"""A layered layout of a directed graph, after Sugiyama, Tagawa and Toda.

Boxes go in even layers. An arrow has a stop in each layer that it crosses, and its middle stop holds its label, so
labels cover neither boxes nor each other. Coordinates are (along the flow, across it).
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import networkx as nx
import numpy as np
from scipy.optimize import isotonic_regression

from momdp_dsl.kernels.arrays import Floats, Ints

GAP_ACROSS, LEAST_GAP_ALONG = 9.0, 20.0
# Layers move apart by this share of the farthest that an arrow shifts between them, so that arrows stay distinct.
SLOPE_ROOM = 0.22
SWEEPS = 4


class Layout(NamedTuple):
    """Items are the boxes, then the arrows' stops."""

    centres: Floats
    sizes: Floats
    depths: Floats  # per item, the extent of its layer along the flow
    routes: list[list[int]]  # per arrow, its items from source to target; the middle one holds its label


def lay_out(box_sizes: Floats, arrows: Sequence[tuple[int, int]], label_sizes: Floats) -> Layout:
    layer, sizes, routes = (2 * _ranks(len(box_sizes), arrows)).tolist(), list(box_sizes), []
    for (source, target), label_size in zip(arrows, label_sizes, strict=True):
        direction = 1 if layer[target] >= layer[source] else -1
        crossed = list(range(layer[source] + direction, layer[target], direction)) or [layer[source] + 1]
        routes.append([source, *range(len(layer), len(layer) + len(crossed)), target])
        layer += crossed
        sizes += [label_size if stop == len(crossed) // 2 else np.zeros(2) for stop in range(len(crossed))]
    size, layer_of = np.array(sizes), np.array(layer)
    links = np.array([link for route in routes for link in pairwise(route)])
    across = _across(layer_of, links, size[:, 1])

    depth, shift = np.zeros((2, layer_of.max() + 1))
    np.maximum.at(depth, layer_of, size[:, 0])
    np.maximum.at(shift, layer_of[links].max(axis=1), np.ptp(across[links], axis=1))
    along = np.cumsum(depth + np.maximum(LEAST_GAP_ALONG, SLOPE_ROOM * shift)) - depth / 2
    return Layout(np.column_stack([along[layer_of], across]), size, depth[layer_of], routes)


def _ranks(count: int, arrows: Sequence[tuple[int, int]]) -> Ints:
    """Each box's longest path from the start. Within a cycle, arrows to earlier boxes count as reversed."""
    graph = nx.DiGraph(list(arrows))
    cycle = {box: at for at, boxes in enumerate(nx.strongly_connected_components(graph)) for box in boxes}
    forward = nx.DiGraph([(min(a, b), max(a, b)) if cycle[a] == cycle[b] else (a, b) for a, b in arrows if a != b])
    ranks = np.zeros(count, np.int64)
    for rank, boxes in enumerate(nx.topological_generations(forward)):
        ranks[boxes] = rank
    return ranks


def _across(layer_of: Ints, links: Ints, widths: Floats) -> Floats:
    """Sweep down and up, moving each item to the mean of its neighbours as nearly as the others in its layer allow."""
    layers = [np.flatnonzero(layer_of == layer) for layer in range(layer_of.max() + 1)]
    before: list[list[int]] = [[] for _ in layer_of]
    after: list[list[int]] = [[] for _ in layer_of]
    for link in links.tolist():
        early, late = sorted(link, key=layer_of.__getitem__)
        before[late].append(early)
        after[early].append(late)
    both = [earlier + later for earlier, later in zip(before, after, strict=True)]
    place = np.zeros(len(layer_of))

    def sweep(order: list[Ints], neighbours: list[list[int]]) -> None:
        for items in order:
            wanted = np.array([place[neighbours[item] or both[item]].mean() for item in items])
            ranking = np.lexsort([place[items], wanted])
            items, room = items[ranking], widths[items[ranking]] + GAP_ACROSS
            packed = room.cumsum() - room / 2
            place[items] = isotonic_regression(wanted[ranking] - packed).x + packed

    for _ in range(SWEEPS):
        sweep(layers, before)
        sweep(layers[::-1], after)
    sweep(layers, before)
    for _ in range(SWEEPS):
        sweep(layers[::-1], both)
        sweep(layers, both)
    return place
