"""The Dockerfile of a project's workers, and the list of what it leaves out."""

import json
import os
import re
import sqlite3
import sys
import tomllib
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path, PurePosixPath
from typing import Any

from stepmesh._loading import Refused
from stepmesh.langgraph import _project_file

_NEVER_COPIED = (".env", ".env.*", "*.env", ".envrc", ".git", ".langgraph_api", ".stepmesh", ".venv")
_NOT_NEEDED = ("__pycache__", "*.egg-info", "node_modules")
_DATABASE_ENDINGS = (".db", ".sqlite", ".sqlite3")
_PYTHON_VERSION = re.compile(r"3\.(\d+)(-[a-z]+)?")
# A Dockerfile or its list of patterns would take these for something other than a part of a path.
_SPECIAL = re.compile(r"""[$*?\[\]\\"'\x00-\x1f]|^[#!]""")
_PASSWORD_IN_URL = re.compile(r"https?://[^/@\s]+@")
_GIT = "RUN apt-get update && apt-get install --yes --no-install-recommends git && rm -rf /var/lib/apt/lists"
_DROP_ENV = (
    "import json, pathlib, sys; file = pathlib.Path(sys.argv[1]); project = json.loads(file.read_bytes()); "
    "project.pop('env', None); file.write_text(json.dumps(project, indent=2))"
)


def _words(*words: object) -> str:
    """The form of an instruction's arguments that no shell reads."""
    return json.dumps([str(word) for word in words], ensure_ascii=False)


