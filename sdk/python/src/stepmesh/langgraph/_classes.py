"""Classes by name. Only those that are already loaded are found."""

import sys
from pathlib import Path
from typing import Any


def main_name() -> str:
    """The name that the running script has when another process imports it."""
    main = sys.modules["__main__"]
    if spec := getattr(main, "__spec__", None):
        return str(spec.name).removesuffix(".__main__")
    return Path(getattr(main, "__file__", "main")).stem


def name_of(cls: type) -> str:
    return f"{main_name() if cls.__module__ == '__main__' else cls.__module__}:{cls.__qualname__}"


def find(name: str, base: type = object) -> type | None:
    module, _, path = name.partition(":")
    found: Any = sys.modules.get(module)
    for part in path.split("."):
        # Through __dict__, since a module's __getattr__ may import.
        found = vars(found).get(part) if isinstance(found, type | type(sys)) else None
    if isinstance(found, type) and issubclass(found, base):
        return found
    # It was defined in a function, or made at run time. The latest of that name wins.
    named = [cls for cls in _subclasses(base) if cls.__qualname__ == path and name_of(cls) == name]
    return named[-1] if named else None


def namesakes(name: str) -> list[type]:
    """Returns the classes of the same name in any module, of which one may be the class after a move."""
    path = name.partition(":")[2]
    own_name = path.rpartition(".")[2] if "[" not in path else path
    return [cls for cls in _subclasses(object) if cls.__name__ == own_name]


def _subclasses(base: type) -> list[type]:
    """Returns a class and all that descend from it."""
    found = [base]
    seen = set[int]()
    for cls in found:
        subclasses: list[type] = type.__subclasses__(cls)
        children = [child for child in subclasses if id(child) not in seen]
        seen.update(map(id, children))
        found += children
    return found
