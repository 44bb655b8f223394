"""Python values as JSON, in the encoding that docs/langgraph.md describes."""

import base64
import dataclasses
import enum
import json
import math
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path, PurePath
from typing import Any
from uuid import UUID

import pydantic
from langchain_core import messages as lc
from langgraph.store.base import Item, SearchItem
from langgraph.types import Overwrite, Send
from pydantic import BaseModel

from stepmesh.errors import EncodingError, PermanentError
from stepmesh.langgraph import _classes

TAG = "$t"

_SCALARS = frozenset((str, int, bool, type(None)))
_MESSAGES: dict[str, type[BaseModel]] = {
    cls.model_fields["type"].default: cls
    for kind in ("Human", "AI", "System", "Tool", "Function", "Chat")
    for cls in (getattr(lc, f"{kind}Message"), getattr(lc, f"{kind}MessageChunk"))
} | {"remove": lc.RemoveMessage}
_MESSAGE_CLASSES = frozenset(_MESSAGES.values())
_MAPS: dict[str, Any] = {"Counter": Counter, "OrderedDict": OrderedDict}
_URLS = {name: getattr(pydantic, name) for name in ("AnyUrl", "AnyHttpUrl", "HttpUrl", "FileUrl")}

# Tag, type, and the functions to and from `v`. A subclass comes before its base.
_SIMPLE: list[tuple[str, type, Callable[[Any], Any], Callable[[Any], Any]]] = [
    ("datetime", datetime, datetime.isoformat, datetime.fromisoformat),
    ("date", date, date.isoformat, date.fromisoformat),
    ("time", time, time.isoformat, time.fromisoformat),
    ("timedelta", timedelta, lambda v: [v.days, v.seconds, v.microseconds], lambda v: timedelta(*v)),
    ("uuid", UUID, str, UUID),
    ("decimal", Decimal, str, Decimal),
    ("bytes", bytes, lambda v: base64.b64encode(v).decode(), base64.b64decode),
    ("path", PurePath, str, Path),
]
_COLLECTIONS: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset, "deque": deque}
_READERS: dict[str, Any] = {tag: read for tag, _, _, read in _SIMPLE} | _COLLECTIONS | {"float": float}

_TEXT = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), check_circular=False)


class DecodingError(PermanentError, ValueError):
    """A stored value cannot be rebuilt in this process."""


class _Unencodable(Exception):
    def __init__(self, value: Any) -> None:
        self.type, self.path = f"{type(value).__module__}.{type(value).__qualname__}".removeprefix("builtins."), ""


def _blank(cls: type[BaseModel]) -> dict[str, Any]:
    """A message's fields as they are when left out."""
    fields = cls.model_fields.items()
    return {name: "" if field.is_required() else field.get_default(call_default_factory=True) for name, field in fields}


_BLANKS = {cls: _blank(cls) for cls in _MESSAGE_CLASSES}
_CONTAINERS = {cls: [(k, type(v)) for k, v in _BLANKS[cls].items() if type(v) in (list, dict)] for cls in _BLANKS}


