"""A project's own Starlette or FastAPI application, as the hook for HTTP requests."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterator
from typing import Any
from urllib.parse import quote, unquote

from starlette.applications import Starlette
from starlette.authentication import AuthCredentials
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import BaseRoute, Match, Mount, NoMatchFound
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from stepmesh import _hooks
from stepmesh._link import log
from stepmesh._loading import Refused
from stepmesh.langgraph import _loopback, _user
from stepmesh.langgraph._auth import Denied, Guard
from stepmesh.v1 import hook_pb2 as pb

_PART_BYTES = 256 << 10
# In a request's scope: its pb.Caller.
_CALLER = "stepmesh.caller"
# The mesh's routes that show no user's data.
_PUBLIC = ("/info", "/openapi.json")
# The HTTP port keeps these paths for itself.
_RESERVED = ("/ok", "/healthz", "/livez", "/metrics", "/console/", "/debug/vars", "/debug/pprof/", "/pools/")


def scope_of(request: pb.HttpRequest, prefix: str = "") -> Scope:
    """Describes a request to ASGI code that is mounted at `prefix`."""
    path, _, query = request.target.partition("?")
    host, _, port = request.remote_address.rpartition(":")
    return {
        "type": "http",
        "asgi": {"version": "3.0", "spec_version": "2.3"},
        "http_version": "1.1",
        "method": request.method,
        "scheme": request.scheme or "http",
        "root_path": prefix,
        "path": prefix + unquote(path),
        "raw_path": (prefix + path).encode(),
        "query_string": query.encode(),
        "headers": [(header.name.encode(), header.value) for header in request.headers],
        "client": (host.strip("[]"), int(port)) if port.isdecimal() else None,
        "server": None,
        _CALLER: request.caller,
    }


class _ToMesh(BaseRoute):
    """The last of the application's routes. It passes on whatever the others have not taken."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        return Match.FULL, {}

    def url_path_for(self, name: str, /, **parameters: Any) -> Any:
        raise NoMatchFound(name, parameters)

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["raw_path"].decode()
        if unquote(path) != scope["path"]:  # middleware has rewritten it
            path = quote(scope["path"])
        query = scope["query_string"].decode()
        request = pb.HttpRequest(
            method=scope["method"],
            target=path.removeprefix(self._prefix) + (f"?{query}" if query else ""),
            headers=[pb.HttpHeader(name=name.decode().lower(), value=value) for name, value in scope["headers"]],
            body=await Request(scope, receive).body(),
            caller=scope[_CALLER],
        )
        async with contextlib.aclosing(_loopback.call_api(request)) as parts:
            async for part in parts:
                if part.status:
                    headers = [(header.name.encode(), header.value) for header in part.headers]
                    await send({"type": "http.response.start", "status": part.status, "headers": headers})
                await send({"type": "http.response.body", "body": part.body, "more_body": True})
        await send({"type": "http.response.body"})


class _Gate:
    """Middleware that authenticates callers, so that `authenticate` and the project's middleware see each other."""

    def __init__(self, app: ASGIApp, guard: Guard, routes: list[BaseRoute], *, guards_routes: bool) -> None:
        self._app = app
        self._guard = guard
        self._routes = routes
        self._guards_routes = guards_routes

    def _applies_to(self, scope: Scope) -> bool:
        if any(route.matches(dict(scope))[0] is Match.FULL for route in self._routes):
            return self._guards_routes
        return not scope[_CALLER].operator and scope["path"].removeprefix(scope["root_path"]) not in _PUBLIC

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and self._applies_to(scope):
            try:
                user = await self._guard.authenticate(scope)
            except Denied as denied:
                body = {"message": denied.detail, "detail": denied.detail}
                refusal = JSONResponse(body, denied.status, denied.headers)
                await refusal(scope, receive, send)
                return
            scope[_CALLER] = pb.Caller(user=user, read_only=scope[_CALLER].read_only)
            scope["user"] = _user.from_wire(user)
            scope["auth"] = AuthCredentials(user.permissions)
        await self._app(scope, receive, send)


