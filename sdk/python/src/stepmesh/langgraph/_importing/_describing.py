"""A thread's checkpoints, as the coordinator takes them."""

import contextlib
import hashlib
import re
from collections.abc import Iterator
from typing import Any

from langgraph.constants import START
from langgraph.errors import InvalidUpdateError

from stepmesh import _json
from stepmesh.errors import EncodingError
from stepmesh.langgraph import _questions
from stepmesh.langgraph._calls import result_alias
from stepmesh.langgraph._channels import Channel
from stepmesh.langgraph._checkpoints import Described, Opaque, deferred_in
from stepmesh.langgraph._codec import Codec
from stepmesh.langgraph._importing._comparing import Comparison
from stepmesh.langgraph._importing._graphs import Roots
from stepmesh.langgraph._importing._places import Place, Places
from stepmesh.langgraph._importing._source import Contents, Saved, Task, Thread, position_of, task_ns
from stepmesh.langgraph._private import MISSING, TASKS, keys, writes_by
from stepmesh.langgraph._shape import GOTO, Shape, Writes
from stepmesh.v1 import error_pb2, foreign_pb2, graph_pb2, thread_pb2
from stepmesh.v1.invoked_pb2 import InvokedCheckpoint

_BATCH_BYTES = 1 << 20
# LangGraph may save an empty checkpoint before a graph's first, only to hang writes on. Nested, the mesh hides those.
_BLANK_STEP = -2
_EDITS = ("update", "fork")
# The mesh shows these keys of a checkpoint's metadata by itself, or has no use for them.
_OWN_METADATA = ("source", "step", "parents", "thread_id", "counters_since_delta_snapshot")


class Description:
    """Gives one thread's checkpoints once. Then `status` is known, and `comparison` knows what to expect."""

    def __init__(self, thread: Thread, roots: Roots) -> None:
        self._thread = thread
        self._roots = roots
        self._places = Places(roots, thread)
        self._batch = foreign_pb2.ForeignCheckpoints()
        self._graphs: dict[bytes | Shape, int] = {}
        # By namespace: the id of the last checkpoint, and a hash of each of its values.
        self._last: dict[str, tuple[str, dict[str, bytes]]] = {}
        self.comparison = Comparison()
        self.status = thread_pb2.THREAD_STATUS_IDLE
        # Counts the checkpoints of nested graphs that no task leads to.
        self.unreachable = 0

    def batches(self) -> Iterator[foreign_pb2.ForeignCheckpoints]:
        if root := self._roots.latest:
            self._position(root.shape, root.shape.spec, root.factory)  # the coordinator counts on it to be the first
        size = 0
        blanks = set()
        for saved in self._thread.checkpoints():
            if saved.ns and saved.metadata.get("step") == _BLANK_STEP:
                blanks.add(saved.id)
                continue
            if saved.parent_id in blanks:
                saved.parent_id = ""
            place = self._places.of(saved)
            if place is None:
                self.unreachable += 1
                continue
            self._batch.checkpoints.append(self._describe(saved, place))
            size += self._batch.checkpoints[-1].ByteSize()
            if size >= _BATCH_BYTES:
                yield self._batch
                self._batch = foreign_pb2.ForeignCheckpoints()
                size = 0
        yield self._batch

    def _position(self, key: bytes | Shape, spec: graph_pb2.GraphSpec, factory: graph_pb2.GraphSpec | None) -> int:
        if key not in self._graphs:
            self._graphs[key] = len(self._graphs)
            self._batch.graphs.add(spec=spec, factory=factory)
        return self._graphs[key]

    def _describe(self, saved: Saved, place: Place) -> foreign_pb2.ForeignCheckpoint:
        live = saved.is_newest and place.is_live
        contents = saved.read(place.shape, place.root.settings, live=live)
        for task in contents.tasks if live else ():
            if task.interrupts and task.writes is None:
                self._drop_void_questions(task, task_ns(saved.ns, task))
        self._places.note(saved, place, contents.tasks, live=live)
        codec = place.root.shape.codec
        metadata = {key: value for key, value in saved.metadata.items() if key not in _OWN_METADATA}
        described = foreign_pb2.ForeignCheckpoint(
            metadata=codec.encode(metadata, "a checkpoint's metadata") if metadata else b"",
            caller=place.caller[1].id if place.caller else "",
            suffix=place.suffix,
            lasting_ns=place.lasting_ns,
        )
        described.created_at.FromDatetime(saved.created_at)
        spec = self._add_contents(described, saved, place, contents)
        _Tasks(described, saved, place, live=live).add(contents)
        self.comparison.expect(described, spec, around=place.caller[0].id if place.caller else "")
        self._leave_out_unchanged(saved, described.contents)
        if live and not saved.ns:
            self.status = _status(contents.tasks)
        return described

    def _drop_void_questions(self, task: Task, ns: str) -> None:
        """An edit of a nested graph voids its questions, but LangGraph goes on listing them for the tasks around it."""
        inside = [name for name in self._thread.namespaces() if f"{name}|".startswith(f"{ns}|")]
        heads = [head for head in map(self._thread.newest, inside) if head]
        edited = [head.ns for head in heads if head.metadata.get("source") in _EDITS and not head.question_ids]
        if not edited:
            return
        beside = [head for head in heads if not any(_are_nested(head.ns, name) for name in edited)]
        open = {id for head in beside for id in head.question_ids}
        task.interrupts = [one for one in task.interrupts if one.id in open or position_of(one.id, ns) is not None]

    def _add_contents(
        self, to: foreign_pb2.ForeignCheckpoint, saved: Saved, place: Place, contents: Contents
    ) -> graph_pb2.GraphSpec:
        if place.shape:
            spec = place.shape.spec
            to.contents.CopyFrom(_contents_of(place.shape, contents))
        else:
            opaque = Opaque(place.root.shape, sorted(saved.names()[1]))
            spec = opaque.spec
            stored: Any = {
                "channel_values": contents.values,
                "channel_versions": contents.versions,
                "versions_seen": contents.seen,
            }
            to.contents.CopyFrom(opaque.encode(stored, ()))
        if place.is_invoked:
            to.graph = self._position(place.shape or spec.SerializeToString(), spec, None)
        elif not saved.ns:
            to.graph = self._position(place.root.shape, spec, place.root.factory)
        to.contents.alias = saved.id
        to.contents.parent_id = saved.parent_id
        to.contents.step = saved.metadata.get("step", -1)
        to.contents.source = saved.metadata.get("source", "update")
        return spec

    def _leave_out_unchanged(self, saved: Saved, contents: InvokedCheckpoint) -> None:
        hashes = {write.channel: hashlib.sha256(write.value).digest() for write in contents.values}
        last_id, last_hashes = self._last.get(saved.ns, ("", {}))
        self._last[saved.ns] = saved.id, hashes
        if last_id != saved.parent_id:
            return
        for position in reversed(range(len(contents.values))):
            name = contents.values[position].channel
            if last_hashes.get(name) == hashes[name]:
                contents.unchanged.append(name)
                del contents.values[position]


