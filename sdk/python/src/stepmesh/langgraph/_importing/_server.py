"""A running LangGraph server, read through its API with LangGraph's SDK."""

import contextlib
import functools
import hashlib
import itertools
import json
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from typing import Any

import httpx
from langgraph_sdk import get_sync_client

from stepmesh import _json, _wire
from stepmesh.langgraph._codec import Codec
from stepmesh.langgraph._importing._snapshots import Snapshot
from stepmesh.langgraph._importing._source import LeftOut, Unusable
from stepmesh.langgraph._private import CONF
from stepmesh.v1 import foreign_pb2, project_pb2, thread_pb2

_PAGE = 200
_SNAPSHOTS = 50
_STATUSES = {
    "idle": thread_pb2.THREAD_STATUS_IDLE,
    "interrupted": thread_pb2.THREAD_STATUS_PAUSED,
    "error": thread_pb2.THREAD_STATUS_FAILED,
}
_CHANGING = ("created_at", "updated_at", "state_updated_at", "status", "metadata")


def _pages(read: Callable[..., Sequence[Any]]) -> Iterator[Sequence[Any]]:
    """A server may give fewer than it is asked for, so only an empty page is the end."""
    offset = 0
    while page := read(limit=_PAGE, offset=offset):
        yield page
        offset += len(page)


class RunningServer:
    def __init__(self, url: str, headers: dict[str, str], store: project_pb2.StoreSettings) -> None:
        self.name = url
        self._store = store
        # The SDK takes a key only as an argument of its own. Without one, it looks for LANGGRAPH_API_KEY and the like.
        others = {name.lower(): value for name, value in headers.items()}
        key: dict[str, Any] = {"api_key": others.pop("x-api-key")} if "x-api-key" in others else {}
        self._client: Any = get_sync_client(url=url, headers=others, **key)

    @contextlib.contextmanager
    def _reading(self, what: str = "") -> Iterator[None]:
        """Without `what`, a refusal that is not about the caller's rights concerns only one thread."""
        try:
            yield
        except httpx.TransportError as error:
            raise Unusable(f"{self.name} cannot be reached: {error}") from None
        except httpx.HTTPStatusError as error:
            status = error.response.status_code
            if status == httpx.codes.UNAUTHORIZED or (what and status == httpx.codes.FORBIDDEN):
                raise Unusable(
                    f"{self.name} refuses the import ({status}); set LANGGRAPH_API_KEY or --header"
                ) from None
            if what:
                raise Unusable(f"{self.name} does not list its {what}: {status} {error}") from None
            raise LeftOut(f"the server does not show it: {status} {error}") from None

    def count(self) -> int | None:
        with self._reading("threads"), contextlib.suppress(httpx.HTTPStatusError):  # an early server cannot count
            return int(self._client.threads.count())
        return None

    def thread_ids(self) -> Iterator[str]:
        search = functools.partial(
            self._client.threads.search, sort_by="thread_id", sort_order="asc", select=["thread_id"]
        )
        last = ""
        with self._reading("threads"):
            for thread in itertools.chain.from_iterable(_pages(search)):
                if thread["thread_id"] > last:  # a new thread pushes others on to the next page
                    last = thread["thread_id"]
                    yield last

    @contextlib.contextmanager
    def thread(self, id: str) -> Iterator["_ServedThread"]:
        with self._reading():
            yield _ServedThread(self._client, id)

    def items(self) -> Iterator[foreign_pb2.ForeignItem]:
        """The server shows no lifetimes, so each item gets the project's default."""
        codec = Codec()
        ttl = self._store.default_ttl if self._store.HasField("default_ttl") else None
        earlier: set[tuple[str, ...]] = set()
        with self._reading("items"):
            for page in _pages(lambda **part: self._client.store.search_items([], refresh_ttl=False, **part)["items"]):
                names = {(*shown["namespace"], shown["key"]) for shown in page}
                if names & earlier:
                    raise Unusable("the server's items changed their order while they were read; run the import again")
                earlier = names
                for shown in page:
                    item = {"path": shown["namespace"], "key": shown["key"], "value": codec.encode(shown["value"], "")}
                    foreign = foreign_pb2.ForeignItem(item=item, ttl=ttl)
                    foreign.item.created_at.FromDatetime(datetime.fromisoformat(shown["created_at"]))
                    foreign.item.updated_at.FromDatetime(datetime.fromisoformat(shown["updated_at"]))
                    yield foreign

    def close(self) -> None:
        self._client.close()


