"""The shapes of graphs that tasks invoke, and how to find such a graph again in any process."""

import contextlib
import gc
import threading
from collections import OrderedDict
from collections.abc import Iterator
from typing import Any

from langgraph.pregel import Pregel

from stepmesh.langgraph._channels import UnsupportedGraph
from stepmesh.langgraph._shape import Shape

# A shape keeps its graph alive, and some programs build a graph for each call.
_KEPT = 32

_recent: OrderedDict[tuple[int, int], tuple[Shape, Shape]] = OrderedDict()
_lock = threading.Lock()


def _describe(root: Shape, graph: Any) -> Shape | None:
    try:
        return Shape(graph, root.name, root.codec, invoked=True)
    except UnsupportedGraph:
        return None


def _remember(root: Shape, shape: Shape) -> None:
    with _lock:
        # An entry holds both objects, so neither id is used again while it is here.
        _recent[id(root), id(shape.graph)] = root, shape
        if len(_recent) > _KEPT:
            _recent.popitem(last=False)


def shape_of(root: Shape, graph: Any) -> Shape | None:
    """Describes a graph that a task of `root` invokes. Gives None for one that no spec can describe."""
    with _lock:
        known = _recent.get((id(root), id(graph)))
    shape = known[1] if known else _describe(root, graph)
    if shape and not known:
        _remember(root, shape)
    return shape


def known_graphs(root: Shape) -> Iterator[Any]:
    """Those that the program shows come first. A graph in a tool's closure is only to be found in the heap."""
    yield from (graph for _, graph in root.graph.get_subgraphs(recurse=True))
    classes: list[type] = [Pregel]
    for cls in classes:
        classes += cls.__subclasses__()
    # Listing all objects would break a tuple that any thread is building.
    yield from (thing for thing in reversed(gc.get_referrers(*classes)) if issubclass(type(thing), Pregel))


def find(root: Shape, version: str) -> Shape | None:
    """Returns the shape of a graph in this process that has a version, if there is one."""
    with _lock:
        recent = [shape for owner, shape in reversed(_recent.values()) if owner is root]
    for shape in recent:
        if shape.has_version(version):
            return shape
    for graph in known_graphs(root):
        # A graph that another thread is building may lack attributes.
        with contextlib.suppress(AttributeError, KeyError):
            found = _describe(root, graph)
            if found and found.has_version(version):
                _remember(root, found)
                return found
    return None
