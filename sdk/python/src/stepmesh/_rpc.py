"""gRPC channels, credentials and errors."""

import os
import sys
from pathlib import Path
from typing import Any, cast

import grpc
from google.protobuf import any_pb2, empty_pb2, unknown_fields

from stepmesh.errors import StepmeshError, from_wire
from stepmesh.settings import Settings
from stepmesh.v1 import error_pb2

_UNLIMITED = -1
_OPTIONS: list[tuple[str, Any]] = [
    ("grpc.max_receive_message_length", _UNLIMITED),
    ("grpc.max_metadata_size", 1 << 20),
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 5_000),
    ("grpc.http2.ping_timeout_ms", 10_000),
    ("grpc.http2.max_pings_without_data", 0),
    # Despite its name, this is how long one try at connecting may take.
    ("grpc.min_reconnect_backoff_ms", 5_000),
    # A new channel must not inherit the waits of an earlier one that failed.
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.enable_retries", 0),
]

_CODES = {
    grpc.StatusCode.UNAVAILABLE: "unavailable",
    grpc.StatusCode.CANCELLED: "unavailable",
    grpc.StatusCode.INVALID_ARGUMENT: "invalid_argument",
    grpc.StatusCode.UNIMPLEMENTED: "invalid_argument",
    grpc.StatusCode.RESOURCE_EXHAUSTED: "limit_exceeded",
    grpc.StatusCode.UNAUTHENTICATED: "unauthenticated",
    grpc.StatusCode.PERMISSION_DENIED: "permission_denied",
}

_STATUS_DETAILS_FIELD = 3


def dial(address: str, settings: Settings) -> grpc.Channel:
    """Returns a lazy channel, with the TLS files as they are now."""
    options = list(_OPTIONS)
    if address.startswith(("127.", "localhost:", "[::1]")):
        options.append(("grpc.enable_http_proxy", 0))
    files = (settings.tls_ca_file, settings.tls_key_file, settings.tls_cert_file)
    if not settings.tls and not any(files):
        return grpc.insecure_channel(address, options)
    if settings.tls_server_name:
        options.append(("grpc.ssl_target_name_override", settings.tls_server_name))
    credentials = grpc.ssl_channel_credentials(*(Path(file).read_bytes() if file else None for file in files))
    return grpc.secure_channel(address, credentials, options)


def answers_pings_promptly() -> bool:
    """Whether gRPC's core is known to read its connections on threads of its own.

    Otherwise it may read only every few seconds while the GIL is held, and a live worker would be taken for frozen.
    """
    release = tuple(int(part) for part in grpc.__version__.split(".")[:2])
    return release >= (1, 80) and sys.platform == "linux" and not os.environ.get("GRPC_EXPERIMENTS")


def metadata(settings: Settings) -> tuple[tuple[str, str], ...]:
    token = settings.current_token()
    return (("authorization", f"Bearer {token}"),) if token else ()


def detail(error: grpc.RpcError) -> error_pb2.Error | None:
    """Returns the Error in a status's details, which only the mesh itself sends."""
    for key, value in cast(Any, error).trailing_metadata() or ():
        if key == "grpc-status-details-bin":
            # It is a google.rpc.Status, whose class is in a package that is not worth a dependency.
            for part in cast(Any, unknown_fields.UnknownFieldSet(empty_pb2.Empty.FromString(value))):
                found = error_pb2.Error()
                if part.field_number == _STATUS_DETAILS_FIELD and any_pb2.Any.FromString(part.data).Unpack(found):
                    return found
    return None


def translate(error: grpc.RpcError) -> StepmeshError:
    if found := detail(error):
        return from_wire(found)
    return StepmeshError(error.details() or "the call failed", _CODES.get(error.code(), "internal"))
