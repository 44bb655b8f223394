"""The long-term store, which all threads of a namespace share."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from stepmesh import _wire
from stepmesh._connection import Connection
from stepmesh._json import encode, encode_optional
from stepmesh._plans import Feed, Output, Plan, async_iterator, awaitable, blocking, iterator
from stepmesh.types import Item
from stepmesh.v1 import coordinator_pb2 as api
from stepmesh.v1 import item_pb2
from stepmesh.v1.worker_pb2 import Reply, Request

Ask = Callable[[Request], Plan[Reply]]


def through(connection: Connection) -> Ask:
    """Sends a task's store requests as a client's calls."""

    def ask(request: Request) -> Plan[Reply]:
        match request.WhichOneof("kind"):
            case "put_item":
                yield from connection.call("PutItem", api.PutItemRequest(item=request.put_item))
            case "delete_item":
                yield from connection.call("DeleteItem", api.DeleteItemRequest(key=request.delete_item))
            case "get_item":
                got = yield from connection.call("GetItem", api.GetItemRequest(key=request.get_item))
                return Reply(items=item_pb2.ItemPage(items=[got.item] if got.HasField("item") else []))
            case "search_items":
                got = yield from connection.call("SearchItems", api.SearchItemsRequest(query=request.search_items))
                return Reply(items=got.page)
            case "list_paths":
                got = yield from connection.call("ListPaths", api.ListPathsRequest(query=request.list_paths))
                return Reply(paths=got.page)
        return Reply()

    return ask


def _labels(path: Sequence[str]) -> Sequence[str]:
    if isinstance(path, str):
        raise TypeError(f"a path is a list of labels, such as [{path!r}], not a string")
    return path


class StorePlans:
    def __init__(self, ask: Ask) -> None:
        self._ask = ask

    def _get(self, path: Sequence[str], key: str) -> Plan[Item | None]:
        reply = yield from self._ask(Request(get_item=item_pb2.ItemKey(path=_labels(path), key=key)))
        return next(map(_wire.item, reply.items.items), None)

    def _put(self, path: Sequence[str], key: str, value: Any, *, ttl: float | None = None) -> Plan[None]:
        """Creates or replaces an item, which expires after `ttl` seconds if that is given."""
        text = encode(value, f"item {key!r}")
        item = item_pb2.ItemWrite(path=_labels(path), key=key, value=text, ttl=_wire.duration(ttl))
        yield from self._ask(Request(put_item=item))

    def _delete(self, path: Sequence[str], key: str) -> Plan[None]:
        yield from self._ask(Request(delete_item=item_pb2.ItemKey(path=_labels(path), key=key)))

    def _search(self, prefix: Sequence[str] = (), *, filter: Mapping[str, Any] | None = None) -> Feed[Item]:
        """Yields the items under a path that match, in order of path and key."""
        query = item_pb2.ItemQuery(path_prefix=_labels(prefix), filter=encode_optional(filter, "the filter"), limit=100)
        while True:
            page = (yield from self._ask(Request(search_items=query))).items
            for item in page.items:
                yield Output(_wire.item(item))
            if not page.next_page_token:
                return
            query.page_token = page.next_page_token

    def _paths(self, prefix: Sequence[str] = (), *, max_depth: int = 0) -> Feed[tuple[str, ...]]:
        """Yields the paths that hold items, in order."""
        query = item_pb2.PathQuery(prefix=_labels(prefix), max_depth=max_depth, limit=100)
        while True:
            page = (yield from self._ask(Request(list_paths=query))).paths
            for path in page.paths:
                yield Output(tuple(path.labels))
            if not page.next_page_token:
                return
            query.page_token = page.next_page_token


class Store(StorePlans):
    get = blocking(StorePlans._get)
    put = blocking(StorePlans._put)
    delete = blocking(StorePlans._delete)
    search = iterator(StorePlans._search)
    paths = iterator(StorePlans._paths)


class AsyncStore(StorePlans):
    get = awaitable(StorePlans._get)
    put = awaitable(StorePlans._put)
    delete = awaitable(StorePlans._delete)
    search = async_iterator(StorePlans._search)
    paths = async_iterator(StorePlans._paths)