class Codec:
    """It remembers the classes that it has met, which tells apart those that share a name."""

    def __init__(self) -> None:
        self._classes: dict[str, type] = {}
        self.decoder = json.JSONDecoder(object_hook=self._revive)

    def encode(self, value: Any, what: str) -> bytes:
        try:
            return _TEXT.encode(self._plain(value)).encode()
        except _Unencodable as error:
            where = f" at {error.path}" if error.path else ""
            raise EncodingError(f"{what} cannot be encoded: it holds a value of type {error.type}{where}") from None
        except RecursionError:
            raise EncodingError(f"{what} cannot be encoded: it holds itself, or nests too deeply") from None
        except ValueError as error:
            raise EncodingError(f"{what} cannot be encoded: {error}") from None

    def decode(self, text: bytes) -> Any:
        """Gives None for "absent"."""
        return self.decoder.decode(text.decode()) if text else None

    def accepts(self, value: Any) -> bool:
        try:
            self._plain(value)
        except (_Unencodable, RecursionError):
            return False
        return True

    def _members(self, members: Any, into: dict[str, Any]) -> dict[str, Any]:
        try:
            for key, value in members:
                into[key] = value if type(value) in _SCALARS else self._plain(value)
        except _Unencodable as error:
            error.path = f"[{key!r}]{error.path}"
            raise
        return into

    def _items(self, items: Any) -> list[Any]:
        plain: list[Any] = []
        try:
            for item in items:
                plain.append(item if type(item) in _SCALARS else self._plain(item))
        except _Unencodable as error:
            error.path = f"[{len(plain)}]{error.path}"
            raise
        return plain

    def _name(self, cls: type) -> str:
        name = _classes.name_of(cls)
        self._classes[name] = cls
        return name

    def _plain(self, value: Any) -> Any:
        cls = type(value)
        if cls in _SCALARS:
            return value
        if cls is dict and TAG not in value and all(type(key) is str for key in value):
            return self._members(value.items(), {})
        if cls in _MESSAGE_CLASSES:
            blank, head = _BLANKS[cls], {TAG: "message", "type": value.type, "content": ""}
            fields = [(k, v) for k, v in value.__dict__.items() if k not in blank or v != blank[k]]
            return self._members([*fields, *(value.__pydantic_extra__ or {}).items()], head)
        if isinstance(value, list):
            return self._items(value)
        if isinstance(value, enum.Enum):
            return {TAG: "enum", "$c": self._name(cls), "v": self._plain(value.value)}
        if isinstance(value, float):
            return value if math.isfinite(value) else {TAG: "float", "v": float.__repr__(value)}
        if isinstance(value, str | int):
            return value
        if isinstance(value, dict):
            return self._map(value)
        return self._other(value)

    def _map(self, value: dict[Any, Any]) -> Any:
        head: dict[str, Any] = {TAG: "map"}
        if type(value) in _MAPS.values():
            head["kind"] = type(value).__name__
        elif isinstance(value, defaultdict) and value.default_factory in _classes.PLAIN_FACTORIES.values():
            head |= {"kind": "defaultdict", "factory": getattr(value.default_factory, "__name__", "")}
        elif TAG not in value and all(type(key) is str for key in value):
            return self._members(value.items(), {})
        return head | {"v": list(zip(self._items(value), self._members(value.items(), {}).values()))}

    def _other(self, value: Any) -> Any:
        cls = type(value)
        if isinstance(value, Overwrite):
            return {TAG: "overwrite", "type": "__overwrite__", "value": self._plain(value.value)}
        if isinstance(value, Send):
            return self._members([(key, getattr(value, key)) for key in Send.__slots__], {TAG: "send"})
        if isinstance(value, Item):
            names = [*Item.__slots__, *(SearchItem.__slots__ if isinstance(value, SearchItem) else ())]
            return self._members([(name, getattr(value, name)) for name in names], {TAG: "item"})
        if isinstance(value, BaseModel):
            head: dict[str, Any] = {TAG: "message" if isinstance(value, lc.BaseMessage) else "object"}
            head["$c"] = self._name(cls)
            if unset := [name for name in cls.model_fields if name not in value.model_fields_set]:
                head["$unset"] = unset
            fields = [(k, v) for k, v in value.__dict__.items() if k in cls.model_fields]
            return self._members([*fields, *(value.__pydantic_extra__ or {}).items()], head)
        if dataclasses.is_dataclass(cls):
            names = [field.name for field in dataclasses.fields(cls) if hasattr(value, field.name)]
            return self._members(
                [(name, getattr(value, name)) for name in names], {TAG: "object", "$c": self._name(cls)}
            )
        if isinstance(value, tuple) and hasattr(cls, "_fields"):
            return {TAG: "tuple", "$c": self._name(cls), "v": self._items(value)}
        for tag, kind in _COLLECTIONS.items():
            if isinstance(value, kind):
                items = self._items(value)
                # A set's order differs between processes, and its text must not.
                head = {TAG: tag, "v": sorted(items, key=repr) if tag.endswith("set") else items}
                return head | {"maxlen": value.maxlen} if tag == "deque" and value.maxlen is not None else head
        for tag, kind, write, _ in _SIMPLE:
            if isinstance(value, kind):
                return {TAG: tag, "v": write(value)}
        if cls in _URLS.values():
            return {TAG: "url", "kind": cls.__name__, "v": str(value)}
        raise _Unencodable(value)

    def _revive(self, fields: dict[str, Any]) -> Any:
        if TAG not in fields:
            return fields
        tag = fields[TAG]
        try:
            if "$c" in fields:
                return self._instance(fields)
            return _message(fields) if tag == "message" else _builtin(tag, fields)
        except DecodingError:
            raise
        except (LookupError, TypeError, ValueError, ArithmeticError, AttributeError) as error:
            raise DecodingError(f"a value tagged {str(tag)[:40]!r} is malformed: {error!r}") from None

    def _instance(self, fields: dict[str, Any]) -> Any:
        tag, name = fields.pop(TAG), fields.pop("$c")
        cls = self._classes.get(name) or _classes.find(name)
        if cls is None:
            raise DecodingError(f"a stored value is of class {name[:200]!r}, which this process has not imported")
        self._classes[name] = cls
        if tag == "enum" and issubclass(cls, enum.Enum):
            members = [member for member in cls.__members__.values() if member._value_ == fields["v"]]
            if members or not issubclass(cls, enum.Flag):
                return members[0]
            return vars(enum.Flag)["_missing_"].__func__(cls, fields["v"])
        if tag == "tuple" and issubclass(cls, tuple) and hasattr(cls, "_fields"):
            return tuple.__new__(cls, fields["v"])
        if tag in ("object", "message") and issubclass(cls, BaseModel):
            return _classes.fill_model(cls, fields, fields.pop("$unset", []))
        if tag == "object" and dataclasses.is_dataclass(cls):
            return _classes.fill_dataclass(cls, fields)
        raise DecodingError(f"class {name[:200]!r} is not a model, a dataclass, a named tuple or an enum")


def _message(stored: dict[str, Any]) -> Any:
    del stored[TAG]
    cls = _MESSAGES[stored["type"]]
    blank = _BLANKS[cls]
    fields = blank | stored
    for name, container in _CONTAINERS[cls]:
        if name not in stored:
            fields[name] = container()
    extra = {name: fields.pop(name) for name in stored if name not in blank} if len(fields) > len(blank) else {}
    return _classes.new_model(cls, fields, set(stored), extra, None)


def _builtin(tag: str, fields: dict[str, Any]) -> Any:
    match tag:
        case "overwrite":
            return Overwrite(fields["value"])
        case "send":
            return Send(fields["node"], fields["arg"], timeout=fields.get("timeout"))
        case "item":
            del fields[TAG]
            return SearchItem(**fields) if "score" in fields else Item(**fields)
        case "url":
            return _URLS[fields["kind"]](fields["v"])
        case "deque":
            return deque(fields["v"], fields.get("maxlen"))
        case "map" if "factory" in fields:
            return defaultdict(_classes.PLAIN_FACTORIES[fields["factory"]], dict(fields["v"]))
        case "map":
            return _MAPS[fields["kind"]](dict(fields["v"])) if "kind" in fields else dict(fields["v"])
    # Any other tag is part of a dict that a plain client wrote.
    return _READERS[tag](fields["v"]) if isinstance(tag, str) and tag in _READERS else fields
