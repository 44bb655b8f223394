"""Says which stored values a key's type rules out, so that a thread with one is refused before any node runs.

A schema goes only by a value's kind. It lets null and every tagged value pass, and in doubt there is none.
"""

import dataclasses
import types
import typing
from typing import Any

from pydantic import BaseModel, RootModel
from typing_extensions import is_typeddict

from stepmesh import _json
from stepmesh.langgraph._tags import TAG

_KINDS: dict[Any, str] = {bool: "boolean", int: "number", float: "number", str: "string", list: "array", dict: "object"}
_SCALARS = {"boolean", "number", "string"}
_ALL = set(_KINDS.values())
# What Pydantic may turn into a value of each kind.
_VALIDATED = {
    "boolean": _SCALARS,
    "number": _SCALARS,
    "string": _SCALARS,
    "array": {"array"},
    "object": {"object"},
}
# Nothing holds a program to other annotations, and working programs often stray from them: a `str` holds a list, or a
# `dict` starts as "". So only numbers and containers are told apart.
_UNVALIDATED = {
    "boolean": _ALL,
    "number": _SCALARS,
    "string": _ALL,
    "array": _ALL - {"number"},
    "object": _ALL - {"number"},
}


def _has_own_validation(cls: Any) -> bool:
    """Such a class may take any value."""
    decorators = getattr(cls, "__pydantic_decorators__", None)
    kinds = ("validators", "field_validators", "root_validators", "model_validators")
    hooks = ("__get_pydantic_core_schema__", "__get_validators__")
    has_hook = any(hook in vars(base) for base in cls.__mro__ if base is not BaseModel for hook in hooks)
    has_own_init = getattr(cls, "__pydantic_custom_init__", False)
    return has_hook or has_own_init or any(getattr(decorators, kind, None) for kind in kinds)


def _is_struct(hint: Any) -> bool:
    if not isinstance(hint, type) or issubclass(hint, RootModel) or _has_own_validation(hint):
        return False
    return issubclass(hint, BaseModel) or dataclasses.is_dataclass(hint) or is_typeddict(hint)


def _kinds(hint: Any) -> set[str]:
    """Gives them all for a type that it does not know."""
    origin = typing.get_origin(hint)
    if origin in (typing.Required, typing.NotRequired):
        return _kinds(typing.get_args(hint)[0])
    if origin in (typing.Union, types.UnionType):
        return {kind for arg in typing.get_args(hint) if arg is not type(None) for kind in _kinds(arg)}
    for cls, kind in _KINDS.items():
        if (origin or hint) is cls:
            return {kind}
    return {"object"} if origin is None and _is_struct(hint) else _ALL


def _schema(hint: Any, accepted: dict[str, set[str]]) -> bytes:
    wanted = _kinds(hint)
    refused = _ALL.difference(*(accepted[kind] for kind in wanted))
    if not refused:
        return b""
    is_refused = {"type": sorted(refused), "not": {"type": "object", "required": [TAG]}}
    return _json.encode({"if": is_refused, "then": {"type": sorted(wanted)}}, "")


def of_key(builder: Any, key: str, *, is_reduced: bool) -> bytes:
    """`builder` is a StateGraph. With a reducer, an annotation that nothing validates may describe only the writes."""
    state = builder.state_schema
    if not (isinstance(state, type) and issubclass(state, BaseModel) and key in state.model_fields):
        return b"" if is_reduced else _schema(builder.channels[key].ValueType, _UNVALIDATED)
    field = state.model_fields[key]
    has_validator = any(hasattr(mark, "__get_pydantic_core_schema__") for mark in field.metadata)
    is_read = any(node.input_schema is state for node in builder.nodes.values())
    if has_validator or _has_own_validation(state) or not is_read:
        return b""
    return _schema(field.annotation, _VALIDATED)
