"""One stream to a gateway, with what lasts only as long as it does."""

import queue
import threading
import time
from collections.abc import Iterator
from typing import Any

from stepmesh import _rpc
from stepmesh.settings import Settings
from stepmesh.v1 import gateway_pb2 as pb
from stepmesh.v1 import worker_pb2

_BATCH_BYTES = 1 << 20
# Sending costs far more than a token does, so events alone leave at most this often, in seconds.
_EVENT_PACE = 0.012
_MISSED_BEATS = 3
# Until the gateway gives its own pace, with time to connect and to register graphs.
_FIRST_INTERVAL = 5.0
# Until then, the gateway beats once a second.
_SHORTEST_FIRST_INTERVAL = 0.6


def _patched(text: bytes, delta: worker_pb2.Delta) -> bytes:
    view = memoryview(text)
    parts = list[bytes | memoryview]()
    for edit in delta.edits:
        parts += (view[edit.offset : edit.offset + edit.length], edit.insert)
    return b"".join(parts)


class Stream:
    def __init__(self, address: str, settings: Settings, opening: list[pb.ToGateway], interval: float | None) -> None:
        """`interval` is the pace of an earlier stream whose tasks, and so whose grace, this one takes over."""
        self.interval = max(interval, _SHORTEST_FIRST_INTERVAL) if interval else _FIRST_INTERVAL
        self.accepted = False
        self._outbox: queue.SimpleQueue[pb.ToGateway | None] = queue.SimpleQueue()
        # Set when the outbox holds something that must not wait for the pace.
        self._urgent = threading.Event()
        self._cache: dict[str, dict[tuple[str, ...], bytes]] = {}
        self._missed = 0.0
        self._closed = threading.Event()
        metadata = _rpc.metadata(settings)
        self._channel = _rpc.dial(address, settings)
        serve = self._channel.stream_stream(
            "/stepmesh.v1.GatewayService/Serve", pb.ServeRequest.SerializeToString, pb.ServeResponse.FromString
        )
        self._call: Any = serve(self._batches(opening), metadata=metadata)
        threading.Thread(target=self._watch, name="stepmesh-watch", daemon=True).start()

    def send(self, message: pb.ToGateway) -> None:
        if self._closed.is_set():
            return
        self._outbox.put(message)
        # Only an event that follows another of its task can wait.
        if message.emit.sequence <= 1:
            self._urgent.set()

    def _batches(self, opening: list[pb.ToGateway]) -> Iterator[pb.ServeRequest]:
        yield pb.ServeRequest(messages=opening)
        sent_at = 0.0
        while message := self._outbox.get():
            self._urgent.wait(sent_at + _EVENT_PACE - time.monotonic())
            self._urgent.clear()
            sent_at = time.monotonic()
            batch = [message]
            size = 0
            while not self._outbox.empty():
                message = self._outbox.get()
                if not message:
                    break
                size = (size or batch[0].ByteSize()) + message.ByteSize()
                if size > _BATCH_BYTES:
                    yield pb.ServeRequest(messages=batch)
                    batch = []
                    size = 0
                batch.append(message)
            yield pb.ServeRequest(messages=batch)
            if not message:
                return

    def __iter__(self) -> Iterator[pb.FromGateway]:
        for response in self._call:
            self._missed = 0
            for message in response.messages:
                # A large message is allowed a second for each MiB.
                self._missed -= message.heartbeat.upcoming_bytes / (1 << 20) / self.interval
                yield message

    def _watch(self) -> None:
        """Ends a silent stream. A wait that ran late is this process's own pause, and does not count."""
        while self._missed <= _MISSED_BEATS:
            began = time.monotonic()
            interval = self.interval
            tick = min(interval / 3, 1.0)
            if self._closed.wait(tick):
                return
            late = time.monotonic() - began > tick + interval
            self._missed = min(self._missed, 0) if late else self._missed + tick / interval
        self.cancel()

    def cancel(self) -> None:
        self._call.cancel()

    def close(self) -> None:
        self._closed.set()
        self._outbox.put(None)
        self._channel.close()

    def values(self, task: worker_pb2.Task) -> dict[str, bytes]:
        """Gives a task's state in full. Tasks must come in the order of the stream."""
        values = {}
        for sent in task.state:
            text = sent.value
            if sent.version:
                cached = self._cache.setdefault(task.ref.thread_key, {})
                key = (*task.path, sent.channel)
                if not text:
                    text = cached[key]
                    for delta in sent.deltas:
                        text = _patched(text, delta)
                cached[key] = text
            values[sent.channel] = text
        return values

    def forget(self, forget: pb.Forget) -> None:
        for key in forget.thread_keys:
            self._cache.pop(key, None)
