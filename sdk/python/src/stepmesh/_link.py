"""A worker's hold on the mesh: it connects, takes tasks, reattaches and drains."""

import contextvars
import functools
import itertools
import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from datetime import timedelta

import grpc

from stepmesh import _job, _rpc, _threads, _tracing
from stepmesh._connection import to_gateway
from stepmesh._job import Job
from stepmesh._retry import Again, Backoff, retry_until
from stepmesh._stream import Stream
from stepmesh.errors import StepmeshError
from stepmesh.settings import Settings, split
from stepmesh.v1 import gateway_pb2 as pb
from stepmesh.v1 import worker_pb2

log = logging.getLogger("stepmesh")

_CACHE_BYTES = 64 << 20
# How long tasks that were given back may take to be stored.
_GIVE_BACK_SECONDS = 5.0
_BACKOFF = Backoff(first=0.02, longest=0.5, jitter=0.2)
# A refusal that lasts is logged at the second try, and then once in this many.
_LOG_REFUSAL_EVERY = 60
REFUSALS = ("invalid_argument", "invalid_graph", "limit_exceeded", "unauthenticated", "permission_denied")


class Link:
    """Serves an offer from its creation until `stop`. `run` gives a job's result, on a thread of its own.

    It sends no Heartbeat: gRPC's core answers the gateway's pings whatever Python is doing. The answer to a
    Probe needs the GIL, so a worker whose interpreter is blocked keeps its tasks and gets no more.
    """

    def __init__(
        self, settings: Settings, id: str, offer: pb.Offer, run: Callable[[Job], worker_pb2.TaskResult]
    ) -> None:
        self.id = id
        self._gateway = to_gateway(settings)
        self.accepted: Future[pb.Accepted] = Future()
        self.ended = threading.Event()
        self.refusal: BaseException | None = None
        self._settings = settings
        self._run = run
        self._offer = pb.Offer(
            namespace=settings.namespace,
            worker_id=self.id,
            pools=settings.pools,
            slots=settings.slots,
            reattaches=True,
            answers_probes=True,
            answers_pings=_rpc.answers_pings_promptly(),
            cache_bytes=_CACHE_BYTES,
        )
        self._offer.MergeFrom(offer)
        self._lock = threading.Lock()
        self._jobs: dict[int, Job] = {}
        self._stream: Stream | None = None
        self._max_bytes = 0
        self._interval = 0.0
        self._draining = threading.Event()
        self._giving_back = False
        self._stopped = threading.Event()
        threading.Thread(target=self._serve, name="stepmesh-link", daemon=True).start()

    def ready(self) -> bool:
        stream = self._stream
        return stream is not None and stream.accepted and not self._draining.is_set()

    def _drain_message(self) -> pb.ToGateway:
        """Leaves a third of the time for the tasks that come last."""
        drain = pb.Drain()
        drain.finish_runs_within.FromTimedelta(timedelta(seconds=self._settings.drain_timeout * 2 / 3))
        return pb.ToGateway(drain=drain)

    def drain(self) -> None:
        """Asks for no more tasks than its version's runs need. `ended` is set once those in hand are released."""
        with self._lock:
            if self._draining.is_set():
                return
            self._draining.set()
            if self._stream and (self._stream.accepted or self._jobs):
                self._stream.send(self._drain_message())
            elif not self._jobs:
                self._halt()

    def stop(self, timeout: float) -> None:
        """Drains for up to `timeout` seconds, then gives back what is unfinished."""
        self.drain()
        if self.ended.wait(timeout):
            return
        with self._lock:
            self._giving_back = True
            jobs = list(self._jobs.values())
        for job in jobs:
            job.finish(_job.given_back())
            job.cancel()
        if not self.ended.wait(_GIVE_BACK_SECONDS):
            with self._lock:
                self._halt()
            self.ended.wait()

    def _halt(self) -> None:
        self._stopped.set()
        if self._stream:
            self._stream.cancel()

    def _serve(self) -> None:
        try:
            self._reconnect()
        except BaseException as error:
            self.refusal = error
        if not self.accepted.done():
            self.accepted.set_exception(self.refusal or StepmeshError("the worker was stopped", "cancelled"))
        for job in list(self._jobs.values()):
            job.cancel()
        self._gateway.close()
        self.ended.set()

    def _reconnect(self) -> None:
        addresses = itertools.cycle(split(self._settings.gateway) or split(self._settings.address))

        def try_once(earlier_failures: int) -> Again | None:
            address = next(addresses)
            error, accepted = self._serve_stream(address)
            drained = self._draining.is_set() and not self._jobs
            if self._stopped.is_set() or drained:
                return None
            refused = error.code in REFUSALS
            if refused and not self.accepted.done():
                raise error
            first_failure = accepted or earlier_failures == 0
            if first_failure or (refused and earlier_failures % _LOG_REFUSAL_EVERY == 1):
                log.warning("no stream to the gateway at %s, so trying again: %s", address, error)
            return Again(afresh=accepted)

        retry_until(self._stopped, try_once, _BACKOFF)

    def _serve_stream(self, address: str) -> tuple[StepmeshError, bool]:
        """Serves one stream. It returns why the stream ended, and whether its offer was accepted."""
        try:
            stream = self._open(address)
        except OSError as error:  # a token or a certificate is being replaced
            return StepmeshError(str(error), "unavailable"), False
        try:
            for message in stream:
                self._receive(stream, message)
            return StepmeshError("it ended the stream", "unavailable"), stream.accepted
        except grpc.RpcError as error:
            if error.code() is grpc.StatusCode.CANCELLED:
                return StepmeshError("it has gone silent", "unavailable"), stream.accepted
            return _rpc.translate(error), stream.accepted
        finally:
            with self._lock:
                self._stream = None
            stream.close()

    def _open(self, address: str) -> Stream:
        with self._lock:
            opening = [pb.ToGateway(offer=self._offer)]
            for job in self._jobs.values():
                opening.append(pb.ToGateway(handle=job.handle, attach=worker_pb2.Attach(task=job.task.ref)))
            if self._draining.is_set():
                opening.append(self._drain_message())
            stream = Stream(address, self._settings, opening, self._interval if self._jobs else None)
            self._stream = stream
            for job in self._jobs.values():
                job.move(stream.send)
            if self._stopped.is_set():
                stream.cancel()
            return stream

    def _receive(self, stream: Stream, message: pb.FromGateway) -> None:
        job = self._jobs.get(message.handle)
        match message.WhichOneof("kind"):
            case "task":
                self._take(stream, message.handle, message.task)
            case "release" if job:
                # Its result, if still to come, goes to this stream and to no later one.
                with self._lock:
                    del self._jobs[job.handle]
                job.cancel()
            case "emit_ack" if job:
                job.acknowledge(message.emit_ack.sequence)
            case "reply" if job:
                job.reply(message.reply)
            case "wrap_up" if job and not job.wrap_up.done():
                job.wrap_up.set_result(None)
            case "probe":
                stream.send(pb.ToGateway(awake=pb.Awake()))
            case "forget":
                stream.forget(message.forget)
            case "accepted":
                self._accept(stream, message.accepted)

    def _accept(self, stream: Stream, accepted: pb.Accepted) -> None:
        stream.accepted = True
        self._max_bytes = accepted.max_bytes
        self._interval = accepted.heartbeat_interval.ToTimedelta().total_seconds()
        stream.interval = self._interval or stream.interval
        if self.accepted.done():
            log.info("worker %s is connected again", self.id)
            return
        for warning in accepted.warnings:
            log.warning("%s", warning)
        self.accepted.set_result(accepted)

    def _take(self, stream: Stream, handle: int, task: worker_pb2.Task) -> None:
        values = stream.values(task)
        job = Job(
            handle,
            task,
            values,
            worker=self.id,
            max_bytes=self._max_bytes,
            draining=self._draining,
            send=stream.send,
            gateway=self._gateway,
        )
        with self._lock:
            self._jobs[handle] = job
            if self._giving_back:
                job.finish(_job.given_back())
                return
        _threads.spawn(functools.partial(contextvars.Context().run, self._work, job))

    def _work(self, job: Job) -> None:
        _job.current.set(job)
        try:
            result = _tracing.traced(job, self._run)
        except BaseException as error:
            result = _job.failure(error)
        job.returned = not job.cancelled
        job.finish(result)
