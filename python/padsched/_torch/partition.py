"""Cuts an ATen graph into subgraphs around its pads, and puts one call in the place of each.

A node's level counts the returns to torch on the longest path to it. Connected nodes of one level
form a subgraph, so no path leaves a subgraph and comes back to it.
"""

import logging
import operator
from collections.abc import Callable
from typing import Any

import networkx
import torch

from padsched._frontends.aten.nodes import example_of, name_of
from padsched._frontends.aten.pads import by_axis
from padsched._torch.kinds import GRADIENTS, PADS, Kind, kind_of

_LOG = logging.getLogger("padsched.torch")
Kinds = dict[Any, Kind]


def _measure_sources_of_pads(graph: Any) -> None:
    """torch can tell the size of a pad that is never stored only from that of its source."""

    def call(target: Any, *arguments: Any) -> Any:
        node = graph.call_function(target, arguments)
        node.meta["val"] = target(*map(example_of, arguments))
        return node

    for node in graph.find_nodes(op="call_function", target=torch.ops.aten.sym_size.int):
        pad, axis = node.args
        if name_of(pad) in PADS:
            source, widths = pad.args[:2]
            with graph.inserting_before(node):
                size = call(node.target, source, axis)
                for width in by_axis(list(widths), example_of(pad).ndim)[axis]:
                    size = call(operator.add, size, width)
            node.replace_all_uses_with(size)
            graph.erase_node(node)


def _reads_whole(user: Any, kind: Kind | None, source: Any) -> bool:
    """Work on what is broadcast would be repeated."""
    if kind == Kind.ELEMENTWISE:
        return str(example_of(user).shape) == str(example_of(source).shape)
    return kind == Kind.PAD and user.args[0] is source


def _around_pads(nodes: list[Any]) -> Kinds:
    """Pads, what follows from them, and elementwise work that only those read."""
    kinds = {node: kind for node in nodes if (kind := kind_of(node))}
    taken: Kinds = {}
    padded = set()
    for node, kind in kinds.items():
        if kind == Kind.PAD or (kind == Kind.VIEW and node.args[0] in padded):
            padded.add(node)
        if kind == Kind.DENSE:
            follows = node.args[0] in padded
        else:
            sources = node.all_input_nodes if kind == Kind.ELEMENTWISE else node.args[:1]
            follows = any(source in taken for source in sources)
        if kind == Kind.PAD or follows:
            taken[node] = kind
    for node in reversed(kinds):
        is_read = all(_reads_whole(user, taken.get(user), node) for user in node.users)
        if kinds[node] == Kind.ELEMENTWISE and node.users and is_read:
            taken[node] = Kind.ELEMENTWISE
    return {node: taken[node] for node in nodes if node in taken}


def has_effect(node: Any) -> bool:
    """Whether it draws random numbers or has an effect."""
    is_random = torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())
    return bool(is_random or node.is_impure())


def _dependencies(nodes: list[Any]) -> Any:
    graph, previous = networkx.DiGraph(), None
    for node in nodes:
        graph.add_node(node)
        graph.add_edges_from((source, node) for source in node.all_input_nodes)
        if has_effect(node):
            if previous is not None:
                graph.add_edge(previous, node)
            previous = node
    return graph


def _subgraphs(graph: Any, kinds: Kinds) -> list[set[Any]]:
    after_dense: set[Any] = set()
    for node, kind in kinds.items():
        if kind == Kind.DENSE or (kind != Kind.PAD and after_dense & set(graph.pred[node])):
            after_dense.add(node)

    def step(source: Any, user: Any) -> int:
        # Each dense layer is timed on its own, and equal layers share one build.
        return source not in kinds or (source in after_dense and kinds.get(user) == Kind.PAD)

    levels: dict[Any, int] = {}
    for node in graph:
        levels[node] = max((levels[s] + step(s, node) for s in graph.pred[node]), default=0)
    # A pad waits for its convolution, whose weights may take torch several steps.
    for node in reversed(kinds):
        users = (user for user in node.users if user.op != "output")
        levels[node] = min((levels[u] - step(node, u) for u in users), default=levels[node])
    joined = networkx.Graph()
    joined.add_nodes_from(kinds)
    joined.add_edges_from((a, b) for a, b in graph.subgraph(kinds).edges if levels[a] == levels[b])
    found = networkx.connected_components(joined)
    return [subgraph for subgraph in found if any(kinds[node] == Kind.PAD for node in subgraph)]


def extracted(members: list[Any], outputs: list[Any], owner: Any) -> tuple[Any, list[Any]]:
    """A module that computes `outputs`, and the nodes that it takes."""
    needed = set(outputs)
    for node in reversed(members):
        needed.update(node.all_input_nodes if node in needed else ())
    members = [node for node in members if node in needed]
    sources = (source for node in members for source in node.all_input_nodes)
    inputs = [source for source in dict.fromkeys(sources) if source not in members]
    graph, copies = torch.fx.Graph(), {}
    for node in inputs:
        copies[node] = graph.placeholder(node.name)
        copies[node].meta["val"] = example_of(node)
    for node in members:
        copies[node] = graph.node_copy(node, copies.__getitem__)
    graph.output([copies[node] for node in outputs])
    return torch.fx.GraphModule(owner, graph), inputs


def _replace(graph: Any, members: list[Any], kinds: Kinds, compile_subgraph: Any) -> None:
    # A view that torch uses is made by torch, so that it shares memory as it should.
    inner = set(members)
    for node in reversed(members):
        if kinds[node] == Kind.VIEW and not inner.issuperset(node.users):
            inner.remove(node)
    outputs = [node for node in members if node in inner and not inner.issuperset(node.users)]
    subgraph, inputs = extracted(members, outputs, graph.owning_module)
    run = compile_subgraph(subgraph)
    with graph.inserting_after(members[-1]):
        call = graph.call_function(lambda *arguments: run(*arguments), tuple(inputs))
    for place, node in enumerate(outputs):
        with graph.inserting_after(call):
            result = graph.call_function(operator.getitem, (call, place))
        result.meta["val"] = example_of(node)
        node.replace_all_uses_with(result, lambda user: user not in inner)
    for node in reversed(members):
        if node in inner:
            graph.erase_node(node)


def replace_subgraphs(module: Any, compile_subgraph: Callable[[Any], Callable[..., Any]]) -> None:
    graph = module.graph
    _measure_sources_of_pads(graph)
    nodes = list(graph.nodes)
    kinds = _around_pads(nodes)
    for node in nodes:
        if node not in kinds and name_of(node) in (*PADS, *GRADIENTS):
            _LOG.info("[%s] stays in torch: no subgraph takes its type, fill or sizes", node.name)
    for subgraph in _subgraphs(_dependencies(nodes), kinds):
        _replace(graph, [node for node in kinds if node in subgraph], kinds, compile_subgraph)
    places = {node: place for place, node in enumerate(graph.nodes)}
    *order, _ = networkx.lexicographical_topological_sort(_dependencies([*places]), places.get)
    for node in order:
        graph.output_node().prepend(node)
    graph.lint()
    module.recompile()
