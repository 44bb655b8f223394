"""A task that this process holds, from its arrival to its release."""

import asyncio
import threading
import time
import traceback
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextvars import ContextVar
from typing import Any, TypeVar

from google.protobuf.message import Message

from stepmesh import _quoting, _threads
from stepmesh._connection import Connection
from stepmesh._plans import Plan, ResultOf
from stepmesh.errors import Cancelled, DeadlinePassed, PermanentError, StepmeshError, from_wire, wire_code
from stepmesh.v1 import error_pb2, graph_pb2
from stepmesh.v1 import worker_pb2 as pb
from stepmesh.v1.gateway_pb2 import ToGateway
from stepmesh.v1.hook_pb2 import UseStoreRequest

T = TypeVar("T")

_MAX_UNACKED_EVENTS = 1024
_MAX_UNACKED_BYTES = 1 << 20
_MAX_ERROR_TEXT = 8000
_DEEPEST_CAUSE = 16
# Spares the stream when a tight loop reports progress.
_PROGRESS_EVERY = 0.01
# A task that fails because a call or a request did keeps these codes.
_PASSED_ON = ("invalid_route", "invalid_update", "reducer_failed", "limit_exceeded", "outcome_unknown", "timeout")

_STORE_REQUESTS = ("get_item", "put_item", "delete_item", "search_items", "list_paths")

current: ContextVar["Job"] = ContextVar("stepmesh_job")


class _Over(Cancelled, Exception):
    """A request comes from work that has outlived its task's function. It is an Exception so that a plan sees it."""


def ask_store(connection: Connection, request: pb.Request) -> Plan[pb.Reply]:
    """Makes a request to the store that belongs to no task."""
    reply: pb.Reply = (yield from connection.call("UseStore", UseStoreRequest(request=request))).reply
    if reply.HasField("error"):
        raise from_wire(reply.error)
    return reply


def _printable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def _is_from_a_deadline(error: BaseException | None, depth: int = 0) -> bool:
    if error is None or depth > _DEEPEST_CAUSE:
        return False
    inner = error.exceptions if isinstance(error, BaseExceptionGroup) else [error.__cause__]
    return isinstance(error, DeadlinePassed) or any(_is_from_a_deadline(cause, depth + 1) for cause in inner)


def failure(error: BaseException, *, retry_policy: int | None = None, code: str = "") -> pb.TaskResult:
    permanent = isinstance(error, PermanentError)
    if isinstance(error, StepmeshError):
        code = code or (error.code if error.code in _PASSED_ON else "")
        permanent = error.permanent
    if not code and _is_from_a_deadline(error):
        code = "deadline_passed"  # so that the task asks or waits afresh if it runs again
    detail = error_pb2.Error(
        code=wire_code(code or "node_failed"),
        message=_printable(str(error)[:_MAX_ERROR_TEXT] or type(error).__name__),
        type=f"{type(error).__module__}.{type(error).__qualname__}".removeprefix("builtins."),
        trace=_printable("".join(traceback.format_exception(error))[-_MAX_ERROR_TEXT:]),
        permanent=permanent,
    )
    return pb.TaskResult(failure=pb.Failure(error=detail, retry_policy=None if permanent else retry_policy))


def given_back() -> pb.TaskResult:
    """The result that has the task run again at once, with no attempt used."""
    result = pb.TaskResult()
    result.suspended_until.SetInParent()
    return result


