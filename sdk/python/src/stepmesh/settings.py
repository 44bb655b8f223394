"""The settings that clients and workers share."""

import os
import re
import socket
import ssl
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

_UNITS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0, "h": 3600.0}
_SPAN = r"(\d+(?:\.\d*)?|\.\d+)(ns|us|µs|ms|s|m|h)"


def _text(name: str, default: str = "") -> str:
    return os.environ.get(f"STEPMESH_{name}") or default


class _DefaultSlots(int):
    """A number of slots that nobody has chosen."""


def _slots() -> int:
    text = _text("SLOTS")
    if not text:
        return _DefaultSlots(64)
    return int(text) if text.isdecimal() else 0


def _drain_timeout() -> float:
    text = _text("DRAIN_TIMEOUT", "30s")
    if not re.fullmatch(f"0|(?:{_SPAN})+", text):
        raise ValueError(f"STEPMESH_DRAIN_TIMEOUT must be a duration such as 30s, not {text!r}")
    return sum(float(number) * _UNITS[unit] for number, unit in re.findall(_SPAN, text))


def _tls() -> bool:
    text = _text("TLS", "false").lower()
    if text not in ("true", "false", "1", "0"):
        raise ValueError(f"STEPMESH_TLS must be true or false, not {text!r}")
    return text in ("true", "1")


def split(items: str) -> list[str]:
    return [item.strip() for item in items.split(",") if item.strip()]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How to reach the mesh. Each default comes from STEPMESH_ and the field's name in capitals."""

    address: str = field(default_factory=lambda: _text("ADDRESS", "127.0.0.1:7420"))
    """A coordinator's host and port, or several separated by commas."""
    namespace: str = field(default_factory=lambda: _text("NAMESPACE"))
    """If it is empty, the mesh takes the token's own, or else "default"."""
    patience: float = 60.0
    """The seconds for which a client's call keeps trying while the mesh is away. It has no variable."""

    gateway: str = field(default_factory=lambda: _text("GATEWAY"))
    """Where a worker connects, if not to `address`."""
    pools: Sequence[str] = field(default_factory=lambda: split(_text("POOLS")))
    slots: int = field(default_factory=_slots)
    worker_name: str = field(default_factory=lambda: _text("WORKER_NAME", socket.gethostname()))
    worker_listen: str = field(default_factory=lambda: _text("WORKER_LISTEN"))
    """Where `Worker.run` answers gRPC health checks. The default is nowhere."""
    drain_timeout: float = field(default_factory=_drain_timeout)

    token: str = field(default_factory=lambda: _text("TOKEN"), repr=False)
    token_file: str = field(default_factory=lambda: _text("TOKEN_FILE"))
    tls: bool = field(default_factory=_tls)
    tls_ca_file: str = field(default_factory=lambda: _text("TLS_CA_FILE"))
    tls_cert_file: str = field(default_factory=lambda: _text("TLS_CERT_FILE"))
    tls_key_file: str = field(default_factory=lambda: _text("TLS_KEY_FILE"))
    tls_server_name: str = field(default_factory=lambda: _text("TLS_SERVER_NAME"))

    def __post_init__(self) -> None:
        if not split(self.address):
            raise ValueError("address (STEPMESH_ADDRESS) names no host")
        if not 0 < self.slots < 2**32:
            raise ValueError("slots (STEPMESH_SLOTS) must be a whole number above 0")
        if self.token and self.token_file:
            raise ValueError("set only one of STEPMESH_TOKEN and STEPMESH_TOKEN_FILE")
        if bool(self.tls_cert_file) != bool(self.tls_key_file):
            raise ValueError("STEPMESH_TLS_CERT_FILE and STEPMESH_TLS_KEY_FILE must be set together")
        for name in ("token_file", "tls_ca_file", "tls_cert_file", "tls_key_file"):
            if path := getattr(self, name):
                try:
                    Path(path).read_bytes()
                except OSError as error:
                    raise ValueError(f"{name} (STEPMESH_{name.upper()}) cannot be read: {error}") from None
        self._check_certificates()
        if not re.fullmatch(r"[ -~]*", self.current_token()):
            raise ValueError("the token (STEPMESH_TOKEN or STEPMESH_TOKEN_FILE) must be one line of ASCII")

    def _check_certificates(self) -> None:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        names = "STEPMESH_TLS_CA_FILE"
        try:
            if self.tls_ca_file:
                context.load_verify_locations(self.tls_ca_file)
            if self.tls_cert_file:
                names = "STEPMESH_TLS_CERT_FILE and STEPMESH_TLS_KEY_FILE"
                context.load_cert_chain(self.tls_cert_file, self.tls_key_file, password="")
        except ssl.SSLError as error:
            raise ValueError(f"{names} cannot be used: {error}") from None

    def current_token(self) -> str:
        return (Path(self.token_file).read_text(encoding="utf-8-sig") if self.token_file else self.token).strip()


def with_default_slots(settings: Settings, slots: int) -> Settings:
    """Changes the number of slots, unless it has been chosen."""
    return replace(settings, slots=slots) if isinstance(settings.slots, _DefaultSlots) else settings
