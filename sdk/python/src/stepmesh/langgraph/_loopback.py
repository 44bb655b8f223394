"""The mesh's HTTP API from inside a worker, which need not be able to reach the HTTP port."""

import asyncio
import functools
from collections.abc import AsyncGenerator, AsyncIterator
from typing import Any

import grpc
import httpx

from stepmesh import _plans, _rpc
from stepmesh._connection import Connection, Line, to_gateway
from stepmesh._plans import Blocking, Plan
from stepmesh.errors import StepmeshError
from stepmesh.langgraph import _user
from stepmesh.settings import Settings
from stepmesh.v1 import hook_pb2 as pb


@functools.cache
def connection() -> Connection:
    """It is made on first use, since a project's environment may hold the settings."""
    return to_gateway(Settings())


def _answering(line: Line) -> Plan[Line]:
    yield from line.probe()
    return line


async def call_api(request: pb.HttpRequest) -> AsyncGenerator[pb.HttpPart, None]:
    """Yields the response as it comes. The request is sent once, since it may start a run."""
    line = await _plans.arun(connection().persist(_answering))
    stream = line.open("CallApi", pb.CallApiRequest(namespace=connection().settings.namespace, request=request))
    try:
        while response := await Blocking(functools.partial(next, stream, None)).wait():
            yield response.part
    except grpc.RpcError as error:
        raise _rpc.translate(error) from None
    finally:
        stream.cancel()


class _Body(httpx.AsyncByteStream):
    """Reads a response's parts, and fails as a connection would."""

    def __init__(self, parts: AsyncGenerator[pb.HttpPart, None], timeout: float | None) -> None:
        self._parts = parts
        self._timeout = timeout
        self._first = b""

    async def _next(self) -> pb.HttpPart | None:
        try:
            async with asyncio.timeout(self._timeout):
                return await anext(self._parts, None)
        except TimeoutError:
            raise httpx.ReadTimeout("the mesh did not answer in time") from None
        except StepmeshError as error:
            raise httpx.ReadError(str(error)) from error

    async def head(self) -> pb.HttpPart:
        part = await self._next()
        if part is None:
            raise httpx.ReadError("the mesh sent no response")
        self._first = part.body
        return part

    async def __aiter__(self) -> AsyncIterator[bytes]:
        yield self._first
        while part := await self._next():
            yield part.body

    async def aclose(self) -> None:
        await self._parts.aclose()


class Transport(httpx.AsyncBaseTransport):
    """What `get_client()` uses when it has no URL. It acts for the run's user, or else for the project itself."""

    def __init__(self, *_: Any, **__: Any) -> None:
        """Takes the arguments of the ASGI transport that it stands in for."""

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        user = _user.current.get()
        wire = pb.HttpRequest(
            method=request.method,
            target=request.url.raw_path.decode(),
            headers=[pb.HttpHeader(name=name.decode().lower(), value=value) for name, value in request.headers.raw],
            body=await request.aread(),
            caller=pb.Caller(user=user, operator=user is None),
        )
        body = _Body(call_api(wire), request.extensions.get("timeout", {}).get("read"))
        head = await body.head()
        return httpx.Response(head.status, headers=[(h.name.encode(), h.value) for h in head.headers], stream=body)
