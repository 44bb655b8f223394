"""@task: it runs on a thread of its caller's worker, and its result is stored."""

import asyncio
import functools
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.cache.base import FullKey
from langgraph.errors import GraphInterrupt
from langgraph.types import CachePolicy, Interrupt, PregelExecutableTask

from stepmesh import _plans, _threads, _wire
from stepmesh.langgraph import _journal
from stepmesh.langgraph._asking import GraphExecution
from stepmesh.langgraph._cache import MeshCache
from stepmesh.langgraph._journal import digest
from stepmesh.langgraph._private import (
    arun_with_retry,
    call_id,
    get_runnable_for_task,
    identifier,
    is_async_callable,
    keys,
    run_with_retry,
)
from stepmesh.langgraph._task_context import TaskContext
from stepmesh.langgraph._walk import listed, segment
from stepmesh.v1 import worker_pb2 as pb
from stepmesh.v1.invoked_pb2 import InvokedTask


@dataclass(frozen=True)
class Cached:
    """A place in the mesh's result cache."""

    cache: MeshCache
    key: FullKey
    ttl: int | None

    @staticmethod
    def of(
        task_context: TaskContext,
        policy: CachePolicy[Any] | None,
        group: tuple[str, ...],
        name: str,
        /,
        *args: Any,
        **kwargs: Any,
    ) -> "Cached | None":
        """`group` is what `clear_cache` goes by. `args` and `kwargs` are the user's, so a keyword may have any name."""
        policy = policy or task_context.shape.graph.cache_policy
        if not policy or task_context.cache is None:
            return None
        key = digest(f"{name} {policy.key_func(*args, **kwargs)!r}")
        return Cached(task_context.cache, ((keys.CACHE_NS_WRITES, *group), key), policy.ttl)

    def get(self) -> bytes:
        return self.cache.read(self.key)

    def put(self, value: bytes) -> None:
        self.cache.write(self.key, value, self.ttl)


def result_alias(id: str, retries: int) -> str:
    """What the result of a call is stored under."""
    return f"{id} {retries}"


