"""A graph as something that a worker hosts."""

import asyncio
import contextlib
import threading
import time
from collections.abc import Iterator

from langgraph.errors import GraphDrained
from langgraph.types import RetryPolicy

from stepmesh._job import Job, failure, given_back
from stepmesh._link import log
from stepmesh.errors import PermanentError
from stepmesh.langgraph import _contents, _errors, _invoked
from stepmesh.langgraph._migrations import Migrations
from stepmesh.langgraph._node import NodeRun
from stepmesh.langgraph._private import NodeCancelledError, should_retry_on
from stepmesh.langgraph._shape import Shape
from stepmesh.langgraph._task_context import Channels, TaskContext
from stepmesh.v1 import worker_pb2 as pb
from stepmesh.v1.error_pb2 import ERROR_CODE_LIMIT_EXCEEDED
from stepmesh.worker import Worker

_NO_SUCH_GRAPH = (
    "the edit needs a router or a reducer of a nested graph, and this worker has no such graph; "
    "a graph that is built inside a node or a tool takes only edits that need neither"
)


def stamp(shape: Shape, build: str, migrations: Migrations) -> None:
    """Adds what a registered graph's version covers besides its shape."""
    shape.spec.build = build
    shape.spec.made_with = _contents.made_with(shape.graph)
    shape.spec.migrations.extend(migrations.specs)


def host(worker: Worker, shape: Shape, migrations: Migrations) -> None:
    if getattr(shape.own_store, "index_config", None):
        log.warning("graph %r keeps its own store, since that store has an index", shape.name)
    worker._add_graph(shape.spec, Program(shape, migrations))


class Program:
    def __init__(self, root: Shape, migrations: Migrations) -> None:
        self._root = root
        self._migrations = migrations

    def __call__(self, job: Job) -> pb.TaskResult:
        task = job.task
        shape = _invoked.find(self._root, task.version) if task.invoked else self._root.at(task.path)
        if shape is None:
            return failure(PermanentError(_NO_SUCH_GRAPH))
        try:
            if task.kind == pb.TASK_KIND_REDUCE:
                return _reduce(shape, job)
            if task.kind == pb.TASK_KIND_MIGRATE:
                return self._migrations.run(shape, job)
            with _step_timeout(shape, job):
                return self._run(TaskContext(shape, job, self._root))
        except BaseException as error:
            if isinstance(error, GraphDrained) and job.draining.is_set():
                return given_back()
            if isinstance(error, NodeCancelledError) and job.wrap_up.done():
                return failure(asyncio.CancelledError(), code="cancelled")
            if task.kind != pb.TASK_KIND_NODE or not isinstance(error, Exception):
                return _errors.report(error, task)
            return _failure(shape, task, error)

    def _run(self, task_context: TaskContext) -> pb.TaskResult:
        """Adds to the result whether the run is to drain."""
        control = task_context.control
        try:
            result = self._run_node(task_context)
        except GraphDrained:
            if not control.drain_requested:
                raise
            return pb.TaskResult(interrupted={}, drain=control.drain_reason or "shutdown")
        # A pause with no question and a drain would say that the drain was its cause.
        if control.drain_requested and not result.HasField("interrupted"):
            result.drain = control.drain_reason or "shutdown"
        return result

    def _run_node(self, task_context: TaskContext) -> pb.TaskResult:
        task = task_context.task
        place = (*task.path, task.node)
        mode = task_context.settings.get("mode")
        while True:
            # As on LangGraph's server, a caller that does not say gets the async form.
            prefers_async = mode == "async" if mode else place not in self._root.sync_only
            run = NodeRun(task_context, prefers_async=prefers_async)
            try:
                return run.route() if task.kind == pb.TASK_KIND_ROUTE else run.run()
            except NotImplementedError as error:
                if mode or not prefers_async or "awrap_" not in str(error):
                    raise
                self._root.sync_only.add(place)


@contextlib.contextmanager
def _step_timeout(shape: Shape, job: Job) -> Iterator[None]:
    """Fails a task at its graph's `step_timeout`, which covers all its attempts, whether or not its code stops."""
    seconds = shape.graph.step_timeout
    if not seconds:
        yield
        return

    def expire() -> None:
        result = _errors.report(TimeoutError("Timed out"), job.task)
        # A limit is one of the errors that neither a retry nor an error handler may follow.
        result.failure.error.code = ERROR_CODE_LIMIT_EXCEEDED
        job.finish(result)

    spent = time.time() - job.task.first_attempt_at.ToNanoseconds() / 1e9 if job.task.attempt > 1 else 0
    timer = threading.Timer(seconds - spent, expire)
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def _reduce(shape: Shape, job: Job) -> pb.TaskResult:
    name = job.task.writes[0].channel
    channel = Channels(shape, job)[name]
    writes = [shape.codec.decode(write.value) for write in job.task.writes]
    channel.update(writes)
    return pb.TaskResult(value=shape.channels[name].stored(channel))


def _failure(shape: Shape, task: pb.Task, error: Exception) -> pb.TaskResult:
    policies = shape.retry_policies(task.node)
    position = next((i for i, policy in enumerate(policies) if should_retry_on(policy, error)), None)
    result = _errors.report(error, task, position)
    if position is None or task.attempt >= policies[position].max_attempts:
        # The coordinator retries a subgraph on any error that is not permanent, since it cannot run retry_on.
        above: list[RetryPolicy] = []
        while shape.parent:
            above = [*above, *shape.parent.retry_policies(shape.name)]
            shape = shape.parent
        if above and not any(should_retry_on(policy, error) for policy in above):
            result.failure.error.permanent = True
    return result
