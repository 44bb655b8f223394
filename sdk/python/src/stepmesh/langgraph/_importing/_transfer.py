"""The calls that bring a thread, or some items, to the mesh."""

import contextlib
import functools
import json
import queue
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from stepmesh import _json, _plans
from stepmesh._connection import Connection, Line
from stepmesh.langgraph._builds import Builds
from stepmesh.langgraph._importing._describing import Description
from stepmesh.langgraph._importing._graphs import Roots
from stepmesh.langgraph._importing._source import Source, Thread
from stepmesh.langgraph._shape import Shape
from stepmesh.v1 import coordinator_pb2 as api
from stepmesh.v1 import foreign_pb2 as pb

_WRITTEN = (pb.IMPORT_OUTCOME_CREATED, pb.IMPORT_OUTCOME_UPDATED)
_ITEMS_AT_ONCE = 200
_ITEM_BYTES_AT_ONCE = 1 << 20
# How often a sender that waits for room looks whether the call has failed.
_LOOK_SECONDS = 0.1


@dataclass(frozen=True)
class Result:
    """`failure` is set instead of `outcome` if the thread or the item is left out."""

    outcome: pb.ImportOutcome = pb.IMPORT_OUTCOME_UNSPECIFIED
    failure: str = ""
    # As in Description.
    unreachable: int = 0


class _Call:
    """One call of ImportForeignThread. Its sender waits while the mesh is behind."""

    def __init__(self, line: Line, namespace: str) -> None:
        self._namespace = namespace
        self._outbox: queue.Queue[api.ImportForeignThreadRequest | None] = queue.Queue(2)
        requests: Any = iter(self._outbox.get, None)
        self._stream = line.open("ImportForeignThread", requests)

    def send(self, **kind: Any) -> None:
        request = api.ImportForeignThreadRequest(namespace=self._namespace, **kind)
        while not self._stream.done():
            with contextlib.suppress(queue.Full):
                return self._outbox.put(request, timeout=_LOOK_SECONDS)
        self.receive()  # it raises what has ended the call

    def receive(self) -> api.ImportForeignThreadResponse:
        response: api.ImportForeignThreadResponse | None = next(self._stream, None)
        if response is None:
            raise EOFError
        return response

    def close(self) -> None:
        """The coordinator drops a thread that has not been accepted."""
        self._stream.cancel()
        with contextlib.suppress(queue.Full):  # gRPC then has a request to wake it
            self._outbox.put_nowait(None)


@dataclass(frozen=True)
class Transfer:
    """`wanted` is the graph that the user has named, or is empty."""

    connection: Connection
    project: Mapping[str, Shape | Builds]
    wanted: str
    dry_run: bool

    def thread(self, source: Source, id: str) -> Result:
        with source.thread(id) as thread:
            foreign = pb.ForeignThread(info={"id": id}, source=source.name, fingerprint=thread.fingerprint)
            check = self.connection.call("CheckForeignThread", api.CheckForeignThreadRequest(thread=foreign))
            outcome = _plans.run(check).outcome
            if outcome not in _WRITTEN:
                return Result(outcome)
            roots = Roots(self.project, self.wanted, id, thread)
            foreign.info.CopyFrom(thread.info())
            if roots.latest and not foreign.info.metadata:
                labels = roots.latest.settings.config()["metadata"]
                foreign.info.metadata = _json.encode({key: labels[key] for key in ("graph_id", "assistant_id")}, "")

            def use(line: Line) -> _plans.Plan[Result]:
                return (yield _plans.Blocking(functools.partial(self._send, line, foreign, thread, roots)))  # type: ignore[no-any-return]

            return _plans.run(self.connection.persist(use))

    def _send(self, line: Line, foreign: pb.ForeignThread, thread: Thread, roots: Roots) -> Result:
        description = Description(thread, roots)
        with contextlib.closing(_Call(line, self.connection.settings.namespace)) as call:
            call.send(thread=foreign)
            for batch in description.batches():
                call.send(checkpoints=batch)
            call.send(status=foreign.info.status or description.status)
            response = call.receive()
            while not response.shown:
                description.comparison.add_stored(response.states)
                response = call.receive()
            description.comparison.check()
            call.send(accept=not self.dry_run)
            return Result(call.receive().outcome, unreachable=description.unreachable)

    def items(self, items: Iterable[pb.ForeignItem]) -> Iterator[tuple[pb.ForeignItem, Result]]:
        for batch in _batches(items):
            request = api.ImportForeignItemsRequest(items=batch, dry_run=self.dry_run)
            response = _plans.run(self.connection.call("ImportForeignItems", request))
            yield from zip(batch, map(_result_of, batch, response.items))


def _batches(items: Iterable[pb.ForeignItem]) -> Iterator[list[pb.ForeignItem]]:
    batch: list[pb.ForeignItem] = []
    size = 0
    for item in items:
        batch.append(item)
        size += item.ByteSize()
        if len(batch) == _ITEMS_AT_ONCE or size >= _ITEM_BYTES_AT_ONCE:
            yield batch
            batch = []
            size = 0
    if batch:
        yield batch


def _result_of(sent: pb.ForeignItem, imported: api.ImportedItem) -> Result:
    if imported.HasField("error"):
        return Result(failure=imported.error.message)
    stored = imported.stored
    # A later time is that of a write on the mesh, just after this one.
    if stored.updated_at == sent.item.updated_at and json.loads(stored.value) != json.loads(sent.item.value):
        return Result(failure="the mesh shows it with another value than the source")
    return Result(imported.outcome)
