"""How a node, a task or a tool that is hosted by name runs."""

import inspect
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from stepmesh import _execution, _wire
from stepmesh._job import Job, failure
from stepmesh._json import decode, encode
from stepmesh.errors import Paused, PermanentError, StepmeshError
from stepmesh.types import Command, ToolResult
from stepmesh.v1 import graph_pb2
from stepmesh.v1 import worker_pb2 as pb

RetryOn = type[Exception] | tuple[type[Exception], ...]

# A function that is hosted by name is retried under the first of its task's retry policies.
_FIRST_POLICY = 0


@dataclass(frozen=True)
class Function:
    body: Callable[[Job], pb.TaskResult]
    retry_on: RetryOn

    def __call__(self, job: Job) -> pb.TaskResult:
        execution = _execution.Execution(job)
        _execution.current.set(execution)
        try:
            result = self.body(job)
        except BaseException as error:
            paused = execution.conclude()
            if paused and _only_pauses(error):
                return paused
            return failure(error, retry_policy=_FIRST_POLICY if isinstance(error, self.retry_on) else None)
        return execution.conclude() or result


def _only_pauses(error: BaseException) -> bool:
    if isinstance(error, BaseExceptionGroup):
        return all(map(_only_pauses, error.exceptions))
    return isinstance(error, Paused)


def _awaited(job: Job, returned: Any) -> Any:
    return job.wait_for(returned) if inspect.isawaitable(returned) else returned


def run_named(function: Callable[[Any], Any], job: Job) -> pb.TaskResult:
    """Runs a function as a graph's node or as a called task, whichever the job asks for."""
    task = job.task
    input = decode(task.arg) if task.arg else {channel: decode(text) for channel, text in job.values.items()}
    returned = _awaited(job, function(input))
    if task.kind == pb.TASK_KIND_CALL:
        return pb.TaskResult(value=encode(returned, "its result"))
    command = returned if isinstance(returned, Command) else Command(update=returned)
    if not isinstance(command.update, Mapping | None):
        raise PermanentError(f"a node returns a dict, a Command or None, not {type(command.update).__qualname__}")
    update = graph_pb2.Update()
    for channel, value in (command.update or {}).items():
        if not isinstance(channel, str):
            raise PermanentError(f"the keys of an update are strings, not {type(channel).__qualname__}")
        update.writes.add(channel=channel, value=encode(value, f"its write to {channel!r}"))
    _wire.add_targets(update, command.goto)
    return pb.TaskResult(parent=update) if command.parent else pb.TaskResult(update=update)


def tool_body(
    name: str, function: Callable[..., Any], *, timeout: float, unsafe_to_repeat: bool
) -> tuple[bytes, Callable[[Job], pb.TaskResult]]:
    """Returns a tool's schema, and what runs it."""
    from stepmesh import _tools

    signature = _tools.Signature(name, function)
    code = "outcome_unknown" if unsafe_to_repeat else "timeout"

    def expire(job: Job) -> None:
        error = StepmeshError(f"tool {name!r} passed its timeout of {timeout:g}s", code)
        job.finish(failure(error, retry_policy=_FIRST_POLICY))
        job.cancel()

    def body(job: Job) -> pb.TaskResult:
        arguments = signature.bind(job.task.arg)
        if isinstance(arguments, ToolResult):
            return pb.TaskResult(value=_tools.result_text(arguments))
        timer = threading.Timer(timeout, expire, [job])
        timer.daemon = True
        timer.start()
        try:
            returned = _awaited(job, function(**arguments))
            return pb.TaskResult(value=_tools.result_text(returned))
        finally:
            timer.cancel()

    return signature.schema, body
