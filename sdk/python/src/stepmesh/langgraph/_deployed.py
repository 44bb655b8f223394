"""A compiled graph's methods, carried out by a mesh."""

import asyncio
import contextlib
import copy
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from typing import Any, Self

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.graph import Graph
from langgraph.pregel.protocol import PregelProtocol
from langgraph.store.base import BaseStore
from langgraph.types import StateSnapshot, StateUpdate

from stepmesh import _plans, _threads
from stepmesh._connection import Connection
from stepmesh._plans import Plan
from stepmesh.langgraph import _owned
from stepmesh.langgraph._cache import node_group
from stepmesh.langgraph._private import CONF, CONFIG_KEY_TASK_ID, ensure_config, keys, merge_configs
from stepmesh.langgraph._running import Running
from stepmesh.langgraph._shape import Shape
from stepmesh.langgraph._store import MeshStore
from stepmesh.langgraph._thread_ids import ThreadIds
from stepmesh.langgraph._thread_view import ThreadView
from stepmesh.store import through

# How long a cancelled call waits for its nodes in this process to clean up.
_CLEAN_UP_SECONDS = 10
# A compiled graph's methods that would run it in this process alone, and keep nothing.
_UNSUPPORTED = frozenset(["stream_events", "copy"])


@contextlib.asynccontextmanager
async def _stopping(running: Running) -> AsyncIterator[None]:
    """A call that is cancelled or left ends only once its async nodes in this process have."""
    try:
        yield
    finally:
        if nodes := running.nodes_here():
            await asyncio.wait([asyncio.wrap_future(node) for node in nodes], timeout=_CLEAN_UP_SECONDS)


async def _streamed(running: Running) -> AsyncIterator[Any]:
    async with _stopping(running), contextlib.aclosing(_plans.aiterate(running.stream())) as chunks:
        async for chunk in chunks:
            yield chunk


