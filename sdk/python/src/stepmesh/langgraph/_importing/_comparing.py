"""Compares the history that the mesh has stored with the source's. It keeps only hashes of either."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from stepmesh import _json
from stepmesh.langgraph._importing._source import LeftOut
from stepmesh.v1 import foreign_pb2, graph_pb2, thread_pb2


class _Summary(NamedTuple):
    """Of one checkpoint. `parent` and `around` are ids: the source's in what is expected, and the mesh's otherwise."""

    values: bytes
    tasks: bytes
    metadata: bytes
    parent: str
    around: str


def _hash(value: Any) -> bytes:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).digest()


def _questions(asked: Iterable[graph_pb2.Interrupt]) -> list[Any]:
    return [(one.id, _json.decode(one.value), _json.decode(one.answer_schema)) for one in asked]


def _tasks(tasks: Iterable[tuple[Any, ...]]) -> bytes:
    return _hash(sorted(_hash(task).hex() for task in tasks))


def _expected_task(task: foreign_pb2.ForeignTask, shown: dict[str, bytes]) -> tuple[Any, ...]:
    has_finished = task.HasField("update")
    writes = [(write.channel, _json.decode(write.value)) for write in task.update.writes if write.channel in shown]
    return (
        task.node,
        task.send if task.HasField("send") else None,
        writes if has_finished else None,
        _questions(task.interrupts),
        _questions(() if has_finished else task.interrupts),
        task.HasField("error") and not has_finished,
    )


def _stored_task(task: thread_pb2.TaskState) -> tuple[Any, ...]:
    result = _json.decode(task.result) or []
    writes = [write for update in (result if isinstance(result, list) else [result]) for write in update.items()]
    return (
        task.node,
        task.send if task.HasField("send") else None,
        writes if task.result else None,
        _questions(question.interrupt for question in task.questions),
        _questions(task.interrupts),
        task.HasField("error"),
    )


class Comparison:
    def __init__(self) -> None:
        self._expected: dict[str, _Summary] = {}
        self._stored: dict[str, _Summary] = {}
        # The source's ids, by the mesh's.
        self._aliases = {"": ""}

    def expect(self, described: foreign_pb2.ForeignCheckpoint, spec: graph_pb2.GraphSpec, around: str) -> None:
        """Takes a checkpoint with all its values. `around` is the id of the checkpoint that its caller follows."""
        contents = described.contents
        shown = {c.name: c.initial for c in spec.channels if not c.hidden and c.lifetime != graph_pb2.LIFETIME_RUN}
        texts = shown | {write.channel: write.value for write in contents.values if write.channel in shown}
        self._expected[contents.alias] = _Summary(
            values=_hash({name: json.loads(text) for name, text in texts.items() if text}),
            tasks=_tasks(_expected_task(task, shown) for task in described.tasks if task.node),
            metadata=_hash([contents.step, contents.source, _json.decode(described.metadata)]),
            parent=contents.parent_id,
            around=around,
        )

    def add_stored(self, states: Sequence[thread_pb2.State]) -> None:
        for state in states:
            self._aliases[state.checkpoint.id] = state.alias
            self._stored[state.alias] = _Summary(
                values=_hash(json.loads(state.values)),
                tasks=_tasks(map(_stored_task, state.tasks)),
                metadata=_hash([state.step, state.source, _json.decode(state.metadata)]),
                parent=state.parent.id,
                around=state.around[-1].id if state.around else "",
            )

    def check(self) -> None:
        """Raises LeftOut at the first difference."""
        if len(self._stored) != len(self._expected):
            raise LeftOut(f"the mesh shows {len(self._stored)} of its {len(self._expected)} checkpoints")
        for id, expected in self._expected.items():
            stored = self._stored.get(id)
            if stored is None:
                raise LeftOut(f"the mesh does not show its checkpoint {id}")
            stored = stored._replace(parent=self._aliases.get(stored.parent, "?"))
            stored = stored._replace(around=self._aliases.get(stored.around, "?"))
            if differing := [name for name, one, other in zip(_Summary._fields, expected, stored) if one != other]:
                raise LeftOut(
                    f"the mesh shows its checkpoint {id} with other {' and '.join(differing)} than the source"
                )
