"""How the values in a database are loaded."""

import importlib
import logging
import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.event_hooks import register_serde_event_listener

from stepmesh.langgraph._importing._source import Unusable


def serializer_of(graphs: Iterable[Any]) -> SerializerProtocol | None:
    """That of a checkpointer which the project has set up itself. None stands for LangGraph's default."""
    if os.environ.get("LANGGRAPH_AES_KEY"):
        try:
            return EncryptedSerializer.from_pycryptodome_aes()
        except (ImportError, ValueError) as error:
            raise Unusable(f"LANGGRAPH_AES_KEY is set, but cannot be used: {error}") from None
    return next((graph.checkpointer.serde for graph in graphs if hasattr(graph.checkpointer, "serde")), None)


def find_classes_of_scripts() -> None:
    """A program that ran as a script has stored its classes under `__main__`. Here it is a module among others."""
    here = Path.cwd()
    files = {module: getattr(module, "__file__", None) or "" for module in list(sys.modules.values())}
    own = [module for module, file in files.items() if Path(file).is_relative_to(here) and "site-packages" not in file]

    def find(name: str) -> Any:
        found = {vars(module)[name] for module in own if isinstance(vars(module).get(name), type)}
        if len(found) != 1:
            raise AttributeError(name)
        return found.pop()

    vars(sys.modules["__main__"])["__getattr__"] = find


def warn_of_lost_classes(warn: Callable[[str], None]) -> None:
    """LangGraph reads an object whose class it cannot load as plain data. This says so once for each class."""
    seen: set[tuple[str, str]] = set()

    def listen(event: Any) -> None:
        module = event.get("module", "")
        name = event.get("name", "")
        if (module, name) in seen:
            return
        seen.add((module, name))
        if event["kind"] == "msgpack_blocked" or not _exists(module, name):
            warn(f"LangGraph cannot load the class {module}.{name}, so its objects are imported as plain data.")

    logging.getLogger("langgraph.checkpoint.serde.jsonplus").setLevel(logging.ERROR)
    register_serde_event_listener(listen)


def _exists(module: str, name: str) -> bool:
    try:
        return hasattr(importlib.import_module(module), name)
    except Exception:
        return False
