"""Finds what `serve` is to host."""

import importlib
import importlib.machinery
import importlib.util
import re
import sys
import sysconfig
import traceback
from collections.abc import Iterable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any, cast

from stepmesh.worker import Worker

_JAVASCRIPT = (".ts", ".mts", ".cts", ".tsx", ".js", ".mjs", ".cjs")
# Where the code is that the author of a project did not write.
_LIBRARIES = (*(sysconfig.get_path(kind) for kind in ("stdlib", "purelib", "platlib")), str(Path(__file__).parent), "<")


class Refused(Exception):
    """What was named cannot be served."""


def is_own_code(file: str) -> bool:
    return not file.startswith(_LIBRARIES)


def cause_of(error: BaseException) -> str:
    """Words an error in one line, with the last place in the project's own code that it passed."""
    places = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    text = str(error)
    if isinstance(error, SyntaxError):
        places.append((error.filename or "<", error.lineno))
        text = error.msg
    own = [f"{file}, line {line}: " for file, line in places if is_own_code(file)]
    return f"{own[-1] if own else ''}{type(error).__name__}: {' '.join(text.split())[:1000]}"


def package_root(path: Path) -> Path:
    """The folder that holds a file's outermost package, or the file itself."""
    root = path.parent
    while (root / "__init__.py").is_file():
        root = root.parent
    return root


def _leads_to(parts: tuple[str, ...], root: Path) -> bool:
    """Whether a module's name would import what is under `root`. It runs none of the project's code."""
    found = importlib.util.find_spec(parts[0]) if all(part.isidentifier() for part in parts) else None
    places = [*(found.submodule_search_locations or ()), found.origin or "none"] if found else []
    return any(Path(place).resolve().with_suffix("") == root / parts[0] for place in places)


class _Neighbours:
    """Lets a file import what is beside it. On sys.path, its folder could hide the package that holds it."""

    def __init__(self, folders: set[Path]) -> None:
        self._folders = folders

    def find_spec(self, name: str, path: object, target: object = None) -> importlib.machinery.ModuleSpec | None:
        """Python asks only when all else has failed. A name that two of the folders have is neither's."""
        if path is not None:
            return None
        specs = [importlib.machinery.PathFinder.find_spec(name, [str(folder)]) for folder in self._folders]
        found = [spec for spec in specs if spec]
        return found[0] if len(found) == 1 else None


class Importer:
    """Imports a project's targets. A file has the name that other modules know it by, so that it runs once.

    Stored values name their classes' modules, so names are chosen for all of the targets together,
    and do not depend on their order.
    """

    def __init__(self, base: Path, targets: Iterable[str]) -> None:
        self._base = base
        sources = {target.rpartition(":")[0] for target in targets}
        files = [(base / source).resolve() for source in sources if source.endswith(".py")]
        sys.meta_path.append(_Neighbours({package_root(path) for path in files}))
        natural = {path: self._natural_name(path) for path in files}
        self._names = {
            path: ".".join(parts).removesuffix(".__init__")
            for path, (root, parts) in natural.items()
            if _leads_to(parts, root)
        }

    @staticmethod
    def _natural_name(path: Path) -> tuple[Path, tuple[str, ...]]:
        """The folder that a file would be imported from, and the parts of its name below that."""
        root = package_root(path)
        searched = [Path(entry).resolve() for entry in sys.path]
        known = [folder for folder in searched if root.is_relative_to(folder)]
        nearest = max(known, key=lambda folder: len(folder.parts), default=root)
        if not all(part.isidentifier() for part in root.relative_to(nearest).parts):
            nearest = root
        return nearest, path.relative_to(nearest).with_suffix("").parts

    def find(self, target: str) -> Any:
        """Returns the value of MODULE:ATTR or FILE.py:ATTR."""
        source, _, attribute = target.rpartition(":")
        if (source or attribute).endswith(_JAVASCRIPT):
            raise Refused(f"{source or attribute} is not Python, and LangGraph.js graphs are not served")
        if not source or not attribute:
            raise Refused(f"{target!r} is not MODULE:ATTR, FILE.py:ATTR or a langgraph.json")
        module = self._import(source)
        if not hasattr(module, attribute):
            raise Refused(f"{source} has no {attribute!r}")
        return getattr(module, attribute)

    def _import(self, source: str) -> ModuleType:
        path = (self._base / source).resolve()
        is_file = source.endswith(".py")
        missing = not path.is_file() if is_file else "/" in source
        if missing:
            raise Refused(f"there is no Python file {path}")
        try:
            if is_file and path not in self._names:
                return self._import_by_path(path)
            return importlib.import_module(self._names[path] if is_file else source)
        except Refused:
            raise
        except (Exception, SystemExit) as error:
            if isinstance(error, ModuleNotFoundError) and f"{source}.".startswith(f"{error.name}."):
                raise Refused(f"there is no module {source!r}") from None
            raise Refused(f"{source} cannot be imported: {cause_of(error)}") from None

    def _import_by_path(self, path: Path) -> ModuleType:
        """For a file whose name is taken or is none. Its folder becomes a package, so relative imports work."""
        relative = path.relative_to(self._base) if path.is_relative_to(self._base) else Path(*path.parts[-2:])
        package = "__".join(["project", *(re.sub(r"\W", _escaped, part) for part in relative.parent.parts)])
        if package not in sys.modules:
            folder = importlib.machinery.ModuleSpec(package, None, is_package=True)
            folder.submodule_search_locations = [str(path.parent)]
            sys.modules[package] = importlib.util.module_from_spec(folder)
        name = package + "." + re.sub(r"\W", _escaped, path.stem)
        if name not in sys.modules:
            loader = importlib.machinery.SourceFileLoader(name, str(path))
            spec = importlib.machinery.ModuleSpec(name, loader, origin=str(path))
            spec.has_location = True
            sys.modules[name] = importlib.util.module_from_spec(spec)
            loader.exec_module(sys.modules[name])
        return sys.modules[name]


def _escaped(character: re.Match[str]) -> str:
    return f"_{ord(character[0]):x}_"


def _adapter(target: str) -> ModuleType:
    if not importlib.util.find_spec("langgraph"):
        raise Refused(f"{target} is not a stepmesh.Worker, and LangGraph needs the extra stepmesh[langgraph]")
    return importlib.import_module("stepmesh.langgraph._project")


def load(target: str) -> Worker:
    if target.lower().endswith(".json"):
        return cast(Worker, _adapter(target).from_file(Path(target)))
    found = Importer(Path.cwd(), [target]).find(target)
    if isinstance(found, Worker):
        return found
    graphs = found if isinstance(found, Mapping) else {target.rpartition(":")[2]: found}
    return cast(Worker, _adapter(target).from_graphs(graphs))
