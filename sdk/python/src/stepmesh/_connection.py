"""Calls to the coordinators, repeated safely while the mesh is away."""

import asyncio
import contextlib
import functools
import threading
import time
from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import grpc
from google.protobuf import message_factory
from google.protobuf.message import Message

from stepmesh import _rpc
from stepmesh._plans import Blocking, Feed, Output, Plan, Wait
from stepmesh._retry import Again, Backoff, retry
from stepmesh.errors import StepmeshError
from stepmesh.settings import Settings, split
from stepmesh.v1 import coordinator_pb2, hook_pb2, thread_pb2

T = TypeVar("T")
Y = TypeVar("Y")

_METHODS = {
    **coordinator_pb2.DESCRIPTOR.services_by_name["CoordinatorService"].methods_by_name,
    **hook_pb2.DESCRIPTOR.services_by_name["HookService"].methods_by_name,
}
# Longer than a coordinator takes to find that it cannot reach the store.
_SLOWEST_REFUSAL = 30.0
# How long a call is repeated while the mesh has no memory for it. It ends while a run may still be started.
_MEMORY_PATIENCE = 30.0
# Less than the shortest time for which the mesh keeps a run that has ended.
_START_WITHIN = 50.0
# The deadline of a call that is tried only once.
_ONE_TRY_SECONDS = 5.0
_BACKOFF = Backoff(first=0.02, longest=0.5)


@dataclass(slots=True)
class _Unary:
    method: Any
    request: Any
    metadata: Any

    def block(self) -> Any:
        return self.method(self.request, metadata=self.metadata)

    async def wait(self) -> Any:
        loop = asyncio.get_running_loop()
        done = asyncio.Event()

        def wake(_: Any) -> None:
            with contextlib.suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(done.set)

        call = self.method.future(self.request, metadata=self.metadata)
        call.add_done_callback(wake)
        try:
            await done.wait()
        finally:
            call.cancel()
        return call.result()


class Line:
    """A channel to one address. It is replaced when it fails."""

    def __init__(self, address: str, settings: Settings) -> None:
        self.channel = _rpc.dial(address, settings)
        self.answered = False
        self._settings = settings
        self._methods: dict[str, Any] = {}

    def _method(self, name: str) -> Any:
        if name not in self._methods:
            about = _METHODS[name]
            shape = "_".join(
                "stream" if flows else "unary" for flows in (about.client_streaming, about.server_streaming)
            )
            self._methods[name] = getattr(self.channel, shape)(
                f"/{about.containing_service.full_name}/{name}",
                request_serializer=lambda request: request.SerializeToString(),
                response_deserializer=message_factory.GetMessageClass(about.output_type).FromString,
            )
        return self._methods[name]

    def probe(self) -> Plan[None]:
        """Tells a mesh that is not there from one that goes away during the first call."""
        try:
            yield _Unary(self.channel.unary_unary("/grpc.health.v1.Health/Check"), b"", _rpc.metadata(self._settings))
        except grpc.RpcError as error:
            if error.code() is grpc.StatusCode.UNAVAILABLE:
                raise
        self.answered = True

    def unary(self, name: str, request: Any) -> Wait:
        return _Unary(self._method(name), request, _rpc.metadata(self._settings))

    def open(self, name: str, request: Message, timeout: float | None = None) -> Any:
        return self._method(name)(request, metadata=_rpc.metadata(self._settings), timeout=timeout)


