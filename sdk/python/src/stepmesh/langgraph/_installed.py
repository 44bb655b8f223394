"""The packages that are installed, in words that do not depend on where or when that was done."""

import contextlib
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from stepmesh.langgraph._sources import SITE_FOLDERS

# A line of a package's RECORD for a module. Scripts are outside the folder, and hold the interpreter's path.
_MODULE_AND_HASH = re.compile(r"^[^.,][^,]*\.py,[^,]*", re.MULTILINE)
_EDITABLE = re.compile(r'"editable":\s*true')


def packages() -> set[str]:
    found = {f"python {sys.version_info.major}.{sys.version_info.minor}"}
    for entry in sys.path:
        folder = Path(entry).absolute()
        # Some libraries put their bundled packages on the path when they are first imported.
        if SITE_FOLDERS.isdisjoint(folder.parts[:-1]):
            with contextlib.suppress(OSError):
                found.update(_packages_in(folder))
    return found


def _packages_in(folder: Path) -> Iterator[str]:
    """Elsewhere than among installed packages, an egg-info is only left over from packaging."""
    endings = (".dist-info", ".egg-info") if folder.name in SITE_FOLDERS else (".dist-info",)
    for name in os.listdir(folder):
        if name.endswith(endings):
            yield name.lower()  # it includes the version
            yield from _unreleased_modules(folder / name)


def _unreleased_modules(info: Path) -> list[str]:
    """A package that was installed from a folder or a repository can change and keep its version."""
    with contextlib.suppress(OSError):
        if not _EDITABLE.search((info / "direct_url.json").read_text(errors="replace")):
            return _MODULE_AND_HASH.findall((info / "RECORD").read_text(errors="replace"))
    return []
