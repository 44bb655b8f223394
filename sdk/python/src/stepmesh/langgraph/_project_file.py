"""Reads a langgraph.json, and accounts for each of its keys."""

import contextlib
import io
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import dotenv

from stepmesh._link import log
from stepmesh._loading import Refused
from stepmesh.langgraph import _sources

# The value of "env": a file's name, the variables, or the names of those that are to come from outside.
Env = str | dict[str, Any] | list[Any]

_NUMBER = (int, float)
_ENV = (str, dict, list)
_HEADERS = {"includes": [str], "excludes": [str], "include": [str], "exclude": [str]}
_CORS = {
    "allow_origins": [str],
    "allow_origin_regex": str,
    "allow_methods": [str],
    "allow_headers": [str],
    "expose_headers": [str],
    "allow_credentials": bool,
    "max_age": int,
}

# The keys that are applied. A dict has keys of its own, a list has items of one type, and anything else is a type.
_APPLIED: dict[str, Any] = {
    "$schema": str,
    "graphs": dict,
    "dependencies": [str],
    "env": _ENV,
    # These four are for the image, which `stepmesh deploy-files` describes.
    "python_version": object,
    "dockerfile_lines": [str],
    "pip_config_file": str,
    "source": {"kind": str, "root": str, "package": str},
    # The mesh lets no request pass by auth for coming from LangSmith's Studio.
    "auth": {"path": str, "disable_studio_auth": bool},
    "store": {"index": dict, "ttl": dict},
    "checkpointer": {
        # What is due is deleted at once, so there is no sweep to set.
        "ttl": {"strategy": str, "default_ttl": _NUMBER, "sweep_interval_minutes": _NUMBER, "sweep_limit": int},
        # Stored data never causes an import, which is stricter than any list of modules.
        "serde": {"allowed_json_modules": object, "allowed_msgpack_modules": object},
    },
    "http": {
        "app": str,
        "cors": _CORS,
        "configurable_headers": _HEADERS,
        # The mesh logs no header.
        "logging_headers": _HEADERS,
        "middleware_order": str,
        "enable_custom_route_auth": bool,
        "mount_prefix": str,
        **{f"disable_{routes}": bool for routes in ("assistants", "threads", "runs", "store", "meta", "mcp", "a2a")},
        "disable_webhooks": bool,
        # The mesh serves no such components, so it is as if they were switched off.
        "disable_ui": bool,
    },
    "webhooks": {
        "env_prefix": str,
        "headers": dict,
        "allowed_fields": [str],
        "url": {
            "require_https": bool,
            "allowed_domains": [str],
            "allowed_ports": [int],
            "max_url_length": int,
            "disable_loopback": bool,
        },
    },
}
# What would go wrong without these keys.
_UNSAFE = {
    "encryption": "the mesh would store your data unencrypted",
    "store.path": "nodes would read and write the mesh's store instead of yours",
    "checkpointer.path": "threads would be kept in the mesh instead of in your checkpointer",
}
_KIND_NAMES: dict[Any, str] = {
    str: "a string",
    dict: "an object",
    list: "a list",
    bool: "true or false",
    int: "a whole number, without a decimal point",
    _NUMBER: "a number",
    _ENV: "a file's name, an object or a list",
}


def read(path: Path) -> dict[str, Any]:
    """Returns the file's object, without its nulls. Its refusals leave it to the caller to name the file."""
    try:
        project = json.loads(path.read_bytes())
    except UnicodeError:
        raise Refused("it is not UTF-8 text; save it as UTF-8") from None
    except (OSError, ValueError) as error:
        raise Refused(f"it cannot be read: {error}") from None
    if not isinstance(project, dict) or not project.get("graphs"):
        raise Refused('it needs "graphs", such as {"agent": "./agent.py:graph"}')
    unapplied = list(_check(project, _APPLIED, ""))
    for key in unapplied:
        if key in _UNSAFE:
            raise Refused(f'"{key}" is not supported, and without it {_UNSAFE[key]}; remove the key to accept that')
        if "auth" in key.rpartition(".")[2].lower():
            raise Refused(f'"{key}" is no key of a langgraph.json, so it would guard nothing; correct it, or remove it')
    if unapplied:
        log.warning("%s: these keys are not applied: %s", path, ", ".join(unapplied))
    return project


