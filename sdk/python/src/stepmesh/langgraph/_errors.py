"""Errors on their way from a node to its caller or its handler."""

import re
import threading
from collections import OrderedDict
from typing import Any

from langgraph.errors import EmptyInputError, GraphRecursionError, InvalidUpdateError

from stepmesh._job import failure
from stepmesh.errors import StepmeshError
from stepmesh.langgraph import _classes
from stepmesh.v1 import worker_pb2 as pb

_KEPT = 64
_OWN_ERRORS: dict[str, type[Exception]] = {
    "recursion_limit": GraphRecursionError,
    "invalid_update": InvalidUpdateError,
    "invalid_resume": RuntimeError,
    "empty_input": EmptyInputError,
    "reducer_failed": ValueError,
}
_PREAMBLE = re.compile(r'(?:node|task) ".*?" of graph ".*?" failed(?: after \d+ attempts)?: ')

# The latest exceptions of this process, by their traces, which name their tasks.
_raised: OrderedDict[str, Exception] = OrderedDict()
_lock = threading.Lock()


def _key(trace: str) -> str:
    return trace[-1000:]


def report(error: BaseException, task: pb.Task, retry_policy: int | None = None) -> pb.TaskResult:
    error.add_note(f"During task with name '{task.node}' and id '{task.ref.task_id}'")
    result = failure(error, retry_policy)
    if isinstance(error, Exception):
        with _lock:
            _raised[_key(result.failure.error.trace)] = error
            if len(_raised) > _KEPT:
                _raised.popitem(last=False)
    return result


def _rebuilt(error: StepmeshError) -> Exception | None:
    """Makes an exception of the same class, without running its code."""
    module, _, name = error.type.partition(".<locals>")[0].rpartition(".")
    cls: Any = None
    while not cls and name:
        path = error.type.removeprefix(f"{module}.") if module else error.type
        cls = _classes.find(
            f"{_classes.main_name() if module == '__main__' else module or 'builtins'}:{path}", Exception
        )
        module, _, name = module.rpartition(".") if module else ("", "", "")
    if not cls:
        return None
    base = next(base for base in cls.__mro__ if base.__module__ == "builtins")
    # A class with its own __str__ needs what only its constructor sets.
    if cls.__str__ not in (
        Exception.__str__,
        KeyError.__str__,
        OSError.__str__,
        ImportError.__str__,
        AttributeError.__str__,
        NameError.__str__,
    ):
        return None
    try:
        rebuilt: Exception = base.__new__(cls)
    except TypeError:
        return None
    text = _PREAMBLE.sub("", str(error), count=1)
    rebuilt.args = (text[1:-1] if issubclass(cls, KeyError) and re.fullmatch("'[^']*'", text) else text,)
    rebuilt.add_note(f"It was raised in another process:\n{error.trace}")
    return rebuilt


def native(error: StepmeshError) -> Exception:
    """Returns what LangGraph would have raised, or else the error itself."""
    if error.trace and (own := _raised.get(_key(error.trace))):
        return own
    found = _rebuilt(error) if error.trace and not error.type.endswith(".StepmeshError") else None
    if found is None and error.code in _OWN_ERRORS:
        found = _OWN_ERRORS[error.code](str(error))
    if found is None:
        return error
    found.__cause__ = error
    return found
