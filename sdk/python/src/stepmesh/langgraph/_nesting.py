"""Which graph a namespace stands for, as far as a program's own objects tell."""

from typing import Any


def graph_at(root: Any, ns: str) -> Any:
    """Follows the graphs that nodes are seen to hold. Gives None for one that only a run reveals, such as a tool's."""
    graph = root
    for segment in ns.split("|") if ns else ():
        name = segment.partition(":")[0]
        is_marker = ":" not in segment and (name.isdigit() or name.startswith("retry-"))
        if not is_marker:
            graph = held_by(graph, name)
    return graph


def held_by(graph: Any, node: str) -> Any:
    """The graph that a node is, or is seen to invoke, or None."""
    return next(iter(getattr(getattr(graph, "nodes", {}).get(node), "subgraphs", ())), None)


def stored_ns(root: Any, ns: str) -> str:
    """A graph with `checkpointer=True` has one namespace for all its invocations, which has no ids."""
    if ns and getattr(graph_at(root, ns), "checkpointer", None) is True:
        return "|".join(segment.partition(":")[0] for segment in ns.split("|"))
    return ns
