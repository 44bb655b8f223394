"""What a node and its @task calls share: the config, the answers, the stream and the journal."""

import functools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from langchain_core.callbacks import BaseCallbackManager, CallbackManager
from langchain_core.runnables import RunnableConfig
from langgraph.channels import BaseChannel
from langgraph.config import get_config
from langgraph.pregel.protocol import StreamChunk, StreamProtocol
from langgraph.runtime import DEFAULT_RUNTIME, ExecutionInfo, RunControl, Runtime

from stepmesh import _tracing
from stepmesh._job import Job
from stepmesh.errors import PermanentError
from stepmesh.langgraph import _stages, _tool_limits, _usage, _user
from stepmesh.langgraph._asking import GraphExecution
from stepmesh.langgraph._cache import MeshCache
from stepmesh.langgraph._callers import Caller, callers
from stepmesh.langgraph._memo import MessageMemo
from stepmesh.langgraph._private import (
    MISSING,
    LazyAtomicCounter,
    PregelScratchpad,
    QuestionCounter,
    StreamMessagesHandler,
    StreamToolCallHandler,
    build_server_info,
    coerce_context,
    ensure_config,
    get_callback_manager_for_config,
    keys,
)
from stepmesh.langgraph._saver import MeshSaver
from stepmesh.langgraph._settings import RunSettings
from stepmesh.langgraph._shape import Shape
from stepmesh.langgraph._store import MeshStore
from stepmesh.langgraph._tree import Tree
from stepmesh.v1 import graph_pb2
from stepmesh.v1 import worker_pb2 as pb

# Marks an event that is in LangGraph's own form, since the coordinator did not make it.
CHUNK = "$chunk"
MODES = {number: name.removeprefix("STREAM_MODE_").lower() for name, number in graph_pb2.StreamMode.items()}
_WIRE_MODES: dict[str, Any] = {name: number for number, name in MODES.items()} | {"tools": graph_pb2.STREAM_MODE_CUSTOM}
_CARRIERS = {"tools": ["custom"], "debug": ["debug", "tasks", "checkpoints"]}

_NAMESPACE_KEYS = ("langgraph_checkpoint_ns", "checkpoint_ns")

_memo = MessageMemo()


def carriers_of(modes: Iterable[str]) -> set[str]:
    """The mesh's modes from which LangGraph's are made."""
    return {carrier for mode in modes for carrier in _CARRIERS.get(mode, [mode])}


class Channels(Mapping[str, BaseChannel[Any, Any, Any]]):
    """A task's state, each channel decoded when it is first read."""

    def __init__(self, shape: Shape, job: Job) -> None:
        self._shape = shape
        self._job = job
        self._loaded: dict[str, BaseChannel[Any, Any, Any]] = {}

    def __getitem__(self, key: str) -> BaseChannel[Any, Any, Any]:
        if key not in self._loaded:
            channel = self._shape.channels[key]
            value = MISSING
            if text := self._job.values.get(channel.name):
                value, _ = self._shape.read(
                    channel, text.decode(), start=0, memo=_memo, thread=self._job.task.ref.thread_key
                )
            self._loaded[key] = channel.load(value)
        return self._loaded[key]

    def __contains__(self, key: object) -> bool:
        return key in self._shape.channels

    def __iter__(self) -> Iterator[str]:
        return iter(self._shape.channels)

    def __len__(self) -> int:
        return len(self._shape.channels)


class _Control(RunControl):
    """Stops nested graphs at a superstep's end when the run or the worker drains, or the task is cancelled."""

    def __init__(self, job: Job, run: RunControl) -> None:
        super().__init__()
        self._job = job
        self._run = run

    def request_drain(self, reason: str = "shutdown") -> None:
        self._run.request_drain(reason)

    @property
    def drain_reason(self) -> str | None:
        is_leaving = self._job.draining.is_set() or self._job.cancelled
        return self._run.drain_reason or ("shutdown" if is_leaving else None)

    @property
    def drain_requested(self) -> bool:
        return self.drain_reason is not None


