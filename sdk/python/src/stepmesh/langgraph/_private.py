"""Every use of LangGraph's private names. No other module may have one, so this is all that a release can break.

It ends with stand-ins for what the older of the supported releases lack.
"""

import copy
import dataclasses
import functools
import inspect
import os
import sys
import traceback
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import langgraph.errors
import langgraph.types
import langgraph_sdk
from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tracers.event_stream import _AstreamEventsCallbackHandler as EventsHandler
from langgraph._internal import _config
from langgraph._internal import _constants as keys
from langgraph._internal._config import get_callback_manager_for_config, merge_configs, recast_checkpoint_ns
from langgraph._internal._constants import (
    CONF,
    CONFIG_KEY_RESUMING,
    CONFIG_KEY_TASK_ID,
    ERROR,
    INPUT,
    INTERRUPT,
    PREVIOUS,
    PULL,
    RESUME,
    TASKS,
)
from langgraph._internal._runnable import RunnableCallable, RunnableSeq, is_async_callable
from langgraph._internal._scratchpad import PregelScratchpad
from langgraph._internal._typing import MISSING
from langgraph.channels import BinaryOperatorAggregate
from langgraph.channels.binop import _get_overwrite as get_overwrite
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.serde.types import _DeltaSnapshot as DeltaSnapshot
from langgraph.config import get_config
from langgraph.func import _TaskFunction as TaskFunction
from langgraph.graph._branch import BranchSpec
from langgraph.graph.message import add_messages
from langgraph.pregel import Pregel, _algo, _messages
from langgraph.pregel._algo import LazyAtomicCounter, PregelTaskWrites, apply_writes, local_read, prepare_next_tasks
from langgraph.pregel._algo import _proc_input as proc_input
from langgraph.pregel._call import get_runnable_for_task, identifier
from langgraph.pregel._checkpoint import LATEST_VERSION, channels_from_checkpoint
from langgraph.pregel._io import map_command
from langgraph.pregel._loop import PregelLoop
from langgraph.pregel._messages import StreamMessagesHandler
from langgraph.pregel._read import PregelNode
from langgraph.pregel._retry import _arun_with_timeout as arun_with_timeout
from langgraph.pregel._retry import _resolve_timeout as resolve_timeout
from langgraph.pregel._retry import _should_retry_on as should_retry_on
from langgraph.pregel._retry import arun_with_retry, run_with_retry
from langgraph.pregel._tools import StreamToolCallHandler
from langgraph.pregel._utils import is_xxh3_128_hexdigest
from langgraph.pregel._write import ChannelWrite
from langgraph.pregel.main import _build_server_info as build_server_info
from langgraph.pregel.main import _coerce_context as coerce_context
from langgraph.pregel.main import _output as format_chunk
from langgraph.store.memory import _does_match as does_match
from langgraph.types import Interrupt
from langgraph_sdk.runtime import _ExecutionRuntime, _ReadRuntime
from pydantic import ValidationError
from xxhash import xxh3_128_hexdigest

from stepmesh import _execution

__all__ = [
    "CONF",
    "CONFIG_KEY_RESUMING",
    "CONFIG_KEY_TASK_ID",
    "ERROR",
    "INPUT",
    "INTERRUPT",
    "LATEST_VERSION",
    "MISSING",
    "PREVIOUS",
    "PULL",
    "RESUME",
    "TASKS",
    "BranchSpec",
    "ChannelWrite",
    "DeltaSnapshot",
    "EventsHandler",
    "LazyAtomicCounter",
    "PregelLoop",
    "PregelNode",
    "PregelScratchpad",
    "PregelTaskWrites",
    "RunnableCallable",
    "RunnableSeq",
    "StreamMessagesHandler",
    "StreamToolCallHandler",
    "TaskFunction",
    "apply_writes",
    "arun_with_retry",
    "arun_with_timeout",
    "build_server_info",
    "channels_from_checkpoint",
    "coerce_context",
    "does_match",
    "format_chunk",
    "get_callback_manager_for_config",
    "get_overwrite",
    "get_runnable_for_task",
    "identifier",
    "is_async_callable",
    "is_xxh3_128_hexdigest",
    "keys",
    "local_read",
    "map_command",
    "merge_configs",
    "prepare_next_tasks",
    "proc_input",
    "recast_checkpoint_ns",
    "resolve_timeout",
    "run_with_retry",
    "should_retry_on",
]

