"""The names and rules of the tagged encoding, which docs/langgraph-values.md describes. They are stored: change none.

A value that JSON lacks is an object whose key TAG says what it is. _codec.py writes such objects and _decoder.py reads
them. _standard.py has the tags of single values, such as dates, each beside its writer and its reader.
"""

from collections import Counter, OrderedDict, deque
from typing import Any

from stepmesh import _json

# The keys of a tagged object that are not its value's own fields.
TAG = "$t"
CLASS = "$c"
# The fields of a model that were left to their defaults.
UNSET = "$unset"
# Holds the fields whose names start with "$", so that none is taken for one of these keys.
ESCAPED = "$fields"
# For clients: the names of fields to leave out, members to add or replace, and a value to show in the object's place.
HIDE = "$hide"
SHOW = "$show"
AS = "$as"
_RESERVED = (TAG, CLASS, UNSET, ESCAPED, HIDE, SHOW, AS)

# The values of TAG.
DEQUE = "deque"
ENUM = "enum"
EXCEPTION = "exception"
FLOAT = "float"
FROZENSET = "frozenset"
ITEM = "item"
MAP = "map"
MESSAGE = "message"
NUMPY = "numpy"
OBJECT = "object"
OVERWRITE = "overwrite"
SECRET = "secret"
SEND = "send"
SET = "set"
TUPLE = "tuple"

# The types that are stored as a list of their items, by tag.
COLLECTIONS: dict[str, Any] = {TUPLE: tuple, SET: set, FROZENSET: frozenset, DEQUE: deque}
# What a map's "kind" and a defaultdict's "factory" may name.
MAP_KINDS: dict[str, Any] = {"Counter": Counter, "OrderedDict": OrderedDict}
DEFAULT_FACTORIES = {factory.__name__: factory for factory in (list, dict, set, int, float, str)}

# What a channel holds before any write, where only its own class knows what that means.
EMPTY = {TAG: "empty"}
EMPTY_TEXT = _json.encode(EMPTY, "an empty channel")

# A tag is always written first.
_MAP_START = _json.encode({TAG: MAP}, "a tag").removesuffix(b"}")


def is_map(text: bytes) -> bool:
    """Whether encoded text is a dict that could not stay a plain object."""
    return text.startswith(_MAP_START)


def stays_plain(mapping: dict[Any, Any]) -> bool:
    """Whether a dict can be written as a JSON object, and would not be taken for a tagged one."""
    return TAG not in mapping and all(type(key) is str for key in mapping)


def escape(fields: dict[str, Any]) -> dict[str, Any]:
    """Sets apart the fields that could be taken for reserved keys. A model with extra fields may get any name."""
    odd = {name: value for name, value in fields.items() if name.startswith("$")}
    if not odd:
        return fields
    ordinary = {name: value for name, value in fields.items() if name not in odd}
    return ordinary | {ESCAPED: odd}


def own_fields(stored: dict[str, Any]) -> dict[str, Any]:
    """Returns a tagged object's fields without the reserved keys, and undoes `escape`."""
    escaped: dict[str, Any] = stored.get(ESCAPED, {})
    return {name: value for name, value in stored.items() if name not in _RESERVED} | escaped