def _are_nested(one: str, other: str) -> bool:
    return f"{one}|".startswith(f"{other}|") or f"{other}|".startswith(f"{one}|")


def _status(tasks: list[Task]) -> thread_pb2.ThreadStatus:
    if any(task.error and task.writes is None for task in tasks):
        return thread_pb2.THREAD_STATUS_FAILED
    return thread_pb2.THREAD_STATUS_PAUSED if tasks else thread_pb2.THREAD_STATUS_IDLE


def _contents_of(shape: Shape, contents: Contents) -> InvokedCheckpoint:
    """A channel that starts a node may keep its value after the node has run, so the tasks decide what is due."""
    values = dict(contents.values)
    given = MISSING if shape.is_workflow else values.pop(START, MISSING)
    stored: Any = {"channel_values": values}
    encoded = Described(shape).encode(stored, ())
    named = {task.node for task in contents.tasks if task.send is None}
    encoded.next[:] = [node for node in encoded.next if node in named]
    running = {task.node for task in contents.tasks}
    for progress in encoded.joins:
        is_due = progress.released or progress.join.target not in deferred_in(shape)
        if is_due and set(progress.seen) == set(progress.join.sources) and progress.join.target not in named:
            # LangGraph saves a checkpoint in the background, by when the next superstep may have added to a join.
            progress.seen[:] = set(progress.seen) - running if running & set(progress.seen) else ()
    if START in named:
        encoded.has_input = True
        with contextlib.suppress(InvalidUpdateError):  # the source's run has failed on it too
            encoded.input.extend(_writes(shape, writes_by(shape.graph.nodes[START].writers[0], given)))
    return encoded


def _writes(shape: Shape, writes: Writes) -> list[graph_pb2.Write]:
    known = [(shape.channels[key], value) for key, value in writes if key in shape.channels]
    return [
        graph_pb2.Write(channel=channel.name, value=_write(shape.codec, channel, value)) for channel, value in known
    ]


