"""A server's plain JSON as the objects that the graph's state declares."""

import contextlib
import functools
import typing
from typing import Any

from langchain_core.messages import messages_from_dict
from langgraph.types import Overwrite
from pydantic import TypeAdapter

from stepmesh.langgraph._channels import Channel
from stepmesh.langgraph._private import get_overwrite

_MESSAGE_KEYS = {"type", "content", "additional_kwargs", "response_metadata"}


def with_messages(shown: Any) -> Any:
    """Only a message has all these keys, wherever it is."""
    if isinstance(shown, list):
        return list(map(with_messages, shown))
    if not isinstance(shown, dict):
        return shown
    if _MESSAGE_KEYS <= shown.keys():
        with contextlib.suppress(ValueError, TypeError):
            return messages_from_dict([{"type": shown["type"], "data": shown}])[0]
    return {key: with_messages(value) for key, value in shown.items()}


@functools.lru_cache(1024)
def _adapter(channel: Channel) -> TypeAdapter[Any] | None:
    try:
        hint = channel.native.ValueType
        while typing.get_origin(hint) in (typing.Annotated, typing.Required, typing.NotRequired):
            hint = typing.get_args(hint)[0]
        return TypeAdapter(hint)
    except Exception:  # Pydantic does not know every type, and says so in many ways
        return None


def _keeps_all(shown: Any, made: Any) -> bool:
    """LangGraph does not check writes, so a value may not be of its type. Validation must then not change it."""
    if isinstance(shown, dict) and isinstance(made, dict):
        same_keys = len(shown) == len(made) and all(key in shown for key in made if isinstance(key, str))
        return same_keys and all(_keeps_all(shown[key], made[key]) for key in shown if key in made)
    if isinstance(shown, list) and isinstance(made, list | tuple):
        return len(shown) == len(made) and all(map(_keeps_all, shown, made))
    return type(made) not in (str, int, float, bool) or (type(shown) is type(made) and shown == made)


def revived(channel: Channel, shown: Any) -> Any:
    """Takes a channel's value, or a write to it. What does not fit the channel's type stays as it is."""
    overwrites, replacement = get_overwrite(shown)
    if overwrites:
        return Overwrite(revived(channel, replacement))
    value = with_messages(shown)
    adapter = None if channel.holds_messages else _adapter(channel)
    with contextlib.suppress(Exception):  # validators are the author's code
        made = adapter.validate_python(value) if adapter else value
        if _keeps_all(value, made):
            return made
    return value
