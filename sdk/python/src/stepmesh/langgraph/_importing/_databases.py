"""The tables of LangGraph's checkpointers and stores, in PostgreSQL and in SQLite.

LangGraph's own checkpointers load every checkpoint. The queries here do what its libraries cannot: list threads, tell
whether one has changed, and page through items in a fixed order, with their lifetimes.
"""

import abc
import contextlib
import functools
import hashlib
import json
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple

from stepmesh import _wire
from stepmesh.langgraph._codec import Codec
from stepmesh.langgraph._importing._serializer import serializer_of
from stepmesh.langgraph._importing._source import LeftOut, Unusable
from stepmesh.langgraph._importing._tuples import SavedTuple
from stepmesh.langgraph._private import CONF, skip_setup, with_own_types
from stepmesh.v1 import foreign_pb2, thread_pb2

_ROWS = 200
# Each checkpoint holds its whole state, so a long thread is loaded this many at a time.
_CHECKPOINTS = 32

Row = Sequence[Any]


class _Database(abc.ABC):
    name: str
    saver: BaseCheckpointSaver[Any]
    # The table of tasks' writes, and its column of values.
    writes: tuple[str, str]

    @abc.abstractmethod
    def snapshot(self) -> AbstractContextManager[None]:
        """All reads in the block see the database as it was at one moment."""

    @abc.abstractmethod
    def rows(self, query: str, *arguments: Any) -> list[Row]:
        """The query has a question mark for each argument."""

    @abc.abstractmethod
    def columns(self, table: str) -> set[str]:
        """Gives none if there is no such table."""

    def _start(self, saver: BaseCheckpointSaver[Any], graphs: Sequence[Any]) -> None:
        self.saver = functools.reduce(lambda so_far, graph: with_own_types(graph, so_far), graphs, saver)
        with self.snapshot():
            self._has_threads = "checkpoint_id" in self.columns("checkpoints")
            self._item_columns = self.columns("store")
        if not self._has_threads and "prefix" not in self._item_columns:
            raise Unusable(f"{self.name} has neither the table `checkpoints` nor the table `store` of LangGraph")

    def _read(self, query: str, *arguments: Any) -> list[Row]:
        with self.snapshot():
            return self.rows(query, *arguments)

    def _pages(self, select: str, key: Sequence[str]) -> Iterator[Row]:
        """Reads a table in the order of a key, whose columns come first in each row."""
        columns = ", ".join(key)
        order = f"ORDER BY {columns} LIMIT {_ROWS}"
        page = self._read(f"{select} {order}")
        while page:
            yield from page
            after = f"WHERE ({columns}) > ({', '.join('?' * len(key))})"
            page = self._read(f"{select} {after} {order}", *page[-1][: len(key)])

    def count(self) -> int:
        return int(self._read("SELECT count(DISTINCT thread_id) FROM checkpoints")[0][0]) if self._has_threads else 0

    def thread_ids(self) -> Iterator[str]:
        if self._has_threads:
            yield from (str(row[0]) for row in self._pages("SELECT DISTINCT thread_id FROM checkpoints", ["thread_id"]))

    @contextlib.contextmanager
    def thread(self, id: str) -> Iterator["_StoredThread"]:
        with self.snapshot():
            yield _StoredThread(self, id)

    def items(self) -> Iterator[foreign_pb2.ForeignItem]:
        if "prefix" not in self._item_columns:
            return
        codec = Codec()
        lifetime = "expires_at, ttl_minutes" if "ttl_minutes" in self._item_columns else "NULL, NULL"
        select = f"SELECT prefix, key, CAST(value AS TEXT), created_at, updated_at, {lifetime} FROM store"
        for prefix, key, text, created_at, updated_at, expires_at, minutes in self._pages(select, ["prefix", "key"]):
            if expires_at and _time(expires_at) <= datetime.now(UTC):
                continue
            foreign = foreign_pb2.ForeignItem(ttl=_wire.duration(minutes * 60) if minutes else None)
            item = foreign.item
            item.path.extend(prefix.split("."))
            item.key = key
            with contextlib.suppress(ValueError):  # the mesh then refuses this item alone
                item.value = codec.encode(json.loads(text), "an item")
            item.created_at.FromDatetime(_time(created_at))
            item.updated_at.FromDatetime(_time(updated_at))
            if expires_at:
                item.expires_at.FromDatetime(_time(expires_at))
            yield foreign


