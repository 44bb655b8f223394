"""Tagged JSON as Python values. _codec.py writes it."""

import enum
import json
import re
from collections import defaultdict, deque
from typing import Any

from langchain_core import messages as lc
from langgraph.store.base import Item, SearchItem
from langgraph.types import Overwrite, Send
from pydantic import BaseModel

from stepmesh._link import log
from stepmesh.errors import PermanentError
from stepmesh.langgraph import _arrays, _classes, _instances, _shown, _standard, _tags
from stepmesh.langgraph._tags import CLASS, ESCAPED, TAG, UNSET

Fields = dict[str, Any]


_MESSAGES: dict[str, type[BaseModel]] = {
    cls.model_fields["type"].default: cls
    for kind in ("Human", "AI", "System", "Tool", "Function", "Chat")
    for cls in (getattr(lc, f"{kind}Message"), getattr(lc, f"{kind}MessageChunk"))
} | {"remove": lc.RemoveMessage}


def _blank(cls: type[BaseModel]) -> Fields:
    fields = cls.model_fields.items()
    return {name: "" if field.is_required() else field.get_default(call_default_factory=True) for name, field in fields}


# The fields of each of LangChain's messages, as they are when left out.
BLANKS = {cls: _blank(cls) for cls in _MESSAGES.values()}
_CONTAINERS = {cls: [(k, type(v)) for k, v in BLANKS[cls].items() if type(v) in (list, dict)] for cls in BLANKS}


class DecodingError(PermanentError, ValueError):
    """A stored value cannot be rebuilt in this process."""


class Classless(dict[str, Any]):
    """An object whose class is not loaded. As in LangGraph, it is the dict that the object serialised itself as.

    Unless it is changed, it is written back as `stored`, so a worker without the class loses nothing.
    """

    def __init__(self, shown: Fields, stored: Fields) -> None:
        super().__init__(shown)
        self.stored = stored
        self._shown = shown

    def is_unchanged(self) -> bool:
        return self.keys() == self._shown.keys() and all(value is self._shown[key] for key, value in self.items())


class _Outdated(Classless):
    """All the stored fields of an object whose class has changed or gone. They can be read as attributes too."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"the stored object has no field {name!r}")
        return self[name]

    def __setattr__(self, name: str, value: Any) -> None:
        if "_shown" in vars(self):
            self[name] = value
        else:
            super().__setattr__(name, value)


class Decoder(json.JSONDecoder):
    """`known` has the classes that this process has met, by name. It tells apart those that share a name."""

    def __init__(self, known: dict[str, type]) -> None:
        super().__init__(object_hook=self._revive)
        self._known = known
        # The namesakes of each class that was not found. A search is slow, so one text has only one for each name.
        self._missing: dict[str, list[type]] = {}
        self._reported: set[str] = set()

    def raw_decode(self, s: str, idx: int = 0) -> tuple[Any, int]:
        self._missing.clear()
        return super().raw_decode(s, idx)

    def _revive(self, stored: Fields) -> Any:
        if TAG not in stored:
            return stored
        tag = stored[TAG]
        try:
            if CLASS in stored:
                return self._instance(stored)
            return _message(stored) if tag == _tags.MESSAGE else _builtin(tag, stored)
        except ModuleNotFoundError as error:
            raise DecodingError(str(error)) from None
        except (LookupError, TypeError, ValueError, ArithmeticError, AttributeError, OSError, re.error) as error:
            raise DecodingError(f"a value tagged {str(tag)[:40]!r} is malformed: {error!r}") from None

    def _class(self, stored: Fields) -> type | None:
        """Finds the value's class where it was, or else the one class of that name that fits the value."""
        name = stored[CLASS]
        if name in self._known:
            return self._known[name]
        namesakes = self._missing.get(name)
        if namesakes is None:
            if found := _classes.find(name):
                self._known[name] = found
                return found
            namesakes = _classes.namesakes(name)
            self._missing[name] = namesakes
        fitting = {_classes.name_of(cls): cls for cls in namesakes if _fits(cls, stored)}
        return next(iter(fitting.values())) if len(fitting) == 1 else None

    def _instance(self, stored: Fields) -> Any:
        cls = self._class(stored)
        if stored[TAG] == _tags.SECRET:
            return _instances.secret(cls, stored["v"])
        instance = _filled(cls, stored) if cls else None
        if instance is not None:
            return instance
        name = stored[CLASS][:200]
        if name not in self._reported:
            self._reported.add(name)
            log.warning("a stored %r is read as plain data, since no class that is imported can hold it", name)
        return _without_class(stored)


class KeepingDecoder(Decoder):
    """Decodes for a migration, which must see the fields that a class no longer has."""

    def _instance(self, stored: Fields) -> Any:
        has_fields = stored[TAG] == _tags.OBJECT or (stored[TAG] == _tags.TUPLE and "names" in stored)
        if has_fields and not _keeps_all(self._class(stored), stored):
            return _Outdated(_fields(stored), stored)
        return super()._instance(stored)


