"""What a run's caller gave, as the config and the context that LangGraph's server would make of it."""

import dataclasses
import typing
import uuid
from typing import Any

from langchain_core.runnables import RunnableConfig
from pydantic import AliasChoices, BaseModel
from typing_extensions import is_typeddict

from stepmesh.langgraph import _user
from stepmesh.langgraph._codec import Codec
from stepmesh.langgraph._private import CONF, coerce_context
from stepmesh.v1 import hook_pb2
from stepmesh.v1 import worker_pb2 as pb

_PASSED_ON = (CONF, "metadata", "tags", "max_concurrency")
# Only the mesh sets these keys, whatever a caller sends.
_AUTH_PREFIX = "langgraph_auth_"
_IDS = ("run_id", "thread_id", "assistant_id", "graph_id")
# The HTTP API derives the ids of default assistants from this one too.
_DEFAULT_ASSISTANTS = uuid.UUID("6ba7b821-9dad-11d1-80b4-00c04fd430c8")

Source = pb.Task | pb.BuildSettings | hook_pb2.Describe


class RunSettings:
    """`options` is the object in the run's config. `ids` are those of the graph, and of any run and thread."""

    def __init__(self, source: Source, codec: Codec, ids: dict[str, str]) -> None:
        self.options: dict[str, Any] = codec.decode(source.config) or {}
        self.user = source.user if source.HasField("user") else None
        # A call through `deploy` has LangGraph's own rules, and none of its server's.
        self._by_library = "caller" in self.options
        self._source = source
        self._codec = codec
        self._ids = ids

    @staticmethod
    def of(task: pb.Task, codec: Codec, source: Source | None = None) -> "RunSettings":
        ids = {"graph_id": task.graph, "thread_id": task.thread_id, "run_id": task.run_id}
        return RunSettings(source or task, codec, {key: value for key, value in ids.items() if value})

    def _given(self) -> Any:
        """The context, over the keys of `configurable`: a setting may be given as either, and read as either."""
        context = self._codec.decode(self._source.context)
        if self._by_library or not isinstance(context, dict | None):
            return context
        return _unreserved((self.options.get(CONF) or {}) | (context or {}))

    def context(self) -> Any:
        """The context before it is fitted to a schema."""
        given = self._given()
        return None if given == {} and not self._by_library else given

    def fitted_context(self, schema: Any) -> Any:
        """Gives the schema's defaults to what is left out, and drops the keys that it lacks."""
        given = self._given()
        if self._by_library or not isinstance(given, dict) or schema is None:
            return coerce_context(schema, self.context())
        known = _keys_of(schema)
        if known is not None:
            given = {key: value for key, value in given.items() if key in known}
        try:
            return coerce_context(typing.get_origin(schema) or schema, given)
        except (TypeError, ValueError):
            if given or "run_id" in self._ids:
                raise
            return None  # the routers of a state update run on a thread whose runs had no context

    def config(self) -> RunnableConfig:
        config: Any = {key: self.options[key] for key in _PASSED_ON if self.options.get(key)}
        if self._by_library:
            return typing.cast(RunnableConfig, config)
        given = self._given()
        own = config.get(CONF, {})
        assistant = own.get("assistant_id") or str(uuid.uuid5(_DEFAULT_ASSISTANTS, self._ids["graph_id"]))
        ids = self._ids | {"assistant_id": assistant}
        configurable = _unreserved(own | (given if isinstance(given, dict) else {}) | self.options.get("headers", {}))
        # LangGraph's server sets these keys without `auth` too, to empty values.
        identity = self.user.identity if self.user else ""
        configurable.setdefault("user_id", identity)
        configurable["langgraph_auth_user"] = _user.from_wire(self.user) if self.user else None
        configurable["langgraph_auth_user_id"] = identity
        configurable["langgraph_auth_permissions"] = list(self.user.permissions) if self.user else []
        config[CONF] = configurable | ids
        config["metadata"] = config.get("metadata", {}) | ids
        return typing.cast(RunnableConfig, config)


def _unreserved(settings: dict[Any, Any]) -> dict[Any, Any]:
    return {key: value for key, value in settings.items() if key not in _IDS and not str(key).startswith(_AUTH_PREFIX)}


def _keys_of(schema: Any) -> set[str] | None:
    """Gives None for a schema that takes any key."""
    schema = typing.get_origin(schema) or schema
    if is_typeddict(schema):
        return set(schema.__annotations__)
    if dataclasses.is_dataclass(schema):
        return {field.name for field in dataclasses.fields(schema) if field.init}
    if not issubclass(schema, BaseModel) or schema.model_config.get("extra") == "allow":
        return None
    keys = set(schema.model_fields)
    for field in schema.model_fields.values():
        alias = field.validation_alias
        aliases = alias.choices if isinstance(alias, AliasChoices) else [alias]
        keys.update(name for name in aliases if isinstance(name, str))
    return keys
