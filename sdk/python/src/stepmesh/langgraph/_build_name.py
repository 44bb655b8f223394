"""What stands for a program's code in its graphs' versions. docs/shipping.md says what it covers."""

import hashlib
import inspect
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from stepmesh.langgraph import _contents, _installed, _project_file, _sources, _typed_code
from stepmesh.langgraph._sources import file_at, is_library

Namespace = dict[str, Any]


def build_name(served: Sequence[Any], *, project: Path | None = None, caller: Path | None = None) -> str:
    """`served` has graphs, factories and migrations. `caller` is the file that has asked for them to be served."""
    if named := os.environ.get("STEPMESH_BUILD"):
        return named
    texts, files = _typed_code.describe(function for thing in served for function in _contents.own_functions(thing))
    homes = {_home_of(thing) or caller for thing in served}
    files |= {home for home in homes if home}
    digests = _sources.reachable(files)
    digests |= _sources.reachable(_project_file.source_files(project)) if project else _project_around(files)
    texts |= {f"{file.name} {digest}" for file, digest in digests.items()}
    return hashlib.sha256(ascii(sorted(texts | _installed.packages())).encode()).hexdigest()[:16]


def _project_around(files: set[Path]) -> dict[Path, str]:
    """Gives the files of a langgraph.json that covers these, so that `deploy` and `serve` agree on the build."""
    folders = {folder for file in files for folder in file.parents}
    for folder in sorted(folders, key=lambda folder: (-len(folder.parts), folder)):
        digests = _sources.reachable(_project_file.source_files(folder / "langgraph.json"))
        if files <= digests.keys():
            return digests
    return {}


def _running_namespaces() -> set[int]:
    running = {id(vars(sys.modules["__main__"]))}
    frame = inspect.currentframe()
    while frame:
        if frame.f_code.co_name == "<module>":
            running.add(id(frame.f_globals))
        frame = frame.f_back
    return running


def _namespaces() -> list[Namespace]:
    """Gives the modules' variables, in the order in which their imports have ended or will end."""
    running = _running_namespaces()
    # A module that loads lazily would do so if it were asked for its variables in the usual way.
    modules = [module for module in list(sys.modules.values()) if issubclass(type(module), type(sys))]
    namespaces = [object.__getattribute__(module, "__dict__") for module in modules]
    ended = [namespace for namespace in namespaces if id(namespace) not in running]
    return ended + [namespace for namespace in reversed(namespaces) if id(namespace) in running]


def _values_in_dicts(namespace: Namespace) -> Iterator[Any]:
    name = namespace.get("__file__")
    if isinstance(name, str) and not is_library(Path(name)):
        for value in list(namespace.values()):
            yield from list(value.values()) if type(value) is dict else ()


def _home_of(thing: Any) -> Path | None:
    """Finds the file that has made a graph or a function. Other modules that hold it have imported that one."""
    if inspect.isfunction(thing):
        return file_at(getattr(inspect.unwrap(thing), "__globals__", {}).get("__file__"))
    wanted = {id(thing), id(getattr(thing, "builder", thing))}
    namespaces = [namespace for namespace in _namespaces() if "__file__" in namespace]
    for values_of in (lambda namespace: list(namespace.values()), _values_in_dicts):
        for namespace in namespaces:
            if not wanted.isdisjoint(map(id, values_of(namespace))):
                return file_at(namespace["__file__"])
    return None
