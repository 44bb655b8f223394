"""Serves a graph from the process that calls it."""

import atexit
import itertools
import threading
from typing import Any, NamedTuple

from stepmesh import _plans
from stepmesh._connection import Connection
from stepmesh._link import Link
from stepmesh.errors import StepmeshError
from stepmesh.langgraph import _langsmith, _owned
from stepmesh.langgraph._channels import UnsupportedGraph
from stepmesh.langgraph._classes import main_name
from stepmesh.langgraph._deployed import DeployedGraph
from stepmesh.langgraph._node import has_async_node
from stepmesh.langgraph._program import host
from stepmesh.langgraph._shape import Shape
from stepmesh.langgraph._stages import UNNAMED
from stepmesh.settings import Settings, with_default_slots
from stepmesh.v1 import coordinator_pb2 as api
from stepmesh.worker import Worker

# LangGraph runs all the async tasks of a superstep at once.
_ASYNC_SLOTS = 1024


class _Served(NamedTuple):
    address: str
    namespace: str
    graph: str


# This process's workers.
_links: dict[_Served, Link] = {}
_lock = threading.Lock()


def shape_of(graph: Any, name: str) -> Shape:
    try:
        return Shape(graph, name)
    except UnsupportedGraph as error:
        raise UnsupportedGraph(f"graph {name!r} cannot be served: {error}") from None


def _deployed_shape(graph: Any, name: str) -> Shape:
    shape = shape_of(graph, name)
    shape.own_store = graph.store if _owned.keeps_own_store(graph) else None
    return shape


def _own_name(graph: Any) -> str:
    name = getattr(graph, "name", UNNAMED)
    if name != UNNAMED and isinstance(name, str):
        return name
    nodes = list(getattr(graph, "nodes", ()))
    return str(nodes[0]) if len(nodes) == 1 and not hasattr(graph, "builder") else main_name()


def _free_name(base: str, settings: Settings) -> str:
    names = itertools.chain([base], (f"{base}-{number}" for number in itertools.count(2)))
    return next(name for name in names if _Served(settings.address, settings.namespace, name) not in _links)


def deploy(
    compiled: Any, name: str | None = None, *, settings: Settings | None = None, serve: bool = True
) -> DeployedGraph:
    """Serves a compiled graph from this process, and returns an object with its methods.

    All processes that serve a name share its work. The default is the graph's own name, or else the
    script's. Deploying a name again replaces the earlier graph. With `serve=False` this process only
    calls the graph, and others run it.
    """
    settings = settings or Settings()
    connection = Connection(settings)
    if not serve:
        return DeployedGraph(_deployed_shape(compiled, name or _own_name(compiled)), connection, lambda: None)
    with _lock:
        shape = _deployed_shape(compiled, name or _free_name(_own_name(compiled), settings))
        # This fails at once if there is no mesh, where a worker would wait for one.
        version = _plans.run(connection.call("RegisterGraph", api.RegisterGraphRequest(spec=shape.spec))).version
        _plans.run(
            connection.call("SetCurrentVersion", api.SetCurrentVersionRequest(graph=shape.name, version=version))
        )
        key = _Served(settings.address, settings.namespace, shape.name)
        worker = Worker()
        replaced = _links.pop(key, None)
        if replaced:
            replaced.stop(settings.drain_timeout)
        host(worker, shape)
        link = worker._connect(with_default_slots(settings, _ASYNC_SLOTS) if has_async_node(shape) else settings)
        _links[key] = link
        tracing = _langsmith.listen(settings, link.id, shape.name)

    def stop() -> None:
        with _lock:
            if _links.get(key) is link:
                del _links[key]
        link.stop(settings.drain_timeout)
        if tracing:
            tracing.stop()

    try:
        link.accepted.result(settings.patience)
    except BaseException as error:
        stop()
        if isinstance(error, TimeoutError):
            raise StepmeshError(
                f"no gateway answers at {settings.gateway or settings.address}", "unavailable"
            ) from None
        raise
    return DeployedGraph(shape, connection, stop)


@atexit.register
def _leave() -> None:
    """Gives back the tasks in hand, which would otherwise wait out the grace period."""
    for link in list(_links.values()):
        link.stop(timeout=0)
