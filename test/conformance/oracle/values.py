"""The JSON that cases talk about."""

import json
import re
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.types import Interrupt

Obj = dict[str, Any]

ROLES = {"human": "user", "ai": "assistant"}


def plain(value: Any) -> Any:
    """Turn LangGraph objects into the JSON that cases talk about."""
    if isinstance(value, BaseMessage):
        message = {"role": ROLES.get(value.type, value.type), "content": value.content}
        extras = {k: getattr(value, k, None) for k in ("id", "name", "tool_call_id")}
        calls = getattr(value, "tool_calls", [])
        extras["tool_calls"] = [{k: c[k] for k in ("id", "name", "args")} for c in calls]
        return message | {k: v for k, v in extras.items() if v}
    if isinstance(value, Interrupt):
        return plain(value.value)
    if isinstance(value, dict):
        return {k: plain(v) for k, v in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(v) for v in value]
    return value


def mask_ids(value: Any) -> Any:
    """Replace every message id that the case did not choose itself with "*"."""
    if isinstance(value, list):
        return [mask_ids(v) for v in value]
    if not isinstance(value, dict):
        return value
    masked = {k: mask_ids(v) for k, v in value.items()}
    if "role" in value and "id" in value and not re.fullmatch(r"m\d+", value["id"]):
        masked["id"] = "*"
    return masked


def canon(value: Any) -> str:
    return json.dumps(value, sort_keys=True, ensure_ascii=False, separators=(",", ":"))


def unordered(values: Any) -> list[Any]:
    return sorted(mask_ids(plain(values)), key=canon)
