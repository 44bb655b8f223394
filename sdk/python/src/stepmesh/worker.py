"""Workers: processes that host nodes, tasks and tools."""

import functools
import inspect
import secrets
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from typing import Any, NamedTuple, Protocol, TypeVar, overload

from stepmesh import _functions, _threads, _tracing
from stepmesh._functions import Function, RetryOn
from stepmesh._health import Health
from stepmesh._job import Job
from stepmesh._link import Link, log
from stepmesh.settings import Settings
from stepmesh.v1 import error_pb2, gateway_pb2, graph_pb2
from stepmesh.v1 import worker_pb2 as pb

F = TypeVar("F", bound=Callable[..., Any])

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class _Hosted(NamedTuple):
    kind: str
    name: str


class _Project(Protocol):
    """What a LangGraph project does around its tasks."""

    # Tasks wait for it.
    started: threading.Event

    def offering(self, settings: Settings, worker_id: str) -> AbstractContextManager[None]: ...
    def start(self) -> None: ...
    def ready(self) -> bool: ...


class _Observer(Protocol):
    """What `stepmesh dev` learns of its worker."""

    def serving(self, names: list[str]) -> None: ...
    def failed(self, error: error_pb2.Error) -> None: ...


def _new_id(settings: Settings) -> str:
    return f"{settings.worker_name}-{secrets.token_hex(4)}"


class Worker:
    """Holds what a process hosts. Functions may be sync or async, and stay ordinary functions."""

    def __init__(self) -> None:
        self._offer = gateway_pb2.Offer()
        self._hosted: dict[_Hosted, Callable[[Job], pb.TaskResult]] = {}
        self._project: _Project | None = None
        self._observer: _Observer | None = None

    def _add(self, kind: str, name: str, run: Callable[[Job], pb.TaskResult]) -> None:
        hosted = _Hosted(kind, name)
        if hosted in self._hosted:
            raise ValueError(f"the worker already hosts a {kind} called {name!r}")
        self._hosted[hosted] = run

    def _add_graph(self, spec: graph_pb2.GraphSpec, run: Callable[[Job], pb.TaskResult]) -> None:
        self._add("graph", spec.name, run)
        self._offer.graphs.append(spec)

    @overload
    def node(self, function: F, /) -> F: ...
    @overload
    def node(self, /, *, name: str = "", pool: str = "", retry_on: RetryOn = Exception) -> Callable[[F], F]: ...
    def node(self, function: Any = None, /, *, name: str = "", pool: str = "", retry_on: RetryOn = Exception) -> Any:
        """Hosts a function by name, for any graph.

        As a node it takes the state or a Send's argument, and returns a dict, a Command or None.
        As a called task it takes the call's argument, and returns any JSON value.
        The graph's or the caller's retry policy covers the exceptions in `retry_on`.
        """

        def add(function: F) -> F:
            called = name or function.__name__
            self._add("node or task", called, Function(functools.partial(_functions.run_named, function), retry_on))
            self._offer.hosted.add(name=called, pool=pool)
            return function

        return add(function) if function else add

    task = node

    @overload
    def tool(self, function: F, /) -> F: ...
    @overload
    def tool(
        self,
        /,
        *,
        name: str = "",
        description: str = "",
        pool: str = "tools",
        timeout: float = 300,
        concurrency: int = 0,
        unsafe_to_repeat: bool = False,
    ) -> Callable[[F], F]: ...
    def tool(
        self,
        function: Any = None,
        /,
        *,
        name: str = "",
        description: str = "",
        pool: str = "tools",
        timeout: float = 300,
        concurrency: int = 0,
        unsafe_to_repeat: bool = False,
    ) -> Any:
        """Hosts a tool, whose schema comes from its signature and whose description from its docstring.

        A string is shown to the model as it is, a ToolResult is used as it is, and any other
        result becomes JSON text. `concurrency` limits the calls that this worker runs at once.
        """

        def add(function: F) -> F:
            called = name or function.__name__
            if timeout <= 0 or concurrency < 0:
                raise ValueError(f"tool {called!r} needs a timeout above 0, and a concurrency of 0 or more")
            schema, body = _functions.tool_body(called, function, timeout=timeout, unsafe_to_repeat=unsafe_to_repeat)
            self._add("tool", called, Function(body, Exception))
            self._offer.tools.add(
                name=called,
                description=description or inspect.getdoc(function),
                input_schema=schema,
                pool=pool,
                unsafe_to_repeat=unsafe_to_repeat,
            )
            if concurrency:
                self._offer.hosted.add(tool=called, pool=pool, slots=concurrency)
            return function

        return add(function) if function else add

    def _run(self, job: Job) -> pb.TaskResult:
        task = job.task
        if self._project:
            self._project.started.wait()
        if task.kind == pb.TASK_KIND_TOOL:
            hosted = _Hosted("tool", task.node)
        elif task.hosted_by_name:
            hosted = _Hosted("node or task", task.node)
        else:
            hosted = _Hosted("graph", task.graph)
        result = self._hosted[hosted](job)
        if result.HasField("failure") and not job.cancelled:
            where = (task.node, task.thread_id, task.run_id, task.attempt)
            log.info("%r failed in thread %r, run %s, attempt %d: %s", *where, result.failure.error.type)
            if self._observer:
                self._observer.failed(result.failure.error)
        return result

    def _connect(self, settings: Settings, id: str = "") -> Link:
        if not self._hosted:
            raise ValueError("the worker hosts nothing")
        return Link(settings, id or _new_id(settings), self._offer, self._run)

    @contextmanager
    def serving(self, settings: Settings | None = None) -> Iterator[None]:
        """Serves in the background, from when the mesh has accepted the worker to the end of the block."""
        settings = settings or Settings()
        link = self._connect(settings)
        try:
            link.accepted.result()
            yield
        finally:
            link.stop(settings.drain_timeout)

    def run(self, settings: Settings | None = None) -> None:
        """Serves from the main thread. It drains on SIGTERM or SIGINT, and gives its tasks back on a second."""
        settings = settings or Settings()
        _tracing.export_from_environment()
        with ExitStack() as undo:
            health = Health(settings.worker_listen)
            undo.callback(health.close)
            for number in _SIGNALS:
                earlier_handler = signal.signal(number, signal.default_int_handler)
                undo.callback(signal.signal, number, earlier_handler)
            with suppress(KeyboardInterrupt):
                self._serve(settings, health)

    def _serve(self, settings: Settings, health: Health) -> None:
        project = self._project
        id = _new_id(settings)
        # A project's auth is in force before its graphs can be run, and its hooks outlast its tasks.
        with project.offering(settings, id) if project else nullcontext():
            link = self._connect(settings, id)
            health.ready = lambda: link.ready() and (not project or project.ready())
            try:
                _threads.result_awake(link.accepted)
                if project:
                    project.start()
                names = [hosted.name for hosted in self._hosted]
                log.info("worker %s serves %s", link.id, ", ".join(names))
                if self._observer:
                    self._observer.serving(names)
                _threads.wait_awake(link.ended)
            except KeyboardInterrupt:
                log.info("draining for up to %gs", settings.drain_timeout)
                link.stop(settings.drain_timeout)
            finally:
                link.stop(timeout=0)
        if link.refusal:
            raise link.refusal
