"""A function that makes a graph from a run's config, context and user."""

import asyncio
import contextlib
import contextvars
import functools
import inspect
import re
import weakref
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from typing import Any

from langchain_core.runnables.config import var_child_runnable_config
from langgraph.graph import StateGraph
from langgraph.runtime import Runtime
from langgraph.store.base import BaseStore

from stepmesh import _threads
from stepmesh._job import ask_store
from stepmesh.langgraph import _loopback, _user
from stepmesh.langgraph._channels import UnsupportedGraph
from stepmesh.langgraph._codec import Codec
from stepmesh.langgraph._deploy import shape_of
from stepmesh.langgraph._deployed import DeployedGraph
from stepmesh.langgraph._private import CONF, ensure_config, keys, server_runtime
from stepmesh.langgraph._settings import RunSettings
from stepmesh.langgraph._shape import Shape
from stepmesh.langgraph._store import MeshStore


@dataclass(frozen=True)
class Built:
    shape: Shape
    # The context variables that the factory has set, such as a tracing context. Its graph's nodes get them.
    variables: dict[contextvars.ContextVar[Any], Any]


def compiled(graph: Any) -> Any:
    if isinstance(graph, DeployedGraph):
        raise UnsupportedGraph("it is served already, by `deploy`; name the compiled graph instead")
    return graph.compile() if isinstance(graph, StateGraph) else graph


def _role(parameter: inspect.Parameter) -> str:
    """Goes by the annotation's text, since it may name something that is imported only for type checkers."""
    if "Runtime" in str(parameter.annotation):
        return "runtime"
    return "runtime" if parameter.name == "runtime" and "Config" not in str(parameter.annotation) else "config"


def _may_be_config(parameter: inspect.Parameter) -> bool:
    """False for a parameter whose default or annotation shows that it is an option of another kind."""
    hint = "Any" if parameter.annotation is parameter.empty else str(parameter.annotation)
    return isinstance(parameter.default, dict | None) and re.search("[Dd]ict|Mapping|Any", hint) is not None


def _wanted(function: Callable[..., Any]) -> list[tuple[inspect.Parameter, str]]:
    """The parameters to fill, each with "config" or "runtime"."""
    parameters = inspect.signature(function).parameters.values()
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    wanted = []
    for parameter in named:
        hinted = _role(parameter) == "runtime" or "config" in f"{parameter.name} {parameter.annotation}".lower()
        if hinted or parameter.default is parameter.empty:
            wanted.append((parameter, _role(parameter)))
    # LangGraph's server gives the config to the one parameter that is not the runtime, whatever its name.
    others = [p for p in named if _role(p) == "config"]
    if len(others) == 1 and (others[0], "config") not in wanted and _may_be_config(others[0]):
        wanted.append((others[0], "config"))
    if len({role for _, role in wanted}) < len(wanted):
        raise UnsupportedGraph("a factory may take a RunnableConfig, a ServerRuntime, both or neither")
    return wanted


class Factory:
    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        self.name = name
        self.codec = Codec()
        self._function = function
        self._wanted = _wanted(function)
        # A factory that returns the same graph each time is described once, while some run uses it.
        self._shapes: weakref.WeakValueDictionary[int, Shape] = weakref.WeakValueDictionary()

    def _call(self, config: Any, runtime: Any) -> Any:
        given = {"config": config, "runtime": runtime}
        by_position = [given[role] for p, role in self._wanted if p.kind is p.POSITIONAL_ONLY]
        by_name = {p.name: given[role] for p, role in self._wanted if p.kind is not p.POSITIONAL_ONLY}
        return self._function(*by_position, **by_name)

    @contextlib.asynccontextmanager
    async def open(self, settings: RunSettings, purpose: str) -> AsyncIterator[Built]:
        """Builds the graph, and closes what the factory opened at the end of the block.

        `purpose` is the runtime's `access_context`. Use it in an asyncio task of its own, whose context it changes.
        """
        store: BaseStore = MeshStore(functools.partial(ask_store, _loopback.connection()), self.codec)
        config = ensure_config(settings.config())
        config[CONF][keys.CONFIG_KEY_RUNTIME] = Runtime(context=settings.context(), store=store)
        runtime = server_runtime(purpose, settings.user and _user.from_wire(settings.user), store, settings.context())
        var_child_runnable_config.set(config)  # for get_config() and get_store()
        _user.current.set(settings.user)
        before = contextvars.copy_context()
        aside = contextvars.copy_context()
        async with contextlib.AsyncExitStack() as opened:
            made = await _on_thread(aside, self._call, config, runtime)
            if inspect.isawaitable(made):
                made = await made
            if isinstance(made, contextlib.AbstractAsyncContextManager):
                made = await opened.enter_async_context(made)
            elif isinstance(made, contextlib.AbstractContextManager) and not isinstance(made, DeployedGraph):
                made = await _enter(made, aside, opened)
            shape = await asyncio.to_thread(self._shape_of, made)
            after = [*aside.items(), *contextvars.copy_context().items()]
            yield Built(shape, {variable: value for variable, value in after if before.get(variable) is not value})

    def _shape_of(self, made: Any) -> Shape:
        graph = compiled(made)
        shape = self._shapes.get(id(graph)) or shape_of(graph, self.name)
        shape.own_store = None  # LangGraph's server ignores the store of a graph that a factory makes.
        self._shapes[id(graph)] = shape
        return shape


def _on_thread(context: contextvars.Context, function: Callable[..., Any], *arguments: Any) -> asyncio.Future[Any]:
    """Sync code may block, and must leave a context manager in the context in which it entered it."""
    return _threads.off_loop(lambda: context.run(function, *arguments))


async def _enter(manager: Any, context: contextvars.Context, opened: contextlib.AsyncExitStack) -> Any:
    entered = await _on_thread(context, manager.__enter__)
    opened.push_async_callback(_on_thread, context, manager.__exit__, None, None, None)
    return entered
