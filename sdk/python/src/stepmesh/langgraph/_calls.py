"""@task: it runs on a thread of its caller's worker, and its result is journaled."""

import asyncio
import functools
import threading
import uuid
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.errors import GraphInterrupt
from langgraph.types import CachePolicy, Interrupt, PregelExecutableTask

from stepmesh import _plans, _threads, _wire
from stepmesh._job import Job
from stepmesh.langgraph._journal import digest
from stepmesh.langgraph._private import (
    arun_with_retry,
    get_runnable_for_task,
    identifier,
    is_async_callable,
    keys,
    run_with_retry,
)
from stepmesh.langgraph._task_context import TaskContext
from stepmesh.v1 import worker_pb2 as pb


@dataclass(frozen=True)
class Cached:
    """A place in the mesh's result cache."""

    job: Job
    key: str
    ttl: int | None

    @staticmethod
    def of(
        task_context: TaskContext, policy: CachePolicy[Any] | None, name: str, /, *args: Any, **kwargs: Any
    ) -> "Cached | None":
        """`args` and `kwargs` are those of the user's function, so a keyword may have any name."""
        root = task_context.shape.root
        policy = policy or task_context.shape.graph.cache_policy
        if not policy or root.graph.cache is None:
            return None
        return Cached(task_context.job, digest(f"{root.name} {name} {policy.key_func(*args, **kwargs)!r}"), policy.ttl)

    def get(self) -> bytes:
        return _plans.run(self.job.ask(pb.Request(get_cache=self.key))).cached

    def put(self, value: bytes) -> None:
        write = pb.CacheWrite(key=self.key, value=value, ttl=_wire.duration(self.ttl))
        self.job.request(pb.Request(put_cache=write)).result()  # a full cache is no reason to fail


class Calls:
    def __init__(self, task_context: TaskContext) -> None:
        self._task_context = task_context
        self._started: list[Future[Any]] = []
        limit = task_context.settings.get("max_concurrency")
        self._room: AbstractContextManager[Any] = threading.Semaphore(limit) if limit else nullcontext()

    def equip(self, config: RunnableConfig, ns: str, task_id: str) -> RunnableConfig:
        """Adds the hooks through which a node or a call asks questions and makes calls."""
        conf = config[keys.CONF] | {
            keys.CONFIG_KEY_TASK_ID: task_id,
            keys.CONFIG_KEY_CHECKPOINT_NS: ns,
            keys.CONFIG_KEY_SCRATCHPAD: self._task_context.scratchpad(ns),
        }
        equipped: RunnableConfig = config | {keys.CONF: conf}
        conf[keys.CONFIG_KEY_CALL] = functools.partial(self._call, equipped)
        return equipped

    def conclude(self) -> list[Interrupt]:
        """Waits for every call, and returns their questions."""
        errors = [call.exception() for call in self._started]  # calls may add to the list meanwhile
        return [i for error in errors if isinstance(error, GraphInterrupt) for i in error.args[0]]

    def _call(self, caller: RunnableConfig, function: Callable[..., Any], input: Any, **options: Any) -> Any:
        task = self._prepare(caller, function, input, options)
        # A call's own calls take no room, or they could wait for their caller's.
        first_level = caller[keys.CONF][keys.CONFIG_KEY_CHECKPOINT_NS] == self._task_context.ns
        room = self._room if first_level else nullcontext()
        result = functools.partial(self._result_of, task, function, options.get("cache_policy"), room)
        try:
            loop = asyncio.get_running_loop()
        except RuntimeError:
            loop = None
        future = _threads.submit(functools.partial(_threads.for_asyncio, result) if loop else result)
        self._started.append(future)
        return asyncio.wrap_future(future, loop=loop) if loop else future

    def _prepare(
        self, caller: RunnableConfig, function: Callable[..., Any], input: Any, options: dict[str, Any]
    ) -> PregelExecutableTask:
        runnable = get_runnable_for_task(function)
        conf = caller[keys.CONF]
        name = str(runnable.name)
        index = conf[keys.CONFIG_KEY_SCRATCHPAD].call_counter()
        place = f"{conf[keys.CONFIG_KEY_CHECKPOINT_NS]}|{name}"
        id = str(uuid.UUID(digest(f"{place} {index}")))
        ns = f"{place}:{id}"
        path = (keys.PUSH, caller["metadata"]["langgraph_path"], index, True)
        writes: deque[tuple[str, Any]] = deque()
        config = self.equip(caller, ns, id)
        config[keys.CONF][keys.CONFIG_KEY_SEND] = writes.extend
        runtime = conf[keys.CONFIG_KEY_RUNTIME].patch_execution_info(checkpoint_ns=ns, task_id=id)
        config[keys.CONF][keys.CONFIG_KEY_RUNTIME] = runtime
        config["run_name"] = name
        config["callbacks"] = options["callbacks"]
        config["metadata"] = caller["metadata"] | {
            "langgraph_node": name,
            "langgraph_triggers": (keys.PUSH,),
            "langgraph_path": path,
            "langgraph_checkpoint_ns": ns,
        }
        retry = options.get("retry_policy") or self._task_context.shape.graph.retry_policy
        return PregelExecutableTask(
            name=name,
            input=input,
            proc=runnable,
            writes=writes,
            config=config,
            triggers=(keys.PUSH,),
            retry_policy=retry,
            cache_key=None,
            id=id,
            path=path,
            timeout=options.get("timeout"),
        )

    def _result_of(
        self,
        task: PregelExecutableTask,
        function: Callable[..., Any],
        policy: CachePolicy[Any] | None,
        room: AbstractContextManager[Any],
    ) -> Any:
        task_context = self._task_context
        results = task_context.journal.folder(f"calls {task_context.ns}")
        self._announce({"id": task.id, "name": task.name, "input": task.input, "triggers": task.triggers})
        if stored := results.entries.get(task.id):
            return task_context.codec.decode(stored)
        cached = Cached.of(task_context, policy, identifier(function) or task.name, *task.input[0], **task.input[1])
        text = cached.get() if cached else b""
        if text:
            value = task_context.codec.decode(text)
            marks = {"__metadata__": {"cached": True}}
        else:
            with room:
                value = self._run(task, function)
                marks = {}
            text = task_context.codec.encode(value, f"the result of task {task.name!r}")
            if cached:
                cached.put(text)
        results.put({task.id: text})
        task_context.emit((task_context.graph_ns, "updates", {task.name: value} | marks))
        self._announce(
            {"id": task.id, "name": task.name, "error": None, "result": {keys.RETURN: value}, "interrupts": []}
        )
        return value

    def _run(self, task: PregelExecutableTask, function: Callable[..., Any]) -> Any:
        if self._task_context.tree.streams_nodes:
            # In some releases, a task that is streamed only writes its result.
            self._task_context.job.wait_for(arun_with_retry(task, retry_policy=None, stream=True))
            return dict(task.writes).get(keys.RETURN)
        if is_async_callable(function):
            return self._task_context.job.wait_for(arun_with_retry(task, retry_policy=None))
        return run_with_retry(task, retry_policy=None)

    def _announce(self, payload: dict[str, Any]) -> None:
        self._task_context.emit((self._task_context.graph_ns, "tasks", payload))
