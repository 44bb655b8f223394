"""Values as JSON text."""

import dataclasses
import json
from typing import Any

from stepmesh.errors import EncodingError


def _fields(value: Any) -> Any:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(type(value), "__pydantic_serializer__"):
        return value.model_dump(mode="json")
    raise TypeError(f"a value of type {type(value).__qualname__} has no JSON form")


_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_fields)


def utf8(text: str) -> bytes:
    """Puts "?" for half a surrogate pair, which UTF-8 cannot hold, as LangGraph's checkpointers do."""
    return text.encode(errors="replace")


def mended(text: str) -> str:
    """Is `utf8` for a field of a message that holds text."""
    return utf8(text).decode()


def encode(value: Any, what: str) -> bytes:
    try:
        return utf8(_ENCODER.encode(value))
    except (TypeError, ValueError, RecursionError) as error:
        raise EncodingError(f"{what} cannot be encoded: {error}") from None


def encode_optional(value: Any, what: str) -> bytes:
    """Gives "absent" for None."""
    return b"" if value is None else encode(value, what)


def decode(text: bytes) -> Any:
    """Gives None for "absent"."""
    return json.loads(text) if text else None
