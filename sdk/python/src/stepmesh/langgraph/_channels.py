"""LangGraph's channels as the mesh's."""

import operator
import types
import typing
import uuid
from typing import Any

from langchain_core.messages import BaseMessage, convert_to_messages, message_chunk_to_message
from langgraph.channels import (
    AnyValue,
    BaseChannel,
    BinaryOperatorAggregate,
    EphemeralValue,
    LastValue,
    Topic,
    UntrackedValue,
)
from langgraph.channels.delta import DeltaChannel
from langgraph.graph.message import add_messages
from langgraph.types import Overwrite
from pydantic import TypeAdapter

from stepmesh import _json
from stepmesh.errors import EncodingError
from stepmesh.langgraph import _arrays, _tags
from stepmesh.langgraph._codec import Codec, DecodingError
from stepmesh.langgraph._private import MESSAGES_DELTA_REDUCERS, MISSING, get_overwrite, is_add_messages, is_transcript
from stepmesh.v1 import graph_pb2 as pb

# Reducers of DeltaChannels that the coordinator has built in. By name, so that none is imported.
_DELTA_REDUCERS = {
    **dict.fromkeys(MESSAGES_DELTA_REDUCERS, pb.REDUCER_MESSAGES),
    ("deepagents.middleware.filesystem", "_file_data_delta_reducer"): pb.REDUCER_MERGE,
}
_SUMS = {list: pb.REDUCER_APPEND, int: pb.REDUCER_SUM}
_ROLES = ("user", "human", "assistant", "ai", "system", "developer", "tool", "function", "remove")


class UnsupportedGraph(TypeError):
    """The graph cannot run on a mesh. The text says why."""


def _is_plain(hint: Any) -> bool:
    origin = typing.get_origin(hint)
    args = typing.get_args(hint)
    if origin is typing.Literal:
        return all(type(arg) in (str, int, bool) for arg in args)
    if origin in (list, dict, typing.Union, types.UnionType):
        return all(arg is Any or _is_plain(arg) for arg in args)
    return any(hint is plain for plain in (str, int, float, bool, list, dict, type(None)))


def _schema(hint: Any) -> bytes:
    """Describes a type that JSON has. LangGraph does not check writes against it, so any other value fits too."""
    while typing.get_origin(hint) in (typing.Annotated, typing.Required, typing.NotRequired):
        hint = typing.get_args(hint)[0]
    return _json.encode({"anyOf": [TypeAdapter(hint).json_schema(), {}]}, "") if _is_plain(hint) else b""


def _is_standard(fields: Any) -> bool:
    """Whether the coordinator reads this dict as LangChain does."""
    return isinstance(fields, dict) and fields.get("role", fields.get("type")) in _ROLES and _tags.TAG not in fields


