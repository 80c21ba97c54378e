"""The minimum cut between two pinned sets of nodes, by networkx."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from gatec.partition.coarsening import Level
from gatec.partition.nets import Indices, Mask, Nets, renumber

_MOST_PINS = 5000
"""What networkx cuts in a fraction of a second. Larger problems are given to it as clusters."""
_SOURCE, _SINK = 0, 1


def recut(nets: Nets, levels: Sequence[Level], left: Mask, free: Mask) -> Mask:
    """The cheapest left side that differs from `left` only in the free nodes."""
    near = nets.only(nets.span(free)[1])
    node = np.where(left, _SOURCE, _SINK)
    cluster: Indices = np.flatnonzero(free)
    for level in levels:
        cluster = level.holder[cluster]
        # A cluster that lies across the present cut is two nodes, so that the result is never worse.
        node[free] = 2 + renumber(2 * cluster + left[free])
        if node.max() > _MOST_PINS:
            continue
        between = _undecided(near.merged(node, int(node.max()) + 1))
        if len(between.reader) <= _MOST_PINS:
            return _source_side(between)[node]
    return left


def _undecided(nets: Nets) -> Nets:
    """Without the nets that join the two pinned sets, and so are cut in any case."""
    nodes = np.arange(nets.node_count)
    return nets.only(~(nets.span(nodes == _SOURCE)[1] & nets.span(nodes == _SINK)[1]))


def _source_side(nets: Nets) -> Mask:
    """A net of several readers is one edge that all its nodes can enter and leave freely, so it is cut only once."""
    import networkx as nx

    network = nx.DiGraph()
    network.add_nodes_from(range(nets.node_count))
    readers = np.split(nets.reader, nets.starts)[1:]
    for cost, driver, others in zip(nets.cost.tolist(), nets.driver.tolist(), readers, strict=True):
        pins = [driver, *others.tolist()]
        if len(pins) == 2:
            capacity = cost + network.get_edge_data(*pins, default={"capacity": 0})["capacity"]
            network.add_edges_from([pins, pins[::-1]], capacity=capacity)
        else:
            way_in, way_out = len(network), len(network) + 1
            network.add_edge(way_in, way_out, capacity=cost)
            network.add_edges_from((pin, way_in) for pin in pins)
            network.add_edges_from((way_out, pin) for pin in pins)
    _, (source_side, _) = nx.minimum_cut(network, _SOURCE, _SINK, flow_func=nx.flow.boykov_kolmogorov)
    return np.isin(np.arange(nets.node_count), list(source_side))
