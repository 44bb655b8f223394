"""Finds which of a project's graphs has written a checkpoint, which a database does not record."""

import threading
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from stepmesh import _threads
from stepmesh._loading import cause_of
from stepmesh.langgraph import _invoked
from stepmesh.langgraph._builds import Builds
from stepmesh.langgraph._codec import Codec
from stepmesh.langgraph._importing._source import LeftOut, Saved, Thread
from stepmesh.langgraph._private import CONF
from stepmesh.langgraph._settings import RunSettings
from stepmesh.langgraph._shape import Shape
from stepmesh.v1 import graph_pb2, worker_pb2

T = TypeVar("T")

# A search of the heap is slow, so each graph has one.
_known: weakref.WeakKeyDictionary[Shape, list[Any]] = weakref.WeakKeyDictionary()
_lock = threading.Lock()


@dataclass(frozen=True)
class Root:
    """One of the project's graphs, as a thread has run it. `factory` is the spec of what has built it, if any."""

    shape: Shape
    settings: RunSettings
    factory: graph_pb2.GraphSpec | None = None


def _fits(graph: Any, saved: Saved) -> bool:
    nodes, state = saved.names()
    return nodes <= getattr(graph, "nodes", {}).keys() and state <= getattr(graph, "channels", {}).keys()


def _narrowed(candidates: list[T], *tests: Callable[[T], bool]) -> list[T]:
    """Applies each test that leaves any, until one is left."""
    for test in tests:
        if len(candidates) > 1:
            candidates = list(filter(test, candidates)) or candidates
    return candidates


class Roots:
    """The graphs of one thread. `wanted` is the name that the user has given, or is empty."""

    def __init__(self, project: Mapping[str, Shape | Builds], wanted: str, thread_id: str, thread: Thread) -> None:
        self._project = project
        self._wanted = wanted
        self._thread_id = thread_id
        self._thread = thread
        self._roots: dict[str, Root] = {}
        head = thread.newest("")
        # That of the newest checkpoint. A thread that has none needs none.
        self.latest = self._of_head(head) if head else None

    def of(self, saved: Saved) -> Root:
        """A server lets several graphs run on one thread, and names each in its checkpoints."""
        name = saved.metadata.get("graph_id", "")
        if self.latest is None:
            raise LeftOut("it has checkpoints only of nested graphs")
        return self._root(name) if not saved.ns and name in self._project else self.latest

    def _of_head(self, head: Saved) -> Root:
        named = head.metadata.get("graph_id", "")
        if named in self._project:
            return self._root(named)
        if named and not self._wanted:
            raise LeftOut(f"it belongs to graph {named!r}, which the project lacks; if it was renamed, give --graph")
        fitting = self._fitting(head, [name for name, graph in self._project.items() if isinstance(graph, Shape)])
        if not fitting or isinstance(self._project.get(self._wanted), Builds):
            fitting += self._fitting(head, [name for name, graph in self._project.items() if isinstance(graph, Builds)])
        fitting = _narrowed(
            fitting,
            lambda root: head.has_tasks_of(root.shape.graph),
            lambda root: root.shape.name == self._wanted,
            lambda root: root.shape.graph.name == head.metadata.get("lc_agent_name"),
        )
        if len(fitting) > 1:
            names = ", ".join(repr(root.shape.name) for root in fitting)
            raise LeftOut(f"it fits the graphs {names}; choose one with --graph")
        return fitting[0] if fitting else self._changed_since(head)

    def _fitting(self, head: Saved, names: Iterable[str]) -> list[Root]:
        fitting = []
        for name in names:
            try:
                root = self._root(name)
            except LeftOut:
                continue  # the settings of another graph's thread may mean nothing to a factory
            if _fits(root.shape.graph, head):
                fitting.append(root)
        return fitting

    def _changed_since(self, head: Saved) -> Root:
        """A graph may have lost nodes or keys since a thread ran. It must still have something in common with it."""
        nodes, _ = head.names()
        ran = ", ".join(map(repr, sorted(nodes)))
        name = self._wanted or (next(iter(self._project)) if len(self._project) == 1 else "")
        if not name:
            raise LeftOut(f"no graph has all its keys and its nodes {ran}; if its graph has changed, give --graph")
        root = self._root(name)
        if nodes.isdisjoint(root.shape.graph.nodes):
            raise LeftOut(f"graph {name!r} has none of its nodes {ran}, so another graph has written it")
        return root

    def _root(self, name: str) -> Root:
        if name not in self._roots:
            self._roots[name] = self._make(name)
        return self._roots[name]

    def _make(self, name: str) -> Root:
        graph = self._project[name]
        codec = graph.codec if isinstance(graph, Shape) else graph.factory.codec
        settings = self._settings(name, codec)
        if isinstance(graph, Shape):
            return Root(graph, settings)
        try:
            return Root(_threads.on_loop(_build(graph, settings)), settings, graph.spec)
        except Exception as error:
            raise LeftOut(f"the factory of graph {name!r} fails on its settings: {cause_of(error)}") from None

    def _settings(self, name: str, codec: Codec) -> RunSettings:
        configurable, context = self._thread.settings()
        given = worker_pb2.BuildSettings(
            config=codec.encode({CONF: configurable}, "its config"), context=codec.encode(context, "its context")
        )
        return RunSettings(given, codec, {"graph_id": name, "thread_id": self._thread_id})


async def _build(builds: Builds, settings: RunSettings) -> Shape:
    async with builds.factory.open(settings, "threads.read") as built:
        return built.shape


def invoked_shape(root: Shape, node: Any, newest: Saved) -> Shape | None:
    """Finds the graph that has run inside a node, which may be None. Gives None for one that only a run builds."""
    seen: Sequence[Any] = getattr(node, "subgraphs", ())
    fitting = [graph for graph in seen if graph is node.bound or _fits(graph, newest)]
    has_nodes = bool(newest.names()[0])
    if not fitting or not has_nodes:
        others = [graph for graph in _known_to(root) if _fits(graph, newest)]
        # Any graph fits a checkpoint that names no node, as an @entrypoint's first does.
        others = [graph for graph in others if has_nodes or newest.has_tasks_of(graph)]
        fitting += sorted(others, key=lambda graph: len(graph.nodes))
    name = newest.metadata.get("lc_agent_name")
    fitting = _narrowed(fitting, newest.has_tasks_of, lambda graph: graph.name == name)
    return _invoked.shape_of(root, fitting[0]) if fitting else None


def _known_to(root: Shape) -> list[Any]:
    with _lock:
        if root not in _known:
            _known[root] = list({id(graph): graph for graph in _invoked.known_graphs(root)}.values())
        return _known[root]