class _ServedThread:
    def __init__(self, client: Any, id: str) -> None:
        self._client = client
        self._id = id
        self._thread, self.fingerprint = self._look()
        self._inside: dict[str, list[Snapshot]] = {}

    def _look(self) -> tuple[dict[str, Any], bytes]:
        thread = self._client.threads.get(self._id, params={"include": "ttl"})
        if thread["status"] not in _STATUSES:
            raise LeftOut("a run is under way on it; import it again when that has ended")
        changing = json.dumps([thread.get(key) for key in _CHANGING], sort_keys=True)
        return thread, hashlib.blake2b(changing.encode(), digest_size=16).digest()

    def _check_unchanged(self) -> None:
        if self._look()[1] != self.fingerprint:
            raise LeftOut("it changed while it was being read; import it again")

    def info(self) -> thread_pb2.Thread:
        thread = self._thread
        metadata = _json.encode(thread["metadata"] or {}, "its metadata")
        info = thread_pb2.Thread(id=self._id, status=_STATUSES[thread["status"]], metadata=metadata)
        info.created_at.FromDatetime(datetime.fromisoformat(thread["created_at"]))
        info.updated_at.FromDatetime(datetime.fromisoformat(thread["updated_at"]))
        lifetime = thread.get("ttl") or {}
        if minutes := lifetime.get("ttl_minutes"):
            after = _wire.duration(minutes * 60)
            keeps_latest = lifetime.get("strategy") == "keep_latest"
            info.retention.CopyFrom(
                thread_pb2.Retention(ttl={}, trim_after=after) if keeps_latest else thread_pb2.Retention(ttl=after)
            )
        return info

    @functools.cached_property
    def _runs(self) -> list[dict[str, Any]]:
        """Oldest first, without their input."""
        runs = []
        for run in itertools.chain.from_iterable(_pages(functools.partial(self._client.runs.list, self._id))):
            kept = {key: (run.get("kwargs") or {}).get(key) for key in ("command", "config", "context")}
            runs.append(kept | {"status": run["status"], "created_at": datetime.fromisoformat(run["created_at"])})
        return sorted(runs, key=lambda run: run["created_at"])

    def settings(self) -> tuple[dict[str, Any], Any]:
        latest = self._runs[-1] if self._runs else {}
        configurable = (latest.get("config") or {}).get(CONF) or {}
        return {key: value for key, value in configurable.items() if not key.startswith("__")}, latest.get("context")

    def resumes(self) -> list[tuple[datetime, Any]]:
        given = [(run, (run["command"] or {}).get("resume")) for run in self._runs if run["status"] == "success"]
        return [(run["created_at"], resume) for run, resume in given if resume is not None]

    def _history(self, ns: str, limit: int = _SNAPSHOTS) -> Iterator[dict[str, Any]]:
        """Newest first."""
        read = functools.partial(self._client.threads.get_history, self._id, limit=limit)
        place = {"checkpoint_ns": ns} if ns else None
        page = read(checkpoint=place)
        while page:
            yield from page
            before = {CONF: {"checkpoint_id": page[-1]["checkpoint"]["checkpoint_id"]}}
            is_oldest = page[-1]["parent_checkpoint"] is None and len(page) < limit
            page = [] if is_oldest else read(checkpoint=place, before=before)

    def has_checkpoints(self, ns: str) -> bool:
        try:
            return next(self._history(ns, limit=1), None) is not None
        except httpx.HTTPStatusError as error:
            if error.response.status_code not in (httpx.codes.BAD_REQUEST, httpx.codes.NOT_FOUND):
                raise
            return False

    def _read(self, ns: str, known: dict[str, list[Snapshot]]) -> list[Snapshot]:
        """Adds a graph's snapshots to those known, by namespace, with those of the graphs that its tasks hold."""
        snapshots: list[Snapshot] = []
        nested: dict[str, str] = {}
        for shown in self._history(ns):
            snapshot = Snapshot(self, shown)
            if snapshot.ns in known:  # a graph with checkpointer=True has one namespace for all its tasks
                return known[snapshot.ns]
            snapshot.is_newest = not snapshots
            snapshots.append(snapshot)
            nested |= {task["id"]: task["checkpoint"]["checkpoint_ns"] for task in shown["tasks"] if task["checkpoint"]}
        snapshots.reverse()
        if snapshots:
            known[snapshots[0].ns] = snapshots
        for task_id, inner in nested.items():
            self._inside[task_id] = self._read(inner, known)
        return snapshots

    @functools.cached_property
    def _snapshots(self) -> dict[str, Snapshot]:
        """By id, oldest first."""
        known: dict[str, list[Snapshot]] = {}
        self._read("", known)
        ordered = sorted(itertools.chain.from_iterable(known.values()), key=lambda snapshot: snapshot.id)
        by_id = {snapshot.id: snapshot for snapshot in ordered}
        for snapshot in ordered:
            if snapshot.parent_id not in by_id:
                snapshot.parent_id = ""
        return by_id

    def snapshot(self, id: str) -> Snapshot | None:
        return self._snapshots.get(id)

    def inside(self, task_id: str) -> Sequence[Snapshot]:
        return self._inside.get(task_id, ())

    def namespaces(self) -> set[str]:
        return {snapshot.ns for snapshot in self._snapshots.values()}

    def newest(self, ns: str) -> Snapshot | None:
        return next((snapshot for snapshot in reversed(self._snapshots.values()) if snapshot.ns == ns), None)

    def checkpoints(self) -> Iterator[Snapshot]:
        yield from self._snapshots.values()
        self._check_unchanged()
