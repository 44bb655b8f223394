"""Classes by name. Only those that are already loaded are found, and none is constructed."""

import dataclasses
import sys
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydantic_core import PydanticUndefined

# A default that needs any other call is left unset.
PLAIN_FACTORIES = {factory.__name__: factory for factory in (list, dict, set, int, float, str)}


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
    found, seen, waiting = None, set[int](), [base]
    for cls in waiting:
        if cls.__qualname__ == path and name_of(cls) == name:
            found = cls
        subclasses: list[type] = type.__subclasses__(cls)
        children = [child for child in subclasses if id(child) not in seen]
        seen.update(map(id, children))
        waiting += children
    return found if isinstance(found, type) else None


def _add_default(fields: dict[str, Any], name: str, default: Any, factory: Any) -> None:
    if name in fields:
        return
    if factory in PLAIN_FACTORIES.values():
        fields[name] = factory()
    elif default is not PydanticUndefined and default is not dataclasses.MISSING:
        fields[name] = default.copy() if type(default) in (list, dict, set) else default


def new_model(cls: type[BaseModel], fields: dict[str, Any], given: set[str], extra: Any, private: Any) -> Any:
    model = object.__new__(cls)
    object.__setattr__(model, "__dict__", fields)
    object.__setattr__(model, "__pydantic_fields_set__", given)
    object.__setattr__(model, "__pydantic_extra__", extra)
    object.__setattr__(model, "__pydantic_private__", private)
    return model


def fill_model(cls: type[BaseModel], stored: dict[str, Any], unset: list[str]) -> Any:
    given, fields = stored.keys() - set(unset), dict[str, Any]()
    for name, field in cls.model_fields.items():
        if name in stored:
            fields[name] = stored.pop(name)
        _add_default(fields, name, field.default, field.default_factory)
    private: dict[str, Any] = {}
    for name, attribute in cls.__private_attributes__.items():
        _add_default(private, name, attribute.default, attribute.default_factory)
    extra = stored if cls.model_config.get("extra") == "allow" else None
    return new_model(cls, fields, given, extra, private if cls.__private_attributes__ else None)


def fill_dataclass(cls: Any, stored: dict[str, Any]) -> Any:
    instance = object.__new__(cls)
    for field in dataclasses.fields(cls):
        _add_default(stored, field.name, field.default, field.default_factory)
        if field.name in stored:
            object.__setattr__(instance, field.name, stored[field.name])
    return instance