class Connection:
    """Safe for concurrent use. It connects when it is first used."""

    def __init__(self, settings: Settings, *, reached: bool = False) -> None:
        """Unless the mesh is known to have been `reached`, the first call fails at once if it is not there."""
        self.settings = settings
        self._addresses = split(settings.address)
        self._lock = threading.Lock()
        self._line: Line | None = None
        self._turn = 0
        self._reached = reached
        self._closed = False

    def close(self) -> None:
        with self._lock:
            line = self._line
            self._closed = True
        if line:
            line.channel.close()

    def _current(self, *, failed: Line | None = None) -> Line:
        with self._lock:
            if self._closed:
                raise StepmeshError("the client is closed", "cancelled")
            if self._line is None or self._line is failed:
                self._line = Line(self._addresses[self._turn % len(self._addresses)], self.settings)
                self._turn += 1
            return self._line

    def persist(self, use: Callable[[Line], Generator[Y, Any, T]]) -> Generator[Y | Wait, Any, T]:
        """Repeats a use of a line while the mesh is unavailable, or short of memory."""
        failed: Line | None = None
        away_since: float | None = None
        first_sent = time.monotonic()

        def try_once(earlier_failures: int) -> Generator[Y | Wait, Any, T | Again]:
            nonlocal failed, away_since
            line = self._current(failed=failed)
            began = time.monotonic()
            try:
                if not line.answered:
                    yield from line.probe()
                    self._reached = True
                return (yield from use(line))
            except grpc.RpcError as failure:
                error = _rpc.translate(failure)
                answered = _rpc.detail(failure) is not None
            except EOFError:
                error = StepmeshError("the stream ended before its run", "unavailable")
                answered = False
            short_of_memory = error.code == "overloaded" and error.type == "memory"
            if short_of_memory and time.monotonic() - first_sent < min(self.settings.patience, _MEMORY_PATIENCE):
                return Again()
            if error.code != "unavailable":
                raise error
            failed = line
            # A call that waited in good order until it was cut off starts a new absence.
            refused = answered and error.type != "leaving"
            healthy_after = _SLOWEST_REFUSAL if refused else min(self.settings.patience / 2, 1.0)
            now = time.monotonic()
            was_healthy = line.answered and now - began > healthy_after
            if away_since is None or was_healthy:
                away_since = now
            if not self._gives_up(away_for=now - away_since, failures=earlier_failures + 1):
                return Again()
            if answered:
                raise error
            raise StepmeshError(
                f"no coordinator answers at {self.settings.address}; "
                f"start one with `stepmesh dev`, or set STEPMESH_ADDRESS ({error})",
                "unavailable",
            )

        return retry(try_once, _BACKOFF)

    def _gives_up(self, *, away_for: float, failures: int) -> bool:
        """A mesh that has never been reached gets one try at each address."""
        if self._reached:
            return away_for > self.settings.patience
        return failures >= len(self._addresses)

    def call(self, name: str, request: Any, before: Callable[[], None] = lambda: None) -> Plan[Any]:
        """Makes an RPC that is safe to repeat."""
        request.namespace = self.settings.namespace

        def use(line: Line) -> Plan[Any]:
            before()
            return (yield line.unary(name, request))

        return self.persist(use)

    def call_once(self, name: str, request: Any) -> None:
        """Blocks for one short try, whose failure does not matter."""
        request.namespace = self.settings.namespace
        with contextlib.suppress(grpc.RpcError, StepmeshError, OSError):
            self._current().open(name, request, timeout=_ONE_TRY_SECONDS)

    def pages(self, name: str, request: Any, field: str) -> Feed[Any]:
        while True:
            page = yield from self.call(name, request)
            for item in getattr(page, field):
                yield Output(item)
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    def start(self, name: str, request: Any) -> Plan[Any]:
        """Calls Invoke or StartRun. A request whose run may have come and gone starts no other."""
        first = time.time()  # the wall clock goes on while a laptop sleeps

        def age() -> None:
            request.run.join_only = time.time() - first > _START_WITHIN

        return self.call(name, request, age)

    def follow(self, name: str, request: Any) -> Feed[thread_pb2.Event]:
        """Calls Stream or WatchRun, and produces each event once, up to the run's end."""
        request.namespace = self.settings.namespace
        first = time.time()
        greeted = False

        def use(line: Line) -> Feed[thread_pb2.Event]:
            nonlocal greeted
            if name == "Stream":
                request.run.join_only = greeted or time.time() - first > _START_WITHIN
            stream = line.open(name, request)
            try:
                while response := (yield Blocking(functools.partial(next, stream, None))):
                    for event in response.events:
                        if event.kind == thread_pb2.EVENT_KIND_RUN and greeted:
                            continue
                        request.after_id = max(request.after_id, event.id)
                        greeted = True
                        yield Output(event)
                        if event.kind == thread_pb2.EVENT_KIND_END:
                            return
            finally:
                stream.cancel()
            raise EOFError

        return self.persist(use)


def to_gateway(settings: Settings) -> Connection:
    """For a worker's calls outside its tasks, which go where its tasks come from."""
    return Connection(replace(settings, address=settings.gateway or settings.address), reached=True)