def _time(stored: datetime | str) -> datetime:
    """SQLite has times as texts, in UTC."""
    time = datetime.fromisoformat(stored) if isinstance(stored, str) else stored
    return time if time.tzinfo else time.replace(tzinfo=UTC)


class _StoredThread:
    """Use it inside one snapshot."""

    def __init__(self, database: _Database, id: str) -> None:
        self._saver = database.saver
        self._id = id
        rows = database.rows("SELECT checkpoint_id, checkpoint_ns FROM checkpoints WHERE thread_id = ?", id)
        if not rows:
            raise LeftOut("the source has no such thread")
        self._listed = sorted((str(id), ns) for id, ns in rows)
        self._known = set(self._listed)
        self._newest = {ns: id for id, ns in self._listed}
        # Only a question, an answer or an error takes the place of an earlier write. Those have negative positions.
        table, value = database.writes
        changing = f"CASE WHEN idx < 0 THEN {value} END"
        writes = database.rows(f"SELECT checkpoint_id, task_id, idx, {changing} FROM {table} WHERE thread_id = ?", id)
        summary = [self._listed, sorted(map(repr, writes))]
        self.fingerprint = hashlib.blake2b(repr(summary).encode(), digest_size=16).digest()

    def _saved(self, saved: CheckpointTuple) -> SavedTuple:
        ns = saved.config[CONF]["checkpoint_ns"]
        parent = saved.parent_config[CONF]["checkpoint_id"] if saved.parent_config else ""
        is_newest = self._newest[ns] == saved.config[CONF]["checkpoint_id"]
        return SavedTuple(self._saver, saved, parent if (parent, ns) in self._known else "", is_newest=is_newest)

    def _page(self, start: int) -> list[SavedTuple]:
        """A checkpointer lists only from the newest back."""
        end = min(start + _CHECKPOINTS, len(self._listed))
        before: Any = {CONF: {"checkpoint_id": self._listed[end][0]}} if end < len(self._listed) else None
        tuples = self._saver.list({CONF: {"thread_id": self._id}}, before=before, limit=end - start)
        page = sorted(map(self._saved, tuples), key=lambda saved: saved.id)
        if [(saved.id, saved.ns) for saved in page] != self._listed[start:end]:
            raise LeftOut("its checkpoints' ids are not LangGraph's, so their order is not known")
        return page

    @functools.cached_property
    def _first_page(self) -> list[SavedTuple]:
        return self._page(0)

    def namespaces(self) -> list[str]:
        return list(self._newest)

    def newest(self, ns: str) -> SavedTuple | None:
        id = self._newest.get(ns)
        if loaded := next((saved for saved in self._first_page if saved.id == id), None):
            return loaded
        found = self._saver.get_tuple({CONF: {"thread_id": self._id, "checkpoint_ns": ns}})
        return self._saved(found) if found else None

    def info(self) -> thread_pb2.Thread:
        info = thread_pb2.Thread(id=self._id)
        last = self.newest(self._listed[-1][1]) or self._first_page[-1]
        info.created_at.FromDatetime(self._first_page[0].created_at)
        info.updated_at.FromDatetime(last.created_at)
        return info

    def settings(self) -> tuple[dict[str, Any], Any]:
        """LangGraph copies the strings, numbers and booleans of `configurable` into a checkpoint's metadata."""
        head = self.newest("")
        metadata = head.metadata if head else {}
        own = ("source", "step")
        return {key: value for key, value in metadata.items() if key not in own and not isinstance(value, dict)}, None

    def checkpoints(self) -> Iterator[SavedTuple]:
        yield from self._first_page
        for start in range(_CHECKPOINTS, len(self._listed), _CHECKPOINTS):
            yield from self._page(start)