# The channel of a state that is a single value.
ROOT = "__root__"
# The key of `configurable` under which a task that a Send started can read the state.
CONFIG_KEY_READ_STATE = "__pregel_read_state"
# The modules and names of the reducers that are offered for a DeltaChannel of messages.
MESSAGES_DELTA_REDUCERS = [
    ("langgraph.pregel._messages", "_messages_delta_reducer"),
    ("deepagents._messages_reducer", "_messages_delta_reducer"),
]

Mapper = Callable[[Any], Any] | None


def output_mapper(graph: Pregel[Any, Any, Any, Any]) -> Mapper:
    """Returns what makes an instance of the graph's output schema from a dict, if that schema is a class."""
    return graph._output_mapper


def state_mapper(graph: Pregel[Any, Any, Any, Any]) -> Mapper:
    """Returns what makes an instance of the graph's state schema from a dict, if that schema is a class."""
    return graph._state_mapper


def writes_by(writer: ChannelWrite, returned: Any) -> list[tuple[str, Any]]:
    """Returns the writes that a node's writer makes of what the node returned."""
    writes: list[tuple[str, Any]] = []
    writer._write(returned, {CONF: {keys.CONFIG_KEY_SEND: writes.extend}})
    return writes


def call_id(checkpoint_id: str, step: int, caller_ns: str, caller_path: Any, name: str, index: int) -> str:
    """Returns the id that LangGraph's loop gives to a call of a @task, which is its caller's call at `index`."""
    checkpoint = uuid.UUID(checkpoint_id).bytes
    path = _algo.task_path_str(caller_path)
    return _algo._xxhash_str(checkpoint, f"{caller_ns}|{name}", str(step), name, keys.PUSH, path, str(index))


def migrate_checkpoint(graph: Pregel[Any, Any, Any, Any], checkpoint: Any) -> None:
    """Brings a checkpoint that an earlier release has stored up to date, in place."""
    graph._migrate_checkpoint(checkpoint)


def with_own_types(graph: Pregel[Any, Any, Any, Any], saver: Any) -> Any:
    """Under LANGGRAPH_STRICT_MSGPACK, returns a checkpointer that may also load the classes in a graph's schemas."""
    return graph._apply_checkpointer_allowlist(saver)


def skip_setup(saver: Any, *, has_task_path: bool) -> None:
    """Keeps a SqliteSaver from creating and altering tables, which it otherwise does before its first read."""
    saver.is_setup = True
    saver._has_task_path = has_task_path


def is_stored_elsewhere(value: Any) -> bool:
    """Whether a checkpoint's value only points to a transcript."""
    return type(value).__name__ == "_TranscriptRef"


def is_internal_key(key: str) -> bool:
    """Whether a key of `configurable` holds one of LangGraph's own hooks."""
    return key.startswith("__pregel")


def authenticator_of(auth: langgraph_sdk.Auth) -> Callable[..., Any] | None:
    return auth._authenticate_handler


def authorizer_of(auth: langgraph_sdk.Auth, resource: str, action: str) -> Callable[..., Any] | None:
    """Returns the most specific handler for an operation."""
    for key in ((resource, action), (resource, "*"), ("*", action)):
        if auth._handlers.get(key):
            return auth._handlers[key][-1]
    return auth._global_handlers[-1] if auth._global_handlers else None


def server_runtime(purpose: Any, user: Any, store: Any, context: Any) -> Any:
    """Returns the ServerRuntime of a factory. Only that of a run has a context."""
    if purpose == "threads.create_run":
        return _ExecutionRuntime(access_context=purpose, user=user, store=store, context=context)
    return _ReadRuntime(access_context=purpose, user=user, store=store)


def route_loopback_clients(transport: Callable[..., Any]) -> None:
    """Makes the clients that `get_client()` gives without a URL use a transport, and not LangGraph's own server."""
    os.environ["__LANGGRAPH_DEFER_LOOPBACK_TRANSPORT"] = "true"
    module: Any = sys.modules[langgraph_sdk.get_client.__module__]
    for earlier in module._registered_transports:
        earlier.handle_async_request = transport().handle_async_request
    module.get_asgi_transport = lambda: transport
    module._registered_transports = deque(maxlen=0)  # it would keep every client's transport


def pass_event(handler: EventsHandler, event: Any, kind: str) -> None:
    """Adds an event to a caller's `astream_events`. `kind` is what `include_types` goes by."""
    handler._send(event, kind)


def ancestors_in(handler: EventsHandler, run_id: uuid.UUID) -> list[str]:
    return handler._get_parent_ids(run_id)


