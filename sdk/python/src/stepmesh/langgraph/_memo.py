"""Keeps long lists of messages decoded, so that a turn decodes only what is new."""

import copy
import json
import operator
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

_contents = operator.attrgetter("__dict__", "__pydantic_extra__")


def _copied(value: Any) -> Any:
    """Shares strings, which then compare by identity."""
    if value is None or type(value) is str:
        return value
    if type(value) is dict:
        return {key: _copied(item) for key, item in value.items()}
    return [_copied(item) for item in value] if type(value) is list else copy.deepcopy(value)


@dataclass(frozen=True, slots=True)
class _Entry:
    # The list's text without its closing bracket.
    text: str
    messages: list[BaseMessage]
    # What the messages held when they were decoded. Whoever was given them may have changed them.
    originals: list[tuple[Any, Any]]

    def size(self) -> int:
        return 2 * len(self.text) + _MESSAGE_BYTES * len(self.messages)

    def begins(self, text: str, start: int) -> bool:
        if not text.startswith(self.text, start):
            return False
        try:
            return list(map(_contents, self.messages)) == self.originals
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
            known = _Entry("", [], [])
            added, end = decoder.raw_decode(text, start)
        added = convert(added)
        if not isinstance(added, list):
            return added, end
        messages = known.messages + added
        if len(messages) >= _SHORTEST and all(isinstance(message, BaseMessage) for message in added):
            originals = known.originals + [(_copied(m.__dict__), _copied(m.__pydantic_extra__)) for m in added]
            self._keep(key, _Entry(text[start : end - 1], list(messages), originals))
        return messages, end

    def _keep(self, key: Hashable, entry: _Entry) -> None:
        with self._lock:
            if old := self._entries.pop(key, None):
                self._size -= old.size()
            self._entries[key] = entry
            self._size += entry.size()
            while self._size > _CAPACITY:
                self._size -= self._entries.popitem(last=False)[1].size()
