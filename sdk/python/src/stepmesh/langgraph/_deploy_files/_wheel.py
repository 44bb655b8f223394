"""Packs the library that is running, so that an image has the same one and needs no clone to get it."""

import base64
import hashlib
import importlib.metadata
import io
import zipfile
from pathlib import Path

import stepmesh

_WHEEL = b"Wheel-Version: 1.0\nGenerator: stepmesh\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def _record(name: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
    return f"{name},sha256={digest},{len(content)}\n"


def of_the_library() -> tuple[str, bytes]:
    """Gives a wheel's file name and content. It lacks the command, and records no time."""
    installed = importlib.metadata.distribution("stepmesh")
    package = Path(stepmesh.__file__).parent
    sources = sorted(path for path in package.rglob("*") if path.is_file() and path.suffix != ".pyc")
    files = {path.relative_to(package.parent).as_posix(): path.read_bytes() for path in sources}
    info = f"stepmesh-{installed.version}.dist-info"
    for name in ("METADATA", "licenses/LICENSE"):
        files[f"{info}/{name}"] = (installed.read_text(name) or "").encode()
    files[f"{info}/WHEEL"] = _WHEEL
    records = [_record(name, content) for name, content in files.items()]
    files[f"{info}/RECORD"] = "".join([*records, f"{info}/RECORD,,\n"]).encode()

    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return f"stepmesh-{installed.version}-py3-none-any.whl", packed.getvalue()
