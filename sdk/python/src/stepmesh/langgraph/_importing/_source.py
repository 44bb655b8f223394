"""What an import needs of a database or a server."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Protocol

from langgraph.types import Interrupt

from stepmesh.langgraph._private import PULL, interrupt_id_at, keys
from stepmesh.langgraph._settings import RunSettings
from stepmesh.langgraph._shape import Shape, Writes
from stepmesh.v1 import foreign_pb2, thread_pb2

# How many questions a task is taken to ask at most.
_MOST_QUESTIONS = 1000


class LeftOut(Exception):
    """One thread cannot be imported. The text says why."""


class Unusable(Exception):
    """The source cannot be read at all. The text says why."""


@dataclass
class Task:
    """`node` is empty for a call of a @task, and `writes` is None unless it has finished."""

    id: str
    node: str = ""
    send: int | None = None
    writes: Writes | None = None
    interrupts: Sequence[Interrupt] = ()
    answers: Sequence[Any] = ()
    error: str | None = None

    @property
    def path(self) -> tuple[Any, ...]:
        """LangGraph's name for its place in its superstep."""
        return (PULL, self.node) if self.send is None else (keys.PUSH, self.send, False)

    @property
    def merge_order(self) -> tuple[int, str]:
        return (-1 if self.send is None else self.send), self.node


@dataclass
class Contents:
    """`values` are as in LangGraph's checkpoints, with the channels that start nodes, but each is whole."""

    values: dict[str, Any]
    tasks: list[Task] = field(default_factory=list)
    calls: list[Task] = field(default_factory=list)
    # These two are only for a graph that is not known.
    versions: dict[str, int] = field(default_factory=dict)
    seen: dict[str, dict[str, int]] = field(default_factory=dict)


class Saved(Protocol):
    """A checkpoint, which can be understood only with its graph."""

    ns: str
    id: str
    # Empty if it has none, or the source no longer has that one.
    parent_id: str
    created_at: datetime
    metadata: Mapping[str, Any]
    is_newest: bool
    # Those that the tasks after it have raised last.
    question_ids: set[str]

    def names(self) -> tuple[set[str], set[str]]:
        """The nodes and the keys of the state that its graph must have."""

    def has_tasks_of(self, graph: Any) -> bool:
        """Whether what has followed it is known to be the work of this graph."""

    def read(self, shape: Shape | None, settings: RunSettings, *, live: bool) -> Contents:
        """A `live` checkpoint is one that the thread may go on from, so nothing of it may be missing."""


class Thread(Protocol):
    # Changes whenever the thread does.
    fingerprint: bytes

    def info(self) -> thread_pb2.Thread:
        """Leaves out the status and the metadata unless the source knows them."""

    def settings(self) -> tuple[dict[str, Any], Any]:
        """The `configurable` and the context of its latest run, as far as they are known."""

    def namespaces(self) -> Iterable[str]: ...

    def newest(self, ns: str) -> Saved | None: ...

    def checkpoints(self) -> Iterator[Saved]:
        """Those of all its graphs, oldest first."""


class Source(Protocol):
    """For one thread of the process at a time. It never writes."""

    # Says which source it is, without any secret.
    name: str

    def count(self) -> int | None: ...

    def thread_ids(self) -> Iterator[str]: ...

    def thread(self, id: str) -> AbstractContextManager[Thread]: ...

    def items(self) -> Iterator[foreign_pb2.ForeignItem]: ...

    def close(self) -> None: ...


def task_ns(ns: str, task: Task) -> str:
    """LangGraph's namespace for a task of the graph in `ns`."""
    return "|".join(filter(None, (ns, f"{task.node}:{task.id}")))


def position_of(question_id: str, ns: str) -> int | None:
    """How many answers the task in `ns` had when it asked a question. Gives None if something inside it has asked."""
    return next((count for count in range(_MOST_QUESTIONS) if interrupt_id_at(ns, count) == question_id), None)
