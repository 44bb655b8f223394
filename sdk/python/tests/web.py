"""Clients of the HTTP API."""

import itertools

import httpx
from langgraph_sdk.client import SyncLangGraphClient


class _InTurn(httpx.HTTPTransport):
    """Sends each request to the next of some addresses, as a load balancer does."""

    def __init__(self, addresses):
        # LangGraph's server drops a connection after an answer of 500, and does not say so.
        super().__init__(limits=httpx.Limits(max_keepalive_connections=0))
        self._ports = itertools.cycle([int(address.partition(":")[2]) for address in addresses])

    def handle_request(self, request):
        request.url = request.url.copy_with(port=next(self._ports))
        return super().handle_request(request)


class Connect:
    """Call it with headers for LangGraph's client, or call `http` for a plain one."""

    def __init__(self, addresses):
        self._url = f"http://{addresses[0]}"
        self._transport = _InTurn(addresses)

    def http(self, prefix="", **headers):
        return httpx.Client(base_url=self._url + prefix, headers=headers, transport=self._transport, timeout=90)

    def __call__(self, prefix="", **headers):
        return SyncLangGraphClient(self.http(prefix, **headers))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._transport.close()


def status(call, *args, **options):
    """Returns the status with which a call of LangGraph's client is refused, or "ok"."""
    try:
        call(*args, **options)
    except httpx.HTTPStatusError as error:
        return error.response.status_code
    return "ok"
