"""A checkpointer's tuples as an import's checkpoints."""

import contextlib
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from langgraph.channels import BaseChannel, Topic, UntrackedValue
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.base import BaseCheckpointSaver, Checkpoint, CheckpointTuple, copy_checkpoint
from langgraph.constants import START

from stepmesh.langgraph._importing._source import Contents, LeftOut, Task
from stepmesh.langgraph._private import (
    CONF,
    ERROR,
    INPUT,
    INTERRUPT,
    MISSING,
    RESUME,
    TASKS,
    PregelTaskWrites,
    apply_writes,
    channels_from_checkpoint,
    is_stored_elsewhere,
    is_transcript,
    keys,
    migrate_checkpoint,
    prepare_next_tasks,
)
from stepmesh.langgraph._settings import RunSettings
from stepmesh.langgraph._shape import GOTO, Shape

_HANDED_OVER = getattr(keys, "ERROR_SOURCE_NODE", ERROR)
# Checkpoints of an earlier format made their tasks' ids in another way.
_OLDEST_RESUMABLE = 2

Channels = Mapping[str, BaseChannel[Any, Any, Any]]


class SavedTuple:
    def __init__(self, saver: BaseCheckpointSaver[Any], saved: CheckpointTuple, parent_id: str, *, is_newest: bool):
        self._saver = saver
        self._saved = saved
        self._writes = saved.pending_writes or []
        self.ns: str = saved.config[CONF]["checkpoint_ns"]
        self.id: str = saved.config[CONF]["checkpoint_id"]
        self.parent_id = parent_id
        self.created_at = datetime.fromisoformat(saved.checkpoint["ts"])
        self.metadata: Mapping[str, Any] = saved.metadata
        self.is_newest = is_newest
        self.question_ids = {question.id for task in self._written_tasks().values() for question in task.interrupts}

    def names(self) -> tuple[set[str], set[str]]:
        checkpoint = self._saved.checkpoint
        channels = checkpoint["channel_versions"].keys()
        nodes = {name.removeprefix(GOTO) for name in channels if name.startswith(GOTO)}
        # A @task is listed there too, with nothing seen.
        nodes |= {name for name, seen in checkpoint["versions_seen"].items() if seen} - {INPUT, INTERRUPT, START}
        return nodes, {name for name in channels if ":" not in name and not name.startswith("__")} - nodes

    def has_tasks_of(self, graph: Any) -> bool:
        written = {task_id for task_id, _, _ in self._writes}
        with contextlib.suppress(Exception):  # the channels of the wrong graph may refuse the values in any way
            return any(task.id in written for task in self._open(graph)[1])
        return False

    def read(self, shape: Shape | None, settings: RunSettings, *, live: bool) -> Contents:
        written = self._written_tasks()
        if shape is None:
            return self._of_unknown_graph(list(written.values()), live=live)
        values, plan = self._open(shape.graph)
        for position, task in enumerate(plan):
            if found := written.pop(task.id, None):
                found.node = task.node
                found.send = task.send
                plan[position] = found
        contents = Contents(values, plan, list(written.values()))
        if live:
            self._check_resumable(shape, contents)
        return contents

    def _written_tasks(self) -> dict[str, Task]:
        """A task has finished if it has any write but these."""
        tasks: dict[str, Task] = {}
        outputs: dict[str, list[tuple[str, Any]]] = {}
        for task_id, key, value in self._writes:
            task = tasks.setdefault(task_id, Task(task_id))
            if key == INTERRUPT:
                task.interrupts = value if isinstance(value, list | tuple) else [value]
            elif key == RESUME:
                task.answers = value if isinstance(value, list) else [value]
            elif key == ERROR:
                task.error = value if isinstance(value, str) else repr(value)
            elif key != _HANDED_OVER:
                outputs.setdefault(task_id, []).append((key, value))
                task.writes = outputs[task_id]
        tasks.pop(keys.NULL_TASK_ID, None)
        return tasks

    def _open(self, graph: Any) -> tuple[dict[str, Any], list[Task]]:
        """Gives the values and the tasks that LangGraph's loop would go on with."""
        checkpoint: Any = dict(self._saved.checkpoint) | copy_checkpoint(self._saved.checkpoint)
        migrate_checkpoint(graph, checkpoint)
        config = self._saved.config
        channels, managed = channels_from_checkpoint(graph.channels, checkpoint, saver=self._saver, config=config)
        if commanded := [(key, value) for task_id, key, value in self._writes if task_id == keys.NULL_TASK_ID]:
            command = PregelTaskWrites((), INPUT, commanded, [])
            apply_writes(checkpoint, channels, [command], self._saver.get_next_version, graph.trigger_to_nodes)
        step = self.metadata.get("step", -1) + 1
        planned = prepare_next_tasks(
            checkpoint, [], graph.nodes, channels, managed, config, step, step + 2, for_execution=False
        )
        sent = {id: task.path[1] for id, task in planned.items() if task.path[0] == keys.PUSH}
        tasks = [Task(id, task.name, sent.get(id)) for id, task in planned.items()]  # type: ignore[arg-type]
        return _whole_values(checkpoint, channels), tasks

    def _check_resumable(self, shape: Shape, contents: Contents) -> None:
        stored = self._saved.checkpoint["channel_values"]
        due = {name.removeprefix(GOTO) for name in stored if name.startswith(GOTO)}
        due |= {send.node for send in contents.values.get(TASKS, ())}
        if missing := sorted(due - shape.graph.nodes.keys()):
            raise LeftOut(f"it has stopped before node {missing[0]!r}, which its graph no longer has")
        asks = [task for task in (*contents.tasks, *contents.calls) if task.interrupts and task.writes is None]
        if asks and not any(task.node for task in asks):
            raise LeftOut("its open question is from a task that its graph, as it is now, does not have")
        if _HANDED_OVER != ERROR and any(key == _HANDED_OVER for _, key, _ in self._writes):
            raise LeftOut("it has stopped inside an error handler; let it go on at its source first")
        if self._saved.checkpoint["v"] < _OLDEST_RESUMABLE and asks:
            raise LeftOut("it was paused by a release of LangGraph from 2024; answer it at its source first")

    def _of_unknown_graph(self, tasks: list[Task], *, live: bool) -> Contents:
        """Only the graph's own reducers can rebuild what is stored in parts."""
        checkpoint = self._saved.checkpoint
        stored = checkpoint["channel_values"]
        values = {name: value for name, value in stored.items() if not is_stored_elsewhere(value)}
        if live and (len(values) < len(stored) or self.metadata.get("counters_since_delta_snapshot")):
            raise LeftOut(
                f"the graph in {self.ns!r} stores a value in parts, and the project builds that graph only during a run"
            )
        # A database's versions are texts, and a worker's are numbers. Only their order matters.
        maps = [checkpoint["channel_versions"], *checkpoint["versions_seen"].values()]
        ranks = {version: rank for rank, version in enumerate(sorted({v for m in maps for v in m.values()}), 1)}
        versions, *seen = ({name: ranks[version] for name, version in m.items()} for m in maps)
        return Contents(values, calls=tasks, versions=versions, seen=dict(zip(checkpoint["versions_seen"], seen)))


def _whole_values(checkpoint: Checkpoint, channels: Channels) -> dict[str, Any]:
    values = {}
    for name, channel in channels.items():
        is_empty = isinstance(channel, Topic | UntrackedValue) and not channel.is_available()
        if name not in checkpoint["channel_versions"] or is_empty:
            continue
        value = channel.get() if isinstance(channel, DeltaChannel) or is_transcript(channel) else channel.checkpoint()
        if value is not MISSING:
            values[name] = value
    return values
