"""Makes a worker of what `serve` is pointed at: a langgraph.json, or some graphs."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from stepmesh._loading import Importer, Refused, cause_of
from stepmesh.langgraph import _index, _loopback, _project_file, _web, _webhooks
from stepmesh.langgraph._auth import Guard
from stepmesh.langgraph._build_name import build_name
from stepmesh.langgraph._builds import Builds
from stepmesh.langgraph._channels import UnsupportedGraph
from stepmesh.langgraph._deploy import shape_of
from stepmesh.langgraph._factory import Factory, compiled
from stepmesh.langgraph._migrations import Migrations
from stepmesh.langgraph._private import route_loopback_clients
from stepmesh.langgraph._program import host, stamp
from stepmesh.langgraph._routes import Routes
from stepmesh.langgraph._server import Server
from stepmesh.langgraph._shape import indexed_store
from stepmesh.langgraph._stages import UNNAMED
from stepmesh.worker import Worker

# A project may call get_client() while it is being imported.
route_loopback_clients(_loopback.Transport)


@contextlib.contextmanager
def _about(subject: object) -> Iterator[None]:
    """Says what a refusal is about."""
    try:
        yield
    except (Refused, UnsupportedGraph) as error:
        raise Refused(f"{subject}: {error}") from None


def from_file(
    path: Path, load_environment: Callable[[_project_file.Env, Path], None] = _project_file.load_environment
) -> Worker:
    """Loads a langgraph.json's environment, and then imports all that it names."""
    with _about(path):
        project = _project_file.read(path)
        base = path.resolve().parent
        graphs = _project_file.graphs_of(project)
        load_environment(project.get("env", {}), base)
        roots = [base, *(base / entry for entry in project.get("dependencies", ()))]
        folders = [folder.resolve() for root in roots for folder in (root, root / "src") if folder.is_dir()]
        sys.path[:0] = map(str, dict.fromkeys(folders))
        importer = Importer(base, _targets(project, graphs))
        server = Server()
        found = {}
        migrations = {}
        for name, entry in graphs.items():
            with _about(f"graph {name!r}"):
                found[name] = importer.find(entry.target)
                _refuse_own_index(found[name])
                migrations[name] = Migrations(importer.find(entry.migrations) if entry.migrations else ())
            server.project.labels[name].description = entry.description
        _add_auth(server, project, importer)
        _add_http(server, project.get("http", {}), importer)
        _add_webhooks(server, project)
        _add_store(server, project.get("store", {}), importer)
        _add_thread_ttl(server, project.get("checkpointer", {}).get("ttl", {}))
        build = build_name(list(found.values()), project=base / path.name)
        return _worker(server, found, build, migrations)


def from_graphs(graphs: Mapping[str, Any]) -> Worker:
    migrations = {name: Migrations() for name in graphs}
    return _worker(Server(), graphs, build_name(list(graphs.values())), migrations)


def _targets(project: dict[str, Any], graphs: dict[str, _project_file.GraphEntry]) -> list[str]:
    embed = project.get("store", {}).get("index", {}).get("embed")
    others = [project.get("auth", {}).get("path"), project.get("http", {}).get("app"), embed]
    others += [entry.migrations for entry in graphs.values() if entry.migrations]
    return [entry.target for entry in graphs.values()] + [target for target in others if isinstance(target, str)]


def _add_auth(server: Server, project: dict[str, Any], importer: Importer) -> None:
    auth = project.get("auth", {})
    if "path" in auth:
        with _about('"auth"'):
            server.guard = Guard(importer.find(auth["path"]))
        server.project.auth = True
    elif auth.keys() - {"disable_studio_auth"}:
        raise Refused('"auth" needs a "path", such as "./auth.py:auth"')


def _add_http(server: Server, http: dict[str, Any], importer: Importer) -> None:
    prefix = _web.mount_prefix(http)
    auth_first = _web.authenticates_first(http)
    if "app" in http:
        with _about('"http.app"'):
            server.routes = Routes(importer.find(http["app"]), prefix)
    if web := _web.settings_of(http, server.routes):
        server.project.web.CopyFrom(web)
    if server.routes and server.guard:
        own_routes = server.project.web.authenticated
        server.routes.authenticate_with(server.guard, own_routes=own_routes, before_middleware=auth_first)


def _add_webhooks(server: Server, project: dict[str, Any]) -> None:
    disabled = project.get("http", {}).get("disable_webhooks", False)
    if settings := _webhooks.settings_of(project.get("webhooks", {}), disabled=disabled):
        server.project.webhooks.CopyFrom(settings)


def _add_store(server: Server, store: dict[str, Any], importer: Importer) -> None:
    def resolve(target: str) -> Any:
        with _about('"store.index.embed"'):
            return importer.find(target)

    settings, server.embed = _index.load(store, resolve)
    if settings.ByteSize():
        server.project.store.CopyFrom(settings)


def _refuse_own_index(graph: Any) -> None:
    """LangGraph's server never uses a graph's own store, and dropping an indexed one would lose its searches."""
    if indexed_store(graph) is not None:
        raise Refused('it has a store of its own; compile it without one, and set up its index as "store.index"')


def _add_thread_ttl(server: Server, ttl: dict[str, Any]) -> None:
    settings = {"delete": server.project.thread_ttl, "keep_latest": server.project.thread_trim_after}
    setting = settings.get(ttl.get("strategy", "delete"))
    if setting is None:
        raise Refused('"checkpointer.ttl.strategy" must be "delete" or "keep_latest"')
    lifetime = _index.ttl_of(ttl.get("default_ttl"), "checkpointer.ttl.default_ttl")
    if lifetime is not None and lifetime.ByteSize():
        setting.CopyFrom(lifetime)


def _worker(server: Server, graphs: Mapping[str, Any], build: str, migrations: Mapping[str, Migrations]) -> Worker:
    worker = Worker()
    for name, found in graphs.items():
        try:
            _add_graph(worker, server, name, found, build, migrations[name])
        except UnsupportedGraph as error:
            raise Refused(str(error)) from None
    server.project.graphs.extend(graphs)
    worker._project = server
    return worker


def _add_graph(worker: Worker, server: Server, name: str, found: Any, build: str, migrations: Migrations) -> None:
    if callable(found):
        with _about(f"graph {name!r}"):
            builds = Builds(Factory(name, found), build, migrations)
        server.graphs[name] = builds
        worker._add_graph(builds.spec, builds)
        return
    with _about(f"graph {name!r}"):
        graph = _compile(found)
    shape = shape_of(graph, name)
    server.graphs[name] = shape
    stamp(shape, build, migrations)
    host(worker, shape, migrations)
    if shape.graph.name != UNNAMED:
        server.project.labels[name].name = shape.graph.name


def _compile(found: Any) -> Any:
    try:
        return compiled(found)
    except UnsupportedGraph:
        raise
    except ValueError as error:
        raise Refused(f"it cannot be compiled: {cause_of(error)}") from None
