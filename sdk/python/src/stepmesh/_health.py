"""gRPC health checks, for a worker's probes."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc

# A grpc.health.v1.HealthCheckResponse, whose class is in a package that is not worth a dependency.
_SERVING = b"\x08\x01"
_NOT_SERVING = b"\x08\x02"


class Health:
    """Answers at an address, unless that is empty."""

    def __init__(self, address: str) -> None:
        self.ready: Callable[[], bool] = lambda: False
        self._server: grpc.Server | None = None
        if not address:
            return
        check: Any = grpc.unary_unary_rpc_method_handler(lambda *_: _SERVING if self.ready() else _NOT_SERVING)
        service = grpc.method_handlers_generic_handler("grpc.health.v1.Health", {"Check": check})
        self._server = grpc.server(ThreadPoolExecutor(max_workers=1), [service], options=[("grpc.so_reuseport", 0)])
        try:
            self._server.add_insecure_port(f"[::]{address}" if address.startswith(":") else address)
        except RuntimeError:
            raise ValueError(f"cannot listen at {address} (STEPMESH_WORKER_LISTEN)") from None
        self._server.start()

    def close(self) -> None:
        if self._server:
            self._server.stop(grace=None)
