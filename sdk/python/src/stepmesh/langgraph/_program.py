"""A graph as something that a worker hosts."""

from langgraph.errors import GraphDrained
from langgraph.types import RetryPolicy

from stepmesh._job import Job, given_back
from stepmesh._link import log
from stepmesh.langgraph import _errors
from stepmesh.langgraph._journal import Journal
from stepmesh.langgraph._node import NodeRun
from stepmesh.langgraph._private import is_invalid_resume, should_retry_on
from stepmesh.langgraph._shape import Shape
from stepmesh.langgraph._task_context import Channels, TaskContext
from stepmesh.v1 import worker_pb2 as pb
from stepmesh.worker import Worker


def host(worker: Worker, shape: Shape) -> None:
    if shape.own_store is not None:
        log.warning("graph %r keeps its own store, since that store has an index", shape.name)
    worker._add_graph(shape.spec, Program(shape))


class Program:
    def __init__(self, root: Shape) -> None:
        self._root = root

    def __call__(self, job: Job) -> pb.TaskResult:
        task = job.task
        shape = self._root.at(job.task.path)
        journal = Journal(job)
        try:
            return (
                _reduce(shape, job) if task.kind == pb.TASK_KIND_REDUCE else self._run(TaskContext(shape, job, journal))
            )
        except BaseException as error:
            if isinstance(error, GraphDrained) and job.draining.is_set():
                return given_back()
            if task.kind != pb.TASK_KIND_NODE or not isinstance(error, Exception):
                return _errors.report(error, task)
            return _failure(shape, task, error, journal)

    def _run(self, task_context: TaskContext) -> pb.TaskResult:
        task = task_context.task
        place = (*task.path, task.node)
        mode = task_context.settings.get("mode")
        while True:
            # As on LangGraph's server, a caller that does not say gets the async form.
            prefers_async = mode == "async" if mode else place not in self._root.sync_only
            run = NodeRun(task_context, prefers_async=prefers_async)
            try:
                return run.route() if task.kind == pb.TASK_KIND_ROUTE else run.run()
            except Exception as error:
                if not mode and prefers_async and isinstance(error, NotImplementedError) and "awrap_" in str(error):
                    self._root.sync_only.add(place)
                    continue
                if not is_invalid_resume(error):
                    raise
                # A bad answer is stored, so failing would fail for ever. Its question is asked again.
                withdrawn = task_context.withdraw_answer()
                if not withdrawn:
                    raise


def _reduce(shape: Shape, job: Job) -> pb.TaskResult:
    name = job.task.writes[0].channel
    channel = Channels(shape, job)[name]
    writes = [shape.codec.decode(write.value) for write in job.task.writes]
    channel.update(writes)
    return pb.TaskResult(value=shape.channels[name].stored(channel))


def _failure(shape: Shape, task: pb.Task, error: Exception, journal: Journal) -> pb.TaskResult:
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
    elif not result.failure.error.permanent:
        # A retry runs nested graphs and @tasks again. Their stored results may be what the node rejected.
        journal.discard()
    return result
