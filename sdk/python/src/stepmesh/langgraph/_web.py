"""The "http" of a langgraph.json, as the mesh's settings."""

import os
from collections.abc import Mapping
from typing import Any

from starlette.middleware.cors import CORSMiddleware

from stepmesh._loading import Refused
from stepmesh.langgraph._routes import Routes
from stepmesh.settings import split
from stepmesh.v1 import project_pb2 as pb

_GROUPS = ("assistants", "threads", "runs", "store", "meta", "mcp", "a2a")
# No browser goes by a preflight for more seconds than this.
_LONGEST_MAX_AGE = 24 * 60 * 60


def mount_prefix(http: Mapping[str, Any]) -> str:
    prefix: str = http.get("mount_prefix", "").rstrip("/")
    if prefix and not prefix.startswith("/"):
        raise Refused('"http.mount_prefix" must start with a slash')
    return prefix


def authenticates_first(http: Mapping[str, Any]) -> bool:
    order = http.get("middleware_order", "middleware_first")
    if order not in ("auth_first", "middleware_first"):
        raise Refused('"http.middleware_order" must be "auth_first" or "middleware_first"')
    return bool(order == "auth_first")


def settings_of(http: Mapping[str, Any], routes: Routes | None) -> pb.WebSettings | None:
    """Gives None for a project that changes nothing, so that it leaves other projects' settings alone."""
    headers = http.get("configurable_headers", {})
    web = pb.WebSettings(
        paths=routes.paths if routes else (),
        authenticated=bool(http.get("enable_custom_route_auth")),
        disabled=[group for group in _GROUPS if http.get(f"disable_{group}")],
        cors=_cors(http, routes),
        included_headers=[*headers.get("includes", ()), *headers.get("include", ())],
        excluded_headers=[*headers.get("excludes", ()), *headers.get("exclude", ())],
        mount_prefix=mount_prefix(http),
    )
    return web if web.ByteSize() else None


def _cors(http: Mapping[str, Any], routes: Routes | None) -> pb.Cors | None:
    """The mesh answers every preflight, so it must know of the application's own CORS middleware too."""
    installed: list[Any] = routes.app.user_middleware if routes else []
    own = [middleware.kwargs for middleware in installed if middleware.cls is CORSMiddleware]
    origins = split(os.environ.get("CORS_ALLOW_ORIGINS", ""))
    options: Any = None
    if "cors" in http:
        options = http["cors"]
    elif own:
        options = own[0]
    elif origins:
        options = {"allow_origins": origins}
    if options is None:
        return None
    return pb.Cors(
        origins=_listed(options.get("allow_origins")),
        origin_pattern=options.get("allow_origin_regex"),
        methods=_listed(options.get("allow_methods")),
        headers=_listed(options.get("allow_headers")),
        exposed_headers=_listed(options.get("expose_headers")),
        credentials=options.get("allow_credentials"),
        max_age_seconds=min(max(options.get("max_age", 600), 0), _LONGEST_MAX_AGE),
    )


def _listed(option: Any) -> Any:
    """Starlette's middleware works with one text in place of a list, such as allow_origins="*", by accident."""
    return split(option) if isinstance(option, str) else option
