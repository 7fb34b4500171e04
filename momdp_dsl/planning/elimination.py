"""Gaussian elimination without subtraction (Grassmann, Taksar and Heyman 1985), for some components of a chain.

Each pivot is the sum of the row's exits, never 1 minus a sum, so the factors are accurate however slowly a chain ends.
"""

from typing import NamedTuple

import numpy as np

from momdp_dsl.kernels.arrays import Ints, SmallInts, gather_runs, owners
from momdp_dsl.kernels.grouping import grouped
from momdp_dsl.kernels.jit import kernel
from momdp_dsl.planning.arithmetic import Arithmetic, Numbers
from momdp_dsl.planning.budget import Budget
from momdp_dsl.planning.min_degree import elimination_pattern
from momdp_dsl.planning.rows import Rows, plus_row

_WORK_PER_SLICE, _PYTHON_SLOWNESS = 50_000_000, 300


class Factors(NamedTuple):
    """A node is a place in the order of elimination. Each pair of nodes that meet has an entry, under the earlier."""

    row: Ints  # per node: its row of the chain
    block_start: Ints  # the nodes of each component, and one more
    start: Ints  # per node: its entries, and one more
    later: SmallInts  # per entry, as are the next three
    earlier: Ints
    onward: Numbers  # the weight from the earlier node to the later one
    back: Numbers  # the weight the other way, over the earlier node's pivot
    met_start: Ints  # per node: the entries in which it is the later one, and one more
    met: Ints
    exit: Numbers  # per node: the chance of leaving its component before meeting a later node
    pivot: Numbers


def factorised(rows: Rows, bounds: Ints, most_work: float, arithmetic: Arithmetic, budget: Budget) -> Factors | None:
    """Component k has the rows bounds[k]..bounds[k + 1] - 1. None if that takes more than the work or memory."""
    first, last, block = bounds[0], bounds[-1], owners(bounds)
    nodes, slowness = last - first, 1 if arithmetic.digits is None else _PYTHON_SLOWNESS
    pattern = elimination_pattern(block, *_inner_edges(rows, bounds, block), most_work / slowness, budget)
    if pattern is None:
        return None
    places = grouped(np.arange(nodes), block[pattern.order], len(bounds) - 1)[1]
    row, node_of = first + pattern.order[places], np.empty(nodes, np.int64)
    node_of[row - first] = np.arange(nodes)
    start, entries = gather_runs(pattern.start, places)
    later = node_of[pattern.later[entries]]
    onward, back, exits, pivot, work = map(arithmetic.zeros, (len(later), len(later), nodes, nodes, nodes))
    met = grouped(np.arange(len(later)), later, nodes)
    factors = Factors(
        row, bounds - first, start, later.astype(np.int32), owners(start), onward, back, *met, exits, pivot
    )
    done = 0
    while done < nodes:
        done = arithmetic.run(_factorise)(
            rows, bounds, block, node_of, factors, work, done, _WORK_PER_SLICE // slowness
        )
        budget.spend()
    return factors


def _inner_edges(rows: Rows, bounds: Ints, block: Ints) -> tuple[Ints, Ints]:
    """Those within a component, with rows counted from the first."""
    sources, targets = [], []
    for triangle in (rows.lower, rows.upper):
        start = triangle.start[bounds[0] : bounds[-1] + 1].view(np.int64)
        source, target = owners(start), triangle.column[start[0] : start[-1]].astype(np.int64)
        is_inner = target >= bounds[block[source]]
        sources.append(source[is_inner])
        targets.append(target[is_inner] - bounds[0])
    return np.concatenate(sources), np.concatenate(targets)


@kernel
def _factorise(
    rows: Rows, bounds: Ints, block: Ints, node_of: Ints, factors: Factors, work: Numbers, begin: int, allowed: int
) -> int:
    """Row by row, in the dense `work`, which is zero between rows. Returns the next node."""
    for node in range(begin, len(node_of)):
        if allowed < 0:
            return node
        row = factors.row[node]
        leaving = rows.stop[row]
        for triangle in (rows.lower, rows.upper):
            for edge in range(triangle.start[row], triangle.start[row + 1]):
                if triangle.column[edge] < bounds[block[node]]:
                    leaving += triangle.weight[edge]
                else:
                    work[node_of[triangle.column[edge] - bounds[0]]] += triangle.weight[edge]
        for entry in factors.met[factors.met_start[node] : factors.met_start[node + 1]]:
            earlier = factors.earlier[entry]
            share = factors.back[entry] = work[earlier] / factors.pivot[earlier]
            if share != 0:
                work[earlier] = 0
                leaving += share * factors.exit[earlier]
                for other in range(np.uint64(factors.start[earlier]), np.uint64(factors.start[earlier + 1])):
                    work[np.uint32(factors.later[other])] += share * factors.onward[other]
                allowed -= factors.start[earlier + 1] - factors.start[earlier]
        factors.exit[node], work[node] = leaving, 0  # what comes back to the node is no exit
        for entry in range(factors.start[node], factors.start[node + 1]):
            factors.onward[entry], work[factors.later[entry]] = work[factors.later[entry]], 0
            leaving += factors.onward[entry]
        factors.pivot[node] = leaving
        allowed -= 10
    return len(node_of)


@kernel
def substitute(rows: Rows, factors: Factors, b: Numbers, x: Numbers, y: Numbers) -> None:
    """Solve for the factors' rows of `x`, given the earlier ones. `y` is scratch space, as long as the factors."""
    for block in range(len(factors.block_start) - 1):
        first, last = factors.block_start[block], factors.block_start[block + 1]
        for node in range(first, last):
            x[factors.row[node]] = 0
        for node in range(first, last):
            y[node] = plus_row(b[factors.row[node]], rows.lower, factors.row[node], x)
        for node in range(first, last):
            for entry in range(factors.start[node], factors.start[node + 1]):
                y[factors.later[entry]] += factors.back[entry] * y[node]
        for node in range(last - 1, first - 1, -1):
            total = y[node]
            for entry in range(factors.start[node], factors.start[node + 1]):
                total += factors.onward[entry] * y[factors.later[entry]]
            x[factors.row[node]] = y[node] = total / factors.pivot[node]
