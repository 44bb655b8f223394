"""The mesh's checkpoints as a checkpointer's tuples, for a program that reads its checkpointer."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import Checkpoint, CheckpointTuple, PendingWrite
from langgraph.types import PregelTask, StateSnapshot

from stepmesh import _plans
from stepmesh._connection import Connection
from stepmesh._plans import Feed, Output
from stepmesh.langgraph._private import CONF, ERROR, INTERRUPT, LATEST_VERSION, ROOT
from stepmesh.langgraph._shape import Shape
from stepmesh.langgraph._thread_ids import ThreadIds
from stepmesh.langgraph._thread_view import ThreadView


class MeshCheckpoints(NamedTuple):
    """Those of one deployed graph."""

    shape: Shape
    connection: Connection
    thread_ids: ThreadIds


def _by_channel(values: Any) -> dict[str, Any]:
    return values if isinstance(values, dict) else {ROOT: values}


def _writes(task: PregelTask) -> list[PendingWrite]:
    if task.result is not None:
        return [(task.id, key, value) for key, value in _by_channel(task.result).items()]
    if task.error:
        return [(task.id, ERROR, task.error)]
    return [(task.id, INTERRUPT, list(task.interrupts))] if task.interrupts else []


def _as_tuple(snapshot: StateSnapshot) -> CheckpointTuple:
    """The mesh has no versions of channels, and no channels that start nodes."""
    checkpoint = Checkpoint(
        v=LATEST_VERSION,
        id=snapshot.config[CONF]["checkpoint_id"],
        ts=snapshot.created_at or "",
        channel_values=_by_channel(snapshot.values),
        channel_versions={},
        versions_seen={},
        updated_channels=None,
    )
    writes = [write for task in snapshot.tasks for write in _writes(task)]
    return CheckpointTuple(snapshot.config, checkpoint, snapshot.metadata or {}, snapshot.parent_config, writes)


def listed(
    graphs: Sequence[MeshCheckpoints],
    config: RunnableConfig | None,
    *,
    filter: dict[str, Any] | None = None,
    before: RunnableConfig | None = None,
    limit: int | None = None,
) -> Feed[CheckpointTuple]:
    """A checkpointer's `list`, for the graphs that share it. Any of them finds a thread that `config` names."""
    left = limit

    def give(snapshot: StateSnapshot) -> Feed[CheckpointTuple]:
        nonlocal left
        left = None if left is None else left - 1
        yield Output(_as_tuple(snapshot))

    for graph in graphs[-1:] if config else graphs:
        threads = [] if config else (yield from graph.thread_ids.listed())
        configs: list[RunnableConfig] = [config] if config else [{CONF: {"thread_id": id}} for id in threads]
        for thread in configs:
            yield from _plans.each(ThreadView(*graph, thread).history(filter, before, left), give)