class EventsRelay(EventsHandler):
    """Gives the events of `astream_events` to a function. Make it on an event loop.

    `around` are the runs that hold those it will see, outermost first.
    """

    run_inline = True

    def __init__(self, take: Callable[[Any], None], around: Sequence[uuid.UUID]) -> None:
        super().__init__()
        self._take = take
        self.parent_map.update(zip(around[1:], around, strict=False))

    def _send(self, event: Any, event_type: str) -> None:
        self._take(event)


class _NothingToStore:
    """A future that is done, on any thread or event loop."""

    def result(self) -> None:
        return None

    def __await__(self) -> Iterator[None]:
        return iter(())


# With "sync" durability, which a nested graph inherits, LangGraph waits for this attribute after each superstep.
# It sets it only in a graph that has a checkpointer, so one with checkpointer=False would raise AttributeError.
PregelLoop._put_checkpoint_fut = _NothingToStore()  # type: ignore[assignment]


def caller_of_checkpointer() -> tuple[Pregel[Any, Any, Any, Any], PregelLoop] | None:
    """Returns the graph whose loop is reading its first checkpoint on this stack, and that loop.

    A checkpointer is told of neither, and the mesh needs the graph's shape to show and to edit its checkpoints.
    """
    loop = None
    frame = inspect.currentframe()
    while frame:
        owner = frame.f_locals.get("self") if frame.f_code.co_name in _ENTRY_POINTS else None
        if isinstance(owner, PregelLoop):
            loop = owner
        elif isinstance(owner, Pregel):
            return (owner, loop) if loop else None
        frame = frame.f_back
    return None


def is_called_by_a_graph() -> bool:
    """Whether this stack is that of a graph which LangGraph itself is running, reading or editing."""
    frames = (frame for frame, _ in traceback.walk_stack(None))
    return any(frame.f_globals.get("__name__", "").startswith("langgraph.pregel.") for frame in frames)


_ENTRY_POINTS = ("__enter__", "__aenter__", "stream", "astream", "get_state", "aget_state")


class _WholeChannel(DeltaChannel[Any]):
    """A DeltaChannel whose checkpoint is its value. The mesh stores any value by what has changed."""

    __slots__ = ()

    def checkpoint(self) -> Any:
        return copy.copy(self.value) if self.is_available() else MISSING


def checkpoint_whole_values(loop: PregelLoop) -> None:
    """Has a loop that has not begun give its checkpointer every checkpoint, each with all its values."""
    specs = dict(loop.specs)
    for name, spec in specs.items():
        if isinstance(spec, DeltaChannel):
            specs[name] = _WholeChannel(spec.reducer, spec.typ, snapshot_frequency=sys.maxsize)
        elif is_transcript(spec):
            specs[name] = BinaryOperatorAggregate(list, add_messages)
    loop.specs = specs
    loop.durability = "sync"
    put: Any = loop._checkpointer_put_after_previous
    if "delta_write_futs" not in put.__code__.co_varnames:
        cls: Any = type(loop)
        loop.__class__ = _without_late_waits(cls)


@functools.cache
def _without_late_waits(cls: Any) -> Any:
    """Early releases of 1.2 may hold a checkpoint back for the writes to DeltaChannels that come after it.

    Those wait for the mesh to have that checkpoint, so neither would end. A whole value needs no such wait.
    """
    always_empty = property(lambda loop: [], lambda loop, futures: None)
    return type(cls.__name__, (cls,), {"_delta_write_futs": always_empty})


def keep_finished_tasks(loop: PregelLoop) -> None:
    """Early releases of 1.2 take each resume of a nested graph for a replay, and run its finished tasks again."""
    loop.is_replaying = False