class Image:
    """The image has the project's folders as they lie below `context`, which is the folder that Docker is given."""

    def __init__(self, path: Path, project: dict[str, Any], output: Path, wheel_name: str) -> None:
        self._path = path
        self._base = path.parent
        self._project = project
        self._wheel = output / wheel_name
        self.output = output
        self._packages: list[str] = []
        self._local: list[Path] = []
        for entry in project.get("dependencies", ()):
            self._add_dependency(entry)
        self._locked_root = self._root_of_lock()
        wanted = {self._base, *self._local, self._locked_root or self._base}
        self._folders = sorted(folder for folder in wanted if wanted.isdisjoint(folder.parents))
        self.context = Path(os.path.commonpath([*self._folders, output]))
        self.pip_config = self._base / project["pip_config_file"] if "pip_config_file" in project else None
        self.command = ["python", "-m", "stepmesh", "serve", path.name]
        self._check(wanted)

    def _add_dependency(self, entry: str) -> None:
        folder = (self._base / entry).resolve()
        if _PASSWORD_IN_URL.search(entry):
            raise Refused('a URL in "dependencies" has a password, which the image would keep; use "pip_config_file"')
        if Path(entry).is_absolute():
            raise Refused(f'"dependencies" has {entry}, which the image will not have; give a relative path')
        if entry.startswith(".") and not folder.is_dir():
            raise Refused(f'"dependencies" has {entry}, which is no folder')
        if folder.is_dir() and not entry.startswith("."):
            raise Refused(f'"dependencies" has {entry}; write ./{entry} for the folder, or {entry}>=0 for a package')
        if entry.startswith("."):
            self._local.append(folder)
        else:
            self._packages.append(entry)

    def _root_of_lock(self) -> Path | None:
        source = self._project.get("source")
        if not source:
            return None
        root: Path = (self._base / source.get("root", ".")).resolve()
        if source.get("kind") != "uv" or not (root / "uv.lock").is_file():
            raise Refused(f'"source" needs the "kind" "uv", and a uv.lock in {root}')
        return root

    def _check(self, folders: set[Path]) -> None:
        if any(folder.is_relative_to(self.output) for folder in folders):
            raise Refused("--output must not hold the project, since the image leaves that folder out")
        for name, entry in _project_file.graphs_of(self._project).items():
            source = entry.target.rpartition(":")[0]
            file = (self._base / source).resolve()
            if source.endswith(".py") and not (file.is_file() and self._is_copied(file)):
                raise Refused(f'graph {name!r}: {source} is no file of the project\'s folder or of its "dependencies"')
            if not source.endswith(".py") and "/" in source:
                raise Refused(f"graph {name!r}: {source} is not Python, and only Python graphs are served")

    def _is_copied(self, path: Path) -> bool:
        return any(path.is_relative_to(folder) for folder in self._folders)

    def _in_context(self, path: Path) -> str:
        relative = path.relative_to(self.context).as_posix()
        if _SPECIAL.search(relative + self.context.name):
            raise Refused(f"a Dockerfile cannot name {path}; rename it without quotes, brackets, $, * and ?")
        return relative

    def _in_image(self, path: Path) -> PurePosixPath:
        """Every folder keeps its name, which may be that of a package."""
        return PurePosixPath("/app", self.context.name, self._in_context(path))

    def _base_image(self) -> str:
        version = self._project.get("python_version", f"3.{sys.version_info.minor}")
        parts = isinstance(version, str) and _PYTHON_VERSION.fullmatch(version)
        if not parts or int(parts[1]) < 11:
            raise Refused(f'"python_version" must be a string such as "3.12", from 3.11 on, and not {version!r}')
        return f"python:3.{parts[1]}-slim{parts[2] or ''}"

    def _left_out(self) -> list[Path]:
        """The project's secrets and conversations, this command's own files, and virtual environments of any name."""
        env = self._project.get("env")
        env_file = self._base / env if isinstance(env, str) and env else None
        named = [env_file, self._base / ".env", self.pip_config, self.output]
        paths = [Path(os.path.abspath(path)) for path in named if path]
        paths += [path.resolve() for path in paths]
        paths += [marker.parent for folder in self._folders for marker in folder.glob("*/pyvenv.cfg")]
        for database in (database for folder in self._folders for database in _langgraph_databases(folder)):
            paths += [database.with_name(database.name + ending) for ending in ("", "-wal", "-shm")]
        return sorted({path for path in paths if self._is_copied(path) and path not in self._folders})

    def _requirements(self) -> Iterator[object]:
        yield f"/opt/{self._wheel.name}[langgraph,otel]"
        yield from self._packages
        if self._locked_root:
            yield "--requirement=/app/locked.txt"
        for folder in self._local:
            if _is_package(folder):
                yield f"--editable={self._in_image(folder)}"
            elif (folder / "requirements.txt").is_file():
                yield f"--requirement={self._in_image(folder / 'requirements.txt')}"

    def _needs_git(self) -> bool:
        folders = {*self._local, self._locked_root or self._base}
        files = [folder / name for folder in folders for name in ("pyproject.toml", "requirements.txt", "uv.lock")]
        texts = [file.read_bytes() for file in files if file.is_file()] + [entry.encode() for entry in self._packages]
        return any(re.search(rb"git\+|\bgit = ", text) for text in texts)

    def _run_pip(self, *arguments: object) -> str:
        mounts = ["--mount=type=cache,target=/root/.cache/pip"]
        if self.pip_config:
            mounts.append("--mount=type=secret,id=pip,target=/etc/pip.conf,required=true")
        return " \\\n    ".join([f"RUN {' '.join(mounts)}", _words("python", "-m", "pip", "install", *arguments)])

    def _source_stage(self) -> Iterator[str]:
        yield "# This stage removes the project's secrets from its files. None of its layers is in the image."
        yield f"FROM {self._base_image()} AS source"
        for folder in self._folders:
            yield f"COPY {_words(self._in_context(folder), self._in_image(folder))}"
        yield f"RUN {_words('rm', '-rf', *map(self._in_image, self._left_out()))}"
        yield f"RUN {_words('python', '-c', _DROP_ENV, self._in_image(self._path))}"
        if self._locked_root:
            package = self._project["source"].get("package")
            export = ["uv", "export", "--quiet", "--frozen", "--no-default-groups", "--no-hashes"]
            export += [f"--package={package}"] if package else []
            start = self._base if self._base.is_relative_to(self._locked_root) else self._locked_root
            yield self._run_pip("uv")
            yield f"RUN {_words(*export, f'--project={self._in_image(start)}', '--output-file=/app/locked.txt')}"
        yield "RUN chmod -R a+rX /app"

    def _final_stage(self) -> Iterator[str]:
        yield f"FROM {self._base_image()}"
        yield from [_GIT] if self._needs_git() else []
        yield from self._project.get("dockerfile_lines", ())
        yield f"COPY {_words(self._in_context(self._wheel), '/opt/')}"
        yield "COPY --from=source /app /app"
        yield f"WORKDIR {self._in_image(self._locked_root or self._base)}"
        yield self._run_pip(*self._requirements())
        yield from [f"WORKDIR {self._in_image(self._base)}"] if self._locked_root else []
        yield "ENV PYTHONUNBUFFERED=1"
        yield "USER 65532:65532"
        yield f"ENTRYPOINT {_words(*self.command)}"

    def dockerfile(self) -> str:
        header = "# `stepmesh deploy-files` wrote this file from the project's langgraph.json."
        return "\n".join([header, "", *self._source_stage(), "", *self._final_stage(), ""])

    def _own_patterns(self) -> Iterator[str]:
        """Docker reads only one list, so this one must repeat the project's own."""
        for folder in sorted({self.context, self._base, *self._folders}):
            file = folder / ".dockerignore"
            lines = file.read_text(encoding="utf-8-sig", errors="replace").splitlines() if file.is_file() else []
            for line in map(str.strip, lines):
                if line and not line.startswith("#"):
                    pattern = PurePosixPath(self._in_context(folder), line.removeprefix("!").strip().lstrip("/"))
                    yield f"!{pattern}" if line.startswith("!") else str(pattern)

    def ignored(self) -> str:
        lines = [
            "# Docker reads this file in place of a .dockerignore, whose patterns come first.",
            *self._own_patterns(),
            *(f"**/{name}" for name in (*_NEVER_COPIED, *_NOT_NEEDED)),
            *map(self._in_context, self._left_out()),
            f"!{self._in_context(self._wheel)}",
        ]
        return "\n".join([*lines, ""])


def _langgraph_databases(top: Path) -> Iterator[Path]:
    """The SQLite files in which LangGraph has kept threads or items. Any other database is the project's own data."""
    for parent, folders, names in os.walk(top):
        folders[:] = [name for name in folders if name not in (*_NEVER_COPIED, *_NOT_NEEDED)]
        for file in (Path(parent, name) for name in names if name.endswith(_DATABASE_ENDINGS)):
            with suppress(sqlite3.Error), closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)) as database:
                tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
                if {"checkpoints", "writes"} <= tables or {"store", "store_migrations"} <= tables:
                    yield file


def _is_package(folder: Path) -> bool:
    """A pyproject.toml may hold only the settings of tools."""
    file = folder / "pyproject.toml"
    try:
        tables = tomllib.loads(file.read_text(encoding="utf-8-sig")) if file.is_file() else {}
    except ValueError as error:
        raise Refused(f"{file} cannot be read: {error}") from None
    return "project" in tables or "build-system" in tables or (folder / "setup.py").is_file()
