"""Keeps long lists of messages decoded, so that a turn decodes only what is new."""

import copy
import itertools
import json
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import BaseMessage

_SHORTEST = 8
_CAPACITY = 128 << 20
# About what a message and its copy take, besides their text.
_MESSAGE_BYTES = 2000

# Never changed. Sharing them keeps a comparison in the processor's cache.
_EMPTY: dict[type, Any] = {dict: {}, list: []}


def _contents(fields: list[dict[str, Any]]) -> list[Any]:
    return list(itertools.chain.from_iterable(map(dict.values, fields)))


def _can_watch(message: Any) -> bool:
    """Validating an assignment replaces the dict of fields."""
    return isinstance(message, BaseMessage) and not message.model_config.get("validate_assignment")


def _copied(value: Any) -> Any:
    """Shares strings, which then compare by identity."""
    if value is None or type(value) is str:
        return value
    if type(value) in _EMPTY and not value:
        return _EMPTY[type(value)]
    if type(value) is dict:
        return {key: _copied(item) for key, item in value.items()}
    return [_copied(item) for item in value] if type(value) is list else copy.deepcopy(value)


@dataclass(frozen=True, slots=True)
class _Entry:
    # The list's text without its closing bracket.
    text: str
    messages: list[BaseMessage]
    # The messages' own dicts of fields. Whoever was given the messages may have changed them.
    fields: list[dict[str, Any]]
    # What those held when they were decoded.
    originals: list[Any]

    def size(self) -> int:
        return 2 * len(self.text) + _MESSAGE_BYTES * len(self.messages)

    def begins(self, text: str, start: int) -> bool:
        if not text.startswith(self.text, start):
            return False
        try:
            return _contents(self.fields) == self.originals
        except Exception:  # something was put there that cannot be compared
            return False


class MessageMemo:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._entries: OrderedDict[Hashable, _Entry] = OrderedDict()
        self._size = 0

    def read(
        self, key: Hashable, text: str, start: int, decoder: json.JSONDecoder, convert: Callable[[Any], Any]
    ) -> tuple[Any, int]:
        """Decodes the value at `start` and converts it. It returns the value and where its text ends."""
        known = self._entries.get(key)
        if known and known.begins(text, start):
            end = start + len(known.text)
            if text[end] == "]":
                return list(known.messages), end + 1
            added, length = decoder.raw_decode("[" + text[end + 1 :])
            end += length
        else:
            known = _Entry(text="", messages=[], fields=[], originals=[])
            added, end = decoder.raw_decode(text, start)
        added = convert(added)
        if not isinstance(added, list):
            return added, end
        messages = known.messages + added
        if len(messages) >= _SHORTEST and all(map(_can_watch, added)):
            fields = [part for m in added for part in (m.__dict__, m.__pydantic_extra__) if part is not None]
            originals = known.originals + _copied(_contents(fields))
            self._keep(key, _Entry(text[start : end - 1], list(messages), known.fields + fields, originals))
        return messages, end

    def _keep(self, key: Hashable, entry: _Entry) -> None:
        with self._lock:
            old = self._entries.pop(key, None)
            if old:
                self._size -= old.size()
            self._entries[key] = entry
            self._size += entry.size()
            while self._size > _CAPACITY:
                _, oldest = self._entries.popitem(last=False)
                self._size -= oldest.size()
