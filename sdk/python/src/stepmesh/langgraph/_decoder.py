"""Tagged JSON as Python values. _codec.py writes it."""

import enum
import json
import re
from collections import Counter, OrderedDict, defaultdict, deque
from typing import Any

from langchain_core import messages as lc
from langgraph.store.base import Item, SearchItem
from langgraph.types import Overwrite, Send
from pydantic import BaseModel

from stepmesh._link import log
from stepmesh.errors import PermanentError
from stepmesh.langgraph import _arrays, _classes, _instances, _shown, _standard

Fields = dict[str, Any]

TAG, CLASS, UNSET = "$t", "$c", "$unset"
# Holds the fields whose names start with "$", so that none is taken for a tag or a mark.
ESCAPED = "$fields"
_MARKS = (TAG, CLASS, UNSET, ESCAPED, _shown.HIDE, _shown.SHOW, _shown.AS)

_MESSAGES: dict[str, type[BaseModel]] = {
    cls.model_fields["type"].default: cls
    for kind in ("Human", "AI", "System", "Tool", "Function", "Chat")
    for cls in (getattr(lc, f"{kind}Message"), getattr(lc, f"{kind}MessageChunk"))
} | {"remove": lc.RemoveMessage}
MAPS: dict[str, Any] = {"Counter": Counter, "OrderedDict": OrderedDict}
DEFAULT_FACTORIES = {factory.__name__: factory for factory in (list, dict, set, int, float, str)}
COLLECTIONS: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset, "deque": deque}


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
        self.stored, self._shown = stored, shown

    def is_unchanged(self) -> bool:
        return self.keys() == self._shown.keys() and all(value is self._shown[key] for key, value in self.items())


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
            return _message(stored) if tag == "message" else _builtin(tag, stored)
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
            namesakes = self._missing[name] = _classes.namesakes(name)
        fitting = {_classes.name_of(cls): cls for cls in namesakes if _fits(cls, stored)}
        return next(iter(fitting.values())) if len(fitting) == 1 else None

    def _instance(self, stored: Fields) -> Any:
        cls = self._class(stored)
        if stored[TAG] == "secret":
            return _instances.secret(cls, stored["v"])
        instance = _filled(cls, stored) if cls else None
        if instance is not None:
            return instance
        name = stored[CLASS][:200]
        if name not in self._reported:
            self._reported.add(name)
            log.warning("a stored %r is read as plain data, since no class that is imported can hold it", name)
        return _without_class(stored)


def _fields(stored: Fields) -> Fields:
    """Returns the fields of a stored object or named tuple."""
    if stored[TAG] == "tuple":
        return dict(zip(stored.get("names", ()), stored["v"]))
    escaped: Fields = stored.get(ESCAPED, {})
    return {name: value for name, value in stored.items() if name not in _MARKS} | escaped


def _fits(cls: type, stored: Fields) -> bool:
    """Whether a class has a place for all of a stored value, and needs nothing more."""
    match stored[TAG]:
        case "enum":
            return issubclass(cls, enum.Enum) and _instances.member(cls, stored["v"]) is not None
        case "secret":
            return issubclass(cls, _instances.SECRETS)
        case "exception":
            return issubclass(cls, BaseException)
        case "tuple" if "names" not in stored:
            return _instances.is_named_tuple(cls) and len(_instances.declared_fields(cls) or ()) == len(stored["v"])
    declared, names = _instances.declared_fields(cls), _fields(stored).keys()
    if declared is None:
        return False
    return names <= declared.keys() and all(name in names for name, required in declared.items() if required)


def _filled(cls: Any, stored: Fields) -> Any:
    """Returns None if the class cannot hold the value."""
    match stored[TAG]:
        case "enum":
            return _instances.member(cls, stored["v"]) if issubclass(cls, enum.Enum) else None
        case "exception" if issubclass(cls, BaseException):
            return _instances.exception(cls, stored["args"], stored["attributes"])
        case "tuple" if "names" not in stored and _instances.is_named_tuple(cls):
            items = stored["v"]
            return _instances.with_fields(cls, dict(zip(cls._fields, items)), [])
        case "object" | "message" | "tuple":
            return _instances.with_fields(cls, _fields(stored), stored.get(UNSET, []))
    return None


def _without_class(stored: Fields) -> Any:
    match stored[TAG]:
        case "enum":
            return stored["v"]
        case "exception":
            return stored["repr"]
        case "tuple" if "names" not in stored:
            return tuple(stored["v"])
    shown = _shown.applied(_fields(stored), stored)
    if stored[TAG] == "message" and isinstance(shown, dict) and shown.get("type") in _MESSAGES:
        return _message({TAG: "message"} | shown)
    if shown is None:  # it shows nothing, and None would erase it
        shown = {}
    return Classless(shown, stored) if isinstance(shown, dict) else shown


def _message(stored: Fields) -> Any:
    del stored[TAG]
    if ESCAPED in stored:
        stored.update(stored.pop(ESCAPED))
    cls = _MESSAGES[stored["type"]]
    blank = BLANKS[cls]
    fields = blank | stored
    for name, container in _CONTAINERS[cls]:
        if name not in stored:
            fields[name] = container()
    extra = {name: fields.pop(name) for name in stored if name not in blank} if len(fields) > len(blank) else {}
    return _instances.new_model(cls, fields, set(stored), extra, None)


def _builtin(tag: Any, stored: Fields) -> Any:
    match tag:
        case "overwrite":
            return Overwrite(stored["value"])
        case "send":
            return Send(stored["node"], stored["arg"], timeout=stored.get("timeout"))
        case "item":
            del stored[TAG]
            return SearchItem(**stored) if "score" in stored else Item(**stored)
        case "numpy":
            return _arrays.read(stored)
        case "exception":
            return stored["repr"]
        case "deque":
            return deque(stored["v"], stored.get("maxlen"))
        case "map" if "factory" in stored:
            return defaultdict(DEFAULT_FACTORIES[stored["factory"]], dict(stored["v"]))
        case "map":
            return MAPS[stored["kind"]](dict(stored["v"])) if "kind" in stored else dict(stored["v"])
        case str() if tag in COLLECTIONS:
            return COLLECTIONS[tag](stored["v"])
        case str() if tag in _standard.READERS:
            return _standard.READERS[tag](stored)
    # Any other tag is part of a dict that a plain client wrote.
    return stored
