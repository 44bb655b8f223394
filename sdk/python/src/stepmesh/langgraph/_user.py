"""The end user whom a project's `authenticate` has let in, as handlers, nodes and factories see them."""

import functools
import inspect
import types
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from typing import Any

from stepmesh._link import log
from stepmesh.langgraph import _classes
from stepmesh.langgraph._codec import Codec
from stepmesh.v1 import user_pb2

# The user of the run whose code is running. `get_client()` acts for them.
current: ContextVar[user_pb2.User | None] = ContextVar("stepmesh_user", default=None)

# In a user's details: the class of the object that `authenticate` returned, if that was no mapping.
_CLASS = "__class__"
_STANDARD = ("identity", "display_name", "is_authenticated", "permissions")
_codec = Codec()


class User(dict[str, Any]):
    """Its fields can be read as keys or as attributes. The methods of the user's own class work on them."""

    _origin: type | None = None

    @property
    def identity(self) -> str:
        return str(self["identity"])

    @property
    def display_name(self) -> Any:
        return self["display_name"]

    @property
    def is_authenticated(self) -> bool:
        return bool(self["is_authenticated"])

    @property
    def permissions(self) -> Sequence[str]:
        return self.get("permissions") or []

    def model_dump(self) -> dict[str, Any]:
        return {**self}

    def dict(self) -> Any:
        return self.model_dump()

    def __getattr__(self, name: str) -> Any:
        if name in self:
            return self[name]
        method = getattr(self._origin, name, None)
        if inspect.isfunction(method) and not name.startswith("__"):
            return types.MethodType(method, self)
        raise AttributeError(f"the user has no attribute {name!r}")


def from_wire(wire: user_pb2.User) -> User:
    details = _codec.decode(wire.details) or {}
    origin = details.pop(_CLASS, None)
    user = User(identity=wire.identity, is_authenticated=True, display_name=wire.identity)
    if wire.permissions:
        user["permissions"] = list(wire.permissions)
    user.update(details, identity=wire.identity)
    user._origin = _classes.find(origin) if isinstance(origin, str) else None
    return user


def to_wire(returned: Any) -> user_pb2.User:
    """Reads what `authenticate` returned: an identity, a mapping or an object, perhaps after a list of permissions."""
    permissions = None
    if isinstance(returned, tuple) and len(returned) == 2:
        granted, returned = returned
        permissions = getattr(granted, "scopes", granted)
    fields = _fields(returned)
    identity = fields.pop("identity", None)
    if identity is None or identity == "":
        kind = type(returned).__name__
        raise TypeError(f"authenticate must return a user with an identity, not a {kind} without one")
    if permissions is None:
        permissions = fields.get("permissions") or ()
    for name in [name for name, value in fields.items() if not _codec.accepts(value)]:
        dropped = fields.pop(name)
        _warn_of(name, type(dropped).__name__)
    details = _codec.encode(fields, "the user") if fields else b""
    return user_pb2.User(identity=str(identity), permissions=map(str, permissions), details=details)


def _fields(user: Any) -> dict[str, Any]:
    if isinstance(user, str):
        return {"identity": user}
    if isinstance(user, Mapping):
        return dict(user)
    if not hasattr(user, "identity"):
        return {}
    cls = type(user)
    # A base class from a library, such as Pydantic's, has properties that say nothing of the user.
    own = [name for name, member in vars(cls).items() if isinstance(member, property)]
    names = [*_STANDARD, *getattr(user, "__dict__", ()), *getattr(cls, "__slots__", ()), *own]
    fields = {_CLASS: _classes.name_of(cls)}
    for name in names:
        try:
            if not name.startswith("__"):
                fields[name] = getattr(user, name)
        except (AttributeError, NotImplementedError):  # Starlette's BaseUser leaves its properties to subclasses
            continue
    return fields


@functools.cache
def _warn_of(name: str, kind: str) -> None:
    log.warning("the user's %r is a %s, which cannot be encoded, so handlers and nodes do not get it", name, kind)
