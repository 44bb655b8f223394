"""One walk of an invoked graph, as its checkpointer reports it to the mesh."""

import threading
import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from langgraph.channels import BaseChannel
from langgraph.checkpoint.base import Checkpoint, CheckpointMetadata, CheckpointTuple, PendingWrite

from stepmesh import _plans, _quoting
from stepmesh._job import Job
from stepmesh.errors import StepmeshError, from_wire
from stepmesh.langgraph import _errors, _invoked, _questions
from stepmesh.langgraph._checkpoints import Described, Form, Opaque
from stepmesh.langgraph._private import (
    CONF,
    ERROR,
    INTERRUPT,
    MISSING,
    RESUME,
    PregelLoop,
    keys,
    prepare_next_tasks,
    refused_question,
)
from stepmesh.langgraph._shape import Shape, Writes
from stepmesh.v1 import invoked_pb2 as pb
from stepmesh.v1.worker_pb2 import Reply, Request


def listed(job: Job, ns: str = "", checkpoint: str = "") -> Iterator[pb.InvokedTask]:
    """The tasks that have been put after a checkpoint, or by default the functions that the job's task has called."""
    query = pb.InvokedTaskQuery(checkpoint_ns=ns, checkpoint_id=checkpoint)
    while True:
        page = _plans.run(job.ask(Request(list_tasks=query))).tasks
        yield from page.tasks
        if not page.more:
            return
        query.after = page.tasks[-1].id


def segment(name: str) -> str:
    """A name as the mesh has it in a namespace."""
    return name.replace("|", "_").replace(":", "_")


@dataclass
class Step:
    """A checkpoint that the mesh has stored."""

    id: str
    # By LangGraph's ids, and by its paths.
    plan: dict[str, pb.InvokedTask]
    paths: dict[tuple[Any, ...], pb.InvokedTask]
    # Its channels' values, for the next checkpoint to quote.
    texts: dict[str, bytes] = field(default_factory=dict)