def _keeps_all(cls: type | None, stored: Fields) -> bool:
    if cls is None:
        return False
    takes_any_field = issubclass(cls, BaseModel) and cls.model_config.get("extra") == "allow"
    return takes_any_field or _instances.declared_fields(cls) is None or _fits(cls, stored)


def _fields(stored: Fields) -> Fields:
    """Returns the fields of a stored object or named tuple."""
    if stored[TAG] == _tags.TUPLE:
        return dict(zip(stored.get("names", ()), stored["v"]))
    return _tags.own_fields(stored)


def _fits(cls: type, stored: Fields) -> bool:
    """Whether a class has a place for all of a stored value, and needs nothing more."""
    match stored[TAG]:
        case _tags.ENUM:
            return issubclass(cls, enum.Enum) and _instances.member(cls, stored["v"]) is not None
        case _tags.SECRET:
            return issubclass(cls, _instances.SECRETS)
        case _tags.EXCEPTION:
            return issubclass(cls, BaseException)
        case _tags.TUPLE if "names" not in stored:
            return _instances.is_named_tuple(cls) and len(_instances.declared_fields(cls) or ()) == len(stored["v"])
    declared = _instances.declared_fields(cls)
    names = _fields(stored).keys()
    if declared is None:
        return False
    return names <= declared.keys() and all(name in names for name, required in declared.items() if required)


def _filled(cls: Any, stored: Fields) -> Any:
    """Returns None if the class cannot hold the value."""
    match stored[TAG]:
        case _tags.ENUM:
            return _instances.member(cls, stored["v"]) if issubclass(cls, enum.Enum) else None
        case _tags.EXCEPTION if issubclass(cls, BaseException):
            return _instances.exception(cls, stored["args"], stored["attributes"])
        case _tags.TUPLE if "names" not in stored and _instances.is_named_tuple(cls):
            items = stored["v"]
            return _instances.with_fields(cls, dict(zip(cls._fields, items)), unset=[])
        case _tags.OBJECT | _tags.MESSAGE | _tags.TUPLE:
            return _instances.with_fields(cls, _fields(stored), stored.get(UNSET, []))
    return None


def _without_class(stored: Fields) -> Any:
    match stored[TAG]:
        case _tags.ENUM:
            return stored["v"]
        case _tags.EXCEPTION:
            return stored["repr"]
        case _tags.TUPLE if "names" not in stored:
            return tuple(stored["v"])
    shown = _shown.applied(_fields(stored), stored)
    if stored[TAG] == _tags.MESSAGE and isinstance(shown, dict) and shown.get("type") in _MESSAGES:
        return _message({TAG: _tags.MESSAGE} | shown)
    if shown is None:  # it shows nothing, and None would erase it
        shown = {}
    return Classless(shown, stored) if isinstance(shown, dict) else shown


def _message(stored: Fields) -> Any:
    del stored[TAG]
    if ESCAPED in stored:
        escaped = stored.pop(ESCAPED)
        stored.update(escaped)
    cls = _MESSAGES[stored["type"]]
    blank = BLANKS[cls]
    fields = blank | stored
    for name, container in _CONTAINERS[cls]:
        if name not in stored:
            fields[name] = container()
    extra = {}
    if len(fields) > len(blank):
        for name in stored:
            if name not in blank:
                extra[name] = fields.pop(name)
    return _instances.new_model(cls, fields, set(stored), extra, private=None)


def _builtin(tag: Any, stored: Fields) -> Any:
    match tag:
        case _tags.OVERWRITE:
            return Overwrite(stored["value"])
        case _tags.SEND:
            return Send(stored["node"], stored["arg"], timeout=stored.get("timeout"))
        case _tags.ITEM:
            del stored[TAG]
            return SearchItem(**stored) if "score" in stored else Item(**stored)
        case _tags.NUMPY:
            return _arrays.read(stored)
        case _tags.EXCEPTION:
            return stored["repr"]
        case _tags.DEQUE:
            return deque(stored["v"], stored.get("maxlen"))
        case _tags.MAP if "factory" in stored:
            return defaultdict(_tags.DEFAULT_FACTORIES[stored["factory"]], dict(stored["v"]))
        case _tags.MAP:
            return _tags.MAP_KINDS[stored["kind"]](dict(stored["v"])) if "kind" in stored else dict(stored["v"])
        case str() if tag in _tags.COLLECTIONS:
            return _tags.COLLECTIONS[tag](stored["v"])
        case str() if tag in _standard.READERS:
            return _standard.READERS[tag](stored)
    # Any other tag is part of a dict that a plain client wrote.
    return stored
