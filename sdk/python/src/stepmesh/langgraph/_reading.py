"""The mesh's states and events in LangGraph's own forms."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC
from typing import Any

from langchain_core.messages import convert_to_messages
from langchain_core.runnables import RunnableConfig
from langgraph.constants import END
from langgraph.pregel.debug import map_task_result_writes
from langgraph.pregel.protocol import StreamChunk
from langgraph.types import Interrupt, PregelTask, StateSnapshot

from stepmesh.errors import from_wire
from stepmesh.langgraph import _errors
from stepmesh.langgraph._memo import MessageMemo
from stepmesh.langgraph._node import RESPONSE_SCHEMA
from stepmesh.langgraph._private import CONF, INTERRUPT, PULL, ROOT
from stepmesh.langgraph._shape import GOTO, Shape
from stepmesh.langgraph._task_context import CHUNK, MODES
from stepmesh.v1 import graph_pb2
from stepmesh.v1 import thread_pb2 as pb

Keys = str | Sequence[str] | None

_DEBUG_TYPES = {
    pb.EVENT_KIND_TASK_STARTED: "task",
    pb.EVENT_KIND_TASK_ENDED: "task_result",
    pb.EVENT_KIND_CHECKPOINT: "checkpoint",
}
# Apart from the worker's, since a caller may keep and change what it is given.
_memo = MessageMemo()


def selected(values: dict[str, Any], keys: Keys) -> Any:
    if keys is None:
        return values
    return values.get(keys) if isinstance(keys, str) else {key: values[key] for key in keys if key in values}


class Reader:
    """Reads one thread. `thread` is its id as the caller gave it."""

    def __init__(self, root: Shape, thread: Any) -> None:
        self._root = root
        self._thread = thread
        self._codec = root.codec

    def state(self, shape: Shape, text: bytes) -> Any:
        """Decodes an object of channels. A graph with a single value gives that value."""
        values = shape.state(text, _memo, self._thread)
        if shape.is_workflow:
            return values.get(shape.channels[END].name)
        return values.get(ROOT) if ROOT in shape.channels and len(shape.channels) == 1 else values

    def output(self, shape: Shape, text: bytes) -> Any:
        if not shape.spec.output.bare:
            return self.state(shape, text)
        name = shape.spec.output.channels[0]
        return shape.state(b'{"%s":%s}' % (name.encode(), text or b"null"), _memo, self._thread).get(name)

    def interrupts(self, asked: Iterable[graph_pb2.Interrupt]) -> tuple[Interrupt, ...]:
        found = []
        for one in asked:
            schema = self._codec.decode(one.answer_schema)
            schema = schema.get(RESPONSE_SCHEMA, schema) if isinstance(schema, dict) else None
            found.append(Interrupt(self._codec.decode(one.value), one.id, response_schema=schema))
        return tuple(found)

    def config(self, ns: str, id: str = "") -> RunnableConfig:
        return {CONF: {"thread_id": self._thread, "checkpoint_ns": ns} | ({"checkpoint_id": id} if id else {})}

    def _result(self, shape: Shape, writes: Any) -> Any:
        """Gives a task's writes as one dict, as LangGraph does outside `updates`."""
        updates = writes if isinstance(writes, list) else [writes or {}]
        return map_task_result_writes([write for update in updates for write in update.items()])

    def snapshot(self, state: pb.State, metadata: dict[str, Any]) -> StateSnapshot:
        ns = state.checkpoint.ns
        shape = self._root.at(ns.split("|"))
        tasks = tuple(self._task(shape, task, metadata) for task in state.tasks)
        return StateSnapshot(
            values=self.state(shape, state.values),
            next=tuple(state.next),
            config=self.config(ns, state.checkpoint.id),
            metadata=metadata | {"source": state.source, "step": state.step, "parents": {}},  # type: ignore[arg-type]
            created_at=state.created_at.ToDatetime(UTC).isoformat(),
            parent_config=self.config(state.parent.ns, state.parent.id) if state.HasField("parent") else None,
            tasks=tasks,
            interrupts=tuple(interrupt for task in tasks for interrupt in task.interrupts),
        )

    def _task(self, shape: Shape, task: pb.TaskState, metadata: dict[str, Any]) -> PregelTask:
        inner: Any = self.config(task.checkpoint_ns) if task.checkpoint_ns else None
        if task.HasField("state"):
            inner = self.snapshot(task.state, metadata)
        writes = _as_written(shape, task.node, self._codec.decode(task.result))
        result = self._result(shape, writes) if task.result else None
        if result is not None and shape.spec.output.bare:
            result = result.get(shape.spec.output.channels[0])
        error = _errors.native(from_wire(task.error)) if task.HasField("error") else None
        return PregelTask(task.id, task.node, (PULL, task.node), error, self.interrupts(task.interrupts), inner, result)

    def chunks(self, event: pb.Event, modes: set[str], keys: Keys) -> Iterator[StreamChunk]:
        """`keys` narrows what the top graph shows."""
        ns = tuple(event.path)
        mode = MODES.get(event.mode, "")
        shape = self._root.at(ns)
        keys = None if ns else keys
        if event.kind in _DEBUG_TYPES:
            payload = self._debug_payload(shape, event)
            if mode in modes:
                yield ns, mode, payload
            if "debug" in modes:
                time = event.time.ToDatetime(UTC).isoformat()
                yield (
                    ns,
                    "debug",
                    {"step": event.step, "timestamp": time, "type": _DEBUG_TYPES[event.kind], "payload": payload},
                )
        elif event.kind == pb.EVENT_KIND_INTERRUPT:
            values = self._values(shape, event, keys) if mode == "values" else None
            yield (
                ns,
                mode,
                (values if isinstance(values, dict) else {}) | {INTERRUPT: self.interrupts(event.interrupts)},
            )
        elif event.kind != pb.EVENT_KIND_DATA:
            return
        elif event.data.startswith(b'{"%s":' % CHUNK.encode()):
            chunk = self._codec.decode(event.data)
            yield ns, chunk[CHUNK], chunk["data"]
        elif mode == "values":
            yield ns, mode, self._values(shape, event, keys)
        elif mode == "updates":
            marks = {"__metadata__": {"cached": True}} if event.cached else {}
            writes = _as_written(shape, event.node, self._codec.decode(event.data))
            yield ns, mode, {event.node: self._update(shape, writes, keys)} | marks
        elif mode == "messages":
            message, metadata = self._codec.decode(event.data)
            yield ns, mode, (convert_to_messages([message])[0], metadata)
        else:
            yield ns, mode, self._codec.decode(event.data)

    def _values(self, shape: Shape, event: pb.Event, keys: Keys) -> Any:
        values = self.output(shape, event.data)
        return values if shape.spec.output.bare else selected(values, keys)

    def _update(self, shape: Shape, writes: Any, keys: Keys) -> Any:
        if keys is None or writes is None or shape.spec.output.bare:
            return writes
        wanted = {keys} if isinstance(keys, str) else set(keys)
        updates = writes if isinstance(writes, list) else [writes]
        kept = [selected(update, keys) for update in updates if wanted & update.keys()]
        return kept if len(kept) > 1 else next(iter(kept), None)

    def _debug_payload(self, shape: Shape, event: pb.Event) -> dict[str, Any]:
        data: dict[str, Any] = self._codec.decode(event.data)
        if event.kind == pb.EVENT_KIND_TASK_STARTED:
            return data | {"input": _with_messages(shape, data["input"]), "triggers": (GOTO + event.node,)}
        if event.kind == pb.EVENT_KIND_TASK_ENDED:
            writes = _as_written(shape, event.node, data["result"])
            result = {END: writes} if shape.spec.output.bare else self._result(shape, writes)
            error = _errors.native(from_wire(event.error)) if event.HasField("error") else None
            asked = [
                {"value": i.value, "id": i.id, "response_schema": i.response_schema}
                for i in self.interrupts(event.interrupts)
            ]
            return data | {"error": error, "result": {} if error or asked else result, "interrupts": asked}
        ns = "|".join(event.path)
        return {
            "config": self.config(ns, data["id"]),
            "parent_config": self.config(ns, data["parent_id"]) if data["parent_id"] else None,
            "values": _with_messages(shape, data["values"]),
            "metadata": {"source": data["source"], "step": data["step"], "parents": {}},
            "next": data["next"],
            "tasks": [{"id": "", "name": name, "interrupts": (), "state": None} for name in data["next"]],
        }


def _as_written(shape: Shape, node: str, writes: Any) -> Any:
    """A subgraph writes its state, in which LangGraph has no plain messages."""
    return _with_messages(shape.children[node], writes) if node in shape.children else writes


def _with_messages(shape: Shape, values: Any) -> Any:
    if isinstance(values, dict):
        for name, channel in shape.wired.items():
            if channel.holds_messages and name in values:
                values[name] = channel.messages(values[name])
    return values
