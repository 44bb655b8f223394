"""The mesh's result cache as LangGraph's."""

import contextlib
import functools
from collections.abc import Mapping, Sequence
from typing import Any

from langgraph.cache.base import BaseCache, FullKey, Namespace

from stepmesh import _plans, _threads, _wire
from stepmesh._json import mended
from stepmesh.errors import StepmeshError
from stepmesh.langgraph._codec import Codec
from stepmesh.langgraph._private import identifier
from stepmesh.store import Ask
from stepmesh.v1 import worker_pb2 as pb

_GROUP_END = "\x1e"


def node_group(name: str, node: Any) -> tuple[str, ...]:
    """The end of the namespace that LangGraph caches a node's results in."""
    return identifier(node) or "__dynamic__", name


class MeshCache(BaseCache[Any]):
    """Holds the results of one graph, whose name is `graph`, and of those inside it."""

    def __init__(self, ask: Ask, codec: Codec, graph: str) -> None:
        self._ask = ask
        self._codec = codec
        self._graph = graph

    def _groups(self, namespace: Namespace | None) -> str:
        groups = [self._graph] if namespace is None else [self._graph, mended(repr(tuple(namespace)))]
        return "".join(group + _GROUP_END for group in groups)

    def read(self, key: FullKey) -> bytes:
        namespace, name = key
        return _plans.run(self._ask(pb.Request(get_cache=self._groups(namespace) + name))).cached

    def write(self, key: FullKey, text: bytes, ttl: int | None) -> None:
        namespace, name = key
        write = pb.CacheWrite(key=self._groups(namespace) + name, value=text, ttl=_wire.duration(ttl))
        with contextlib.suppress(StepmeshError):  # a full cache is no reason to fail
            _plans.run(self._ask(pb.Request(put_cache=write)))

    def get(self, keys: Sequence[FullKey]) -> dict[FullKey, Any]:
        texts = {key: self.read(key) for key in keys}
        return {key: [tuple(write) for write in self._codec.decode(text)] for key, text in texts.items() if text}

    def set(self, pairs: Mapping[FullKey, tuple[Any, int | None]]) -> None:
        for key, (writes, ttl) in pairs.items():
            self.write(key, self._codec.encode([list(write) for write in writes], "a cached result"), ttl)

    def clear(self, namespaces: Sequence[Namespace] | None = None) -> None:
        for namespace in [None] if namespaces is None else namespaces:
            _plans.run(self._ask(pb.Request(clear_cache=self._groups(namespace))))

    async def aget(self, keys: Sequence[FullKey]) -> dict[FullKey, Any]:
        return await _threads.off_loop(functools.partial(self.get, keys))

    async def aset(self, pairs: Mapping[FullKey, tuple[Any, int | None]]) -> None:
        await _threads.off_loop(functools.partial(self.set, pairs))

    async def aclear(self, namespaces: Sequence[Namespace] | None = None) -> None:
        await _threads.off_loop(functools.partial(self.clear, namespaces))