def _check(section: dict[str, Any], known: dict[str, Any], prefix: str) -> Iterator[str]:
    """Refuses a value of the wrong type, removes nulls, and yields the keys that are not applied."""
    for key, value in list(section.items()):
        name = prefix + key
        kind = known.get(key)
        if value is None:
            del section[key]
        elif kind is None:
            yield from [name] if value else []
        elif isinstance(kind, dict):
            _require(name, value, dict)
            yield from _check(value, kind, f"{name}.")
        elif isinstance(kind, list):
            _require(name, value, list)
            for item in value:
                _require(f"{name}[]", item, kind[0])
        else:
            _require(name, value, kind)


def _require(name: str, value: Any, kind: Any) -> None:
    kinds = kind if isinstance(kind, tuple) else (kind,)
    if kind is not object and type(value) not in kinds:  # isinstance takes a bool for an int
        raise Refused(f'"{name}" must be {_KIND_NAMES[kind]}')


class GraphEntry(NamedTuple):
    target: str
    description: str
    # The target of its list of migrations, or "".
    migrations: str


def graphs_of(project: dict[str, Any]) -> dict[str, GraphEntry]:
    graphs = {}
    for name, entry in project["graphs"].items():
        fields = entry if isinstance(entry, dict) else {"path": entry}
        target = fields.get("path")
        if not isinstance(target, str):
            raise Refused(f'graph {name!r} needs a path, such as "./agent.py:graph"')
        migrations = fields.get("migrations") or ""
        if not isinstance(migrations, str):
            raise Refused(f'the "migrations" of graph {name!r} must be a path, such as "./migrations.py:orders"')
        if unapplied := sorted(fields.keys() - {"path", "description", "migrations"}):
            log.warning("graph %r: these keys are not applied: %s", name, ", ".join(unapplied))
        graphs[name] = GraphEntry(target, str(fields.get("description") or ""), migrations)
    return graphs


def source_files(path: Path) -> set[Path]:
    """Gives the files that a langgraph.json names for graphs and migrations, or none if it is missing or faulty."""
    files: set[Path] = set()
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        for entry in json.loads(path.read_bytes())["graphs"].values():
            targets = [entry["path"], entry.get("migrations")] if isinstance(entry, dict) else [entry]
            for source in (target.rpartition(":")[0] for target in targets if target):
                is_file = source.endswith(".py")
                files.update([(path.parent / source).resolve()] if is_file else _sources.files_of_module(source))
    return files


def load_environment(env: Env, base: Path, *, replace: bool = False) -> None:
    """Variables that are already set win, unless they are to be replaced."""
    if isinstance(env, dict):
        for name, value in variables(env, base).items():
            if replace or name not in os.environ:
                _set(name, value)
    elif isinstance(env, str) and not (base / env).is_file():
        log.warning('"env" names %s, which does not exist', base / env)
    elif isinstance(env, str):
        with _reading(base / env):
            dotenv.load_dotenv(base / env, override=replace, encoding="utf-8-sig")


def variables(env: Env, base: Path) -> dict[str, str]:
    """Gives what "env" stands for, and refuses a file or a listed variable that is missing."""
    if isinstance(env, dict):
        return {name: str(value) for name, value in env.items() if value is not None}
    if isinstance(env, list):
        if unset := [str(name) for name in env if str(name) not in os.environ]:
            raise Refused(f'"env" lists variables that are not set: {", ".join(unset)}')
        return {str(name): os.environ[str(name)] for name in env}
    with _reading(base / env):
        text = (base / env).read_text(encoding="utf-8-sig")
        if "\0" in text:
            raise ValueError
    return {name: value for name, value in dotenv.dotenv_values(stream=io.StringIO(text)).items() if value is not None}


@contextlib.contextmanager
def _reading(file: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeEncodeError:
        raise Refused(f"{file} has text that this locale cannot hold; set PYTHONUTF8=1") from None
    except ValueError:  # UTF-16 fails to decode, or else has NULs, which no variable can hold
        raise Refused(f"{file} is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise Refused(f"{file} cannot be read: {error.strerror}") from None


def _set(name: str, value: str) -> None:
    try:
        os.environ[name] = value
    except (OSError, ValueError) as error:
        raise Refused(f'"env" cannot set {name!r}: {error}') from None
