"""The checkpointer of graphs that run inside a task."""

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
)

from stepmesh import _threads
from stepmesh._job import Job
from stepmesh.errors import Cancelled
from stepmesh.langgraph._journal import JournaledGraph
from stepmesh.langgraph._private import CONF, caller_of_checkpointer, checkpoint_whole_values, keep_finished_tasks, keys
from stepmesh.langgraph._shape import Shape
from stepmesh.langgraph._walk import Step, Walk, segment

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def _key(config: RunnableConfig) -> tuple[str, str]:
    """Two tasks may invoke a graph with `checkpointer=True` at once, in one namespace."""
    conf = config[CONF]
    return conf.get(keys.CONFIG_KEY_CHECKPOINT_NS, ""), conf.get(keys.CONFIG_KEY_TASK_ID, "")


class MeshSaver(BaseCheckpointSaver[int]):
    """Serves one execution of a task. It is for LangGraph's loops: others read a graph's state through the mesh."""

    def __init__(self, job: Job, root: Shape) -> None:
        # The base class would only prepare a serializer, which is slow and not used here.
        self._job = job
        self._root = root
        self._walks: dict[tuple[str, str], Walk] = {}
        self._by_namespace: dict[str, list[Walk]] = {}
        # The mesh's ids of tasks, by LangGraph's.
        self._task_ids: dict[str, str] = {}
        # What tells each @task that the job's own task has called from the others.
        self.calls: dict[str, str] = {}

    def with_mesh_ids(self, text: str) -> str:
        """Puts the mesh's ids of tasks in the place of LangGraph's, which no other call would know."""
        return _UUID.sub(lambda id: self._task_ids.get(id[0], id[0]), text) if self._task_ids else text

    def note_former_ns(self, former: str, own: str) -> None:
        """Is told of the namespace that an imported task had in LangGraph, and that its code goes on seeing."""
        self._task_ids |= zip(_UUID.findall(former), _UUID.findall(own))

    def keeps(self, task_id: str) -> bool:
        """Whether a running task of LangGraph's is one whose id will be the same in the next execution."""
        loops = (walk.loop() for walk in reversed(list(self._walks.values())))
        return task_id in self.calls or any(task_id in getattr(loop, "tasks", ()) for loop in loops)

    def graph_at(self, ns: str) -> Any:
        """The graph that was last invoked in a namespace of LangGraph's, or None."""
        walks = self._by_namespace.get(ns)
        return walks[-1].graph if walks else None

    def _found(self, step: Step) -> None:
        self._task_ids |= {id: task.id for id, task in step.plan.items()}

    def _namespace_of_caller(self, conf: dict[str, Any]) -> str:
        """The mesh's namespace of the task that invokes a graph, with a suffix if a @task inside it does."""
        task = self._job.task
        caller = conf.get(keys.CONFIG_KEY_TASK_ID, "")
        own = "|".join(filter(None, (task.checkpoint_ns, f"{segment(task.node)}:{task.ref.task_id}")))
        if task.retries:
            own += f"|retry-{task.retries}"  # the stored results may be what the node rejected
        if caller == task.ref.task_id:
            return own
        if caller in self.calls:
            return f"{own}|{self.calls[caller]}"
        for ns, alias in list(conf.get(keys.CONFIG_KEY_CHECKPOINT_MAP, {}).items())[-1:]:
            for walk in list(self._by_namespace.get(ns, ())):
                if caller not in getattr(walk.loop(), "tasks", ()):
                    continue
                step = walk.step(alias)
                if planned := step.plan.get(caller):
                    return f"{walk.ns}|{segment(planned.node)}:{planned.id}"
                _, under, turn = walk.place_of(step, caller)
                return f"{walk.ns}|{segment(under.node)}:{under.id}|{turn}" if under else f"{walk.invocation.ns}|{turn}"
        return f"{own}|{caller}"

    def _opener(self, config: RunnableConfig) -> Callable[[], CheckpointTuple | None]:
        """Call it on the stack of LangGraph's loop. It returns the part that blocks."""
        caller = caller_of_checkpointer()
        if caller is None:
            raise NotImplementedError("inside a task, read or edit a nested graph's state through the deployed graph")
        graph, loop = caller
        original_specs = loop.specs
        checkpoint_whole_values(loop)
        keep_finished_tasks(loop)
        walk = Walk(self._job, self._root, graph, loop, self._found)
        self._walks[_key(config)] = walk
        self._by_namespace.setdefault(_key(config)[0], []).append(walk)
        self._job.on_cancel(lambda: walk.fail(Cancelled()))
        return functools.partial(self._open, walk, config, original_specs)

    def _open(self, walk: Walk, config: RunnableConfig, specs: Any) -> CheckpointTuple | None:
        conf = config[CONF]
        ns, caller = _key(config)
        *_, last = ns.split("|")
        # LangGraph numbers a task's later invocations.
        walk.invocation.ns = self._namespace_of_caller(conf) + (f"|{last}" if last.isdigit() else "")
        if ":" not in ns:  # it was compiled with checkpointer=True
            walk.invocation.lasting_ns = ns
        saved, resumed = walk.newest() or (None, False)
        if saved is None and (journaled := JournaledGraph(self._job, self._root.codec, ns).newest(config, specs)):
            saved, earlier_caller = journaled
            resumed = earlier_caller == caller
            if resumed:
                walk.adopt(saved)
        # The loop reads this next. Only here is it known whether this very call has begun before.
        conf[keys.CONFIG_KEY_RESUMING] = resumed
        return saved

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return self._opener(config)()

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return await _threads.off_loop(self._opener(config))

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        self._walks[_key(config)].put(config[CONF].get("checkpoint_id"), checkpoint, metadata, new_versions)
        return {CONF: config[CONF] | {"checkpoint_id": checkpoint["id"]}}

    async def aput(self, *args: Any, **kwargs: Any) -> RunnableConfig:
        return await _threads.off_loop(functools.partial(self.put, *args, **kwargs))

    def _writer(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str
    ) -> Callable[[], None]:
        if not task_path:
            return lambda: None  # they are the call's own input, which its next execution gives again
        walk = self._walks[_key(config)]
        alias = config[CONF]["checkpoint_id"]
        walk.expect_writes(alias)
        return functools.partial(walk.put_writes, alias, task_id, list(writes))

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        self._writer(config, writes, task_id, task_path)()

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        await _threads.off_loop(self._writer(config, writes, task_id, task_path))
