"""Makes the store, the cache and the checkpointer that a program has made stand for the mesh's."""

import functools
import threading
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.store.base import BaseStore, Op, PutOp, Result
from langgraph.store.memory import InMemoryStore

from stepmesh import _plans, _threads
from stepmesh._connection import Connection
from stepmesh._job import ask_store
from stepmesh._plans import Feed
from stepmesh.langgraph._cache import MeshCache
from stepmesh.langgraph._private import is_called_by_a_graph
from stepmesh.langgraph._shape import Shape
from stepmesh.langgraph._store import MeshStore
from stepmesh.langgraph._thread_ids import ThreadIds
from stepmesh.langgraph._tuples import MeshCheckpoints, listed
from stepmesh.store import through

_ALL = 2**31
_MEMBERS = "_stepmesh_members"
_lock = threading.Lock()


def _join(owned: Any, member: Any, methods: Callable[[Any, list[Any]], dict[str, Any]]) -> Callable[[], None]:
    """Gives an object other methods for as long as some deployed graph has it, and returns the function that leaves.

    `methods` is given the object, and the list of what those graphs have joined with. They go into a subclass, since
    the object may have no room for attributes.
    """
    with _lock:
        if not hasattr(owned, _MEMBERS):
            cls = type(owned)
            joined: list[Any] = []
            replaced = {name: staticmethod(method) for name, method in methods(owned, joined).items()}
            owned.__class__ = type(cls.__name__, (cls,), replaced | {"__slots__": (), _MEMBERS: joined})
        members = getattr(owned, _MEMBERS)
        members.append(member)

    def leave() -> None:
        with _lock:
            members.remove(member)
            if not members:
                owned.__class__ = type(owned).__base__

    return leave


def _store_methods(store: BaseStore, meshes: list[MeshStore]) -> dict[str, Any]:
    """Writes also go to the store itself, which so keeps them once the graph is closed."""
    own_batch = store.batch

    def batch(ops: Iterable[Op]) -> list[Result]:
        ops = list(ops)
        results = meshes[-1].batch(ops)
        own_batch(op for op in ops if isinstance(op, PutOp))
        return results

    async def abatch(ops: Iterable[Op]) -> list[Result]:
        ops = list(ops)
        results = await meshes[-1].abatch(ops)
        own_batch(op for op in ops if isinstance(op, PutOp))
        return results

    return {"batch": batch, "abatch": abatch}


def _also(owned: Any, name: str, on_mesh: Callable[..., None]) -> dict[str, Any]:
    """Has a method and its async form do something on the mesh first."""
    own = getattr(owned, name)
    own_async = getattr(owned, "a" + name)

    def method(*args: Any, **kwargs: Any) -> None:
        on_mesh(*args, **kwargs)
        own(*args, **kwargs)

    async def async_method(*args: Any, **kwargs: Any) -> None:
        await _threads.off_loop(functools.partial(on_mesh, *args, **kwargs))
        await own_async(*args, **kwargs)

    return {name: method, "a" + name: async_method}


def _caches_in(shape: Shape) -> dict[int, Any]:
    """Gives the caches of a graph and of its subgraphs, each once."""
    caches = {} if shape.graph.cache is None else {id(shape.graph.cache): shape.graph.cache}
    for child in shape.children.values():
        caches |= _caches_in(child)
    return caches


def _cache_methods(cache: Any, meshes: list[MeshCache]) -> dict[str, Any]:
    def clear(namespaces: Sequence[Any] | None = None) -> None:
        for mesh in list(meshes):
            mesh.clear(namespaces)

    return _also(cache, "clear", clear)


def _reading_methods(checkpointer: Any, meshes: list[MeshCheckpoints]) -> dict[str, Any]:
    """The program reads the mesh's threads, or else the checkpointer's own.

    A graph that is not deployed may have the same checkpointer. It reads only what it has stored there itself.
    """
    own_get = checkpointer.get_tuple
    own_aget = checkpointer.aget_tuple
    own_list = checkpointer.list
    own_alist = checkpointer.alist

    def on_mesh(config: RunnableConfig | None, **options: Any) -> Feed[CheckpointTuple]:
        return listed([] if is_called_by_a_graph() else list(meshes), config, **options)

    def get_tuple(config: RunnableConfig) -> CheckpointTuple | None:
        found = [*_plans.iterate(on_mesh(config, limit=1))]
        return found[0] if found else own_get(config)

    async def aget_tuple(config: RunnableConfig) -> CheckpointTuple | None:
        found = [saved async for saved in _plans.aiterate(on_mesh(config, limit=1))]
        return found[0] if found else await own_aget(config)

    def list_(config: RunnableConfig | None, **options: Any) -> Iterator[CheckpointTuple]:
        saved = None
        for saved in _plans.iterate(on_mesh(config, **options)):
            yield saved
        if saved is None:
            yield from own_list(config, **options)

    async def alist(config: RunnableConfig | None, **options: Any) -> AsyncIterator[CheckpointTuple]:
        saved = None
        async for saved in _plans.aiterate(on_mesh(config, **options)):
            yield saved
        if saved is None:
            async for saved in own_alist(config, **options):
                yield saved

    return {"get_tuple": get_tuple, "aget_tuple": aget_tuple, "list": list_, "alist": alist}


def _checkpointer_methods(checkpointer: Any, meshes: list[MeshCheckpoints]) -> dict[str, Any]:
    def delete_thread(thread_id: Any) -> None:
        for mesh in list(meshes):
            _plans.run(mesh.thread_ids.delete(str(thread_id)))

    return _also(checkpointer, "delete_thread", delete_thread) | _reading_methods(checkpointer, meshes)


def keeps_own_store(graph: Any) -> bool:
    """Whether the nodes of a deployed graph use the very store that it was compiled with.

    One that lives in this process alone is carried to the mesh instead, so that every worker sees it. One that
    searches by meaning cannot be, since its embedder is here.
    """
    store = graph.store
    return store is not None and (not isinstance(store, InMemoryStore) or bool(store.index_config))


def adopt(shape: Shape, connection: Connection, thread_ids: ThreadIds) -> list[Callable[[], None]]:
    """Returns the functions that give the objects back."""
    graph = shape.graph
    leaving = []
    if graph.store is not None and not keeps_own_store(graph):
        mesh = MeshStore(through(connection), shape.codec)
        if not hasattr(graph.store, _MEMBERS):
            mesh.batch(PutOp(item.namespace, item.key, item.value) for item in graph.store.search((), limit=_ALL))
        leaving.append(_join(graph.store, mesh, _store_methods))
    for own_cache in _caches_in(shape).values():
        cache = MeshCache(functools.partial(ask_store, connection), shape.codec, shape.name)
        leaving.append(_join(own_cache, cache, _cache_methods))
    if not isinstance(graph.checkpointer, bool | None):
        checkpoints = MeshCheckpoints(shape, connection, thread_ids)
        leaving.append(_join(graph.checkpointer, checkpoints, _checkpointer_methods))
    return leaving
