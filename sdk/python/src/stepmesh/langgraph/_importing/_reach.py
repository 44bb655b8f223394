"""What a node's code can be seen to do, for what a server does not show of a superstep that has stopped."""

import contextlib
import functools
import inspect
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from langgraph.pregel import Pregel

from stepmesh.langgraph._private import TaskFunction

# How many references away from a node its code is looked at.
_DEPTH = 8
_FRAMEWORKS = ("langchain", "langgraph", "deepagents", "pydantic")
# Where runnables and tools keep the code that they stand for.
_HOLDERS = ("func", "afunc", "coroutine", "bound", "steps", "tools_by_name")


@dataclass(frozen=True)
class Reach:
    calls_tasks: bool
    # It may return a Command with a `goto`.
    jumps: bool
    graphs: int


def is_framework(function: Any) -> bool:
    package = (getattr(function, "__module__", "") or "").partition(".")[0]
    return package.startswith(_FRAMEWORKS) or package in sys.stdlib_module_names


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _used_by(function: FunctionType, owner: Any = None) -> list[Any]:
    """Its globals and its closure, and those of their attributes that it names."""
    names = {name for code in _codes(function.__code__) for name in code.co_names}
    used = [owner, *(function.__globals__[name] for name in names if name in function.__globals__)]
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # it is empty
            used.append(cell.cell_contents)
    holders = [one for one in used if isinstance(one, ModuleType) or not is_framework(type(one))]
    return used + [inspect.getattr_static(holder, name, None) for holder in holders for name in names]


def _references(thing: Any) -> list[Any]:
    if isinstance(thing, Pregel | ModuleType | type):
        return []
    if isinstance(thing, MethodType) and isinstance(thing.__func__, FunctionType):
        return [] if is_framework(thing) else [thing.__func__, *_used_by(thing.__func__, thing.__self__)]
    if isinstance(thing, FunctionType):
        return [getattr(thing, "__wrapped__", None)] if is_framework(thing) else _used_by(thing)
    if isinstance(thing, functools.partial):
        return [thing.func, *thing.args, *thing.keywords.values()]
    if isinstance(thing, dict | list | tuple):
        return [one for one in (thing.values() if isinstance(thing, dict) else thing) if not isinstance(one, str)]
    if not is_framework(type(thing)) and callable(thing) and isinstance(thing.__call__, MethodType):
        return [thing.__call__]
    return [getattr(thing, name, None) for name in _HOLDERS] if is_framework(type(thing)) else []


def _names_goto(function: FunctionType) -> bool:
    constants = (constant for code in _codes(function.__code__) for constant in code.co_consts)
    return any(constant == "goto" or (isinstance(constant, tuple) and "goto" in constant) for constant in constants)


def reach_of(runnable: Any) -> Reach:
    found = {id(runnable): runnable}
    latest = [runnable]
    for _ in range(_DEPTH):
        new = {id(one): one for thing in latest for one in _references(thing) if id(one) not in found}
        found |= new
        latest = list(new.values())
    own = [one for one in found.values() if isinstance(one, FunctionType) and not is_framework(one)]
    return Reach(
        calls_tasks=any(isinstance(one, TaskFunction) for one in found.values()),
        jumps=any(map(_names_goto, own)),
        graphs=sum(isinstance(one, Pregel) for one in found.values()),
    )
