"""A project's `langgraph_sdk.Auth`, as the hooks Authenticate and Authorize."""

import asyncio
import contextlib
import inspect
import json
import uuid
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

from langgraph_sdk import Auth
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import Scope

from stepmesh._loading import Refused
from stepmesh.langgraph import _user
from stepmesh.langgraph._private import authenticator_of, authorizer_of
from stepmesh.v1 import hook_pb2 as pb
from stepmesh.v1 import user_pb2

# What `authenticate` may take, by the parameter's name.
_PARAMETERS: dict[str, Callable[[Request], Any]] = {
    "request": lambda request: request,
    "scope": lambda request: request.scope,
    "scopes": lambda request: [],
    "path": lambda request: request.scope["path"],
    "method": lambda request: request.method,
    "path_params": lambda request: request.path_params,
    "query_params": lambda request: request.query_params,
    "headers": lambda request: dict(request.scope["headers"]),
    "authorization": lambda request: request.headers.get("authorization"),
}
_IDS = ("thread_id", "assistant_id", "run_id", "cron_id")
_LABELS = ("namespace", "suffix")


class Denied(Exception):
    """The project has turned a request away."""

    def __init__(self, status: int, detail: Any, headers: Mapping[str, str] | None = None) -> None:
        self.status = status
        self.headers = headers or {}
        self.detail = detail if isinstance(detail, str) else json.dumps(detail, default=str)

    def result(self) -> pb.HookResult:
        headers = [pb.HttpHeader(name=name.lower(), value=value.encode()) for name, value in self.headers.items()]
        return pb.HookResult(denial=pb.Denial(status=self.status, message=self.detail, headers=headers))


class Guard:
    def __init__(self, auth: Any) -> None:
        if not isinstance(auth, Auth):
            raise Refused(f"it is a {type(auth).__name__}, not a langgraph_sdk.Auth")
        identify = authenticator_of(auth)
        if identify is None:
            raise Refused("it has no @auth.authenticate function, so nobody could be told from a stranger")
        self._auth = auth
        self._identify = identify
        parameters = inspect.signature(identify).parameters
        self._wanted = [name for name in parameters if name in _PARAMETERS]
        for name, parameter in parameters.items():
            gathers = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
            if name not in _PARAMETERS and parameter.default is parameter.empty and not gathers:
                raise Refused(f"its authenticate function takes {name!r}, and may take only {', '.join(_PARAMETERS)}")

    async def authenticate(self, scope: Scope) -> user_pb2.User:
        """Raises Denied for a stranger."""
        request = Request(scope)
        arguments = {name: _PARAMETERS[name](request) for name in self._wanted}
        try:
            if inspect.iscoroutinefunction(self._identify):
                returned = self._identify(**arguments)
            else:
                returned = await asyncio.to_thread(self._identify, **arguments)
            if inspect.isawaitable(returned):
                returned = await returned
        except (Auth.exceptions.HTTPException, HTTPException) as error:
            raise Denied(error.status_code, error.detail, error.headers) from None
        return _user.to_wire(returned)

    async def authorize(self, request: pb.Authorize) -> pb.Decisions:
        """Raises Denied if any of the operations is forbidden."""
        try:
            return pb.Decisions(decisions=[await self._decide(request.user, one) for one in request.operations])
        except (Auth.exceptions.HTTPException, HTTPException) as error:
            raise Denied(error.status_code, error.detail, error.headers) from None
        except AssertionError as error:
            raise Denied(403, str(error) or "Forbidden") from None

    async def _decide(self, user: user_pb2.User, operation: pb.Authorize.Operation) -> pb.Decision:
        handler = authorizer_of(self._auth, operation.resource, operation.action)
        if handler is None:
            return pb.Decision()
        context = Auth.types.AuthContext(
            permissions=list(user.permissions),
            user=_user.from_wire(user),
            resource=operation.resource,  # type: ignore[arg-type]
            action=operation.action,  # type: ignore[arg-type]
        )
        value = _read_value(operation.value)
        verdict = await handler(ctx=context, value=value)
        if verdict is False:
            raise Denied(403, "Forbidden")
        if verdict is not None and verdict is not True and not isinstance(verdict, dict):
            raise TypeError(f"a handler must return a filter, a bool or None, not a {type(verdict).__name__}")
        return pb.Decision(
            filter=_json(verdict) if isinstance(verdict, dict) else b"",
            value=_json(value) if value != _read_value(operation.value) else b"",
        )


def _read_value(text: bytes) -> dict[str, Any]:
    """Gives ids, times and paths the types that handlers expect. A thread's id may be other text than a UUID's."""
    value: dict[str, Any] = json.loads(text)
    for key in _IDS:
        with contextlib.suppress(KeyError, AttributeError, TypeError, ValueError):
            if str(uuid.UUID(value[key])) == value[key]:
                value[key] = uuid.UUID(value[key])
    if isinstance(value.get("end_time"), str):
        value["end_time"] = datetime.fromisoformat(value["end_time"])
    for key in _LABELS:
        if isinstance(value.get(key), list):
            value[key] = tuple(value[key])
    return value


def _json(value: Any) -> bytes:
    return json.dumps(value, default=_as_text, allow_nan=False).encode()


def _as_text(value: Any) -> str:
    return value.isoformat() if isinstance(value, datetime) else str(value)