class _Exchange:
    """One request's ASGI messages."""

    def __init__(self, body: bytes, send: _hooks.Send) -> None:
        self._body: bytes | None = body
        self._send = send
        # The headers wait for the first of the body, so that a short response is one message.
        self._head = pb.HttpPart()
        self.last: asyncio.Future[pb.HookResult] = asyncio.get_running_loop().create_future()

    async def receive(self) -> Message:
        if self._body is None:
            await asyncio.wait([self.last])
            return {"type": "http.disconnect"}
        body = self._body
        self._body = None
        return {"type": "http.request", "body": body}

    async def send(self, message: Message) -> None:
        if self.last.done():
            return
        if message["type"] == "http.response.start":
            self._head.status = message["status"]
            for name, value in message.get("headers", ()):
                self._head.headers.add(name=name.decode().lower(), value=value)
            if dict(message.get("headers", ())).get(b"content-type", b"").startswith(b"text/event-stream"):
                await self._send(self._part(b""))
        elif message["type"] == "http.response.body":
            await self._send_body(bytes(message.get("body", b"")), more=message.get("more_body", False))

    async def _send_body(self, body: bytes, *, more: bool) -> None:
        *earlier, final = [body[start : start + _PART_BYTES] for start in range(0, len(body), _PART_BYTES)] or [b""]
        for piece in earlier:
            await self._send(self._part(piece))
        if more:
            await self._send(self._part(final))
        elif not self.last.done():
            self.last.set_result(self._part(final))

    def _part(self, body: bytes) -> pb.HookResult:
        part = self._head
        self._head = pb.HttpPart()
        part.body = body
        return pb.HookResult(http=part)


class Routes:
    """`paths` are those that the mesh must pass to it, as WebSettings has them."""

    def __init__(self, app: Any, prefix: str) -> None:
        if not isinstance(app, Starlette):
            raise Refused(f"it is a {type(app).__name__}, not a Starlette or FastAPI application")
        self.app = app
        self._prefix = prefix
        self._state: dict[str, Any] = {}
        self._running: set[asyncio.Task[None]] = set()
        # FastAPI's own document would hide the API's.
        self._own = [route for route in app.router.routes if getattr(route, "name", "") != "openapi"]
        app.router.routes[:] = [*self._own, _ToMesh(prefix)]
        self.paths = ["/*"] if app.user_middleware else sorted({path for r in self._own for path in _paths_of(r)})
        for path in (getattr(route, "path", "") for route in self._own):
            if any(path == kept or (kept.endswith("/") and path.startswith(kept)) for kept in _RESERVED):
                log.warning("the project's route %s is not served, since the mesh has a route of that name", path)

    def authenticate_with(self, guard: Guard, *, own_routes: bool, before_middleware: bool) -> None:
        gate = Middleware(_Gate, guard=guard, routes=self._own, guards_routes=own_routes)
        self.app.user_middleware.insert(0 if before_middleware else len(self.app.user_middleware), gate)
        self.app.middleware_stack = None

    @contextlib.asynccontextmanager
    async def lifespan(self) -> AsyncIterator[None]:
        async with self.app.router.lifespan_context(self.app) as state:
            self._state.update(state or {})
            yield

    async def serve(self, request: pb.HttpRequest, send: _hooks.Send) -> pb.HookResult:
        """Returns at the response's end, and leaves the application to finish its background tasks."""
        exchange = _Exchange(request.body, send)
        scope = {**scope_of(request, self._prefix), "state": dict(self._state)}
        task = asyncio.create_task(self._run(scope, exchange))
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        try:
            return await exchange.last
        except asyncio.CancelledError:
            task.cancel()
            raise

    async def _run(self, scope: Scope, exchange: _Exchange) -> None:
        try:
            await self.app(scope, exchange.receive, exchange.send)
        except (Exception, SystemExit):
            log.exception("the project's route %s %r failed", scope["method"], scope["path"])
        finally:
            if not exchange.last.done():
                exchange.last.set_result(pb.HookResult(error={"message": "the response ended before it was whole"}))


def _paths_of(route: BaseRoute) -> Iterator[str]:
    """They may cover more than the route does, since the application passes the rest back."""
    path = getattr(route, "path", None)
    if path is None:
        yield "/*"
    elif "{" in path:
        yield path.partition("{")[0] + "*"
    elif isinstance(route, Mount):
        yield f"{path}/*"
    else:
        yield path
