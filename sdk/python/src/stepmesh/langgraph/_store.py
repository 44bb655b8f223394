"""The mesh's long-term store as LangGraph's."""

import asyncio
import itertools
import math
from collections.abc import Iterable, Iterator
from datetime import UTC
from typing import Any, cast

from langgraph.store.base import (
    BaseStore,
    GetOp,
    Item,
    ListNamespacesOp,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
    TTLConfig,
)

from stepmesh import _plans, _wire
from stepmesh._json import mended
from stepmesh._plans import Plan
from stepmesh.errors import StepmeshError
from stepmesh.langgraph._codec import Codec
from stepmesh.langgraph._private import does_match
from stepmesh.store import Ask, find_items
from stepmesh.v1 import item_pb2
from stepmesh.v1.worker_pb2 import Request

_PAGE = 1000
# Puts travel together, and so share a call of the embedder, up to these sizes.
_GROUP_WRITES = 256
_GROUP_BYTES = 1 << 20

# BaseStore fills in what a call leaves out from `ttl_config`. The real defaults are the mesh's, so
# these only mark what was left out.
_UNSAID = cast(TTLConfig, {"default_ttl": math.nan, "refresh_on_read": None})

_Waiting = list[tuple[item_pb2.ItemWrite, asyncio.Future[None]]]


def _groups(writes: Iterable[item_pb2.ItemWrite]) -> Iterator[list[item_pb2.ItemWrite]]:
    group: list[item_pb2.ItemWrite] = []
    size = 0
    for write in writes:
        if group and (len(group) == _GROUP_WRITES or size + write.ByteSize() > _GROUP_BYTES):
            yield group
            group = []
            size = 0
        group.append(write)
        size += write.ByteSize()
    if group:
        yield group


def _refresh(op: GetOp | SearchOp) -> item_pb2.Refresh:
    return _wire.refresh(refresh_ttl=op.refresh_ttl, unsaid=item_pb2.REFRESH_UNLESS_OFF)


def _is_write(op: Op) -> bool:
    return isinstance(op, PutOp) and op.value is not None


def _mended(op: Op) -> Op:
    """Half of a surrogate pair in a label, a key or a query becomes "?", as it does in a value."""
    if isinstance(op, GetOp | PutOp):
        return op._replace(namespace=tuple(map(mended, op.namespace)), key=mended(op.key))
    if isinstance(op, SearchOp):
        return op._replace(namespace_prefix=tuple(map(mended, op.namespace_prefix)), query=mended(op.query or ""))
    conditions = (one._replace(path=tuple(map(mended, one.path))) for one in op.match_conditions or ())
    return op._replace(match_conditions=tuple(conditions))


