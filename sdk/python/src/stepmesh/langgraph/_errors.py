"""Errors on their way from a node to its caller or its handler."""

import contextlib
import re
import threading
from collections import OrderedDict
from typing import Any

from langgraph.errors import EmptyInputError, GraphRecursionError, InvalidUpdateError

from stepmesh._job import failure
from stepmesh.errors import StepmeshError, from_wire
from stepmesh.langgraph import _classes, _shown
from stepmesh.v1 import error_pb2
from stepmesh.v1 import worker_pb2 as pb

_KEPT = 64
_LONGEST_NAME = 300
_PLAIN_TEXTS = [cls.__str__ for cls in (Exception, KeyError, OSError, ImportError, AttributeError, NameError)]
_OWN_ERRORS: dict[str, type[Exception]] = {
    "recursion_limit": GraphRecursionError,
    "invalid_update": InvalidUpdateError,
    "invalid_resume": RuntimeError,
    "empty_input": EmptyInputError,
    "reducer_failed": ValueError,
}
_MESH_TYPES = ("stepmesh.errors.StepmeshError", "stepmesh.errors.DeadlinePassed")
_PREAMBLE = re.compile(r'(?:node|task) ".*?" of graph ".*?" failed(?: after \d+ attempts)?: ')

# The latest exceptions of this process, by their traces, which name their tasks.
_raised: OrderedDict[str, Exception] = OrderedDict()
_lock = threading.Lock()


def _key(trace: str) -> str:
    return trace[-1000:]


def failure_of(error: BaseException, retry_policy: int | None = None) -> pb.TaskResult:
    """Adds what an end user may see of the error. What the mesh has said of a limit or a value is no secret."""
    result = failure(error, retry_policy=retry_policy)
    detail = result.failure.error
    is_told = _shown.is_told(error) or (isinstance(error, StepmeshError) and not error.trace)
    detail.public_message = detail.message if is_told else _shown.MASK
    return result


def report(error: BaseException, task: pb.Task, retry_policy: int | None = None) -> pb.TaskResult:
    error.add_note(f"During task with name '{task.node}' and id '{task.ref.task_id}'")
    result = failure_of(error, retry_policy)
    if isinstance(error, Exception):
        with _lock:
            _raised[_key(result.failure.error.trace)] = error
            if len(_raised) > _KEPT:
                _raised.popitem(last=False)
    return result


def _loaded_class(name: str) -> type | None:
    """Finds `package.module.Outer.Error`, in which nothing shows where the module's name ends."""
    parts = name.split(".")
    for cut in reversed(range(len(parts))):
        module = ".".join(parts[:cut]) or "builtins"
        module = _classes.main_name() if module == "__main__" else module
        if found := _classes.find(f"{module}:{'.'.join(parts[cut:])}", Exception):
            return found
    return None


def _rebuilt(error: StepmeshError) -> Exception | None:
    """Makes an exception of the same class without running its code, or else one of its nearest base."""
    bases: list[Any] = list(getattr(_loaded_class(error.type[:_LONGEST_NAME]), "__mro__", ()))
    builtin = next((base for base in bases if base.__module__ == "builtins"), None)
    for cls in bases:
        if cls is Exception and cls is not bases[0]:
            break
        # Any other __str__ needs what only the constructor sets.
        if builtin and issubclass(cls, builtin) and cls.__str__ in _PLAIN_TEXTS:
            with contextlib.suppress(TypeError):
                rebuilt: Exception = builtin.__new__(cls)
                text = _PREAMBLE.sub("", str(error), count=1)
                rebuilt.args = (text[1:-1] if issubclass(cls, KeyError) and re.fullmatch("'[^']*'", text) else text,)
                rebuilt.add_note(f"It was raised in another process:\n{error.trace}")
                return rebuilt
    return None


def native(error: StepmeshError) -> Exception:
    """Returns what LangGraph would have raised, or else the error itself."""
    if error.trace and (own := _raised.get(_key(error.trace))):
        return own
    found = _rebuilt(error) if error.trace and error.type not in _MESH_TYPES else None
    if found is None and error.code in _OWN_ERRORS:
        found = _OWN_ERRORS[error.code](str(error))
    if found is None:
        return error
    found.__cause__ = error
    return found


def as_text(error: error_pb2.Error) -> str:
    """A task's error as LangGraph's checkpointers give it back."""
    if error.type == "asyncio.exceptions.CancelledError":
        return "CancelledError()"
    if not error.trace and error.message.startswith(f"{error.type}("):  # it was imported in that form
        return error.message
    return repr(native(from_wire(error)))
