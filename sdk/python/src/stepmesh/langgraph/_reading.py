"""The mesh's states and events in LangGraph's own forms."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC
from types import SimpleNamespace
from typing import Any

from langchain_core.messages import convert_to_messages
from langchain_core.runnables import RunnableConfig
from langgraph.constants import END, START
from langgraph.pregel.debug import map_debug_tasks, map_task_result_writes
from langgraph.pregel.protocol import StreamChunk
from langgraph.types import Interrupt, PregelTask, StateSnapshot

from stepmesh.errors import from_wire
from stepmesh.langgraph import _errors, _invoked, _nesting, _questions
from stepmesh.langgraph._memo import MessageMemo
from stepmesh.langgraph._private import CONF, INTERRUPT, MISSING, PULL, ROOT, keys
from stepmesh.langgraph._shape import Shape
from stepmesh.langgraph._task_context import CHUNK, MODES
from stepmesh.v1 import error_pb2, graph_pb2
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
    """Reads one thread. `thread` is its id as the caller gave it, and `call` is the config of a run."""

    def __init__(self, root: Shape, thread: Any, call: RunnableConfig | None = None) -> None:
        self._call = call or {}
        self._root = root
        self._thread = thread
        self._codec = root.codec
        self._invoked: dict[str, Shape | None] = {}

    def state(self, shape: Shape, text: bytes) -> Any:
        """Decodes an object of channels. A graph with a single value gives that value."""
        return self._shown(shape, shape.state(text, _memo, self._thread))

    def _shown(self, shape: Shape, values: dict[str, Any]) -> Any:
        if shape.is_workflow:
            return values.get(shape.channels[END].name)
        return values.get(ROOT) if ROOT in shape.channels and len(shape.channels) == 1 else values

    def output(self, shape: Shape, text: bytes) -> Any:
        if not shape.spec.output.bare:
            return self.state(shape, text)
        name = shape.spec.output.channels[0]
        return shape.state(b'{"%s":%s}' % (name.encode(), text or b"null"), _memo, self._thread).get(name)

    def interrupts(self, asked: Iterable[graph_pb2.Interrupt]) -> tuple[Interrupt, ...]:
        return tuple(_questions.decoded(self._codec, question) for question in asked)

    def config(self, ns: str, id: str = "", parents: dict[str, str] | None = None) -> RunnableConfig:
        conf: dict[str, Any] = {"thread_id": self._thread, "checkpoint_ns": ns}
        if id:
            conf["checkpoint_id"] = id
        if parents:
            conf["checkpoint_map"] = parents | {ns: id}
        return {CONF: conf}

    def shape_of(self, state: pb.State) -> Shape | None:
        """Gives None if this process lacks the graph that has saved a checkpoint."""
        if not state.HasField("invoked"):
            return self._root.at(state.checkpoint.ns.split("|"))
        if state.version not in self._invoked:
            self._invoked[state.version] = _invoked.find(self._root, state.version)
        return self._invoked[state.version]

    def _values_of(self, shape: Shape | None, state: pb.State, *, live: bool) -> Any:
        if shape is None:
            return self._codec.decode(state.values)
        values = shape.state(state.values, _memo, self._thread)
        if live and state.HasField("invoked"):
            values |= self._reduced_here(shape, state)
        return self._shown(shape, values)

    def _reduced_here(self, shape: Shape, state: pb.State) -> dict[str, Any]:
        """Gives the values that an invoked graph's own reducers make of its finished tasks' writes.

        The mesh has merged the other writes. No worker runs these reducers for it until the whole superstep has ended.
        """
        writes: dict[str, list[Any]] = {}
        for task in state.tasks:
            result = self._codec.decode(task.result) or []
            for update in result if isinstance(result, list) else [result]:
                for name, value in update.items():
                    if name in shape.wired and shape.wired[name].spec.reducer == graph_pb2.REDUCER_WORKER:
                        writes.setdefault(name, []).append(value)
        stored = self._codec.decode(state.values) if writes else {}
        reduced = {}
        for name, written in writes.items():
            channel = shape.wired[name].load(stored.get(name, MISSING))
            channel.update(written)
            if channel.is_available():
                reduced[name] = channel.get()
        return reduced

    def _result(self, writes: Any) -> Any:
        """Gives a task's writes as one dict, as LangGraph does outside `updates`."""
        updates = writes if isinstance(writes, list) else [writes or {}]
        return map_task_result_writes([write for update in updates for write in update.items()])

    def snapshot(self, state: pb.State, metadata: dict[str, Any], *, live: bool) -> StateSnapshot:
        """A snapshot that is not `live` is a record of its superstep, with the questions that have been answered."""
        ns = state.checkpoint.ns
        shape = self.shape_of(state) if ns else self._root
        ordered = sorted(state.tasks, key=lambda task: not task.HasField("send"))
        tasks = tuple(self._task(shape, ns, task, metadata, live=live) for task in ordered)
        parents = {ref.ns: ref.id for ref in state.around}
        return StateSnapshot(
            values=self._values_of(shape, state, live=live),
            next=tuple(task.node for task in ordered if not (live and task.result)),
            config=self.config(ns, state.checkpoint.id, parents),
            metadata=metadata | {"source": state.source, "step": state.step, "parents": parents},  # type: ignore[arg-type]
            created_at=state.created_at.ToDatetime(UTC).isoformat(),
            parent_config=self.config(state.parent.ns, state.parent.id, parents) if state.HasField("parent") else None,
            tasks=tasks,
            interrupts=tuple(interrupt for task in tasks for interrupt in task.interrupts),
        )

    def _inner_config(self, graph: Any, ns: str, node: str, task_id: str, stored_ns: str = "") -> RunnableConfig | None:
        """Where the graph of a task is, if it has run one or its node is seen to hold one."""
        if _nesting.held_by(graph, node) is not None and (not stored_ns or ":" not in stored_ns):
            return self.config("|".join(filter(None, (ns, f"{node}:{task_id}"))))
        return self.config(stored_ns) if stored_ns else None

    def _task(
        self, shape: Shape | None, ns: str, task: pb.TaskState, metadata: dict[str, Any], *, live: bool
    ) -> PregelTask:
        inner: Any = self._inner_config(shape and shape.graph, ns, task.node, task.id, task.checkpoint_ns)
        if task.HasField("state"):
            inner = self.snapshot(task.state, metadata, live=True)
        result = None
        if task.result:
            writes = self._codec.decode(task.result)
            result = self._result(_as_written(shape, task.node, writes) if shape else writes)
        if result is not None and shape and shape.spec.output.bare:
            result = result.get(shape.spec.output.channels[0])
        error = None if live else _past_failure(task)
        if task.HasField("error"):
            error = task.error
        asked = [question.interrupt for question in task.questions if question.latest] or task.interrupts
        return PregelTask(
            id=task.id,
            name=task.node,
            path=(keys.PUSH, task.send, False) if task.HasField("send") else (PULL, task.node),
            error=None if error is None else _errors.as_text(error),  # type: ignore[arg-type]
            interrupts=() if live and task.result else self.interrupts(asked),
            state=inner,
            result=result,
        )

    def chunks(self, event: pb.Event, modes: set[str], keys: Keys) -> Iterator[StreamChunk]:
        """`keys` narrows what the top graph shows."""
        ns = tuple(event.path)
        mode = MODES.get(event.mode, "")
        shape = self._root.at(ns)
        keys = None if ns else keys
        if event.kind == pb.EVENT_KIND_CHECKPOINT and not self._root.graph.checkpointer:
            return
        if any(question.HasField("refusal") for question in event.interrupts):
            return  # the caller gets an error instead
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
            return self._start_payload(shape, event, data)
        if event.kind == pb.EVENT_KIND_TASK_ENDED:
            writes = _as_written(shape, event.node, data["result"])
            result = {END: writes} if shape.spec.output.bare else self._result(writes)
            error = _errors.native(from_wire(event.error)) if event.HasField("error") else None
            asked = [
                {"value": i.value, "id": i.id, "response_schema": i.response_schema}
                for i in self.interrupts(event.interrupts)
            ]
            return data | {"error": error, "result": {} if error or asked else result, "interrupts": asked}
        return self._checkpoint_payload(shape, event, data)

    def _start_payload(self, shape: Shape, event: pb.Event, data: dict[str, Any]) -> dict[str, Any]:
        node = shape.graph.nodes.get(event.node)
        input = _with_messages(shape, data["input"])
        if shape.is_workflow and not event.has_arg:
            input = input.get(shape.channels[START].name)
        task: Any = SimpleNamespace(
            id=data["id"],
            name=data["name"],
            input=input,
            triggers=(keys.PUSH,) if event.has_arg or not node else tuple(sorted(node.triggers)),
            config={
                "metadata": {**self._call.get("metadata", {}), **(getattr(node, "metadata", None) or {})},
                "tags": [*self._call.get("tags", ()), *(getattr(node, "tags", None) or ())],
            },
        )
        return dict(next(map_debug_tasks([task]), data))

    def _checkpoint_payload(self, shape: Shape, event: pb.Event, data: dict[str, Any]) -> dict[str, Any]:
        ns = "|".join(event.path)
        graph = _nesting.graph_at(self._root.graph, ns)
        parents = {ref["ns"]: ref["id"] for ref in data.get("around", ())}
        tasks = sorted(data["tasks"], key=lambda task: "send" not in task)
        values = _with_messages(shape, data["values"])
        if graph is not None and isinstance(graph.stream_channels_asis, str):
            values = next(iter(values.values()), None)
        return {
            "config": self.config(ns, data["id"], parents),
            "parent_config": self.config(ns, data["parent_id"], parents) if data["parent_id"] else None,
            "values": values,
            "metadata": {"source": data["source"], "step": data["step"], "parents": parents},
            "next": [task["name"] for task in tasks],
            "tasks": [
                {
                    "id": task["id"],
                    "name": task["name"],
                    "interrupts": tuple(map(_shown_question, task.get("interrupts", ()))),
                    "state": self._inner_config(graph, ns, task["name"], task["id"]),
                }
                for task in tasks
            ],
        }


def _past_failure(task: pb.TaskState) -> error_pb2.Error | None:
    """Gives the latest error that failed a run, after which another run took the task up again."""
    cut_short = (error_pb2.ERROR_CODE_WORKER_LOST, error_pb2.ERROR_CODE_CANCELLED)
    failures = [
        attempt.error
        for attempt, following in itertools.pairwise(task.attempts)
        if attempt.HasField("error") and attempt.error.code not in cut_short and following.number == 1
    ]
    return failures[-1] if failures else None


def _shown_question(asked: dict[str, Any]) -> dict[str, Any]:
    return {
        "id": asked["id"],
        "value": asked["value"],
        "response_schema": _questions.schema_in(asked.get("answer_schema")),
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