class Postgres(_Database):
    writes = ("checkpoint_writes", "blob")

    def __init__(self, conninfo: str, graphs: Sequence[Any]) -> None:
        try:
            import psycopg
            from langgraph.checkpoint.postgres import PostgresSaver
        except ImportError as error:
            wanted = "langgraph-checkpoint-postgres 'psycopg[binary]'"
            raise Unusable(f"reading PostgreSQL needs `pip install {wanted}` ({error})") from None
        try:
            # Nothing is prepared or set for the session, so a pooler may stand in between.
            self._connection: Any = psycopg.connect(conninfo, autocommit=True, prepare_threshold=None)
        except psycopg.Error as error:
            raise Unusable(f"PostgreSQL cannot be reached: {error}") from None
        self._connection.read_only = True
        self._connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        self._refusals = psycopg.errors.InsufficientPrivilege, psycopg.errors.UndefinedColumn
        about = self._connection.info
        self.name = f"postgresql://{about.host}:{about.port}/{about.dbname}"
        self._start(PostgresSaver(self._connection, serde=serializer_of(graphs)), graphs)
        # One database may hold the tables of several applications, each in its own schema.
        self.name += f"?schema={self._read('SELECT current_schema()')[0][0]}"

    @contextlib.contextmanager
    def snapshot(self) -> Iterator[None]:
        try:
            with self._connection.transaction():
                yield
        except Exception as error:
            if self._connection.closed or isinstance(error, self._refusals):
                raise Unusable(f"PostgreSQL cannot be read: {error}") from None
            raise

    def rows(self, query: str, *arguments: Any) -> list[Row]:
        return list(self._connection.execute(query.replace("?", "%s"), arguments))

    def columns(self, table: str) -> set[str]:
        return {row[0] for row in self.rows("SELECT attname FROM pg_attribute WHERE attrelid = to_regclass(?)", table)}

    def close(self) -> None:
        self._connection.close()


class Sqlite(_Database):
    writes = ("writes", "value")

    def __init__(self, file: str, graphs: Sequence[Any]) -> None:
        try:
            from langgraph.checkpoint.sqlite import SqliteSaver
        except ImportError as error:
            raise Unusable(f"reading SQLite needs `pip install langgraph-checkpoint-sqlite` ({error})") from None
        path = Path(file).resolve()
        self.name = str(path)
        # A reader takes its locks in a file beside the database. Where none can be made, there is no writer either.
        is_sealed = not os.access(path.parent, os.W_OK) and not Path(f"{path}-wal").exists()
        try:
            address = f"{path.as_uri()}?mode=ro&immutable={int(is_sealed)}"
            self._connection = sqlite3.connect(address, uri=True, isolation_level=None, check_same_thread=False)
            saver = SqliteSaver(self._connection, serde=serializer_of(graphs))
            skip_setup(saver, has_task_path="task_path" in self.columns("writes"))
            self._start(saver, graphs)
        except sqlite3.Error as error:
            raise Unusable(f"{path} cannot be read: {error}") from None

    @contextlib.contextmanager
    def snapshot(self) -> Iterator[None]:
        self._connection.execute("BEGIN")
        try:
            yield
        finally:
            self._connection.rollback()

    def rows(self, query: str, *arguments: Any) -> list[Row]:
        return list(self._connection.execute(query, arguments))

    def columns(self, table: str) -> set[str]:
        return {row[0] for row in self.rows("SELECT name FROM pragma_table_info(?)", table)}

    def close(self) -> None:
        self._connection.close()
