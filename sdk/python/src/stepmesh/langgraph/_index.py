"""The "store" section of a langgraph.json: the settings that the mesh gets, and the embedder that it calls."""

import asyncio
import inspect
import struct
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from google.protobuf.duration_pb2 import Duration
from langchain_core.embeddings import Embeddings
from langgraph.store.base import ensure_embeddings

from stepmesh import _threads, _wire
from stepmesh._link import log
from stepmesh._loading import Refused
from stepmesh.v1 import hook_pb2, project_pb2

Embedder = Callable[[hook_pb2.Embed], Awaitable[hook_pb2.Vectors]]

_MAX_DIMENSIONS = 65_536
_CENTURY_MINUTES = 100 * 365 * 24 * 60
_INDEX_KEYS = ("dims", "embed", "fields")
# The mesh never shows an expired item and deletes each when its time comes, so the last two change nothing.
_TTL_KEYS = ("default_ttl", "refresh_on_read", "sweep_interval_minutes", "omit_expired")


def load(
    section: Mapping[str, Any], resolve: Callable[[str], Any]
) -> tuple[project_pb2.StoreSettings, Embedder | None]:
    """Reads `index` and `ttl`. `resolve` imports a target, such as "./app.py:embed"."""
    ttl = _part(section, "ttl", _TTL_KEYS)
    refresh = ttl.get("refresh_on_read")
    if refresh is not None and not isinstance(refresh, bool):
        raise Refused('"store.ttl.refresh_on_read" must be true or false')
    settings = project_pb2.StoreSettings(default_ttl=ttl_of(ttl.get("default_ttl"), "store.ttl.default_ttl"))
    if refresh is not None:
        settings.refresh_on_read = refresh
    index = _part(section, "index", _INDEX_KEYS)
    if not index:
        return settings, None
    settings.index.dimensions = _dimensions(index.get("dims"))
    settings.index.fields.extend(_fields(index.get("fields")))
    embeddings = _embeddings(index.get("embed"), resolve)
    settings.index.embedder = _name(index["embed"], embeddings)
    return settings, _embedder(embeddings)


def _part(section: Mapping[str, Any], name: str, known: Sequence[str]) -> Mapping[str, Any]:
    part = section.get(name)
    if part is None:
        return {}
    if not isinstance(part, Mapping):
        raise Refused(f'"store.{name}" must be an object')
    for key in part:
        if key not in known:
            log.warning('"store.%s.%s" is not applied', name, key)
    return part


def ttl_of(minutes: Any, key: str) -> Duration | None:
    if minutes is None:
        return None
    if type(minutes) not in (int, float) or not 0 <= minutes <= _CENTURY_MINUTES:
        raise Refused(f'"{key}" must be a number of minutes from 0 to {_CENTURY_MINUTES}')
    return _wire.duration(minutes * 60)


def _dimensions(dims: Any) -> int:
    if type(dims) is not int or not 1 <= dims <= _MAX_DIMENSIONS:
        raise Refused(f'"store.index.dims" must be the length of the embedder\'s vectors, from 1 to {_MAX_DIMENSIONS}')
    return dims


def _fields(fields: Any) -> list[str]:
    if fields is None:
        return []
    if not isinstance(fields, list) or not all(isinstance(path, str) for path in fields):
        raise Refused('"store.index.fields" must be a list of field paths, such as ["text"]')
    return fields


def _embeddings(embed: Any, resolve: Callable[[str], Any]) -> Embeddings:
    if not isinstance(embed, str) or not embed:
        raise Refused('"store.index.embed" must be like "./app.py:embed" or "openai:text-embedding-3-small"')
    if ".py:" not in embed:
        try:
            return ensure_embeddings(embed)
        except Exception as error:  # A provider's package may raise anything, as for a missing key.
            cause = " ".join(str(error).split())[:300]
            raise Refused(f'"store.index.embed" names {embed!r}, which cannot be set up: {cause}') from None
    found = resolve(embed)
    if isinstance(found, Embeddings):
        return found
    if not callable(found) or inspect.isclass(found):
        raise Refused(f'"store.index.embed" names {embed!r}, which is neither a function nor an Embeddings object')
    return _Function(found)


class _Function(Embeddings):
    """A function from texts to vectors, which may be async."""

    def __init__(self, function: Callable[[list[str]], Any]) -> None:
        self._function = function

    def embed_documents(self, texts: list[str]) -> Any:
        return self._function(texts)

    def embed_query(self, text: str) -> Any:
        return self._function([text])[0]

    async def aembed_documents(self, texts: list[str]) -> Any:
        # An async function only makes its coroutine in the thread, and runs here.
        vectors = await _threads.off_loop(lambda: self._function(texts))
        return await vectors if inspect.isawaitable(vectors) else vectors

    async def aembed_query(self, text: str) -> Any:
        return (await self.aembed_documents([text]))[0]


def _name(embed: str, embeddings: Embeddings) -> str:
    """Adds the model that an object names, so that items are embedded again when it changes."""
    for attribute in ("model", "model_name", "model_id"):
        model = getattr(embeddings, attribute, None)
        if isinstance(model, str) and ".py:" in embed:
            return f"{embed} ({model})"
    return embed


def _embedder(embeddings: Embeddings) -> Embedder:
    async def embed(request: hook_pb2.Embed) -> hook_pb2.Vectors:
        texts = list(request.texts)
        if request.queries:
            vectors = await asyncio.gather(*map(embeddings.aembed_query, texts))
        else:
            vectors = await embeddings.aembed_documents(texts)
        if len(vectors) != len(texts):
            raise ValueError(f"the embedder gave {len(vectors)} vectors for {len(texts)} texts")
        return hook_pb2.Vectors(vectors=[struct.pack(f"<{len(vector)}f", *vector) for vector in vectors])

    return embed