class Calls:
    def __init__(self, task_context: TaskContext, execution: GraphExecution) -> None:
        self._task_context = task_context
        self._execution = execution
        self._started: list[Future[Any]] = []
        self._lock = threading.Lock()
        self._stored: dict[str, bytes] | None = None
        limit = task_context.settings.get("max_concurrency")
        self._room: AbstractContextManager[Any] = threading.Semaphore(limit) if limit else nullcontext()

    def equip(self, config: RunnableConfig, ns: str, task_id: str) -> RunnableConfig:
        """Adds the hooks through which a node or a call asks questions and makes calls."""
        conf = config[keys.CONF] | {
            keys.CONFIG_KEY_TASK_ID: task_id,
            keys.CONFIG_KEY_CHECKPOINT_NS: ns,
            keys.CONFIG_KEY_SCRATCHPAD: self._task_context.scratchpad(self._execution),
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
        # Done once the caller has cancelled the call. Only async code can be stopped.
        unwanted: Future[None] = Future()
        result = functools.partial(self._result_of, task, function, options.get("cache_policy"), room, unwanted)
        try:
            loop = asyncio.get_running_loop()
        except RuntimeError:
            loop = None
        future = _threads.submit(functools.partial(_threads.for_asyncio, result) if loop else result)
        self._started.append(future)
        if not loop:
            return future
        awaited = asyncio.wrap_future(future, loop=loop)
        awaited.add_done_callback(lambda _: unwanted.set_result(None) if awaited.cancelled() else None)
        return awaited

    def _prepare(
        self, caller: RunnableConfig, function: Callable[..., Any], input: Any, options: dict[str, Any]
    ) -> PregelExecutableTask:
        runnable = get_runnable_for_task(function)
        conf = caller[keys.CONF]
        name = str(runnable.name)
        index = conf[keys.CONFIG_KEY_SCRATCHPAD].call_counter()
        place = f"{conf[keys.CONFIG_KEY_CHECKPOINT_NS]}|{name}"
        id = str(uuid.UUID(digest(f"{place} {index}")))
        caller_path = caller["metadata"]["langgraph_path"]
        own = self._task_context.task
        if own.former_checkpoint_id:  # the results and answers that were imported go by LangGraph's ids
            id = call_id(
                own.former_checkpoint_id, own.step, conf[keys.CONFIG_KEY_CHECKPOINT_NS], caller_path, name, index
            )
        ns = f"{place}:{id}"
        path = (keys.PUSH, caller_path, index, True)
        calls = self._task_context.saver.calls
        calls[id] = "-".join(filter(None, (calls.get(conf[keys.CONFIG_KEY_TASK_ID]), segment(name), str(index))))
        writes: deque[tuple[str, Any]] = deque()
        config = self.equip(caller, ns, id)
        config[keys.CONF][keys.CONFIG_KEY_SEND] = writes.extend
        # In a copied thread the id must stay, since results are stored under it, but the author's key must not.
        own_key = self._task_context.task.idempotency_key
        key = str(uuid.UUID(digest(f"{own_key} {id}"))) if own_key else id
        runtime = conf[keys.CONFIG_KEY_RUNTIME].patch_execution_info(checkpoint_ns=ns, task_id=key)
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
        unwanted: Future[None],
    ) -> Any:
        task_context = self._task_context
        self._announce("task", {"id": task.id, "name": task.name, "input": task.input, "triggers": task.triggers})
        if stored := self._results().get(self._alias(task.id)):
            return task_context.codec.decode(stored)
        began = time.monotonic()
        group = (identifier(function) or "__dynamic__",)
        cached = Cached.of(task_context, policy, group, task.name, *task.input[0], **task.input[1])
        text = cached.get() if cached else b""
        if text:
            value = task_context.codec.decode(text)
            marks = {"__metadata__": {"cached": True}}
        else:
            with room:
                value = self._run(task, function, unwanted)
                marks = {}
            text = task_context.codec.encode(value, f"the result of task {task.name!r}")
            if cached:
                cached.put(text)
        took = _wire.duration(time.monotonic() - began)
        done = InvokedTask(alias=self._alias(task.id), node=task.name, update={}, notes=text, took=took)
        _plans.run(task_context.job.ask(pb.Request(put_task=done)))
        task_context.emit((task_context.graph_ns, "updates", {task.name: value} | marks))
        self._announce(
            "task_result",
            {"id": task.id, "name": task.name, "error": None, "result": {keys.RETURN: value}, "interrupts": []},
        )
        return value

    def _alias(self, id: str) -> str:
        """A retry runs the calls again, since their stored results may be what the node rejected."""
        return result_alias(id, self._task_context.task.retries)

    def _results(self) -> dict[str, bytes]:
        """Those of earlier executions, by alias."""
        job = self._task_context.job
        with self._lock:
            if self._stored is None and job.task.new_step and job.task.execution == 1:
                self._stored = {}
            elif self._stored is None:
                journaled = _journal.folder(job, f"calls {self._task_context.ns}")
                self._stored = {self._alias(id): text for id, text in journaled.items()}
                self._stored |= {call.alias: call.notes for call in listed(job)}
            return self._stored

    def _run(self, task: PregelExecutableTask, function: Callable[..., Any], unwanted: Future[None]) -> Any:
        job = self._task_context.job
        if self._task_context.tree.streams_nodes:
            # In some releases, a task that is streamed only writes its result.
            job.wait_for(_threads.until(unwanted, arun_with_retry(task, retry_policy=None, stream=True)))
            return dict(task.writes).get(keys.RETURN)
        if is_async_callable(function):
            return job.wait_for(_threads.until(unwanted, arun_with_retry(task, retry_policy=None)))
        return run_with_retry(task, retry_policy=None)

    def _announce(self, kind: str, payload: dict[str, Any]) -> None:
        context = self._task_context
        context.emit((context.graph_ns, "tasks", payload))
        now = datetime.now(UTC).isoformat()
        wrapped = {"step": context.task.step, "timestamp": now, "type": kind, "payload": payload}
        context.emit((context.graph_ns, "debug", wrapped))
