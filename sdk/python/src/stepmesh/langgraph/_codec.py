"""Python values as JSON, in the encoding that docs/langgraph-values.md describes."""

import contextlib
import dataclasses
import enum
import json
import math
from collections import defaultdict
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.store.base import Item, SearchItem
from langgraph.types import Overwrite, Send
from pydantic import BaseModel, v1

from stepmesh import _json
from stepmesh.errors import EncodingError
from stepmesh.langgraph import _arrays, _classes, _instances, _shown, _standard, _tags
from stepmesh.langgraph._decoder import BLANKS, Classless, Decoder, DecodingError, Fields, KeepingDecoder
from stepmesh.langgraph._tags import CLASS, TAG, UNSET

__all__ = ["Codec", "DecodingError"]

_SCALARS = frozenset((str, int, bool, type(None)))
_TEXT = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), check_circular=False)


class _Unencodable(Exception):
    def __init__(self, value: Any) -> None:
        self.type = f"{type(value).__module__}.{type(value).__qualname__}".removeprefix("builtins.")
        self.path = ""


class Codec:
    """It remembers the classes that it has met, which tells apart those that share a name."""

    def __init__(self) -> None:
        self._classes: dict[str, type] = {}
        self.decoder = Decoder(self._classes)

    def encode(self, value: Any, what: str) -> bytes:
        try:
            return _json.utf8(_TEXT.encode(self._plain(value)))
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

    def decode_keeping_fields(self, text: bytes) -> Any:
        """Gives an object whose class has changed or gone as a dict of all that was stored."""
        return KeepingDecoder(self._classes).decode(text.decode())

    def accepts(self, value: Any) -> bool:
        try:
            self._plain(value)
        except (_Unencodable, RecursionError, ValueError):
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
        if cls is dict and _tags.stays_plain(value):
            return self._members(value.items(), {})
        if cls in BLANKS:
            blank = BLANKS[cls]
            head = {TAG: _tags.MESSAGE, "type": value.type, "content": ""}
            fields = [(k, v) for k, v in value.__dict__.items() if k not in blank or v != blank[k]]
            if extra := value.__pydantic_extra__:
                fields += _tags.escape(extra).items()
            return self._members(fields, head)
        if isinstance(value, list):
            return self._items(value)
        if isinstance(value, enum.Enum):
            return {TAG: _tags.ENUM, CLASS: self._name(cls), "v": self._plain(value.value)}
        if isinstance(value, float):
            return value if math.isfinite(value) else {TAG: _tags.FLOAT, "v": float.__repr__(value)}
        if isinstance(value, str | int):
            return value
        if isinstance(value, dict):
            return self._map(value)
        return self._other(value)

    def _map(self, value: dict[Any, Any]) -> Any:
        if isinstance(value, Classless) and value.is_unchanged():
            return self._members(value.stored.items(), {})
        head: dict[str, Any] = {TAG: _tags.MAP}
        if type(value) in _tags.MAP_KINDS.values():
            head["kind"] = type(value).__name__
        elif isinstance(value, defaultdict) and value.default_factory in _tags.DEFAULT_FACTORIES.values():
            head |= {"kind": "defaultdict", "factory": getattr(value.default_factory, "__name__", "")}
        elif _tags.stays_plain(value):
            return self._members(value.items(), {})
        return head | {"v": list(zip(self._items(value), self._members(value.items(), {}).values()))}

    def _other(self, value: Any) -> Any:
        cls = type(value)
        if isinstance(value, BaseModel):
            fields = {name: item for name, item in value.__dict__.items() if name in cls.model_fields}
            unset = [name for name in cls.model_fields if name not in value.model_fields_set]
            return self._object(value, fields | (value.__pydantic_extra__ or {}), unset)
        if isinstance(value, Overwrite):
            return {TAG: _tags.OVERWRITE, "type": "__overwrite__", "value": self._plain(value.value)}
        if isinstance(value, Send):
            return self._members([(key, getattr(value, key)) for key in Send.__slots__], {TAG: _tags.SEND})
        if isinstance(value, Item):
            names = [*Item.__slots__, *(SearchItem.__slots__ if isinstance(value, SearchItem) else ())]
            return self._members([(name, getattr(value, name)) for name in names], {TAG: _tags.ITEM})
        if isinstance(value, BaseException):
            return self._exception(value)
        if dataclasses.is_dataclass(cls):
            return self._dataclass(value)
        if _instances.is_named_tuple(cls):
            return {TAG: _tags.TUPLE, CLASS: self._name(cls), "names": list(cls._fields), "v": self._items(value)}
        for tag, kind in _tags.COLLECTIONS.items():
            if isinstance(value, kind):
                items = self._items(value)
                if tag in (_tags.SET, _tags.FROZENSET):
                    # A set's order differs between processes, and its text must not.
                    items.sort(key=repr)
                head = {TAG: tag, "v": items}
                if tag == _tags.DEQUE and value.maxlen is not None:
                    head["maxlen"] = value.maxlen
                return head
        if standard := _standard.write(value):
            tag, fields = standard
            return self._members(fields.items(), {TAG: tag})
        return self._rare(value)

    def _rare(self, value: Any) -> Any:
        cls = type(value)
        if isinstance(value, _instances.SECRETS):
            return {TAG: _tags.SECRET, CLASS: self._name(cls), "v": self._plain(value.get_secret_value())}
        if _arrays.is_numpy(value):
            return self._members(_arrays.write(value).items(), {TAG: _tags.NUMPY})
        if issubclass(type(value), v1.BaseModel):
            unset = [name for name in cls.__fields__ if name not in value.__fields_set__]
            return self._object(value, vars(value), unset)
        if _instances.describes_itself(cls):
            if _instances.is_its_attributes(cls):
                return self._object(value, vars(value), unset=[])
            # It cannot be filled in again. LangGraph too gives the dict for what it cannot rebuild.
            if isinstance(dumped := _shown.dump(value), dict):
                return self._plain(dumped)
        raise _Unencodable(value)

    def _object(self, value: Any, fields: Fields, unset: list[str]) -> Fields:
        """Encodes an object that has a method to serialise itself."""
        tag = _tags.MESSAGE if isinstance(value, BaseMessage) else _tags.OBJECT
        head: Fields = {TAG: tag, CLASS: self._name(type(value))}
        if unset:
            head[UNSET] = unset
        plain = self._members(_tags.escape(fields).items(), head)
        for mark, content in _shown.marks(fields, _shown.dump(value)).items():
            plain[mark] = self._plain(self._showable(content))
        return plain

    def _showable(self, shown: Any) -> Any:
        """Puts None for what has no encoding, as LangGraph's server does. A computed field may be anything."""
        if self.accepts(shown):
            return shown
        if isinstance(shown, dict):
            return {key: self._showable(item) for key, item in shown.items() if self.accepts(key)}
        return [self._showable(item) for item in shown] if isinstance(shown, list | tuple) else None

    def _dataclass(self, value: Any) -> Fields:
        names = [field.name for field in dataclasses.fields(value) if hasattr(value, field.name)]
        head: Fields = {TAG: _tags.OBJECT, CLASS: self._name(type(value))}
        if hidden := [name for name in names if name.startswith("_")]:
            head[_tags.HIDE] = hidden
        return self._members([(name, getattr(value, name)) for name in names], head)

    def _exception(self, error: BaseException) -> Fields:
        """One that would not read the same when rebuilt is kept as its repr, as LangGraph keeps them all."""
        plain = {TAG: _tags.EXCEPTION, "repr": repr(error), _tags.AS: _shown.exception(error)}
        with contextlib.suppress(Exception):
            args = _instances.exception_args(error)
            attributes = {name: value for name, value in vars(error).items() if self.accepts(value)}
            if str(_instances.exception(type(error), args, attributes)) == str(error):
                plain |= self._members([("args", args), ("attributes", attributes)], {CLASS: self._name(type(error))})
        return plain