class MeshStore(BaseStore):
    supports_ttl = True
    ttl_config = _UNSAID

    def __init__(self, ask: Ask, codec: Codec) -> None:
        self._ask = ask
        self._codec = codec
        self._waiting: dict[asyncio.AbstractEventLoop, _Waiting] = {}
        self._senders: set[asyncio.Task[None]] = set()

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        return _plans.run(self._batch(map(_mended, ops)))

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        ops = [_mended(op) for op in ops]
        if len(ops) == 1 and _is_write(ops[0]):
            await self._put_with_others(self._write(cast(PutOp, ops[0])))
            return [None]
        return await _plans.arun(self._batch(ops))

    def _put_with_others(self, write: item_pb2.ItemWrite) -> asyncio.Future[None]:
        """Sends the puts of one turn of the event loop together, as LangGraph's server does."""
        loop = asyncio.get_running_loop()
        if loop not in self._waiting:
            self._waiting[loop] = []
            loop.call_soon(self._start_sending, loop)
        done: asyncio.Future[None] = loop.create_future()
        self._waiting[loop].append((write, done))
        return done

    def _start_sending(self, loop: asyncio.AbstractEventLoop) -> None:
        queued = self._waiting.pop(loop)
        waiting = [(write, done) for write, done in queued if not done.cancelled()]
        sender = loop.create_task(self._send(waiting))
        self._senders.add(sender)  # The loop holds a task only weakly.
        sender.add_done_callback(self._senders.discard)

    async def _send(self, waiting: _Waiting) -> None:
        """Completes each future. A refused group is sent again one by one, so only the put at fault fails."""
        failure: BaseException | None = None
        try:
            await _plans.arun(self._put(write for write, _ in waiting))
        except BaseException as error:  # Even a cancellation belongs to those who wait.
            failure = error
        if isinstance(failure, StepmeshError) and len(waiting) > 1:
            for one in waiting:
                await self._send([one])
            return
        for _, done in waiting:
            if done.cancelled():
                continue
            if failure is None:
                done.set_result(None)
            else:
                done.set_exception(failure)

    def _batch(self, ops: Iterable[Op]) -> Plan[list[Result]]:
        results: list[Result] = []
        for are_writes, run in itertools.groupby(ops, _is_write):
            if are_writes:
                writes = [self._write(cast(PutOp, op)) for op in run]
                yield from self._put(writes)
                results += [None] * len(writes)
                continue
            for op in run:
                results.append((yield from self._other(op)))
        return results

    def _put(self, writes: Iterable[item_pb2.ItemWrite]) -> Plan[None]:
        for group in _groups(writes):
            if len(group) == 1:
                yield from self._ask(Request(put_item=group[0]))
                continue
            try:
                yield from self._ask(Request(put_items=item_pb2.ItemWrites(writes=group)))
            except StepmeshError as error:
                if error.code != "limit_exceeded":
                    raise
                # Each may be within the mesh's limit, though together they are not.
                for write in group:
                    yield from self._ask(Request(put_item=write))

    def _other(self, op: Op) -> Plan[Result]:
        if isinstance(op, GetOp):
            wanted = item_pb2.ItemKey(path=op.namespace, key=op.key, refresh=_refresh(op))
            reply = yield from self._ask(Request(get_item=wanted))
            return next((Item(**self._fields(item)) for item in reply.items.items), None)
        if isinstance(op, PutOp):
            yield from self._ask(Request(delete_item=item_pb2.ItemKey(path=op.namespace, key=op.key)))
            return None
        if isinstance(op, SearchOp):
            return (yield from self._search(op))
        return (yield from self._namespaces(op))

    def _fields(self, item: item_pb2.Item) -> dict[str, Any]:
        return {
            "namespace": tuple(item.path),
            "key": item.key,
            "value": self._codec.decode(item.value),
            "created_at": item.created_at.ToDatetime(UTC),
            "updated_at": item.updated_at.ToDatetime(UTC),
        }

    def _write(self, op: PutOp) -> item_pb2.ItemWrite:
        value = self._codec.encode(dict(op.value or {}), f"item {op.key!r} of the store")
        minutes = op.ttl or 0
        ttl = None if math.isnan(minutes) else _wire.duration(minutes * 60)
        return item_pb2.ItemWrite(path=op.namespace, key=op.key, value=value, ttl=ttl, index=_wire.item_index(op.index))

    def _search(self, op: SearchOp) -> Plan[list[SearchItem]]:
        query = item_pb2.ItemQuery(
            path_prefix=op.namespace_prefix, query=op.query, offset=op.offset, refresh=_refresh(op)
        )
        if op.filter:
            query.filter = self._codec.encode(op.filter, "the filter")
        found = yield from find_items(self._ask, query, op.limit)
        return [SearchItem(**self._fields(item), score=_wire.score(item)) for item in found]

    def _namespaces(self, op: ListNamespacesOp) -> Plan[list[tuple[str, ...]]]:
        conditions = op.match_conditions or ()
        prefix = next((condition.path for condition in conditions if condition.match_type == "prefix"), ())
        query = item_pb2.PathQuery(prefix=itertools.takewhile("*".__ne__, prefix), limit=_PAGE)
        found: dict[tuple[str, ...], None] = {}
        while len(found) < op.offset + op.limit:
            page = (yield from self._ask(Request(list_paths=query))).paths
            for labels in (tuple(path.labels) for path in page.paths):
                if all(does_match(condition, labels) for condition in conditions):
                    found[labels[: op.max_depth]] = None
            if not page.next_page_token:
                break
            query.page_token = page.next_page_token
        return list(found)[op.offset : op.offset + op.limit]
