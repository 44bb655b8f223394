"""What the code of a node, a task or a tool can do while it runs."""

from collections.abc import Callable, Generator, Mapping
from concurrent.futures import Future
from datetime import timedelta
from typing import Any, Generic, TypeVar

from stepmesh import _execution, _job, _plans, _wire
from stepmesh._json import decode, encode
from stepmesh.store import AsyncStore, Store
from stepmesh.types import NO_DEFAULT, Retry, TaskInfo, ToolResult, User
from stepmesh.v1 import graph_pb2, inbox_pb2
from stepmesh.v1 import worker_pb2 as pb

T = TypeVar("T")


def _running() -> _execution.Execution:
    if execution := _execution.current.get(None):
        return execution
    raise RuntimeError("no Stepmesh task is running here; on a thread of your own, use contextvars.copy_context().run")


def info() -> TaskInfo:
    """Describes the running task."""
    job = _job.current.get(None) or _running().job
    task = job.task
    user = User(task.user.identity, list(task.user.permissions), decode(task.user.details) or {})
    return TaskInfo(
        graph=task.graph,
        version=task.version,
        node=task.node,
        thread=task.thread_id,
        temporary=task.temporary,
        run_id=task.run_id,
        checkpoint_id=task.checkpoint_id,
        checkpoint_ns=task.checkpoint_ns,
        task_id=task.idempotency_key or task.ref.task_id,
        step=task.step,
        remaining_steps=task.stop - task.step,
        attempt=task.attempt,
        execution=task.execution,
        worker=job.worker,
        context=decode(task.context),
        state={channel: decode(text) for channel, text in job.values.items()},
        failure=_wire.error(task, "failure"),
        user=user if task.HasField("user") else None,
    )


def interrupt(question: Any, *, timeout: float | timedelta | None = None, default: Any = NO_DEFAULT) -> Any:
    """Pauses the run. When it is resumed the node runs again from the top, and this returns the answer.

    Several questions in one node are told apart by their order, which must not vary. If there is no answer
    within `timeout` seconds, this returns `default`, which may be None. Without one it raises DeadlinePassed.
    """
    return _running().ask(question, timeout, default)


def _emit(mode: graph_pb2.StreamMode, value: Any) -> None:
    job = _running().job
    if mode in job.task.stream_modes:
        job.emit(mode, encode(value, "an event"))
    else:
        job.progress()


def emit(value: Any) -> None:
    """Sends a value to the run's `custom` stream."""
    _emit(graph_pb2.STREAM_MODE_CUSTOM, value)


def emit_token(content: str, *, id: str = "", role: str = "assistant") -> None:
    """Sends part of a message to the run's `messages` stream. `id` is that of the finished message."""
    task = _running().job.task
    chunk = {"role": role, "content": content} | ({"id": id} if id else {})
    _emit(graph_pb2.STREAM_MODE_MESSAGES, [chunk, {"langgraph_node": task.node, "langgraph_step": task.step}])


def progress() -> None:
    """Restarts the task's idle timeout. It raises Cancelled if the task is no longer wanted."""
    _running().job.progress()


def get_store() -> Store:
    return Store(_running().job.ask)


def get_async_store() -> AsyncStore:
    return AsyncStore(_running().job.ask)


class Call(Generic[T]):
    """A child task that has been started. Use `result()`, or await it.

    Waiting takes no slot. A child that fails raises its StepmeshError, and one that pauses raises Paused.
    """

    def __init__(self, reply: Future[pb.Reply], read: Callable[[bytes], T]) -> None:
        self._reply = reply
        self._read = read

    def _value(self) -> _plans.Plan[T]:
        return self._read((yield from _execution.value_of(self._reply)))

    def result(self) -> T:
        return _plans.run(self._value())

    def __await__(self) -> Generator[Any, None, T]:
        return _plans.arun(self._value()).__await__()


def call_task(
    name: str,
    arg: Any = None,
    *,
    pool: str = "",
    retry: Retry | None = None,
    timeout: float | None = None,
    idle_timeout: float | None = None,
    key: str = "",
) -> Call[Any]:
    """Starts a task that any worker of the pool hosts by name. Its result is stored, so it runs once.

    A call is known again by its name and argument. Give a `key` if the argument varies between runs of the caller.
    """
    call = pb.Call(
        name=name,
        arg=encode(arg, f"the argument of task {name!r}"),
        pool=pool,
        retry=[_wire.retry_policy(retry)] if retry else [],
        timeouts=graph_pb2.Timeouts(run=_wire.duration(timeout), idle=_wire.duration(idle_timeout)),
    )
    return Call(_running().start(f"task {name!r} of {pool!r}", call, key), decode)


def call_tool(name: str, arguments: Mapping[str, Any] | None = None, *, key: str = "") -> Call[ToolResult]:
    """Starts a registered tool."""
    call = pb.Call(tool=name, arg=encode(arguments or {}, f"the arguments of tool {name!r}"))
    return Call(_running().start(f"tool {name!r}", call, key), _wire.tool_result)


def call_graph(name: str, input: Any, *, key: str = "") -> Call[Any]:
    """Starts the current version of a registered graph."""
    call = pb.Call(graph=name, arg=encode(input, f"the input of graph {name!r}"))
    return Call(_running().start(f"graph {name!r}", call, key), decode)


def _sleep(seconds: float) -> _plans.Plan[None]:
    """Waits without a worker, through any restart. The task then runs again from the top, and goes past here."""
    yield from _running().wait("sleep", pb.Call(sleep=_wire.duration(seconds), arg=b"null"))


def _wait_for_event(name: str, *, key: str = "", timeout: float | timedelta | None = None) -> _plans.Plan[Any]:
    """Returns the data of the oldest such event that the thread has been sent and no wait has taken.

    Until there is one it waits as `sleep` does, and after `timeout` seconds it raises DeadlinePassed. A `key`, such
    as an order's id, lets a sender reach the thread without knowing its id.
    """
    call = pb.Call(event=inbox_pb2.EventWait(name=name, key=key, timeout=_wire.duration(timeout)), arg=b"null")
    return decode((yield from _running().wait(f"event {name!r} {key!r}", call)))


def _record(name: str, value: Any) -> _plans.Plan[Any]:
    """Stores the value the first time the task gets here, and always returns what was stored."""
    call = pb.Call(record=True, arg=encode(value, f"record {name!r}"))
    return decode((yield from _execution.value_of(_running().start("record", call, name or " "))))


sleep = _plans.blocking(_sleep)
asleep = _plans.awaitable(_sleep)
wait_for_event = _plans.blocking(_wait_for_event)
await_for_event = _plans.awaitable(_wait_for_event)
record = _plans.blocking(_record)
arecord = _plans.awaitable(_record)
