"""The graphs that `serve` is pointed at."""

import contextlib
import inspect
import json
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import dotenv
from langgraph.graph import StateGraph

from stepmesh import _threads
from stepmesh._link import log
from stepmesh._loading import Refused, find
from stepmesh.langgraph._channels import UnsupportedGraph
from stepmesh.langgraph._deploy import shape_of
from stepmesh.langgraph._deployed import DeployedGraph
from stepmesh.langgraph._program import host
from stepmesh.worker import Worker

_SERVER_KEYS = ("auth", "http", "store", "checkpointer")
# Graphs that come from context managers stay open for as long as the process.
_open: list[Any] = []


def _load_environment(env: Any, path: Path) -> None:
    if isinstance(env, str):
        if not (file := path.parent / env).is_file():
            log.warning("%s names %s, which does not exist", path, file)
        dotenv.load_dotenv(file, encoding="utf-8-sig")
    elif isinstance(env, dict):
        for name, value in env.items():
            os.environ.setdefault(name, str(value))
    elif env is not None:
        raise Refused(f'{path}: "env" must be a path or an object')


def read(path: Path) -> dict[str, Any]:
    """Loads a langgraph.json's environment, and then imports its graphs."""
    try:
        project = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise Refused(f"{path} cannot be read: {error}") from None
    graphs = project.get("graphs") if isinstance(project, dict) else None
    if not graphs or not isinstance(graphs, dict):
        raise Refused(f'{path} needs "graphs", such as {{"agent": "./agent.py:graph"}}')
    if ignored := [key for key in _SERVER_KEYS if project.get(key)]:
        log.warning("%s: a worker does not apply %s", path, ", ".join(ignored))
    _load_environment(project.get("env"), path)
    base = path.resolve().parent
    local = [base / entry for entry in project.get("dependencies") or () if str(entry).startswith(".")]
    sys.path[:0] = [
        str(folder.resolve()) for root in (base, *local) for folder in (root, root / "src") if folder.is_dir()
    ]
    targets = {name: entry.get("path") if isinstance(entry, dict) else entry for name, entry in graphs.items()}
    if bad := [name for name, target in targets.items() if not isinstance(target, str)]:
        raise Refused(f'{path}: graph {bad[0]!r} needs a path, such as "./agent.py:graph"')
    return {name: find(str(target), base)[1] for name, target in targets.items()}


def _built(found: Any) -> Any:
    """Calls a factory, once and with an empty config, and compiles a builder."""
    if inspect.isfunction(found):
        wanted = [p for p in inspect.signature(found).parameters.values() if p.default is p.empty]
        if len(wanted) > 1 or wanted and wanted[0].name == "runtime":
            raise UnsupportedGraph(f"factory {found.__name__} may take a config and nothing else")
        found = found(*({"configurable": {}} for _ in wanted))
        if isinstance(found, contextlib.AbstractContextManager | contextlib.AbstractAsyncContextManager):
            _open.append(found)
            found = found.__enter__() if isinstance(found, contextlib.AbstractContextManager) else found.__aenter__()
        if inspect.isawaitable(found):
            found = _threads.on_loop(found, lambda cancel: None)
    if isinstance(found, DeployedGraph):
        raise UnsupportedGraph("it is served already, by `deploy`; name the compiled graph instead")
    return found.compile() if isinstance(found, StateGraph) else found


def worker_for(graphs: Mapping[str, Any]) -> Worker:
    worker = Worker()
    try:
        for name, found in graphs.items():
            host(worker, shape_of(_built(found), name))
    except UnsupportedGraph as error:
        raise Refused(str(error)) from None
    return worker
