"""A factory as something that a worker hosts. It builds a graph once for each run whose tasks come here."""

import asyncio
import contextvars
import time
from collections.abc import Callable

from langgraph.constants import END, START

from stepmesh import _threads
from stepmesh._job import Job
from stepmesh._link import log
from stepmesh.langgraph import _errors
from stepmesh.langgraph._factory import Built, Factory
from stepmesh.langgraph._migrations import Migrations
from stepmesh.langgraph._program import Program
from stepmesh.langgraph._settings import RunSettings
from stepmesh.v1 import graph_pb2
from stepmesh.v1 import worker_pb2 as pb

# The word that a run has ended can be lost, so a graph that no task has used for this many seconds is closed.
_IDLE_SECONDS = 600
# A task goes back to the mesh this often, and this many seconds apart, if this worker builds another shape.
_PASSES = 200
_PASS_SECONDS = 0.025


class _Build:
    """One graph, which an asyncio task of its own holds open. Use it only on the event loop."""

    def __init__(self, factory: Factory, settings: RunSettings, purpose: str) -> None:
        self.ready: asyncio.Future[Built] = asyncio.get_running_loop().create_future()
        self.users = 0
        self.unwanted = False
        self.idle_timer: asyncio.TimerHandle | None = None
        self._closing = asyncio.Event()
        self.holder = asyncio.create_task(self._hold(factory, settings, purpose), context=contextvars.Context())

    async def _hold(self, factory: Factory, settings: RunSettings, purpose: str) -> None:
        try:
            async with factory.open(settings, purpose) as built:
                self.ready.set_result(built)
                await self._closing.wait()
        except BaseException as error:
            if self.ready.done():
                log.exception("the factory of graph %r failed to close what it had opened", factory.name)
            elif isinstance(error, Exception):
                self.ready.set_exception(error)
            else:
                self.ready.set_exception(RuntimeError(f"it was stopped by {type(error).__name__}"))

    def close(self) -> None:
        """A factory that is still building finishes first, since cancelling it could leave something open."""
        self._closing.set()
        if self.idle_timer:
            self.idle_timer.cancel()


class Builds:
    """Call it with a job, on the job's thread. `spec` stands for the factory."""

    def __init__(self, factory: Factory, build: str, migrations: Migrations) -> None:
        self.factory = factory
        self._migrations = migrations
        entry = graph_pb2.NodeSpec(name=START, edges=[END])
        self.spec = graph_pb2.GraphSpec(
            name=factory.name, factory=True, tagged_values=True, nodes=[entry], build=build, migrations=migrations.specs
        )
        # By run, and then by what the graph is built from. The rest is used only on the event loop.
        self._builds: dict[str, dict[bytes, _Build]] = {}
        self._holders: set[asyncio.Task[None]] = set()

    def __call__(self, job: Job) -> pb.TaskResult:
        task = job.task
        build, release = _threads.on_loop(self._take(task))
        try:
            return self._run(job, job.wait_for(_outcome(build)))
        except Exception as error:
            return _errors.report(error, task)
        finally:
            _threads.loop().call_soon_threadsafe(release)

    def _run(self, job: Job, built: Built) -> pb.TaskResult:
        task = job.task
        shape = built.shape
        if task.kind == pb.TASK_KIND_BUILD:
            return pb.TaskResult(shape=shape.spec)
        if not task.invoked and not shape.has_version(task.version):
            return _pass_on(task)
        for variable, value in built.variables.items():
            variable.set(value)
        return Program(shape, self._migrations)(job)

    async def _take(self, task: pb.Task) -> tuple[_Build, Callable[[], None]]:
        """Returns the task's graph, which may not be ready, and the function to call when the task is done with it."""
        source = task.built_from if task.HasField("built_from") else task
        key = pb.BuildSettings(config=source.config, context=source.context, user=source.user).SerializeToString()
        # A state update has no run, so its graph serves one task.
        run = task.run_id or task.ref.task_id
        build = self._builds.get(run, {}).get(key)
        if build is None:
            purpose = "threads.create_run" if task.run_id else "threads.update"
            build = _Build(self.factory, RunSettings.of(task, self.factory.codec, source), purpose)
            self._builds.setdefault(run, {})[key] = build
            self._holders.add(build.holder)
            build.holder.add_done_callback(self._holders.discard)
        build.users += 1
        if build.idle_timer:
            build.idle_timer.cancel()
        return build, lambda: self._release(run, build, last=not task.run_id)

    def _release(self, run: str, build: _Build, *, last: bool) -> None:
        build.users -= 1
        if build.users:
            return
        failed = build.ready.done() and build.ready.exception() is not None
        if build.unwanted:
            build.close()
        elif last or failed:
            self.end(run)
        else:
            build.idle_timer = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self._expire, run)

    def _expire(self, run: str) -> None:
        if not any(build.users for build in self._builds.get(run, {}).values()):
            self.end(run)

    def end(self, run: str) -> None:
        """Closes a run's graphs, each once its last task has returned. Call it on the event loop."""
        for build in self._builds.pop(run, {}).values():
            build.unwanted = True
            if not build.users:
                build.close()

    async def close(self, timeout: float) -> None:
        """Closes every graph, even under a task that was given back and still runs."""
        for builds in self._builds.values():
            for build in builds.values():
                build.close()
        if self._holders:
            await asyncio.wait(self._holders, timeout=timeout)


async def _outcome(build: _Build) -> Built:
    """A task that is cancelled leaves the building to go on for the others."""
    return await asyncio.shield(build.ready)


def _pass_on(task: pb.Task) -> pb.TaskResult:
    """Workers of one build may differ in their environment, so another may build the shape that the run began with."""
    if task.execution > _PASSES:
        raise RuntimeError(
            "its factory built another shape than the one that the run began with, from the same settings; "
            "continue the thread to move it to the new shape"
        )
    result = pb.TaskResult()
    result.suspended_until.FromNanoseconds(time.time_ns() + int(_PASS_SECONDS * 1e9))
    return result
