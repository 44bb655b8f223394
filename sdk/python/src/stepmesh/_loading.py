"""Finds what `serve` is to host."""

import importlib
import importlib.util
import sys
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from stepmesh.worker import Worker


class Refused(Exception):
    """What was named cannot be served."""


def _import_file(path: Path) -> ModuleType:
    """Imports a file under the name that other modules know it by, so that it runs once."""
    if not path.is_file():
        raise Refused(f"there is no file {path}")
    root = path.parent
    while (root / "__init__.py").is_file():
        root = root.parent
    roots = [known for entry in sys.path if root.is_relative_to(known := Path(entry).resolve())]
    nearest = max(roots, key=lambda known: len(known.parts), default=root)
    if not all(part.isidentifier() for part in root.relative_to(nearest).parts):
        nearest = root
    if str(root) not in sys.path:
        sys.path.append(str(root))
    name = ".".join(path.relative_to(nearest).with_suffix("").parts).removesuffix(".__init__")
    found = importlib.util.find_spec(name)
    if not found or not found.origin or Path(found.origin).resolve() != path:
        raise Refused(f"{path} cannot be imported as {name!r}, which is another module's name; rename it")
    return importlib.import_module(name)


def find(target: str, base: Path) -> tuple[str, Any]:
    """Returns the name and the value of MODULE:ATTR or FILE.py:ATTR."""
    source, _, attribute = target.rpartition(":")
    if not source or not attribute:
        raise Refused(f"{target!r} is not MODULE:ATTR, FILE.py:ATTR or a langgraph.json")
    try:
        module = _import_file((base / source).resolve()) if source.endswith(".py") else importlib.import_module(source)
    except ModuleNotFoundError as error:
        if not f"{source}.".startswith(f"{error.name}."):
            raise
        raise Refused(f"there is no module {source!r}") from None
    if not hasattr(module, attribute):
        raise Refused(f"{source} has no {attribute!r}")
    return attribute, getattr(module, attribute)


def _adapter(target: str) -> ModuleType:
    if not importlib.util.find_spec("langgraph"):
        raise Refused(f"{target} is not a stepmesh.Worker, and LangGraph needs the extra stepmesh[langgraph]")
    return importlib.import_module("stepmesh.langgraph._project")


def load(target: str) -> Worker:
    if target.lower().endswith(".json"):
        name, found = "", _adapter(target).read(Path(target))
    else:
        name, found = find(target, Path.cwd())
    if isinstance(found, Worker):
        return found
    worker: Worker = _adapter(target).worker_for(found if isinstance(found, Mapping) else {name: found})
    return worker
