"""Runs a node with its writers and routers, or only its routers."""

import asyncio
import contextlib
import functools
from collections import deque
from collections.abc import Awaitable, Iterator
from typing import Any

from langchain_core.callbacks import CallbackManagerForChainRun
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langgraph.constants import START
from langgraph.errors import GraphInterrupt, NodeError, ParentCommand
from langgraph.types import Command, Interrupt, PregelExecutableTask
from pydantic import ValidationError

from stepmesh import _execution, _threads
from stepmesh.errors import Paused, PermanentError, from_wire
from stepmesh.langgraph import _errors
from stepmesh.langgraph._asking import GraphExecution
from stepmesh.langgraph._cache import node_group
from stepmesh.langgraph._calls import Cached, Calls
from stepmesh.langgraph._private import (
    CONFIG_KEY_READ_STATE,
    BranchSpec,
    ChannelWrite,
    NodeCancelledError,
    PregelTaskWrites,
    RunnableCallable,
    RunnableSeq,
    arun_with_timeout,
    get_callback_manager_for_config,
    keys,
    local_read,
    proc_input,
    recast_checkpoint_ns,
    refused_question,
    resolve_timeout,
)
from stepmesh.langgraph._shape import CURRENT_STATE, TIMED, UNKNOWN, Shape
from stepmesh.langgraph._task_context import TaskContext
from stepmesh.v1 import graph_pb2
from stepmesh.v1 import worker_pb2 as pb

# How long an async node may go on once a task beside it has failed. In LangGraph all have begun by then, and one that
# never waits has finished.
_WRAP_UP_SECONDS = 0.1


def _parts(runnable: Any) -> Iterator[Any]:
    """The runnables that hold the author's code: a node's body and its routers."""
    if isinstance(runnable, RunnableSeq):
        for step in runnable.steps:
            yield from _parts(step)
    elif isinstance(branch := getattr(getattr(runnable, "func", None), "__self__", None), BranchSpec):
        yield branch.path
    elif not isinstance(runnable, ChannelWrite):
        yield runnable


def _has_coroutine(part: Any) -> bool:
    """Whether its async form is more than its sync form on a thread."""
    if type(part) is not RunnableCallable:
        return True
    return part.afunc is not None and getattr(part.afunc, "args", ())[1:] != (part.func,)


def _is_async_only(part: Any) -> bool:
    return isinstance(part, RunnableCallable | RunnableLambda) and getattr(part, "func", None) is None


def has_async_node(shape: Shape) -> bool:
    own = (part for node in shape.graph.nodes.values() for part in _parts(node.bound))
    return any(map(_is_async_only, own)) or any(map(has_async_node, shape.children.values()))


