"""The long-term store, which all threads of a namespace share."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from stepmesh import _wire
from stepmesh._connection import Connection
from stepmesh._json import encode, encode_optional, mended
from stepmesh._plans import Feed, Output, Plan, async_iterator, awaitable, blocking, iterator
from stepmesh.types import Item
from stepmesh.v1 import coordinator_pb2 as api
from stepmesh.v1 import item_pb2
from stepmesh.v1.worker_pb2 import Reply, Request

Ask = Callable[[Request], Plan[Reply]]

_LARGEST_PAGE = 1000


def through(connection: Connection) -> Ask:
    """Sends a task's store requests as a client's calls."""

    def ask(request: Request) -> Plan[Reply]:
        match request.WhichOneof("kind"):
            case "put_item":
                yield from connection.call("PutItem", api.PutItemRequest(item=request.put_item))
            case "put_items":
                for write in request.put_items.writes:
                    yield from connection.call("PutItem", api.PutItemRequest(item=write))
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
    return [mended(label) for label in path]


def find_items(ask: Ask, query: item_pb2.ItemQuery, limit: int) -> Plan[list[item_pb2.Item]]:
    """Pages through a query. It asks for no more than `limit` items, since reading one refreshes it."""
    found: list[item_pb2.Item] = []
    while len(found) < limit:
        query.limit = min(limit - len(found), _LARGEST_PAGE)
        page = (yield from ask(Request(search_items=query))).items
        found += page.items
        if not page.next_page_token:
            break
        query.page_token = page.next_page_token
    return found


class StorePlans:
    """A read starts the lifetime of what it returns again if `refresh_ttl` says so, or else the project."""

    def __init__(self, ask: Ask) -> None:
        self._ask = ask

    def _get(self, path: Sequence[str], key: str, *, refresh_ttl: bool | None = None) -> Plan[Item | None]:
        wanted = item_pb2.ItemKey(path=_labels(path), key=mended(key), refresh=_wire.refresh(refresh_ttl=refresh_ttl))
        reply = yield from self._ask(Request(get_item=wanted))
        return next(map(_wire.item, reply.items.items), None)

    def _put(
        self,
        path: Sequence[str],
        key: str,
        value: Any,
        *,
        ttl: float | None = None,
        index: Sequence[str] | Literal[False] | None = None,
    ) -> Plan[None]:
        """Creates or replaces an item.

        It expires after `ttl` seconds, or never if that is 0. `index` has the
        field paths to embed, or is False for none. The project has the defaults of both.
        """
        text = encode(value, f"item {key!r}")
        item = item_pb2.ItemWrite(
            path=_labels(path), key=mended(key), value=text, ttl=_wire.duration(ttl), index=_wire.item_index(index)
        )
        yield from self._ask(Request(put_item=item))

    def _delete(self, path: Sequence[str], key: str) -> Plan[None]:
        yield from self._ask(Request(delete_item=item_pb2.ItemKey(path=_labels(path), key=mended(key))))

    def _search(
        self, prefix: Sequence[str] = (), *, filter: Mapping[str, Any] | None = None, refresh_ttl: bool | None = None
    ) -> Feed[Item]:
        """Yields the items under a path that match, in order of path and key."""
        text = encode_optional(filter, "the filter")
        query = item_pb2.ItemQuery(
            path_prefix=_labels(prefix), filter=text, limit=100, refresh=_wire.refresh(refresh_ttl=refresh_ttl)
        )
        while True:
            page = (yield from self._ask(Request(search_items=query))).items
            for item in page.items:
                yield Output(_wire.item(item))
            if not page.next_page_token:
                return
            query.page_token = page.next_page_token

    def _nearest(
        self,
        prefix: Sequence[str],
        query: str,
        *,
        filter: Mapping[str, Any] | None = None,
        limit: int = 10,
        offset: int = 0,
        refresh_ttl: bool | None = None,
    ) -> Plan[list[Item]]:
        """Gives the items under a path that are nearest in meaning to a query, best first."""
        if not query:
            raise ValueError("nearest needs a query; use search to list items")
        if limit < 0 or offset < 0:
            raise ValueError("limit and offset must not be negative")
        text = encode_optional(filter, "the filter")
        wanted = item_pb2.ItemQuery(
            path_prefix=_labels(prefix),
            query=mended(query),
            filter=text,
            offset=offset,
            refresh=_wire.refresh(refresh_ttl=refresh_ttl),
        )
        found = yield from find_items(self._ask, wanted, limit)
        return [_wire.item(item) for item in found]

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
    nearest = blocking(StorePlans._nearest)
    paths = iterator(StorePlans._paths)


class AsyncStore(StorePlans):
    get = awaitable(StorePlans._get)
    put = awaitable(StorePlans._put)
    delete = awaitable(StorePlans._delete)
    search = async_iterator(StorePlans._search)
    nearest = awaitable(StorePlans._nearest)
    paths = async_iterator(StorePlans._paths)
