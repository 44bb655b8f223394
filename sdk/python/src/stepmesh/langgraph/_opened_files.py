"""Tells `stepmesh dev` which files a project reads and writes, so that it knows which edits call for a reload."""

import contextlib
import importlib.util
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from stepmesh.langgraph._sources import is_library

_MOST_FILES = 10_000
_WRITING = os.O_WRONLY | os.O_RDWR


class OpenedFiles:
    """Reports each file once as read, and once as written. It does so before the file is opened."""

    def __init__(self, report: Callable[..., None]) -> None:
        self._report = report
        self._read: set[str] = set()
        self._written: set[str] = set()

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Is an audit hook. An exception from here would fail the project's own call."""
        if event not in ("open", "os.rename", "os.remove"):
            return
        with contextlib.suppress(OSError, ValueError, TypeError):  # such as for a descriptor, or a name with a NUL
            if event == "os.rename":
                self._note(arguments[1], writes=True)
            self._note(arguments[0], writes=event != "open" or bool(arguments[2] & _WRITING))

    def _note(self, name: str | bytes | Path, *, writes: bool) -> None:
        path = os.path.abspath(os.fsdecode(name))
        if path.endswith(".pyc") and not writes:
            path = importlib.util.source_from_cache(path)
        known = self._written if writes else self._read
        is_full = len(known) >= _MOST_FILES and not path.endswith(".py")
        if path in known or is_full or not _is_the_projects(path):
            return
        if writes:
            self._written.add(path)
            self._report(wrote=path)
        else:
            self.note_read(path)

    def note_read(self, path: str) -> None:
        """Takes an absolute path. A file that is missing counts too, since it may be what the project lacks."""
        self._read.add(path)
        try:
            status = os.stat(path)
        except OSError:
            self._report(read=path)
            return
        if not os.path.isdir(path):
            self._report(read=path, modified=status.st_mtime_ns, size=status.st_size)


def _is_the_projects(path: str) -> bool:
    """The project's folder and its local dependencies are on Python's path."""
    if is_library(Path(path)) or "__pycache__" in path:
        return False
    return path.endswith(".py") or any(path.startswith(os.path.join(folder, "")) for folder in sys.path if folder)
