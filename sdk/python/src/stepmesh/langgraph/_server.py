"""All that a served project does outside its tasks: it answers the mesh's hooks, and runs its lifespan."""

import asyncio
import contextlib
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future

from stepmesh import _hooks, _threads
from stepmesh._link import log
from stepmesh._loading import cause_of
from stepmesh.errors import StepmeshError
from stepmesh.langgraph import _errors, _langsmith
from stepmesh.langgraph._auth import Denied, Guard
from stepmesh.langgraph._builds import Builds
from stepmesh.langgraph._describing import describe
from stepmesh.langgraph._routes import Routes, scope_of
from stepmesh.langgraph._settings import RunSettings
from stepmesh.langgraph._shape import Shape
from stepmesh.settings import Settings
from stepmesh.v1 import error_pb2, project_pb2
from stepmesh.v1 import hook_pb2 as pb

# How long factories and the lifespan each get to close what they opened, when the worker stops.
_CLOSING_SECONDS = 10
# These hooks may use what the lifespan opens. Until it has started, the mesh is told to ask another worker.
_AFTER_LIFESPAN = ("authenticate", "authorize", "describe", "http")
_STARTING = error_pb2.Error(code=error_pb2.ERROR_CODE_UNAVAILABLE, type="starting")


class Server:
    """Fill in its attributes. Then enter `offering`, register the graphs, and call `start`."""

    def __init__(self) -> None:
        self.project = project_pb2.Project()
        self.graphs: dict[str, Shape | Builds] = {}
        self.guard: Guard | None = None
        self.routes: Routes | None = None
        self.embed: Callable[[pb.Embed], Awaitable[pb.Vectors]] | None = None
        self.started = threading.Event()
        self._started_at = time.time_ns()
        self._link: _hooks.HookLink | None = None
        self._lifespan = contextlib.ExitStack()

    @contextlib.contextmanager
    def offering(self, settings: Settings, worker_id: str) -> Iterator[None]:
        """The block starts once the mesh goes by the project's settings."""
        offer = pb.HookOffer(namespace=settings.namespace, worker_id=worker_id, project=self.project, describes=True)
        offer.started_at.FromNanoseconds(self._started_at)
        with self._lifespan, contextlib.ExitStack() as undo:
            undo.callback(lambda: _threads.on_loop(self._close_builds()))
            self._link = _hooks.HookLink(settings, offer, self._answer)
            undo.callback(self._link.stop)
            _threads.result_awake(self._link.accepted)
            _langsmith.hooked.update(self.graphs)
            yield

    def start(self) -> None:
        """The lifespan comes after the graphs are registered, since it may create assistants for them."""
        if self.routes:
            self._lifespan.enter_context(_lifespan(self.routes))
        self.started.set()

    def ready(self) -> bool:
        return self.started.is_set() and self._link is not None and self._link.connected

    async def _close_builds(self) -> None:
        factories = [graph for graph in self.graphs.values() if isinstance(graph, Builds)]
        await asyncio.gather(*(builds.close(_CLOSING_SECONDS) for builds in factories))

    async def _answer(self, call: pb.HookCall, send: _hooks.Send) -> pb.HookResult:
        if call.WhichOneof("kind") in _AFTER_LIFESPAN and not self.started.is_set():
            return pb.HookResult(error=_STARTING)
        try:
            match call.WhichOneof("kind"):
                case "authenticate" if self.guard:
                    return pb.HookResult(user=await self.guard.authenticate(scope_of(call.authenticate)))
                case "authorize" if self.guard:
                    return pb.HookResult(decisions=await _authorize(self.guard, call.authorize))
                case "describe":
                    return await self._describe(call.describe)
                case "embed" if self.embed:
                    return pb.HookResult(vectors=await self.embed(call.embed))
                case "http" if self.routes:
                    return await self.routes.serve(call.http, send)
                case "run_ended":
                    return self._end_run(call.run_ended)
                case "stage_ended":
                    return await _langsmith.answer(call, send)
                case kind:
                    raise LookupError(f"this worker has no hook {kind!r}")
        except Denied as denied:
            return denied.result()

    async def _describe(self, request: pb.Describe) -> pb.HookResult:
        graph = self.graphs[request.graph]
        if isinstance(graph, Shape):
            return await asyncio.to_thread(describe, graph, request)
        settings = RunSettings(request, graph.factory.codec, {"graph_id": request.graph})
        try:
            async with graph.factory.open(settings, "assistants.read") as built:
                return await asyncio.to_thread(describe, built.shape, request)
        except Exception as error:
            log.exception("the factory of graph %r failed", request.graph)
            return pb.HookResult(error=_errors.failure_of(error).failure.error)

    def _end_run(self, ended: pb.RunEnded) -> pb.HookResult:
        for graph in self.graphs.values():  # the run may have called others than its own
            if isinstance(graph, Builds):
                graph.end(ended.run.id)
        return pb.HookResult()


async def _authorize(guard: Guard, question: pb.Authorize) -> pb.Decisions:
    if not question.HasField("request"):
        return await guard.authorize(question)
    question.user.CopyFrom(await guard.authenticate(scope_of(question.request)))
    decisions = await guard.authorize(question)
    decisions.user.CopyFrom(question.user)
    return decisions


@contextlib.contextmanager
def _lifespan(routes: Routes) -> Iterator[None]:
    """One asyncio task enters and leaves it, as libraries that use task groups demand."""
    started: Future[None] = Future()
    stopping = asyncio.Event()

    async def hold() -> None:
        try:
            async with routes.lifespan():
                started.set_result(None)
                await stopping.wait()
        except (Exception, SystemExit) as error:
            if started.done():
                log.exception("the lifespan of http.app failed at its end")
            else:
                started.set_exception(StepmeshError(f"the lifespan of http.app failed: {cause_of(error)}"))

    holder = asyncio.run_coroutine_threadsafe(hold(), _threads.loop())
    _threads.result_awake(started)
    try:
        yield
    finally:
        _threads.loop().call_soon_threadsafe(stopping.set)
        with contextlib.suppress(TimeoutError):
            holder.result(_CLOSING_SECONDS)
