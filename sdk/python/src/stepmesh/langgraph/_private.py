"""Every use of LangGraph's private names. No other module may have one, so this is all that a release can break."""

from collections.abc import Callable, Iterator
from typing import Any

from langgraph._internal import _constants as keys
from langgraph._internal._config import (
    ensure_config,
    get_callback_manager_for_config,
    merge_configs,
    recast_checkpoint_ns,
)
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
    ROOT,
    TASKS,
)
from langgraph._internal._runnable import RunnableCallable, RunnableSeq, is_async_callable
from langgraph._internal._scratchpad import PregelScratchpad
from langgraph._internal._typing import MISSING
from langgraph.channels.binop import _get_overwrite as get_overwrite
from langgraph.checkpoint.serde.types import _DeltaSnapshot as DeltaSnapshot
from langgraph.graph._branch import BranchSpec
from langgraph.pregel import Pregel
from langgraph.pregel._algo import LazyAtomicCounter, PregelTaskWrites, local_read
from langgraph.pregel._algo import _proc_input as proc_input
from langgraph.pregel._call import get_runnable_for_task, identifier
from langgraph.pregel._io import map_command
from langgraph.pregel._loop import PregelLoop
from langgraph.pregel._messages import StreamMessagesHandler, ensure_message_ids
from langgraph.pregel._messages import _is_add_messages as is_add_messages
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
from langgraph.types import _interrupt_id as interrupt_id_at

__all__ = [
    "BranchSpec",
    "CONF",
    "CONFIG_KEY_RESUMING",
    "CONFIG_KEY_TASK_ID",
    "ChannelWrite",
    "DeltaSnapshot",
    "ERROR",
    "INPUT",
    "INTERRUPT",
    "LazyAtomicCounter",
    "MISSING",
    "PREVIOUS",
    "PULL",
    "PregelNode",
    "PregelScratchpad",
    "PregelTaskWrites",
    "RESUME",
    "ROOT",
    "RunnableCallable",
    "RunnableSeq",
    "StreamMessagesHandler",
    "StreamToolCallHandler",
    "TASKS",
    "arun_with_retry",
    "arun_with_timeout",
    "build_server_info",
    "coerce_context",
    "does_match",
    "ensure_config",
    "ensure_message_ids",
    "format_chunk",
    "get_callback_manager_for_config",
    "get_overwrite",
    "get_runnable_for_task",
    "identifier",
    "interrupt_id_at",
    "is_add_messages",
    "is_async_callable",
    "is_xxh3_128_hexdigest",
    "keys",
    "local_read",
    "map_command",
    "merge_configs",
    "proc_input",
    "recast_checkpoint_ns",
    "resolve_timeout",
    "run_with_retry",
    "should_retry_on",
]

# The module and name of the reducer that LangGraph offers for a DeltaChannel of messages.
MESSAGES_DELTA_REDUCER = ("langgraph.pregel._messages", "_messages_delta_reducer")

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


def is_internal_key(key: str) -> bool:
    """Whether a key of `configurable` holds one of LangGraph's own hooks."""
    return key.startswith("__pregel")


class _NothingToStore:
    """A future that is done, on any thread or event loop."""

    def result(self) -> None:
        return None

    def __await__(self) -> Iterator[None]:
        return iter(())


# With "sync" durability, which a nested graph inherits, LangGraph waits for this attribute after each superstep.
# It sets it only in a graph that has a checkpointer, so one with checkpointer=False would raise AttributeError.
PregelLoop._put_checkpoint_fut = _NothingToStore()  # type: ignore[assignment]
