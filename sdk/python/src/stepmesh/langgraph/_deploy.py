"""Serves a graph from the process that calls it."""

import atexit
import inspect
import itertools
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from stepmesh import _plans
from stepmesh._connection import Connection
from stepmesh._link import Link
from stepmesh._plans import Plan
from stepmesh.errors import StepmeshError
from stepmesh.langgraph import _langsmith, _owned
from stepmesh.langgraph._build_name import build_name
from stepmesh.langgraph._channels import UnsupportedGraph
from stepmesh.langgraph._classes import main_name
from stepmesh.langgraph._deployed import DeployedGraph
from stepmesh.langgraph._migrations import Migration, Migrations
from stepmesh.langgraph._node import has_async_node
from stepmesh.langgraph._own_version import OwnVersion
from stepmesh.langgraph._program import host, stamp
from stepmesh.langgraph._shape import Shape
from stepmesh.langgraph._sources import file_at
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
# The version that this process last served under each name.
_versions: dict[_Served, str] = {}
_lock = threading.Lock()


def shape_of(graph: Any, name: str) -> Shape:
    try:
        return Shape(graph, name)
    except UnsupportedGraph as error:
        raise UnsupportedGraph(f"graph {name!r} cannot be served: {error}") from None


def _deployed_shape(graph: Any, name: str, migrations: Migrations, caller: Path | None) -> Shape:
    shape = shape_of(graph, name)
    stamp(shape, build_name([graph, *migrations.changes.values()], caller=caller), migrations)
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


def _calling_file() -> Path | None:
    frame = inspect.currentframe()
    while frame and frame.f_globals is globals():
        frame = frame.f_back
    return file_at(frame.f_globals.get("__file__")) if frame else None


def _served_version(key: _Served) -> Plan[str]:
    yield from ()
    return _versions[key]


def deploy(
    compiled: Any,
    name: str | None = None,
    *,
    settings: Settings | None = None,
    serve: bool = True,
    migrations: Sequence[Migration] = (),
) -> DeployedGraph:
    """Serves a compiled graph from this process, and returns an object with its methods.

    Processes that serve a name from the same code share its work. The default is the graph's own name, or
    else the script's. Deploying a name again replaces the earlier graph. With `serve=False` this process
    only calls the graph, and others run it. `migrations` lists the oldest first.
    """
    settings = settings or Settings()
    listed = Migrations(migrations)
    caller = _calling_file()
    connection = Connection(settings)
    if not serve:
        shape = _deployed_shape(compiled, name or _own_name(compiled), listed, caller)
        return DeployedGraph(shape, connection, OwnVersion(connection, shape.spec).if_served, lambda: None)
    with _lock:
        shape = _deployed_shape(compiled, name or _free_name(_own_name(compiled), settings), listed, caller)
        # This fails at once if there is no mesh, where a worker would wait for one.
        version = _plans.run(connection.call("RegisterGraph", api.RegisterGraphRequest(spec=shape.spec))).version
        key = _Served(settings.address, settings.namespace, shape.name)
        worker = Worker()
        replaced = _links.pop(key, None)
        if replaced:
            replaced.stop(settings.drain_timeout)
        host(worker, shape, listed)
        link = worker._connect(with_default_slots(settings, _ASYNC_SLOTS) if has_async_node(shape) else settings)
        _links[key] = link
        _versions[key] = version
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
    return DeployedGraph(shape, connection, lambda: _served_version(key), stop)


@atexit.register
def _leave() -> None:
    """Gives back the tasks in hand, which would otherwise wait out the grace period."""
    for link in list(_links.values()):
        link.stop(timeout=0)
