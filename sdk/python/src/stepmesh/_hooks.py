"""A worker's stream of hooks: calls that the mesh makes to a project's code outside any task."""

import asyncio
import contextlib
import contextvars
import itertools
import queue
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import Any

import grpc

from stepmesh import _job, _rpc, _threads
from stepmesh._link import REFUSALS, log
from stepmesh._retry import Again, Backoff, retry_until
from stepmesh.errors import StepmeshError
from stepmesh.settings import Settings, split
from stepmesh.v1 import hook_pb2 as pb

# Sends a result that others will follow. It waits while the caller is behind.
Send = Callable[[pb.HookResult], Awaitable[None]]
# Gives a call's last result. It runs on the event loop that async nodes run on.
Handler = Callable[[pb.HookCall, Send], Awaitable[pb.HookResult]]

# How many results of one call may be without a HookAck.
_MAX_UNACKED_RESULTS = 16
_BACKOFF = Backoff(first=0.1, longest=0.1)
# How long a call that was sent before the worker began to stop may take to arrive.
_ARRIVAL_SECONDS = 0.1
# How long calls that are under way get to finish when the worker stops.
_FINISH_SECONDS = 5.0


class _Calls:
    """The calls of one stream. Its methods run on the event loop."""

    def __init__(self, handle: Handler, outbox: queue.SimpleQueue[pb.HostRequest | None]) -> None:
        self._handle = handle
        self._outbox = outbox
        self._open: dict[int, tuple[asyncio.Task[pb.HookResult], asyncio.Semaphore]] = {}

    def receive(self, message: pb.HostResponse) -> None:
        kind = message.WhichOneof("kind")
        if kind == "call":
            self._start(message.id, message.call)
        elif message.id in self._open:
            task, room = self._open[message.id]
            if kind == "cancel":
                task.cancel()
            elif kind == "ack":
                room.release()

    def _start(self, id: int, call: pb.HookCall) -> None:
        room = asyncio.Semaphore(_MAX_UNACKED_RESULTS)

        async def send(result: pb.HookResult) -> None:
            await room.acquire()
            result.more = True
            self._outbox.put(pb.HostRequest(id=id, result=result))

        def finish(task: asyncio.Task[pb.HookResult]) -> None:
            del self._open[id]
            result = pb.HookResult(error={"message": "it was cancelled"}) if task.cancelled() else task.result()
            self._outbox.put(pb.HostRequest(id=id, result=result))

        task = asyncio.create_task(self._answer(call, send), context=contextvars.Context())
        task.add_done_callback(finish)
        self._open[id] = task, room

    async def _answer(self, call: pb.HookCall, send: Send) -> pb.HookResult:
        try:
            return await self._handle(call, send)
        except asyncio.CancelledError:
            raise
        except BaseException as error:  # a SystemExit would otherwise end the loop for every task
            log.exception("the hook %r failed", call.WhichOneof("kind"))
            failure = _job.failure(error).failure.error
            return pb.HookResult(error=failure)

    async def finish(self) -> None:
        """Gives the calls that are under way a moment, and any that are on their way."""
        await asyncio.sleep(_ARRIVAL_SECONDS)
        if self._open:
            await asyncio.wait([task for task, _ in self._open.values()], timeout=_FINISH_SECONDS)

    def cancel(self) -> None:
        for task, _ in self._open.values():
            task.cancel()


class HookLink:
    """Answers hooks from its creation until `stop`. `accepted` is done once the offer is in force."""

    def __init__(self, settings: Settings, offer: pb.HookOffer, handle: Handler) -> None:
        self.accepted: Future[None] = Future()
        self.connected = False
        self._settings = settings
        self._offer = offer
        self._handle = handle
        self._stopped = threading.Event()
        self._outbox: queue.SimpleQueue[pb.HostRequest | None] = queue.SimpleQueue()
        self._calls = _Calls(handle, self._outbox)
        threading.Thread(target=self._reconnect, name="stepmesh-hooks", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
        self._outbox.put(pb.HostRequest(drain=pb.HookDrain()))
        _threads.on_loop(self._calls.finish())
        self._outbox.put(None)

    def _reconnect(self) -> None:
        addresses = itertools.cycle(split(self._settings.gateway) or split(self._settings.address))
        logged_code = ""

        def try_once(_: int) -> Again | None:
            nonlocal logged_code
            address = next(addresses)
            error = self._serve_stream(address)
            if error.code in REFUSALS and not self.accepted.done():
                self.accepted.set_exception(error)
                return None
            if self._stopped.is_set():
                return None
            if error.code != logged_code:
                log.warning("no stream of hooks to the gateway at %s, so trying again: %s", address, error)
                logged_code = error.code
            return Again()

        retry_until(self._stopped, try_once, _BACKOFF)

    def _serve_stream(self, address: str) -> StepmeshError:
        """Serves one stream, and returns why it ended."""
        outbox: queue.SimpleQueue[pb.HostRequest | None] = queue.SimpleQueue()
        calls = _Calls(self._handle, outbox)
        self._outbox = outbox
        self._calls = calls
        outbox.put(pb.HostRequest(offer=self._offer))
        loop = _threads.loop()
        try:
            with contextlib.closing(_rpc.dial(address, self._settings)) as channel:
                host: Any = channel.stream_stream(
                    "/stepmesh.v1.GatewayService/Host", pb.HostRequest.SerializeToString, pb.HostResponse.FromString
                )
                for message in host(iter(outbox.get, None), metadata=_rpc.metadata(self._settings)):
                    if message.HasField("accepted"):
                        self._accept()
                    elif message.id:
                        loop.call_soon_threadsafe(calls.receive, message)
            return StepmeshError("it ended the stream", "unavailable")
        except grpc.RpcError as error:
            if error.code() is grpc.StatusCode.UNIMPLEMENTED:
                return StepmeshError(f"{address} is no gateway, or is older than this package", "invalid_argument")
            return _rpc.translate(error)
        except OSError as error:  # a token or a certificate is being replaced
            return StepmeshError(str(error), "unavailable")
        finally:
            self.connected = False
            outbox.put(None)
            loop.call_soon_threadsafe(calls.cancel)

    def _accept(self) -> None:
        self.connected = True
        if not self.accepted.done():
            self.accepted.set_result(None)
