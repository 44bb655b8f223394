"""The source files that some files can import, found by reading them and running none.

What a process has imported so far differs between processes, and what lies in a folder changes as a program runs.
"""

import contextlib
import hashlib
import importlib.util
import itertools
import os
import re
import sysconfig
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from stepmesh._link import log
from stepmesh._loading import package_root

_MOST_FILES = 10_000
_MOST_BYTES_OF_A_FILE = 4 << 20

SITE_FOLDERS = frozenset(["site-packages", "dist-packages"])
_LIBRARIES = (
    os.path.realpath(sysconfig.get_path("stdlib")) + os.sep,
    str(Path(__file__).resolve().parents[1]) + os.sep,
)

# This is much faster than a parser. An import in a string matches too, which at worst adds a file.
_IMPORT = re.compile(r"(?:\bfrom[ \t]+([\w.]+)[ \t]*(?:\\\r?\n\s*)?)?\bimport\b[ \t]*(\([^)]*\)|(?:\\\r?\n|[^\n#;])*)")
_IMPORT_BY_NAME = re.compile(r"""\bimport_module\(\s*["']([\w.]+)["']""")


def is_library(path: Path) -> bool:
    """Whether a file belongs to Python, to Stepmesh or to an installed package."""
    return str(path).startswith(_LIBRARIES) or not SITE_FOLDERS.isdisjoint(path.parts)


def file_at(name: object) -> Path | None:
    """Gives None for the made-up file name of code that was typed, as in a notebook."""
    return Path(name).resolve() if isinstance(name, str) and os.path.isfile(name) else None


def files_of_module(name: str) -> Iterator[Path]:
    """Yields the files that importing a module would run, even if it is a library's."""
    top, *below = name.split(".")
    if top == "__main__":  # it is another file in each process
        return
    try:
        spec = importlib.util.find_spec(top)
    except (ImportError, ValueError):
        return
    if spec and spec.has_location and (file := file_at(spec.origin)):
        yield file
    for folder in (spec and spec.submodule_search_locations) or ():
        yield from _along(Path(folder).resolve(), below)


def _along(folder: Path, parts: Sequence[str]) -> Iterator[Path]:
    for part in parts:
        for file in (folder / f"{part}.py", folder / part / "__init__.py"):
            if os.path.isfile(file):
                yield file.resolve()
        folder /= part


def _imported_names(text: str) -> set[str]:
    """Each is dotted, and may end with something that is no module."""
    names = set(_IMPORT_BY_NAME.findall(text))
    for source, listed in _IMPORT.findall(text):
        prefix = source if source.endswith(".") or not source else f"{source}."
        names.update(prefix + name for name in re.findall(r"\w[\w.]*|\*", listed))
    return names


def _imported_by(file: Path, text: str) -> Iterator[Path]:
    root = package_root(file)
    for name in _imported_names(text):
        parts = name.lstrip(".").split(".")
        dots = len(name) - len(name.lstrip("."))
        if dots:
            yield from _along(file.parents[min(dots, len(file.parents)) - 1], parts)
        elif not is_library(file):
            yield from _along(root, parts)
            yield from _own_files_of_module(name)
        elif file.is_relative_to(root / parts[0]):
            yield from _along(root, parts)


def _own_files_of_module(name: str) -> Iterator[Path]:
    return itertools.takewhile(lambda file: not is_library(file), files_of_module(name))


def _rest_of_package(file: Path) -> Iterator[Path]:
    """A package counts as a whole, since it may import its modules by names that it computes."""
    folder = file.parent
    if file.name == "__init__.py":
        yield from (module for module in folder.glob("*.py") if module.stem.isidentifier())
        yield from (inner.resolve() for inner in folder.glob("*/__init__.py"))
        folder = folder.parent
    if os.path.isfile(folder / "__init__.py"):
        yield folder / "__init__.py"


def reachable(entries: Iterable[Path]) -> dict[Path, str]:
    """Gives a digest of each entry, and of each of the program's own files that the entries lead to."""
    seen = set(entries)
    waiting = deque(sorted(seen, key=lambda file: file.parts[::-1]))
    digests: dict[Path, str] = {}
    while waiting and len(digests) < _MOST_FILES:
        file = waiting.popleft()
        with contextlib.suppress(OSError), file.open("rb") as opened:
            content = opened.read(_MOST_BYTES_OF_A_FILE)
            digests[file] = hashlib.sha256(content).hexdigest()
            found = {*_imported_by(file, content.decode(errors="replace")), *_rest_of_package(file)} - seen
            seen |= found
            waiting.extend(sorted(found, key=lambda file: file.parts[::-1]))
    if waiting:
        log.warning("only %d source files count towards the build, so set STEPMESH_BUILD", _MOST_FILES)
    return digests
