"""Instances of the program's own classes, filled in from stored fields without a constructor or a validator."""

import dataclasses
import enum
from typing import Any

import pydantic
from pydantic import BaseModel, v1
from pydantic.fields import FieldInfo
from pydantic_core import PydanticUndefined

Fields = dict[str, Any]

SECRETS: tuple[Any, ...] = (pydantic.SecretStr, pydantic.SecretBytes, pydantic.Secret, v1.SecretStr, v1.SecretBytes)
_SECRETS_BY_CONTENT: dict[type, type] = {str: pydantic.SecretStr, bytes: pydantic.SecretBytes}
# LangGraph's checkpointers take an object of any class that has one of these methods.
_SELF_DESCRIBING = ("model_dump", "dict", "_asdict", "get_secret_value")


def describes_itself(cls: type) -> bool:
    return any(callable(getattr(cls, name, None)) for name in _SELF_DESCRIBING)


def is_its_attributes(cls: Any) -> bool:
    """Whether an instance's `__dict__` is all that there is to it."""
    has_slots = any(vars(base).get("__slots__") for base in cls.__mro__)
    return cls.__new__ is object.__new__ and cls.__dictoffset__ != 0 and not has_slots


def is_named_tuple(cls: type) -> bool:
    return issubclass(cls, tuple) and hasattr(cls, "_fields")


def declared_fields(cls: Any) -> dict[str, bool] | None:
    """Says of each field of a model, a dataclass or a named tuple whether it is required."""
    if issubclass(cls, BaseModel):
        return {name: field.is_required() for name, field in cls.model_fields.items()}
    if issubclass(cls, v1.BaseModel):
        return {name: bool(field.required) for name, field in cls.__fields__.items()}
    if dataclasses.is_dataclass(cls):
        missing = dataclasses.MISSING
        return {f.name: f.init and f.default is missing is f.default_factory for f in dataclasses.fields(cls)}
    if is_named_tuple(cls):
        return {name: name not in cls._field_defaults for name in cls._fields}
    return None


def _default(field: FieldInfo, earlier: Fields) -> Any:
    if getattr(field, "default_factory_takes_validated_data", False):
        return field.get_default(call_default_factory=True, validated_data=earlier)
    return field.get_default(call_default_factory=True)


def _private_defaults(cls: Any) -> Fields:
    defaults = {}
    for name, attribute in cls.__private_attributes__.items():
        default = attribute.default_factory() if attribute.default_factory else attribute.get_default()
        if default is not PydanticUndefined and default is not v1.fields.Undefined:
            defaults[name] = default
    return defaults


def new_model(cls: type[BaseModel], fields: Fields, given: set[str], extra: Any, private: Any) -> Any:
    model = object.__new__(cls)
    object.__setattr__(model, "__dict__", fields)
    object.__setattr__(model, "__pydantic_fields_set__", given)
    object.__setattr__(model, "__pydantic_extra__", extra)
    object.__setattr__(model, "__pydantic_private__", private)
    return model


def _model(cls: type[BaseModel], stored: Fields, unset: list[str]) -> Any:
    fields: Fields = {}
    for name, field in cls.model_fields.items():
        if name in stored:
            fields[name] = stored[name]
        elif not field.is_required():
            fields[name] = _default(field, fields)
    extra = None
    if cls.model_config.get("extra") == "allow":
        extra = {name: value for name, value in stored.items() if name not in fields}
    given = {name for name in stored if name not in unset and (name in fields or extra)}
    return new_model(cls, fields, given, extra, _private_defaults(cls) if cls.__private_attributes__ else None)


def _v1_model(cls: type[v1.BaseModel], stored: Fields, unset: list[str]) -> Any:
    model = object.__new__(cls)
    for name, field in cls.__fields__.items():
        if name in stored or not field.required:
            vars(model)[name] = stored[name] if name in stored else field.get_default()
    if cls.__config__.extra == v1.Extra.allow:
        vars(model).update(stored)
    object.__setattr__(model, "__fields_set__", (stored.keys() & vars(model).keys()) - set(unset))
    for name, default in _private_defaults(cls).items():
        object.__setattr__(model, name, default)
    return model


def _dataclass(cls: Any, stored: Fields) -> Any:
    fields: Fields = {}
    for field in dataclasses.fields(cls):
        if field.name in stored:
            fields[field.name] = stored[field.name]
        elif isinstance(field.default, FieldInfo):  # in one of Pydantic's dataclasses
            if not field.default.is_required():
                fields[field.name] = _default(field.default, fields)
        elif field.default_factory is not dataclasses.MISSING:
            fields[field.name] = field.default_factory()
        elif field.default is not dataclasses.MISSING:
            fields[field.name] = field.default
    instance = object.__new__(cls)
    for name, value in fields.items():
        object.__setattr__(instance, name, value)
    return instance


def with_fields(cls: Any, stored: Fields, unset: list[str]) -> Any:
    """Returns None if the class cannot hold them. A field that it has gained gets its default."""
    if issubclass(cls, BaseModel):
        return _model(cls, stored, unset)
    if issubclass(cls, v1.BaseModel):
        return _v1_model(cls, stored, unset)
    if dataclasses.is_dataclass(cls):
        return _dataclass(cls, stored)
    if is_named_tuple(cls):
        items = cls._field_defaults | stored
        return tuple.__new__(cls, map(items.get, cls._fields)) if items.keys() >= set(cls._fields) else None
    if describes_itself(cls) and is_its_attributes(cls):
        instance = object.__new__(cls)
        vars(instance).update(stored)
        return instance
    return None


def member(cls: type[enum.Enum], value: Any) -> enum.Enum | None:
    """Returns None if the enum has no member with that value."""
    for candidate in cls.__members__.values():
        if candidate._value_ == value:
            return candidate
    if not issubclass(cls, enum.Flag):
        return None
    try:
        combination: enum.Flag = vars(enum.Flag)["_missing_"].__func__(cls, value)
    except ValueError:
        return None
    return combination


def secret(cls: Any, value: Any) -> Any:
    """Uses one of Pydantic's own classes if `cls` is None, or is not a secret's."""
    if cls is None or not issubclass(cls, SECRETS):
        cls = _SECRETS_BY_CONTENT.get(type(value), pydantic.Secret)
    instance = object.__new__(cls)
    next(base for base in SECRETS if issubclass(cls, base)).__init__(instance, value)
    return instance


def _builtin_base(cls: type) -> Any:
    return next(base for base in cls.__mro__ if base.__module__ == "builtins")


def exception_args(error: BaseException) -> list[Any]:
    """Unlike `args`, these include an OSError's file name."""
    return list(_builtin_base(type(error)).__reduce__(error)[1])


def exception(cls: type[BaseException], args: list[Any], attributes: Fields) -> BaseException:
    base = _builtin_base(cls)
    error: BaseException = base.__new__(cls, *args)
    base.__init__(error, *args)
    vars(error).update(attributes)
    return error