class Walk:
    """Its methods block, on any thread. LangGraph reports checkpoints in order, and writes at any time."""

    def __init__(self, job: Job, root: Shape, graph: Any, loop: PregelLoop, found: Callable[[Step], None]) -> None:
        """`found` is told of each checkpoint that the mesh has."""
        self._job = job
        self._root = root
        self.graph = graph
        self._found = found
        self._specs = loop.specs
        self._config = {CONF: {keys.CONFIG_KEY_CHECKPOINT_NS: loop.config[CONF][keys.CONFIG_KEY_CHECKPOINT_NS]}}
        # A loop holds the graph's whole state, which is not needed once it has ended.
        self.loop = weakref.ref(loop)
        self.invocation = pb.Invocation()
        shape = _invoked.shape_of(root, graph)
        self._form: Form = Described(shape) if shape else self._opaque()
        self._has_sent_spec = False
        self._changed = threading.Condition()
        self._steps: dict[str, Step] = {}
        self._failure: BaseException | None = None
        # Counts, by checkpoint, the writes that LangGraph has reported and that have not been sent.
        self._unsent: Counter[str] = Counter()

    def _opaque(self) -> Opaque:
        return Opaque(self._root, [name for name in self.graph.channels if name in self.graph.stream_channels_list])

    @property
    def ns(self) -> str:
        return self.invocation.lasting_ns or self.invocation.ns

    def fail(self, error: BaseException) -> None:
        """Says that no further checkpoint will be stored."""
        with self._changed:
            self._failure = self._failure or error
            self._changed.notify_all()

    def step(self, alias: str) -> Step:
        """Waits until the mesh has a checkpoint."""
        with self._changed:
            self._changed.wait_for(lambda: alias in self._steps or self._failure)
            if alias not in self._steps and self._failure:
                raise self._failure
            return self._steps[alias]

    def _keep(self, checkpoint: Checkpoint, number: int, stored: pb.InvokedCheckpoint, texts: dict[str, bytes]) -> Step:
        by_place = {task.send if task.HasField("send") else task.node: task for task in stored.plan}
        step = Step(stored.id, {}, {}, texts if stored.plan or isinstance(self._form, Opaque) else {})
        for id, task in self._tasks_after(checkpoint, number).items() if stored.plan else ():
            if planned := by_place.get(task.path[1]):
                step.plan[id] = planned
                step.paths[tuple(task.path[:2])] = planned
        self._found(step)
        with self._changed:
            self._steps[checkpoint["id"]] = step
            self._changed.notify_all()
        return step

    def _tasks_after(self, checkpoint: Checkpoint, number: int) -> dict[str, Any]:
        values = checkpoint["channel_values"]
        channels = {}
        managed = {}
        for name, spec in self._specs.items():
            if isinstance(spec, BaseChannel):
                channels[name] = spec.from_checkpoint(values.get(name, MISSING))
            else:
                managed[name] = spec
        config: Any = self._config
        nodes = self.graph.nodes
        return prepare_next_tasks(
            checkpoint, [], nodes, channels, managed, config, number + 1, number + 2, for_execution=False
        )

    def newest(self) -> tuple[CheckpointTuple, bool] | None:
        """Returns the graph's newest checkpoint, and whether it belongs to this very invocation."""
        reply = _plans.run(self._job.ask(Request(get_checkpoint=self.invocation)))
        if not reply.HasField("checkpoint"):
            return None
        stored = reply.checkpoint
        if stored.notes:
            self._form = self._opaque()
        checkpoint = self._form.decode(stored)
        texts = {value.channel: value.value for value in stored.values}
        self._keep(checkpoint, stored.step, stored, texts).texts = texts
        may_have_writes = stored.resumed and (stored.plan or stored.notes)
        pending = (
            [w for task in listed(self._job, self.ns, stored.id) for w in self._joined(task)] if may_have_writes else []
        )
        metadata: Any = {"source": stored.source, "step": stored.step, "parents": {}}
        located: Any = {CONF: {"checkpoint_id": checkpoint["id"]}}
        return CheckpointTuple(located, checkpoint, metadata, None, pending), stored.resumed

    def _joined(self, task: pb.InvokedTask) -> list[PendingWrite]:
        writes = [*self._form.join(task.update), *(self._root.codec.decode(task.notes) or ())]
        return [(task.alias, key, value) for key, value in writes]

    def adopt(self, saved: CheckpointTuple) -> None:
        """Stores a checkpoint that was kept elsewhere, with its writes."""
        self.put(None, saved.checkpoint, saved.metadata, ())
        by_task: dict[str, list[tuple[str, Any]]] = {}
        for task_id, key, value in saved.pending_writes or ():
            by_task.setdefault(task_id, []).append((key, value))
        for task_id, writes in by_task.items():
            self.expect_writes(saved.checkpoint["id"])
            self.put_writes(saved.checkpoint["id"], task_id, [write for write in writes if write[0] != INTERRUPT])

    def put(
        self, parent: str | None, checkpoint: Checkpoint, metadata: CheckpointMetadata, changed: Iterable[str]
    ) -> None:
        with self._changed:
            # History has a task's result only if the mesh gets it before the checkpoint that it has led to.
            self._changed.wait_for(lambda: not self._unsent[parent or ""] or self._failure)
        try:
            self._put(self._steps.get(parent or ""), checkpoint, metadata, set(changed))
        except BaseException as error:
            self.fail(error)
            raise

    def _put(
        self, parent: Step | None, checkpoint: Checkpoint, metadata: CheckpointMetadata, changed: set[str]
    ) -> None:
        earlier = parent.texts if parent else {}
        sent = self._form.encode(checkpoint, earlier.keys() - map(self._form.name_of, changed))
        texts = {name: earlier[name] for name in sent.unchanged} | {value.channel: value.value for value in sent.values}
        _quoting.shorten([*sent.values, *sent.input], sent.sends, earlier if parent else self._job.values)
        sent.invocation.CopyFrom(self.invocation)
        sent.parent_id = parent.id if parent else ""
        sent.alias = checkpoint["id"]
        sent.step = metadata["step"]
        sent.source = metadata["source"]
        if not self._has_sent_spec:
            sent.spec.CopyFrom(self._form.spec)
        try:
            stored = _plans.run(self._job.ask(Request(put_checkpoint=sent))).checkpoint
        except StepmeshError as error:
            if error.code != "invalid_graph" or isinstance(self._form, Opaque):
                raise
            # LangGraph allows some things that a spec does not, such as certain names.
            self._form = self._opaque()
            self._put(None, checkpoint, metadata, changed)
            return
        self._has_sent_spec = True
        if parent:
            parent.texts = {}
        self._keep(checkpoint, sent.step, stored, texts)

    def expect_writes(self, alias: str) -> None:
        """Must come before each `put_writes`. It does not block."""
        with self._changed:
            self._unsent[alias] += 1

    def put_writes(self, alias: str, task_id: str, writes: Writes) -> None:
        try:
            replied = self._send_writes(self.step(alias), task_id, writes)
        finally:
            with self._changed:
                self._unsent[alias] -= 1
                self._changed.notify_all()
        if replied and replied.result().HasField("error"):
            raise from_wire(replied.result().error)

    def _send_writes(self, step: Step, task_id: str, writes: Writes) -> Future[Reply] | None:
        # Answers are left out: they come with the task, so a repeated execution cannot use one twice.
        writes = [(key, value) for key, value in writes if key != RESUME]
        if not writes:
            return None
        sent = pb.InvokedTask(checkpoint_ns=self.ns, checkpoint_id=step.id, alias=task_id)
        if planned := step.plan.get(task_id):
            sent.MergeFrom(planned)
        else:
            sent.node, caller, _ = self.place_of(step, task_id)
            sent.caller = caller.id if caller else ""
        self._describe(sent, writes)
        _quoting.shorten(sent.update.writes, sent.update.sends, step.texts)
        return self._job.request(Request(put_task=sent))

    def _describe(self, task: pb.InvokedTask, writes: Writes) -> None:
        codec = self._root.codec
        control = {key: value for key, value in writes if key in (ERROR, INTERRUPT)}
        error = control.get(ERROR)
        refused = refused_question(error) if isinstance(error, BaseException) else None
        if refused or INTERRUPT in control:
            asked = [refused] if refused else control[INTERRUPT]
            task.interrupts.extend(_questions.encoded(codec, question) for question in asked)
            return
        if error is None:
            update, rest = self._form.split(writes)
            task.update.CopyFrom(update)
        else:
            is_raised = isinstance(error, BaseException)
            task.error.CopyFrom(_errors.failure_of(error if is_raised else RuntimeError(error)).failure.error)
            rest = [
                (key, repr(value) if key == ERROR and is_raised else value) for key, value in writes if key in _FAILURE
            ]
        task.notes = codec.encode([list(write) for write in rest], "a write of a nested graph") if rest else b""

    def place_of(self, step: Step, task_id: str) -> tuple[str, pb.InvokedTask | None, str]:
        """For a task that is not in the plan: its name, the one in the plan that it is under, and what tells it from
        that one's others."""
        loop = self.loop()
        task = getattr(loop, "tasks", {}).get(task_id)
        if task is None:
            return "task", None, task_id
        path = task.path
        turns = []
        while isinstance(path[1], tuple):  # a call's path holds its caller's
            turns.append(str(path[2]))
            path = path[1]
        under = step.paths.get(tuple(path[:2]))
        return (task.name, under, "-".join([segment(task.name), *reversed(turns)]) if under else task_id)


# What LangGraph needs to know of a task that has failed.
_FAILURE = (ERROR, getattr(keys, "ERROR_SOURCE_NODE", ERROR))
