"""The process that `stepmesh import` starts. Its orders are the first line of its input."""

import contextlib
import functools
import json
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, Future, wait
from dataclasses import dataclass
from typing import Any

from stepmesh import _plans, _threads
from stepmesh._connection import Connection
from stepmesh._loading import Refused, cause_of, load
from stepmesh.errors import EncodingError, StepmeshError
from stepmesh.langgraph._importing import _address, _serializer
from stepmesh.langgraph._importing._databases import Postgres, Sqlite
from stepmesh.langgraph._importing._report import Report
from stepmesh.langgraph._importing._server import RunningServer
from stepmesh.langgraph._importing._source import LeftOut, Source, Unusable
from stepmesh.langgraph._importing._transfer import Result, Transfer
from stepmesh.langgraph._server import Server
from stepmesh.langgraph._shape import Shape
from stepmesh.settings import Settings
from stepmesh.v1 import coordinator_pb2 as api

# How many threads are under way at once. More would only wait for the interpreter.
_AT_ONCE = 4
# The seconds between two reports of progress, on a terminal and elsewhere.
_TERMINAL_SECONDS = 0.2
_LOG_SECONDS = 2

# These are the command's exit codes.
_INCOMPLETE = 1
_BAD_INPUT = 2
_INTERRUPTED = 130
# The errors of the mesh that no other thread would be spared.
_FATAL = {"unavailable": 5, "store_full": 5, "unauthenticated": 6, "permission_denied": 6}


@dataclass(frozen=True)
class _Orders:
    source: str
    project: str
    graph: str
    threads: list[str] | None
    headers: list[str] | None
    dry_run: bool
    json: bool


def main() -> None:
    """Stopping at any moment is safe, so nothing waits for anything at the end."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    orders = _Orders(**json.loads(sys.stdin.buffer.readline()))
    threading.Thread(target=_end_with_input, daemon=True).start()
    report = Report(sys.stdout, as_json=orders.json, dry_run=orders.dry_run)
    with contextlib.redirect_stdout(sys.stderr):  # the project's own output is no result
        code = _run(orders, report)
    sys.stderr.flush()
    os._exit(code)


def _end_with_input() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(_INTERRUPTED)


def _run(orders: _Orders, report: Report) -> int:
    try:
        _import(orders, report)
    except (Refused, Unusable) as error:
        report.fail(str(error))
        return _BAD_INPUT
    except StepmeshError as error:
        report.fail(str(error))
        return _FATAL.get(error.code, _INCOMPLETE)
    except Exception as error:  # a traceback could show a password
        report.fail(cause_of(error))
        return _INCOMPLETE
    report.summarize()
    return 0 if report.is_complete else _INCOMPLETE


def _import(orders: _Orders, report: Report) -> None:
    address = _address.parse(orders.source, orders.headers or [])
    report.clean = address.without_secrets
    connection = Connection(Settings())  # before the project's environment can name another mesh
    _plans.run(connection.call("CheckForeignThread", api.CheckForeignThreadRequest(thread={"info": {"id": "-"}})))
    project = _load(orders)
    _serializer.find_classes_of_scripts()
    _serializer.warn_of_lost_classes(report.warn)
    transfer = Transfer(connection, project.graphs, orders.graph, orders.dry_run)
    open_source = functools.partial(_open, address, project)
    with contextlib.closing(open_source()) as source:
        report.total = len(set(orders.threads)) if orders.threads else source.count()
        ids = _Shared(iter(dict.fromkeys(orders.threads)) if orders.threads else source.thread_ids())
        work = functools.partial(_import_threads, transfer, open_source, ids, report)
        _show_progress(report, [_threads.submit(work) for _ in range(_AT_ONCE)])
        if not orders.threads:
            _show_progress(report, [_threads.submit(functools.partial(_import_items, transfer, source, report))])


def _load(orders: _Orders) -> Server:
    if orders.project == "langgraph.json" and not os.path.exists(orders.project):
        raise Refused(
            "the import needs the graphs that wrote the threads; run it beside langgraph.json, or give --project"
        )
    project: Any = load(orders.project)._project
    if not isinstance(project, Server):
        raise Refused(f"{orders.project} is not a LangGraph graph or project")
    if orders.graph and orders.graph not in project.graphs:
        raise Refused(f"--graph: the project has no graph {orders.graph!r}; it has {', '.join(project.graphs)}")
    return project


def _open(address: _address.Address, project: Server) -> Source:
    if address.kind == "server":
        return RunningServer(address.location, address.headers, project.project.store)
    graphs = [shape.graph for shape in project.graphs.values() if isinstance(shape, Shape)]
    return (Postgres if address.kind == "postgres" else Sqlite)(address.location, graphs)


class _Shared(Iterator[str]):
    """An iterator for several threads."""

    def __init__(self, ids: Iterator[str]) -> None:
        self._ids = ids
        self._lock = threading.Lock()

    def __next__(self) -> str:
        with self._lock:
            return next(self._ids)


def _show_progress(report: Report, work: list[Future[None]]) -> None:
    """Returns when all is done, and raises the first failure."""
    seconds = _TERMINAL_SECONDS if sys.stderr.isatty() else _LOG_SECONDS
    while True:
        done, running = wait(work, seconds, FIRST_EXCEPTION)
        for finished in done:
            finished.result()
        if not running:
            return
        report.progress()


def _import_threads(transfer: Transfer, open_source: Callable[[], Source], ids: Iterator[str], report: Report) -> None:
    with contextlib.closing(open_source()) as source:
        for id in ids:
            report.add("thread", id, _import_thread(transfer, source, id))


def _import_thread(transfer: Transfer, source: Source, id: str) -> Result:
    try:
        return transfer.thread(source, id)
    except Unusable:
        raise
    except (LeftOut, EncodingError) as error:
        return Result(failure=str(error))
    except StepmeshError as error:
        if error.code in _FATAL:
            raise
        is_large = error.code == "limit_exceeded"
        return Result(failure=f"it is too large for the mesh: {error}" if is_large else str(error))
    except Exception as error:
        return Result(failure=f"it cannot be read: {cause_of(error)}")


def _import_items(transfer: Transfer, source: Source, report: Report) -> None:
    for foreign, result in transfer.items(source.items()):
        report.add("item", [*foreign.item.path, foreign.item.key], result)
