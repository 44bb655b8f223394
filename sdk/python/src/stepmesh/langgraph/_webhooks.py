"""The "webhooks" of a langgraph.json, as the mesh's settings."""

import os
import re
from collections.abc import Mapping
from typing import Any

from stepmesh._loading import Refused
from stepmesh.v1 import project_pb2 as pb

_TEMPLATE = re.compile(r"\$\{\{(.*?)\}\}", re.DOTALL)
_VARIABLE = re.compile(r"\s*env\.([A-Za-z_][A-Za-z0-9_]*)\s*")
_HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_HEADER_VALUE = re.compile(r"[\t\x20-\x7e]*")
_OWN_HEADERS = (
    *("connection", "content-length", "content-type", "host", "transfer-encoding"),
    *("webhook-id", "webhook-signature", "webhook-timestamp"),
)
_FIELDS = (
    *("run_id", "thread_id", "assistant_id", "created_at", "updated_at", "metadata", "kwargs", "multitask_strategy"),
    *("status", "run_started_at", "run_ended_at", "webhook_sent_at", "values", "error"),
)
_DOMAIN = re.compile(r"(\*\.)?[^\s/*@]+")
_LARGEST_PORT = 65535
_LARGEST_LENGTH = 2**32 - 1


def settings_of(webhooks: Mapping[str, Any], *, disabled: bool) -> pb.WebhookSettings | None:
    """Gives None for a project that changes nothing, so that it leaves other projects' settings alone."""
    url = webhooks.get("url", {})
    _check_url(url)
    for field in webhooks.get("allowed_fields", ()):
        if field not in _FIELDS:
            raise Refused(f'"webhooks.allowed_fields" has {field!r}, and may have only {", ".join(_FIELDS)}')
    prefix = webhooks.get("env_prefix", "LG_WEBHOOK_")
    settings = pb.WebhookSettings(
        disabled=disabled,
        require_https=url.get("require_https"),
        allowed_domains=url.get("allowed_domains"),
        allowed_ports=url.get("allowed_ports"),
        max_url_length=url.get("max_url_length"),
        allow_paths=not url.get("disable_loopback", True),
        headers={name: _header(name, value, prefix) for name, value in webhooks.get("headers", {}).items()},
        allowed_fields=webhooks.get("allowed_fields"),
    )
    return settings if settings.ByteSize() else None


def _check_url(url: Mapping[str, Any]) -> None:
    for domain in url.get("allowed_domains", ()):
        if not _DOMAIN.fullmatch(domain):
            raise Refused(f'"webhooks.url.allowed_domains" has {domain!r}, which is no host or "*." and a domain')
    for port in url.get("allowed_ports", ()):
        if not 1 <= port <= _LARGEST_PORT:
            raise Refused(f'"webhooks.url.allowed_ports" has {port}, and a port is from 1 to {_LARGEST_PORT}')
    if not 1 <= url.get("max_url_length", 1) <= _LARGEST_LENGTH:
        raise Refused(f'"webhooks.url.max_url_length" must be from 1 to {_LARGEST_LENGTH}')


def _header(name: str, template: Any, prefix: str) -> str:
    """Its refusals never repeat the value, which may be secret."""
    about = f'the header {name!r} of "webhooks.headers"'
    if not _HEADER_NAME.fullmatch(name):
        raise Refused(f"{about} has a name that HTTP does not allow")
    if name.lower() in _OWN_HEADERS:
        raise Refused(f"{about} is one that the mesh sets")
    if not isinstance(template, str):
        raise Refused(f"{about} must be a string")
    if "${{" in _TEMPLATE.sub("", template):
        raise Refused(f"{about} has a template that is not closed")
    value = _TEMPLATE.sub(lambda found: _variable(about, found[1], prefix), template)
    if not _HEADER_VALUE.fullmatch(value):
        raise Refused(f"{about} has a line break, or another character that is not printable ASCII")
    return value


def _variable(about: str, expression: str, prefix: str) -> str:
    named = _VARIABLE.fullmatch(expression)
    if not named:
        raise Refused(about + " has a template that is not of the form ${{ env.NAME }}")
    name = named[1]
    if not name.startswith(prefix):
        raise Refused(f'{about} uses {name}, which does not start with the "webhooks.env_prefix" {prefix}')
    if name not in os.environ:
        raise Refused(f"{about} uses {name}, which is not set")
    return os.environ[name]
