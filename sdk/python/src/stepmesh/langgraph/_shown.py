"""What clients see of an object, where that is not its fields.

The coordinator answers clients without a worker, so the difference is stored with the object, as marks.
internal/messages/langchain applies them.
"""

import contextlib
import dataclasses
from collections import deque
from typing import Any

from langgraph.errors import EmptyInputError, GraphBubbleUp, InvalidUpdateError, TaskNotFound
from pydantic import BaseModel

from stepmesh.langgraph._tags import AS, HIDE, SHOW

Fields = dict[str, Any]


# LangGraph's server shows the text of these exceptions, and of no others.
_TOLD = (
    *(AttributeError, KeyError, RuntimeError, TimeoutError, TypeError, ValueError),
    *(EmptyInputError, GraphBubbleUp, InvalidUpdateError, TaskNotFound),
)
MASK = "An internal error occurred"


def is_told(error: BaseException) -> bool:
    return isinstance(error, _TOLD)


def exception(error: BaseException) -> Fields:
    return {"error": type(error).__name__, "message": str(error) if is_told(error) else MASK}


def dump(value: Any) -> Any:
    """Returns what an object serialises itself as. One that fails to is None, so that nothing in it is given away."""
    method = next((name for name in ("model_dump", "dict", "_asdict") if hasattr(type(value), name)), None)
    if method is None:  # it is a secret
        return None
    with contextlib.suppress(Exception):
        return getattr(type(value), method)(value)
    if isinstance(value, BaseModel):
        # A set of models has only this form, since a dict cannot be in a set.
        with contextlib.suppress(Exception):
            return value.model_dump(mode="json")
    return None


def public_fields(instance: Any) -> Fields:
    """The fields of a dataclass that LangGraph's server shows."""
    names = [field.name for field in dataclasses.fields(instance) if not field.name.startswith("_")]
    return {name: getattr(instance, name) for name in names if hasattr(instance, name)}


def _looks_like(value: Any, dumped: Any) -> bool:
    """Whether clients see the two alike. In doubt it says no, which costs only storage."""
    if value is dumped:
        return True
    if isinstance(value, BaseModel):
        return _looks_like(dump(value), dumped)
    if isinstance(value, dict):
        same_keys = isinstance(dumped, dict) and value.keys() == dumped.keys()
        return same_keys and all(_looks_like(item, dumped[key]) for key, item in value.items())
    if isinstance(value, list | tuple | deque):
        alike = type(value) is type(dumped) and len(value) == len(dumped)
        return alike and all(map(_looks_like, value, dumped))
    if dataclasses.is_dataclass(type(value)):
        return _looks_like(public_fields(value), dumped)
    if isinstance(value, str | int | float | bytes | set | frozenset):
        return type(value) is type(dumped) and bool(value == dumped)
    return False


def marks(fields: Fields, shown: Any) -> Fields:
    """Returns the marks that turn an object's fields into what it shows. Most objects need none."""
    if not isinstance(shown, dict) or not all(type(key) is str for key in shown):
        return {AS: shown}
    hidden = [name for name in fields if name not in shown]
    changed = {name: item for name, item in shown.items() if name not in fields or not _looks_like(fields[name], item)}
    return {mark: content for mark, content in ((HIDE, hidden), (SHOW, changed)) if content}


def applied(fields: Fields, marks: Fields) -> Any:
    """Undoes `marks`: returns what the object shows."""
    if AS in marks:
        return marks[AS]
    return {name: item for name, item in fields.items() if name not in marks.get(HIDE, ())} | marks.get(SHOW, {})
