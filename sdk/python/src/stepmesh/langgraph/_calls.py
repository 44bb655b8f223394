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
from stepmesh.langgraph._scope import Scope
from stepmesh.v1 import worker_pb2 as pb


@dataclass(frozen=True)
class Cached:
    """A place in the mesh's result cache."""

    job: Job
    key: str
    ttl: int | None

    @staticmethod
    def of(scope: Scope, policy: CachePolicy[Any] | None, name: str, *args: Any, **kwargs: Any) -> "Cached | None":
        root = scope.shape.root
        policy = policy or scope.shape.graph.cache_policy
        if not policy or root.graph.cache is None:
            return None
        return Cached(scope.job, digest(f"{root.name} {name} {policy.key_func(*args, **kwargs)!r}"), policy.ttl)

    def get(self) -> bytes:
        return _plans.run(self.job.ask(pb.Request(get_cache=self.key))).cached

    def put(self, value: bytes) -> None:
        write = pb.CacheWrite(key=self.key, value=value, ttl=_wire.duration(self.ttl))
        self.job.request(pb.Request(put_cache=write)).result()  # a full cache is no reason to fail


class Calls:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._started: list[Future[Any]] = []
        limit = scope.settings.get("max_concurrency")
        self._room: AbstractContextManager[Any] = threading.Semaphore(limit) if limit else nullcontext()

    def equip(self, config: RunnableConfig, ns: str, task_id: str) -> RunnableConfig:
        """Adds the hooks through which a node or a call asks questions and makes calls."""
        conf = config[keys.CONF] | {
            keys.CONFIG_KEY_TASK_ID: task_id,
            keys.CONFIG_KEY_CHECKPOINT_NS: ns,
            keys.CONFIG_KEY_SCRATCHPAD: self._scope.scratchpad(ns),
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
        first_level = caller[keys.CONF][keys.CONFIG_KEY_CHECKPOINT_NS] == self._scope.ns
        room = self._room if first_level else nullcontext()
        settle = functools.partial(self._settle, task, function, options.get("cache_policy"), room)
        try:
            loop = asyncio.get_running_loop()
        except RuntimeError:
            loop = None
        future = _threads.submit(functools.partial(_threads.for_asyncio, settle) if loop else settle)
        self._started.append(future)
        return asyncio.wrap_future(future, loop=loop) if loop else future

    def _prepare(
        self, caller: RunnableConfig, function: Callable[..., Any], input: Any, options: dict[str, Any]
    ) -> PregelExecutableTask:
        runnable, conf = get_runnable_for_task(function), caller[keys.CONF]
        name, index = str(runnable.name), conf[keys.CONFIG_KEY_SCRATCHPAD].call_counter()
        place = f"{conf[keys.CONFIG_KEY_CHECKPOINT_NS]}|{name}"
        id = str(uuid.UUID(digest(f"{place} {index}")))
        ns, path = f"{place}:{id}", (keys.PUSH, caller["metadata"]["langgraph_path"], index, True)
        writes: deque[tuple[str, Any]] = deque()
        config = self.equip(caller, ns, id)
        config[keys.CONF][keys.CONFIG_KEY_SEND] = writes.extend
        runtime = conf[keys.CONFIG_KEY_RUNTIME].patch_execution_info(checkpoint_ns=ns, task_id=id)
        config[keys.CONF][keys.CONFIG_KEY_RUNTIME] = runtime
        config["run_name"], config["callbacks"] = name, options["callbacks"]
        config["metadata"] = caller["metadata"] | {
            "langgraph_node": name,
            "langgraph_triggers": (keys.PUSH,),
            "langgraph_path": path,
            "langgraph_checkpoint_ns": ns,
        }
        retry = options.get("retry_policy") or self._scope.shape.graph.retry_policy
        return PregelExecutableTask(
            name, input, runnable, writes, config, (keys.PUSH,), retry, None, id, path, timeout=options.get("timeout")
        )

    def _settle(
        self,
        task: PregelExecutableTask,
        function: Callable[..., Any],
        policy: CachePolicy[Any] | None,
        room: AbstractContextManager[Any],
    ) -> Any:
        scope = self._scope
        results = scope.journal.folder(f"calls {scope.ns}")
        self._announce({"id": task.id, "name": task.name, "input": task.input, "triggers": task.triggers})
        if stored := results.entries.get(task.id):
            return scope.codec.decode(stored)
        cached = Cached.of(scope, policy, identifier(function) or task.name, *task.input[0], **task.input[1])
        if text := cached.get() if cached else b"":
            value, marks = scope.codec.decode(text), {"__metadata__": {"cached": True}}
        else:
            with room:
                value, marks = self._run(task, function), {}
            text = scope.codec.encode(value, f"the result of task {task.name!r}")
            if cached:
                cached.put(text)
        results.put({task.id: text})
        scope.emit((scope.graph_ns, "updates", {task.name: value} | marks))
        self._announce(
            {"id": task.id, "name": task.name, "error": None, "result": {keys.RETURN: value}, "interrupts": []}
        )
        return value

    def _run(self, task: PregelExecutableTask, function: Callable[..., Any]) -> Any:
        if self._scope.tree.streams_nodes:
            # In some releases, a task that is streamed only writes its result.
            self._scope.job.wait_for(arun_with_retry(task, None, stream=True))
            return dict(task.writes).get(keys.RETURN)
        if is_async_callable(function):
            return self._scope.job.wait_for(arun_with_retry(task, None))
        return run_with_retry(task, None)

    def _announce(self, payload: dict[str, Any]) -> None:
        self._scope.emit((self._scope.graph_ns, "tasks", payload))