class DeployedGraph(PregelProtocol[Any, Any, Any, Any]):
    """What `deploy` returns. Its methods take and return what a compiled graph's do.

    Inside another graph's node it is an ordinary nested graph.
    """

    def __init__(
        self, shape: Shape, connection: Connection, version: Callable[[], Plan[str]], stop: Callable[[], None]
    ) -> None:
        """`version` gives the version for a run or an edit, or "" to leave the choice to the mesh."""
        self.name = shape.name
        self._shape = shape
        self._graph = shape.graph
        self._connection = connection
        self._version = version
        self._stop = stop
        self._bound: RunnableConfig = {}
        self._thread_ids = ThreadIds(connection, shape.name, self._graph.checkpointer)
        self._give_back = _owned.adopt(shape, connection, self._thread_ids)

    def close(self) -> None:
        """Drains this process's worker, and disconnects."""
        self._stop()
        while self._give_back:
            self._give_back.pop()()
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name in _UNSUPPORTED:
            raise AttributeError(f"a deployed graph has no attribute {name!r}")
        return getattr(self._graph, name)

    @property
    def store(self) -> BaseStore:
        """The store that the graph's nodes see."""
        own: BaseStore | None = self._graph.store
        return MeshStore(through(self._connection), self._shape.codec) if own is None else own

    @property
    def config(self) -> RunnableConfig | None:
        own: RunnableConfig | None = self._graph.config
        return merge_configs(own, self._bound) if self._bound else own

    def with_config(self, config: RunnableConfig | None = None, **kwargs: Any) -> Self:
        bound = copy.copy(self)
        bound._bound = merge_configs(self._bound, config, kwargs)  # type: ignore[arg-type]
        return bound

    def _full(self, config: RunnableConfig | None) -> RunnableConfig:
        return ensure_config(self._graph.config, self._bound, config)

    def _running(self, mode: str, input: Any, config: RunnableConfig | None, options: dict[str, Any]) -> Running | None:
        full = self._full(config)
        if CONFIG_KEY_TASK_ID in full[CONF]:
            return None
        return Running(self._shape, self._connection, self._thread_ids, self._version, mode, input, full, options)

    def _nested(self) -> Any:
        return self._graph.with_config(self._bound) if self._bound else self._graph

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        if running := self._running("sync", input, config, kwargs):
            return _plans.run(running.invoke())
        return self._nested().invoke(input, config, **kwargs)

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        if running := self._running("async", input, config, kwargs):
            async with _stopping(running):
                return await _plans.arun(running.invoke())
        return await self._nested().ainvoke(input, config, **kwargs)

    def stream(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Iterator[Any]:
        running = self._running("sync", input, config, kwargs)
        return _plans.iterate(running.stream()) if running else self._nested().stream(input, config, **kwargs)

    def astream(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> AsyncIterator[Any]:
        running = self._running("async", input, config, kwargs)
        return _streamed(running) if running else self._nested().astream(input, config, **kwargs)

    def _view(self, config: RunnableConfig) -> ThreadView:
        return ThreadView(self._shape, self._connection, self._thread_ids, self._full(config))

    def get_state(self, config: RunnableConfig, *, subgraphs: bool = False) -> StateSnapshot:
        return _plans.run(self._view(config).state(subgraphs=subgraphs))

    async def aget_state(self, config: RunnableConfig, *, subgraphs: bool = False) -> StateSnapshot:
        return await _plans.arun(self._view(config).state(subgraphs=subgraphs))

    def get_state_history(
        self,
        config: RunnableConfig,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> Iterator[StateSnapshot]:
        return _plans.iterate(self._view(config).history(filter, before, limit))

    def aget_state_history(
        self,
        config: RunnableConfig,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> AsyncIterator[StateSnapshot]:
        return _plans.aiterate(self._view(config).history(filter, before, limit))

    def bulk_update_state(self, config: RunnableConfig, supersteps: Sequence[Sequence[StateUpdate]]) -> RunnableConfig:
        return _plans.run(self._view(config).update(supersteps, self._version))

    async def abulk_update_state(
        self, config: RunnableConfig, supersteps: Sequence[Sequence[StateUpdate]]
    ) -> RunnableConfig:
        return await _plans.arun(self._view(config).update(supersteps, self._version))

    def update_state(
        self, config: RunnableConfig, values: Any, as_node: str | None = None, task_id: str | None = None
    ) -> RunnableConfig:
        return self.bulk_update_state(config, [[StateUpdate(values, as_node, task_id)]])

    async def aupdate_state(
        self, config: RunnableConfig, values: Any, as_node: str | None = None, task_id: str | None = None
    ) -> RunnableConfig:
        return await self.abulk_update_state(config, [[StateUpdate(values, as_node, task_id)]])

    def clear_cache(self, nodes: Sequence[str] | None = None) -> None:
        graph = self._graph
        if not graph.cache:
            raise ValueError("No cache is set for this graph. Cannot clear cache.")
        known = [name for name in nodes or graph.nodes if name in graph.nodes]
        graph.cache.clear([(keys.CACHE_NS_WRITES, *node_group(name, graph.nodes[name])) for name in known])

    async def aclear_cache(self, nodes: Sequence[str] | None = None) -> None:
        await _threads.off_loop(lambda: self.clear_cache(nodes))

    def get_graph(self, config: RunnableConfig | None = None, *, xray: int | bool = False) -> Graph:
        drawing: Graph = self._graph.get_graph(config, xray=xray)
        return drawing

    async def aget_graph(self, config: RunnableConfig | None = None, *, xray: int | bool = False) -> Graph:
        return self.get_graph(config, xray=xray)

    def get_input_schema(self, config: RunnableConfig | None = None) -> Any:
        return self._graph.get_input_schema(config)

    def get_output_schema(self, config: RunnableConfig | None = None) -> Any:
        return self._graph.get_output_schema(config)

    def get_input_jsonschema(self, config: RunnableConfig | None = None) -> Any:
        return self._graph.get_input_jsonschema(config)

    def get_output_jsonschema(self, config: RunnableConfig | None = None) -> Any:
        return self._graph.get_output_jsonschema(config)
