"""What a graph holds and its shape does not show: its functions and its tools."""

import contextlib
import functools
import hashlib
import inspect
from collections import deque
from collections.abc import Iterator
from types import FunctionType, MethodType
from typing import Any

from langchain_core.runnables import Runnable, RunnableBinding, RunnableLambda, RunnableSequence
from langchain_core.tools import BaseTool
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel

from stepmesh._loading import package_root
from stepmesh.langgraph._private import BranchSpec, RunnableCallable, RunnableSeq
from stepmesh.langgraph._sources import file_at, is_library

# A longer list or dict is taken to be data.
_MOST_ITEMS = 10_000
_COLLECTIONS = (list, tuple, dict)


def _is_code(thing: Any) -> bool:
    return issubclass(type(thing), Runnable | FunctionType | MethodType | functools.partial)


def _code_in(value: Any) -> list[Any]:
    if type(value) not in _COLLECTIONS:
        return [value] if _is_code(value) else []
    if len(value) > _MOST_ITEMS:
        return []
    return [item for item in list(value.values() if type(value) is dict else value) if _is_code(item)]


def _enclosed_by(function: FunctionType) -> Iterator[Any]:
    """This is where a deep agent has its subagents, and a decorator the function that it wraps."""
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # the variable has no value yet
            yield from _code_in(cell.cell_contents)


def _held_by(thing: Any) -> list[Any]:
    match thing:
        case Pregel():
            return [part for node in thing.nodes.values() for part in (node.bound, *node.writers, *node.subgraphs)]
        case ToolNode():
            return list(thing.tools_by_name.values())
        case RunnableSeq() | RunnableSequence():
            return list(thing.steps)
        case RunnableBinding():
            return [thing.bound]
        case BaseTool() | RunnableCallable() | RunnableLambda():
            return [vars(thing).get(name) for name in ("func", "afunc", "coroutine")]
        case functools.partial():
            return [thing.func, *_code_in(thing.args), *_code_in(thing.keywords)]
        case MethodType():
            return [thing.__self__.path if isinstance(thing.__self__, BranchSpec) else thing.__func__]
        case FunctionType():
            return list(_enclosed_by(thing))
    return [inspect.getattr_static(thing, "__call__")] if callable(thing) else []


def _all_held_by(root: Any) -> list[Any]:
    found = {id(root): root}
    waiting = deque([root])
    while waiting:
        new = {id(part): part for part in _held_by(waiting.popleft()) if id(part) not in found}
        found |= new
        waiting.extend(new.values())
    return list(found.values())


def own_functions(root: Any) -> list[FunctionType]:
    """Returns the functions of a graph, or of a callable, that are not a library's."""
    functions = [part for part in _all_held_by(root) if isinstance(part, FunctionType)]
    return [function for function in functions if _is_own(function)]


def _is_own(function: FunctionType) -> bool:
    file = file_at(function.__globals__.get("__file__"))
    return not (file and is_library(file))


def _name_of(function: FunctionType) -> str:
    """A module's own name would not do, since it is `__main__` only in the process that has it as its script."""
    file = file_at(function.__globals__.get("__file__"))
    place = file.relative_to(package_root(file)).as_posix() if file else ""
    return f"{place}:{function.__code__.co_qualname}"


def made_with(graph: Any) -> str:
    """Goes by names alone. A prompt or a description may hold something that differs between replicas."""
    parts = _all_held_by(graph)
    names = {f"function {_name_of(function)}" for function in own_functions(graph)}
    names |= {f"tool {part.name}" for part in parts if isinstance(part, BaseTool)}
    names |= {f"tools {sorted(part.tools_by_name)}" for part in parts if isinstance(part, ToolNode)}
    return hashlib.sha256(ascii(sorted(names)).encode()).hexdigest()[:16]