class Channel:
    """`native` is LangGraph's channel, without a value."""

    def __init__(self, name: str, native: BaseChannel[Any, Any, Any], codec: Codec) -> None:
        if is_transcript(native):
            native = BinaryOperatorAggregate(list, add_messages)
        self.name = name
        self.native = native
        self._codec = codec
        self.spec = pb.ChannelSpec(name=name)
        # Its class turns what is stored into what nodes read.
        self.opaque = False
        self._describe()
        self.holds_messages = self.spec.reducer == pb.REDUCER_MESSAGES

    def _describe(self) -> None:
        native: Any = self.native
        cls = type(native)
        spec = self.spec
        if cls in (LastValue, EphemeralValue, UntrackedValue, AnyValue):
            if not getattr(native, "guard", cls is LastValue):
                spec.reducer = pb.REDUCER_OVERWRITE
            if cls is not LastValue:
                spec.lifetime = pb.LIFETIME_RUN if cls is UntrackedValue else pb.LIFETIME_STEP
            spec.schema = _schema(native.typ)
        elif cls in (BinaryOperatorAggregate, DeltaChannel):
            spec.reducer = self._reducer()
            spec.initial = self._initial()
            spec.eager_removal = cls is DeltaChannel and spec.reducer != pb.REDUCER_WORKER
            if spec.reducer in _SUMS.values():
                spec.schema = _schema(native.typ)
        elif cls.consume is BaseChannel.consume and cls.finish is BaseChannel.finish:
            spec.reducer = pb.REDUCER_WORKER
            spec.initial = _tags.EMPTY_TEXT
            if isinstance(native, Topic) and not native.accumulate:
                spec.lifetime = pb.LIFETIME_STEP
        else:
            raise UnsupportedGraph(
                f"channel {self.name!r} is a {cls.__name__}, which relies on consume() or finish(); use a reducer"
            )
        self.opaque = spec.initial == _tags.EMPTY_TEXT

    def _reducer(self) -> pb.Reducer:
        native: Any = self.native
        if isinstance(native, DeltaChannel):
            name = getattr(native.reducer, "__module__", ""), getattr(native.reducer, "__name__", "")
            return _DELTA_REDUCERS.get(name, pb.REDUCER_WORKER)
        if is_add_messages(native.operator) and not getattr(native.operator, "keywords", None):
            return pb.REDUCER_MESSAGES
        if native.operator in (operator.add, operator.iadd):
            return _SUMS.get(type(native.value), pb.REDUCER_WORKER)
        return pb.REDUCER_WORKER

    def _initial(self) -> bytes:
        fresh = self.load(MISSING)
        if not fresh.is_available():
            return b""
        # A model's defaults may differ each time, and a spec must be the same in every process.
        value = fresh.get()
        plain = type(value).__module__ in ("builtins", "collections", "decimal", "datetime")
        # A spec must also stay the same across releases, and the first had no encoding for these.
        plain = plain and not isinstance(value, bytearray | BaseException)
        return self._codec.encode(value, "") if plain and self._codec.accepts(value) else _tags.EMPTY_TEXT

    def load(self, stored: Any) -> BaseChannel[Any, Any, Any]:
        """Returns LangGraph's channel, holding a decoded value or MISSING."""
        if self.spec.lifetime == pb.LIFETIME_RUN:  # such a channel ignores its checkpoint
            channel = self.native.from_checkpoint(MISSING)
            channel.update([] if stored is MISSING else [stored])
            return channel
        empty = self.opaque and type(stored) is dict and stored == _tags.EMPTY
        return self.native.from_checkpoint(MISSING if empty else stored)

    def stored(self, channel: BaseChannel[Any, Any, Any]) -> bytes:
        value = channel.get() if isinstance(channel, DeltaChannel) else channel.checkpoint()
        return _tags.EMPTY_TEXT if value is MISSING else self._codec.encode(value, f"the value of {self.name!r}")

    def messages(self, stored: Any) -> Any:
        """Turns the plain messages in a list into LangChain's."""
        if not isinstance(stored, list):
            return stored
        try:
            return [convert_to_messages([{"content": ""} | m])[0] if _is_standard(m) else m for m in stored]
        except (ValueError, KeyError) as error:
            raise DecodingError(f"channel {self.name!r} holds a message that LangChain rejects: {error}") from None

    def identified(self, write: Any) -> Any:
        """Gives every message in a write an id, which the coordinator would otherwise show it with."""
        overwrites, value = get_overwrite(write)
        if overwrites:
            return Overwrite(self.identified(list(value or ())))
        if isinstance(write, list):
            return [self.identified(message) for message in write]
        if _is_standard(write) and not write.get("id"):
            return write | {"id": str(uuid.uuid4())}
        return self._message(write)

    def encode(self, write: Any) -> bytes:
        text = self._codec.encode(self._normal(write), f"the write to {self.name!r}")
        if self.spec.reducer == pb.REDUCER_MERGE and _tags.is_map(text):
            raise EncodingError(f"the write to {self.name!r} must be a dict whose keys are paths")
        return text

    def _normal(self, write: Any) -> Any:
        if self.spec.reducer == pb.REDUCER_SUM:
            return _arrays.as_python(write)
        if not self.holds_messages:
            return write
        overwrites, value = get_overwrite(write)
        if overwrites and isinstance(value, tuple | type(None)):
            return Overwrite(list(value or ()))
        if overwrites:
            return write
        return [self._message(m) for m in write] if isinstance(write, list) else self._message(write)

    def _message(self, written: Any) -> Any:
        """Rejects what the native reducer would. A plain dict stays one, as it does in `updates`."""
        message = written if isinstance(written, BaseMessage) else convert_to_messages([written])[0]
        if _is_standard(written):
            return written
        if not self.spec.eager_removal:
            message = message_chunk_to_message(message)
        if message.id is None:
            message.id = str(uuid.uuid4())
        return message
