"""Holds LangChain's tools to the mesh's limits, wherever in a task they are called."""

import contextlib
import functools
import itertools
import json
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

from langchain_core.tools import BaseTool

from stepmesh import _job, _plans
from stepmesh._job import Job
from stepmesh.errors import Cancelled
from stepmesh.langgraph._tools import HOSTED
from stepmesh.v1 import worker_pb2 as pb

_numbers = itertools.count(1)
# The tools that the current code runs inside. A call of one of them must not wait for the place that its caller has.
_around: ContextVar[frozenset[str]] = ContextVar("stepmesh_tools_around", default=frozenset())


def _limiting_job(tool: BaseTool) -> Job | None:
    """The current task, if a limit covers the tool there. A hosted tool's call is a task, and is limited as one."""
    job = _job.current.get(None)
    if job is None or job.finished or tool.name not in job.task.limited_tools:
        return None
    return None if tool.name in _around.get() or HOSTED in (tool.metadata or {}) else job


def _key_source(tool: BaseTool, given: Any) -> bytes:
    """The plain arguments, in which a limit may look for its key. Injected ones, such as the state, are left out."""
    shown = {name: given[name] for name in tool.args if name in given} if isinstance(given, dict) else given
    return json.dumps(shown, default=str, skipkeys=True).encode()


class _Use:
    """One call of a tool."""

    def __init__(self, job: Job, tool: BaseTool, given: Any) -> None:
        self._job = job
        self._use = pb.ToolUse(number=next(_numbers), tool=tool.name, arg=_key_source(tool, given))

    def _request(self, step: "pb.ToolUse.Step") -> pb.Request:
        request = pb.Request(tool_use=self._use)
        request.tool_use.step = step
        return request

    def begin(self) -> _plans.Plan[None]:
        yield from self._job.ask(self._request(pb.ToolUse.STEP_ASK))
        self._job.request(self._request(pb.ToolUse.STEP_HOLD))

    @contextlib.contextmanager
    def ending(self) -> Iterator[None]:
        token = _around.set(_around.get() | {self._use.tool})
        try:
            yield
        finally:
            _around.reset(token)
            with contextlib.suppress(Cancelled):  # the mesh ends a task's tools with the task
                self._job.request(self._request(pb.ToolUse.STEP_END))


@functools.cache
def install() -> None:
    """Wraps the two methods through which every tool runs. A callback could not wait in both kinds of code."""
    run = BaseTool.run
    arun = BaseTool.arun

    @functools.wraps(run)
    def limited_run(self: BaseTool, tool_input: Any, *more: Any, **options: Any) -> Any:
        job = _limiting_job(self)
        if job is None:
            return run(self, tool_input, *more, **options)
        use = _Use(job, self, tool_input)
        with use.ending():
            _plans.run(use.begin())
            return run(self, tool_input, *more, **options)

    @functools.wraps(arun)
    async def limited_arun(self: BaseTool, tool_input: Any, *more: Any, **options: Any) -> Any:
        job = _limiting_job(self)
        if job is None:
            return await arun(self, tool_input, *more, **options)
        use = _Use(job, self, tool_input)
        with use.ending():
            await _plans.arun(use.begin())
            return await arun(self, tool_input, *more, **options)

    BaseTool.run = limited_run  # type: ignore[method-assign]
    BaseTool.arun = limited_arun  # type: ignore[method-assign]
