"""Describes code that has no file, because it was typed into a notebook or a REPL."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from stepmesh.langgraph._sources import file_at, is_library


def _text_of(constant: Any) -> str:
    """Leaves out file names and line numbers, which change whenever a cell is run again."""
    if isinstance(constant, CodeType):
        return f"{constant.co_qualname} {constant.co_code.hex()} {constant.co_names} {_text_of(constant.co_consts)}"
    if isinstance(constant, tuple):
        return str([_text_of(item) for item in constant])
    if isinstance(constant, frozenset):
        return str(sorted(map(_text_of, constant)))
    return repr(constant)


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def describe(functions: Iterable[FunctionType]) -> tuple[set[str], set[Path]]:
    """Gives texts for the functions that have no file and for those that they name, and the files of the rest."""
    texts: set[str] = set()
    files: set[Path | None] = set()
    things: list[Any] = list(functions)
    seen: set[int] = set()
    for thing in things:
        if id(thing) in seen:
            continue
        seen.add(id(thing))
        if type(thing) is ModuleType:
            files.add(file_at(vars(thing).get("__file__")))
        elif issubclass(type(thing), type):
            things.extend(member for member in vars(thing).values() if type(member) is FunctionType)
        elif type(thing) is FunctionType:
            file = file_at(thing.__globals__.get("__file__"))
            files.add(file)
            if file is None:
                texts.add(_text_of(thing.__code__))
                things.extend(thing.__globals__.get(name) for name in _names_in(thing.__code__))
    return texts, {file for file in files if file and not is_library(file)}