def _write(codec: Codec, channel: Channel, value: Any) -> bytes:
    try:
        return channel.encode(channel.identified(value) if channel.holds_messages else value)
    except (ValueError, KeyError, NotImplementedError, EncodingError):
        # History also has the writes that a reducer has refused.
        return codec.encode(value, f"the write to {channel.name!r}")


class _Tasks:
    """Adds the tasks that follow a checkpoint to its description."""

    def __init__(self, to: foreign_pb2.ForeignCheckpoint, saved: Saved, place: Place, *, live: bool) -> None:
        self._to = to
        self._saved = saved
        self._place = place
        self._codec = place.root.shape.codec
        self._live = live

    def add(self, contents: Contents) -> None:
        calls = contents.calls if self._live else []
        for call in calls:
            self._add_call(call)
        if shape := self._place.shape:
            # It is not known which task has made which call.
            shared = [] if self._place.is_invoked else [answer for call in calls for answer in self._answers(call)]
            for task in contents.tasks:
                self._add_planned(shape, task, shared, has_calls=bool(calls))
            if self._live and not self._place.is_invoked:
                self._add_preview(shape, contents)

    def _answers(self, task: Task) -> list[graph_pb2.Answer]:
        if task.writes is not None or not self._live:
            return []
        return [
            graph_pb2.Answer(
                interrupt_id=_questions.imported_answer_id(task.id, position),
                value=self._codec.encode(answer, "an answer"),
            )
            for position, answer in enumerate(task.answers)
        ]

    def _notes(self, writes: Writes) -> bytes:
        """These are the writes that a worker gives back to LangGraph's loop as they are."""
        return self._codec.encode([list(write) for write in writes], "a write of a nested graph") if writes else b""

    def _add_call(self, call: Task) -> None:
        if self._place.is_invoked:
            self._to.tasks.add(alias=call.id, notes=self._notes(call.writes or ()), answers=self._answers(call))
            return
        result = dict(call.writes or ()).get(keys.RETURN, MISSING)
        if result is not MISSING:
            notes = self._codec.encode(result, "the result of a @task")
            self._to.tasks.add(alias=result_alias(call.id, retries=0), notes=notes)

    def _add_planned(self, shape: Shape, task: Task, shared: list[graph_pb2.Answer], *, has_calls: bool) -> None:
        described = self._to.tasks.add(alias=task.id, node=task.node, send=task.send, answers=self._answers(task))
        # A question of a nested @task reaches the task around it twice.
        for question in {question.id: question for question in task.interrupts}.values():
            described.interrupts.append(_questions.encoded(self._codec, question))
        if task.error:
            name = re.match(r"\w*", task.error)
            described.error.CopyFrom(error_pb2.Error(message=_json.mended(task.error), type=name[0] if name else ""))
        if task.writes is not None:
            self._add_result(described, shape, task.writes)
            return
        # A checkpoint that an edit has made must not seem to have run.
        is_fresh_edit = self._to.contents.source in _EDITS and not (task.interrupts or task.error)
        if self._live and not self._place.is_invoked and (has_calls or not is_fresh_edit):
            described.ns = task_ns(self._saved.ns, task)
            described.answers.extend(shared)

    def _add_result(self, to: foreign_pb2.ForeignTask, shape: Shape, writes: Writes) -> None:
        to.update.writes.extend(self._to.contents.input if to.node == START else _writes(shape, writes))
        to.update.SetInParent()
        if not self._live:
            return
        shape.add_targets(to.update, writes)
        if self._place.is_invoked:
            held = (TASKS, *shape.channels)
            rest = [(key, value) for key, value in writes if key not in held and not key.startswith(GOTO)]
            to.notes = self._notes(rest or [(keys.NO_WRITES, None)])

    def _add_preview(self, shape: Shape, contents: Contents) -> None:
        """It comes last, since a reducer may change its arguments."""
        written: dict[str, list[Any]] = {}
        for task in sorted(contents.tasks, key=lambda task: task.merge_order):
            for key, value in task.writes or ():
                if key in shape.channels and shape.channels[key].spec.reducer == graph_pb2.REDUCER_WORKER:
                    written.setdefault(key, []).append(value)
        for key, values in written.items():
            channel = shape.channels[key]
            reduced = channel.load(contents.values.get(key, MISSING))
            with contextlib.suppress(Exception):  # the state then shows the value as it was, and a run says why
                reduced.update(values)
                self._to.preview.add(channel=channel.name, value=channel.stored(reduced))