class TaskContext:
    def __init__(self, shape: Shape, job: Job, root: Shape) -> None:
        """`shape` is `root` or one of its subgraphs, or a graph that a task of those has invoked."""
        self.shape = shape
        self.job = job
        self.saver = MeshSaver(job, root)
        self.cache = None if shape.graph.cache is None else MeshCache(job.ask, shape.codec, root.name)
        self._own_store = root.own_store
        self.codec = shape.codec
        task = job.task
        self.task = task
        self._given = RunSettings.of(task, self.codec)
        self.settings = self._given.options
        _user.current.set(self._given.user)
        _usage.report_from_here()
        if task.limited_tools:
            _tool_limits.install()
        self.graph_ns = tuple(task.checkpoint_ns.split("|")) if task.checkpoint_ns else ()
        # The ids of questions are made from this, and must outlast a migration that renames the node.
        self.ns = "|".join((*self.graph_ns, f"{task.former_node or task.node}:{task.ref.task_id}"))
        if task.former_ns:  # they must outlast an import too
            self.saver.note_former_ns(task.former_ns, self.ns)
            self.ns = task.former_ns
            self.graph_ns = tuple(self.ns.split("|")[:-1])
        self.channels = Channels(shape, job)
        self.tree = Tree(job, self.codec, self.settings)
        self.modes: set[Any] = {MODES.get(mode) for mode in task.stream_modes} - {"events"}
        asked = self.settings.get("stream_modes", ())
        # A continuation may have an earlier run's config, and modes of its own.
        if self.modes and self.modes == carriers_of(asked):
            self.modes = set(asked)
        self._last_metadata: tuple[Mapping[str, Any] | None, bytes] = (None, b"")
        self.local_caller = callers.get(self.settings.get("caller", ""))
        job.loop = self.local_caller.loop if self.local_caller else None
        # Whether the run is to pause after this superstep.
        self.control = (self.local_caller and self.local_caller.control) or RunControl()

    def scratchpad(self, execution: GraphExecution) -> PregelScratchpad:
        return PregelScratchpad(
            step=self.task.step,
            stop=self.task.stop,
            call_counter=LazyAtomicCounter(),
            interrupt_counter=QuestionCounter(execution.on_question, execution.note_turn),
            resume=[],
            get_null_resume=execution.spare_answer,
            subgraph_counter=LazyAtomicCounter(),
        )

    def emit(self, chunk: StreamChunk) -> None:
        ns, mode, data = chunk
        # The coordinator tells of each checkpoint itself, once it has stored it.
        is_checkpoint = mode == "checkpoints" or (mode == "debug" and data["type"] == "checkpoint")
        if mode not in self.modes or self.job.cancelled or is_checkpoint:
            return
        what = f"an event of the {mode} stream"
        if mode == "messages":
            text = b"[%b,%b]" % (self.codec.encode(data[0], what), self._encode_metadata(data[1], what))
        elif mode != "custom":
            shown = _without_live_values(self._with_mesh_id(mode, data), self.codec.accepts)
            text = self.codec.encode({CHUNK: mode, "data": shown}, what)
        elif isinstance(data, dict) and CHUNK in data:
            text = self.codec.encode({CHUNK: mode, "data": data}, what)
        else:
            text = self.codec.encode(data, what)
        path = ns[len(self.graph_ns) :] if self.task.stream_subgraphs else ()
        self.job.emit(_WIRE_MODES[mode], text, tuple(map(self.saver.with_mesh_ids, path)))

    def _with_mesh_id(self, mode: str, data: Any) -> Any:
        if mode == "debug":
            return data | {"payload": self._with_mesh_id("tasks", data["payload"])}
        return data | {"id": self.saver.with_mesh_ids(data["id"])} if mode == "tasks" else data

    def _encode_metadata(self, metadata: Mapping[str, Any], what: str) -> bytes:
        """LangGraph gives the same object with each token of a message, so it is encoded once."""
        last, text = self._last_metadata
        if metadata is not last:
            kept = {key: value for key, value in metadata.items() if self.codec.accepts(value)}
            for key in kept.keys() & _NAMESPACE_KEYS:
                kept[key] = self.saver.with_mesh_ids(kept[key])
            text = self.codec.encode(kept, what)
            self._last_metadata = (metadata, text)
        return text

    def _write_custom(self, value: Any) -> None:
        if "custom" in self.modes:
            ns = get_config()[keys.CONF][keys.CONFIG_KEY_CHECKPOINT_NS]
            self.emit((tuple(ns.split("|")[:-1]), "custom", value))

    def _caller(self) -> Caller:
        caller = self.local_caller
        if not caller and (lent := self.settings.get("lent")):
            raise PermanentError(f"{lent[0]}, so only the calling process can run this graph's tasks")
        return caller or Caller()

    def _callbacks(self, caller: Caller, config: RunnableConfig) -> BaseCallbackManager | None:
        handlers: list[Any] = []
        if "messages" in self.modes:
            handlers.append(StreamMessagesHandler(self.emit, self.task.stream_subgraphs, parent_ns=self.graph_ns))
        if "tools" in self.modes:
            handlers.append(StreamToolCallHandler(self.emit, self.task.stream_subgraphs, parent_ns=self.graph_ns))
        if _tracing.AVAILABLE and self.task.traceparent:
            from stepmesh.langgraph._spans import Spans

            handlers.append(Spans())
        manager: BaseCallbackManager
        if caller.manager:
            manager = caller.manager.get_child()
        elif isinstance(config["callbacks"], BaseCallbackManager):
            manager = CallbackManager.configure(config["callbacks"])  # a copy, since the graph's own is shared
        elif handlers or config["callbacks"] or self.tree.is_wanted():
            manager = get_callback_manager_for_config({keys.CONF: config[keys.CONF], "callbacks": config["callbacks"]})
        else:
            return None
        manager.add_tags([f"graph:step:{self.task.step}"], inherit=False)
        manager.add_metadata(_stages.INTEGRATION | manager.inheritable_metadata)
        # Clients expect a token's event before its chunk in the mode `messages`.
        self.tree.attach(manager, caller, self._heads[:-1])
        for handler in handlers:
            manager.add_handler(handler)
        return manager

    def _config_over(self, *own: RunnableConfig) -> RunnableConfig:
        thread = {} if self.task.temporary else {"thread_id": self.task.thread_id}
        limit: RunnableConfig = {"recursion_limit": self.task.recursion_limit}
        return ensure_config(*own, {keys.CONF: thread}, self._given.config(), limit)

    @functools.cached_property
    def _inherited(self) -> RunnableConfig:
        """The config of the run, over those of the graphs that hold the node."""
        shape: Shape | None = self.shape
        own: list[RunnableConfig] = []
        while shape:
            own = [*own, shape.graph.config]
            shape = shape.parent
        return self._config_over(*own)

    @functools.cached_property
    def _heads(self) -> list[_stages.Head]:
        root = self.shape.root
        config = self._inherited if self.shape is root else self._config_over(root.graph.config)
        return _stages.heads(root, self.task, self.ns, config)

    def config(self) -> RunnableConfig:
        """The node's config, without the hooks that belong to one runnable."""
        task = self.task
        root = self.shape.root.graph
        caller = self._caller()
        config = self._inherited
        conf = config[keys.CONF] | caller.configurable
        schema = root.context_schema
        if caller.context is None:
            context = self._given.fitted_context(schema)
        else:
            context = coerce_context(schema, caller.context)
        previous = self.channels[keys.PREVIOUS] if self.shape.is_workflow else None
        conf[keys.CONFIG_KEY_RUNTIME] = Runtime(
            context=context,
            store=MeshStore(self.job.ask, self.codec) if self._own_store is None else self._own_store,
            stream_writer=self._write_custom,
            previous=previous.get() if previous and previous.is_available() else None,
            execution_info=ExecutionInfo(
                checkpoint_id=task.checkpoint_id,
                checkpoint_ns=self.ns,
                task_id=task.idempotency_key or self.ns.rpartition(":")[2],
                thread_id=conf.get("thread_id"),
                run_id=self.settings.get("run_id", task.run_id),
                node_attempt=task.attempt,
                node_first_attempt_time=task.first_attempt_at.ToNanoseconds() / 1e9,
            ),
            server_info=build_server_info(config | {keys.CONF: conf}, DEFAULT_RUNTIME),
            control=_Control(self.job, self.control),
        )
        if task.kind == pb.TASK_KIND_NODE:
            conf[keys.CONFIG_KEY_CHECKPOINTER] = self.saver
            conf[keys.CONFIG_KEY_DURABILITY] = "sync"
        if task.stream_subgraphs and self.modes:
            conf[keys.CONFIG_KEY_STREAM] = StreamProtocol(self.emit, self.modes)
        conf[keys.CONFIG_KEY_CHECKPOINT_MAP] = {task.checkpoint_ns: task.checkpoint_id}
        conf[keys.CONFIG_KEY_CHECKPOINT_ID] = None
        own: RunnableConfig = {
            keys.CONF: conf,
            "metadata": dict(self._heads[-1].metadata),
            "tags": list(self._heads[-1].tags),
            "run_name": task.node,
            "callbacks": self._callbacks(caller, config),
        }
        merged = config | own
        if not merged["tags"]:
            del merged["tags"]
        return merged


def _without_live_values(data: Any, accepts: Any) -> Any:
    """Puts its repr in the place of what is only there to be looked at, such as an exception."""
    if accepts(data):
        return data
    if type(data) is dict:
        return {key: _without_live_values(value, accepts) for key, value in data.items()}
    return [_without_live_values(item, accepts) for item in data] if type(data) is list else repr(data)