class NodeRun:
    """`prefers_async` says which form to run, where the code has both."""

    def __init__(self, task_context: TaskContext, *, prefers_async: bool) -> None:
        self._task_context = task_context
        self._shape = task_context.shape
        self._task = task_context.task
        self._job = task_context.job
        self._node = task_context.shape.graph.nodes[task_context.task.node]
        self._prefers_async = prefers_async
        self._timeout = self._node.timeout
        self._writes: deque[tuple[str, Any]] = deque()
        self._execution = GraphExecution(
            task_context.job, task_context.codec, task_context.saver, task_context.ns, self._shape.graph
        )
        self._calls = Calls(task_context, self._execution)
        _execution.current.set(self._execution)
        self._config = self._equipped()

    def _equipped(self) -> RunnableConfig:
        task_context = self._task_context
        task = self._task
        config = self._calls.equip(task_context.config(), task_context.ns, task.ref.task_id)
        conf = config[keys.CONF]
        scratchpad = conf[keys.CONFIG_KEY_SCRATCHPAD]
        own = PregelTaskWrites(path=(), name=task.node, writes=self._writes, triggers=())
        self._read_state = functools.partial(
            proc_input,
            self._node,
            self._shape.managed,
            task_context.channels,
            for_execution=True,
            scratchpad=scratchpad,
            input_cache=None,
        )
        writes = self._writes
        shape = self._shape
        conf[keys.CONFIG_KEY_SEND] = lambda more: writes.extend(shape.identified(more))
        conf[keys.CONFIG_KEY_READ] = functools.partial(
            local_read, scratchpad, task_context.channels, shape.managed, own
        )
        conf[CONFIG_KEY_READ_STATE] = self._read_state if task.arg else None
        if task.HasField("failure"):
            error = _errors.native(from_wire(task.failure))
            conf[keys.CONFIG_KEY_NODE_ERROR] = NodeError(node=self._failed_node(), error=error)
        return config

    def _failed_node(self) -> str:
        """For an error handler. A subgraph's error names the node inside it."""
        nodes = self._shape.graph.nodes
        handled = [name for name, node in nodes.items() if node.error_handler_node == self._task.node]
        named = self._task.failure.node
        return named if named in handled else next((name for name in handled if name in self._shape.children), named)

    def _invoke(self, runnable: Runnable[Any, Any], input: Any, *, stream: bool = False) -> None:
        if self._timeout or any(map(_has_coroutine if self._prefers_async else _is_async_only, _parts(runnable))):
            self._job.wait_for(self._until_stopped(self._ainvoke(runnable, input, stream=stream)))
        elif stream:
            for _ in runnable.stream(input, self._config):
                pass
        else:
            runnable.invoke(input, self._config)

    async def _until_stopped(self, code: Awaitable[None]) -> None:
        caller = self._task_context.local_caller
        with caller.running_node() if caller else contextlib.nullcontext():
            await _threads.until(self._job.wrap_up, code, after=_WRAP_UP_SECONDS)

    async def _ainvoke(self, runnable: Runnable[Any, Any], input: Any, *, stream: bool) -> None:
        name = self._task.node
        try:
            if self._timeout:
                task = PregelExecutableTask(
                    name=name,
                    input=input,
                    proc=runnable,
                    writes=self._writes,
                    config=self._config,
                    triggers=(),
                    retry_policy=(),
                    cache_key=None,
                    id="",
                    path=(),
                )
                await arun_with_timeout(task, self._config, resolve_timeout(self._timeout), None, stream=stream)
            elif stream:
                async for _ in runnable.astream(input, self._config):
                    pass
            else:
                await runnable.ainvoke(input, self._config)
        except asyncio.CancelledError as error:
            raise NodeCancelledError(name) from error

    def route(self) -> pb.TaskResult:
        """Runs the routers, as if the node had made the task's writes."""
        given = [(write.channel, self._task_context.codec.decode(write.value)) for write in self._task.writes]
        # An update may have keys that are no channels, which only the routers see.
        self._writes.extend(write for write in given if write[0] in self._shape.channels)
        self._timeout = None
        config = self._config
        # A node's own code is the first step of its run, and the entry has none.
        first = 1 if self._task.node == START else 2
        with self._run_around_routers(dict(given)) as around:
            for step, writer in enumerate(self._node.flat_writers, first):
                if isinstance(writer, ChannelWrite):
                    continue
                if around:
                    self._config = config | {"callbacks": around.get_child(f"seq:step:{step}")}
                    del self._config["run_name"]
                self._invoke(writer, dict(given))
        update = graph_pb2.Update()
        self._shape.add_targets(update, self._writes)
        return pb.TaskResult(update=update)

    @contextlib.contextmanager
    def _run_around_routers(self, given: dict[str, Any]) -> Iterator[CallbackManagerForChainRun | None]:
        """Gives the run of the routers' node, if there are callbacks. A subgraph's node has its run already."""
        if not self._config["callbacks"]:
            yield None
            return
        manager = get_callback_manager_for_config(self._config)
        if self._task.node != START and manager.parent_run_id:
            yield CallbackManagerForChainRun(
                run_id=manager.parent_run_id,
                handlers=manager.handlers,
                inheritable_handlers=manager.inheritable_handlers,
                inheritable_tags=manager.inheritable_tags,
                inheritable_metadata=manager.inheritable_metadata,
            )
            return
        run = manager.on_chain_start(None, given, name=self._task.node)
        try:
            yield run
        except BaseException as error:
            run.on_chain_error(error)
            raise
        self._task_context.tree.streamed(run.run_id, given)
        run.on_chain_end(given)

    def _input(self) -> Any:
        arg = self._task_context.codec.decode(self._task.arg) if self._task.arg else self._read_state()
        if type(arg) is dict and UNKNOWN in arg and len(arg) == 1:
            raise PermanentError("its input was not imported, since the server that it came from did not show it")
        if type(arg) is not dict or not self._task.arg:
            return arg
        if TIMED in arg:
            send = arg[TIMED]
            self._timeout = send.timeout or self._timeout
            return send.arg
        wants_state = arg.pop(CURRENT_STATE, False)
        if wants_state:
            arg["state"] = self._read_state()
        return arg

    def run(self) -> pb.TaskResult:
        input = self._input()
        name = "|".join((*self._task.path, self._task.version, self._task.node))
        group = node_group(self._task.node, self._node)
        cached = Cached.of(self._task_context, self._node.cache_policy, group, name, input)
        if cached and (stored := cached.get()):
            return pb.TaskResult(update=pb.TaskResult.FromString(stored).update, cached=True)
        result = self._execute(input)
        if cached and result.HasField("update"):
            cached.put(result.SerializeToString())
        return result

    def _execute(self, input: Any) -> pb.TaskResult:
        """Raises what is no pause. Calls are waited for in any case."""
        asked: list[Interrupt] | None = None
        to_parent = None
        try:
            to_parent = self._run_body(input)
        except GraphInterrupt as pause:
            asked = list(pause.args[0])
        except Paused:
            asked = []
        except ValidationError as error:
            refused = refused_question(error)
            if refused is None:
                raise
            return self._asked_again(refused, error)
        finally:
            questions = self._calls.conclude()
            paused = self._execution.conclude()
        stopped_without_a_cause = asked is not None and not paused
        if questions or asked or stopped_without_a_cause:
            result = paused if paused and paused.HasField("interrupted") else pb.TaskResult(interrupted={})
            for question in {i.id: i for i in asked or questions}.values():
                result.interrupted.interrupts.append(self._execution.encoded(question))
            return result
        return paused or to_parent or pb.TaskResult(update=self._shape.update(self._writes))

    def _run_body(self, input: Any) -> pb.TaskResult | None:
        """Returns a result only for a command to the graph above."""
        ns = self._task_context.ns
        parent = self._shape.parent
        try:
            self._invoke(self._node.node, input, stream=self._task_context.tree.streams_nodes)
        except ParentCommand as raised:
            command = raised.args[0]
            if command.graph in (ns, recast_checkpoint_ns(ns), self._task.node):
                own = Command(update=command.update, goto=command.goto)
                for writer in self._node.flat_writers:
                    self._invoke(writer, own)
            elif parent:
                writes = parent.writes_of(self._shape.name, Command(update=command.update, goto=command.goto))
                return pb.TaskResult(parent=parent.update(writes))
            else:
                raise
        return None

    def _asked_again(self, question: Interrupt, error: ValidationError) -> pb.TaskResult:
        """A bad answer is stored, so failing would fail for ever. The caller raises the error instead."""
        again = self._execution.encoded(question)
        again.refusal.CopyFrom(_errors.report(error, self._task).failure.error)
        return pb.TaskResult(interrupted=pb.Interrupted(interrupts=[again]))
