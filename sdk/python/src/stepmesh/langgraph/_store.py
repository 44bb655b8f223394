"""The mesh's long-term store as LangGraph's."""

import itertools
from collections.abc import Iterable
from datetime import UTC
from typing import Any

from langgraph.store.base import BaseStore, GetOp, Item, ListNamespacesOp, Op, PutOp, Result, SearchItem, SearchOp

from stepmesh import _plans, _wire
from stepmesh._plans import Plan
from stepmesh.langgraph._codec import Codec
from stepmesh.langgraph._private import does_match
from stepmesh.store import Ask
from stepmesh.v1 import item_pb2
from stepmesh.v1.worker_pb2 import Request

_PAGE = 1000


class MeshStore(BaseStore):
    supports_ttl = True

    def __init__(self, ask: Ask, codec: Codec) -> None:
        self._ask, self._codec = ask, codec

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        return _plans.run(self._batch(ops))

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await _plans.arun(self._batch(ops))

    def _batch(self, ops: Iterable[Op]) -> Plan[list[Result]]:
        results: list[Result] = []
        for op in ops:
            if isinstance(op, GetOp):
                reply = yield from self._ask(Request(get_item=item_pb2.ItemKey(path=op.namespace, key=op.key)))
                results.append(next((Item(**self._fields(item)) for item in reply.items.items), None))
            elif isinstance(op, PutOp):
                yield from self._ask(self._change(op))
                results.append(None)
            elif isinstance(op, SearchOp):
                results.append((yield from self._search(op)))
            else:
                results.append((yield from self._namespaces(op)))
        return results

    def _fields(self, item: item_pb2.Item) -> dict[str, Any]:
        return {
            "namespace": tuple(item.path),
            "key": item.key,
            "value": self._codec.decode(item.value),
            "created_at": item.created_at.ToDatetime(UTC),
            "updated_at": item.updated_at.ToDatetime(UTC),
        }

    def _change(self, op: PutOp) -> Request:
        if op.value is None:
            return Request(delete_item=item_pb2.ItemKey(path=op.namespace, key=op.key))
        value = self._codec.encode(dict(op.value), f"item {op.key!r} of the store")
        ttl = _wire.duration(op.ttl * 60 if op.ttl else None)
        return Request(put_item=item_pb2.ItemWrite(path=op.namespace, key=op.key, value=value, ttl=ttl))

    def _search(self, op: SearchOp) -> Plan[list[SearchItem]]:
        query = item_pb2.ItemQuery(path_prefix=op.namespace_prefix)
        if op.filter:
            query.filter = self._codec.encode(op.filter, "the filter")
        found, wanted = list[item_pb2.Item](), op.offset + op.limit
        while len(found) < wanted:
            query.limit = min(wanted - len(found), _PAGE)
            page = (yield from self._ask(Request(search_items=query))).items
            found += page.items
            if not page.next_page_token:
                break
            query.page_token = page.next_page_token
        return [SearchItem(**self._fields(item)) for item in found[op.offset : wanted]]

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