class Job:
    """Safe for concurrent use. `values` holds the text of each channel that has a value."""

    def __init__(
        self,
        handle: int,
        task: pb.Task,
        values: dict[str, bytes],
        *,
        worker: str,
        max_bytes: int,
        draining: threading.Event,
        send: Callable[[ToGateway], None],
        gateway: Connection,
    ) -> None:
        self.handle = handle
        self.task = task
        self.values = values
        self.worker = worker
        self.draining = draining
        self.cancelled = False
        self.finished = False
        # The task's function ran to its end while the task was still wanted.
        self.returned = False
        self._gateway = gateway
        self._max_bytes = max_bytes
        self._send = send
        self._changed = threading.Condition(threading.Lock())
        self._on_cancel: list[Callable[[], Any]] = []
        # Done once another task has failed the superstep, so that this one should stop if it can.
        self.wrap_up: Future[None] = Future()
        # Where its async code runs, if not on the worker's own loop.
        self.loop: asyncio.AbstractEventLoop | None = None
        self._emitted = 0
        self._asked = 0
        self._unacked_bytes = 0
        self._progress_at = 0.0
        # What must be sent again after an Attach.
        self._events: dict[int, ToGateway] = {}
        self._requests: dict[int, tuple[ToGateway, Future[pb.Reply]]] = {}
        self._result: ToGateway | None = None

    def _check_size(self, what: str, message: Message) -> None:
        if (size := message.ByteSize()) > self._max_bytes:
            text = f"{what} has {size} bytes, over the limit of {self._max_bytes}"
            raise StepmeshError(text, "limit_exceeded", permanent=True)

    def _check_wanted(self) -> None:
        if self.cancelled:
            raise Cancelled

    def emit(self, mode: graph_pb2.StreamMode, data: bytes, path: tuple[str, ...] = ()) -> None:
        """Blocks while too many events are not yet stored."""
        message = ToGateway(handle=self.handle, emit=pb.Emit(mode=mode, data=data, path=path))
        self._check_size("an event", message.emit)
        with self._changed:
            while not self.cancelled and (
                len(self._events) >= _MAX_UNACKED_EVENTS or self._unacked_bytes >= _MAX_UNACKED_BYTES
            ):
                self._changed.wait()
            self._check_wanted()
            if self.finished:
                return
            self._emitted += 1
            message.emit.sequence = self._emitted
            self._events[self._emitted] = message
            self._unacked_bytes += len(data)
            self._send(message)

    def progress(self) -> None:
        with self._changed:
            self._check_wanted()
            now = time.monotonic()
            if not self.finished and now - self._progress_at >= _PROGRESS_EVERY:
                self._progress_at = now
                self._send(ToGateway(handle=self.handle, progress=pb.Progress()))

    def request(self, request: pb.Request) -> Future[pb.Reply]:
        self._check_size("a call", request)
        future: Future[pb.Reply] = Future()
        with self._changed:
            if self.cancelled or self.finished:
                raise self._stopped()
            self._asked += 1
            request.id = self._asked
            message = ToGateway(handle=self.handle, request=request)
            self._requests[request.id] = message, future
            self._send(message)
        return future

    def _stopped(self) -> Cancelled:
        return _Over() if self.returned else Cancelled()

    def ask(self, request: pb.Request) -> Plan[pb.Reply]:
        """The store stays within reach of work that a task has left running."""
        try:
            reply: pb.Reply = yield ResultOf(self.request(request))
        except _Over:
            if request.WhichOneof("kind") not in _STORE_REQUESTS:
                raise Cancelled from None
            return (yield from ask_store(self._gateway, request))
        if reply.HasField("error"):
            raise from_wire(reply.error)
        return reply

    def wait_for(self, awaitable: Awaitable[T]) -> T:
        """Blocks while the event loop awaits. It is cancelled with the task."""
        return _threads.on_loop(awaitable, self.on_cancel, self.loop)

    def finish(self, result: pb.TaskResult) -> None:
        """Only the first result counts."""
        _quoting.shorten_result(result, self.values)
        try:
            self._check_size("its result", result)
        except StepmeshError as error:
            result = failure(error)
        with self._changed:
            if not self.finished:
                self.finished = True
                self._result = ToGateway(handle=self.handle, result=result)
                self._send(self._result)

    def on_cancel(self, callback: Callable[[], Any]) -> None:
        with self._changed:
            if not self.cancelled:
                self._on_cancel.append(callback)
                return
        callback()

    def cancel(self) -> None:
        with self._changed:
            self.cancelled = True
            callbacks = self._on_cancel
            requests = self._requests
            self._on_cancel = []
            self._requests = {}
            self._changed.notify_all()
        for _, future in requests.values():
            future.set_exception(self._stopped())
        for callback in callbacks:
            callback()

    def acknowledge(self, sequence: int) -> None:
        with self._changed:
            for stored in range(self._emitted - len(self._events) + 1, min(sequence, self._emitted) + 1):
                self._unacked_bytes -= len(self._events.pop(stored).emit.data)
            self._changed.notify_all()

    def reply(self, reply: pb.Reply) -> None:
        with self._changed:
            waiting = self._requests.pop(reply.id, None)
        if waiting:
            _, future = waiting
            future.set_result(reply)

    def move(self, send: Callable[[ToGateway], None]) -> None:
        """Sends all that has no ack or reply yet on a new stream, and keeps to that stream."""
        with self._changed:
            self._send = send
            for message in (*self._events.values(), *(message for message, _ in self._requests.values())):
                send(message)
            if self._result:
                send(self._result)