def refused_question(error: BaseException) -> Interrupt | None:
    """Returns the question whose answer `interrupt` has refused with an error, if that is what the error is."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    asking = next((frame for frame in frames if frame.f_code is langgraph.types.interrupt.__code__), None)
    if asking is None or not isinstance(error, ValidationError):
        return None
    known = asking.f_locals
    id = interrupt_id_at(known["conf"][keys.CONFIG_KEY_CHECKPOINT_NS], known["idx"])
    return Interrupt(known["value"], id, response_schema=known["adapter"].json_schema())


def is_add_messages(operator: Any) -> bool:
    """Whether a reducer is `add_messages`, bare or with options."""
    if isinstance(operator, functools.partial):
        return operator.func is add_messages().func  # type: ignore[call-arg,union-attr]
    return operator is add_messages


def is_transcript(channel: Any) -> bool:
    """Whether a channel is a TranscriptChannel, which LangGraph 1.2 lacks."""
    return any(cls.__module__ == "langgraph.channels.transcript" for cls in type(channel).__mro__)


def response_schema_of(question: Interrupt) -> Any:
    """Early releases of 1.2 have none."""
    return getattr(question, "response_schema", None)


def _ensure_config(*configs: RunnableConfig | None) -> RunnableConfig:
    """Adds up the configs' entries, where early releases of 1.2 keep only those of the last config."""
    merged: Any = merge_configs(*configs)
    sums: Any = {key: merged[key] for key in (CONF, "metadata", "tags", "callbacks") if merged.get(key)}
    return _config.ensure_config(*configs, sums)


ensure_config = _config.ensure_config if hasattr(_config, "_merge_callbacks") else _ensure_config


class _NodeCancelledError(Exception):
    def __init__(self, node: str) -> None:
        super().__init__(f"Node {node!r} raised asyncio.CancelledError")


NodeCancelledError: type[Exception] = getattr(langgraph.errors, "NodeCancelledError", _NodeCancelledError)


def _ensure_message_ids(channels: Mapping[str, Any], writes: Sequence[tuple[str, Any]]) -> None:
    """Gives an id to each message object that is written to a channel of messages."""
    for key, written in writes:
        channel = channels.get(key)
        if not isinstance(channel, DeltaChannel) and not is_add_messages(getattr(channel, "operator", None)):
            continue
        overwrites, replacement = get_overwrite(written)
        value = replacement if overwrites else written
        for message in value if isinstance(value, list) else [value]:
            if isinstance(message, BaseMessage) and message.id is None:
                message.id = str(uuid.uuid4())


ensure_message_ids: Callable[[Any, Any], None] = getattr(_messages, "ensure_message_ids", _ensure_message_ids)
if "channels" not in inspect.signature(ensure_message_ids).parameters:
    # Some releases have another function under this name.
    ensure_message_ids = _ensure_message_ids


def interrupt_id_at(ns: str, answered: int) -> str:
    """Returns the id of the question that the task at `ns` asks once it has that many answers."""
    return xxh3_128_hexdigest((f"{ns}|{answered}" if answered else ns).encode())


class QuestionCounter:
    """A scratchpad's `interrupt_counter`, which `interrupt` calls first. It tells a function of each question.

    LangGraph's own hook for answers can give neither None nor an error that the code may catch and go on from.
    """

    def __init__(self, on_question: Callable[[int], None], on_nesting: Callable[[], None]) -> None:
        """`on_nesting` is called in a task whenever a task is prepared inside it."""
        self._on_question = on_question
        self._on_nesting = on_nesting
        self._count = LazyAtomicCounter()

    def __call__(self) -> int:
        position = self._count()
        self._on_question(position)
        return position

    def nested(self) -> "QuestionCounter":
        self._on_nesting()
        return QuestionCounter(self._on_question, self._on_nesting)


def _pass_on_question_counters() -> None:
    """Gives the tasks of a nested graph a QuestionCounter if the task around them has one."""
    new_scratchpad = _algo._scratchpad

    def inheriting(parent: PregelScratchpad | None, *args: Any, **kwargs: Any) -> PregelScratchpad:
        scratchpad = new_scratchpad(parent, *args, **kwargs)
        if parent is None or not isinstance(parent.interrupt_counter, QuestionCounter):
            return scratchpad
        return dataclasses.replace(scratchpad, interrupt_counter=parent.interrupt_counter.nested())

    _algo._scratchpad = inheriting  # type: ignore[assignment]


_pass_on_question_counters()


def _number_interrupts() -> None:
    """Gives each question in a task of the mesh an id of its own, since the mesh stores answers by id.

    Early releases of 1.2 give all of a task's questions one id. Graphs that run outside the mesh keep that.
    """
    from_ns = Interrupt.from_ns

    def numbered(value: Any, ns: str, **options: Any) -> Interrupt:
        question = from_ns(value, ns, **options)
        if _execution.current.get(None):
            scratchpad = get_config()[CONF][keys.CONFIG_KEY_SCRATCHPAD]
            question.id = interrupt_id_at(ns, len(scratchpad.resume))
        return question

    Interrupt.from_ns = staticmethod(numbered)  # type: ignore[method-assign]


if not hasattr(langgraph.types, "_interrupt_id"):
    _number_interrupts()
