"""Puts the `stepmesh` command into the wheel. These variables steer it:

STEPMESH_LIBRARY_ONLY=1   leaves the command out.
STEPMESH_COMMAND_FOLDER   has a command that is already built, and may have its `licences`.
GOOS, GOARCH              name the platform, if it is not this machine's.
"""

import os
import platform
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_GO_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
# The command needs no C library. Go 1.26 needs macOS 12.
_TAGS = {
    "linux/amd64": "manylinux_2_17_x86_64.musllinux_1_1_x86_64",
    "linux/arm64": "manylinux_2_17_aarch64.musllinux_1_1_aarch64",
    "darwin/amd64": "macosx_12_0_x86_64",
    "darwin/arm64": "macosx_12_0_arm64",
    "windows/amd64": "win_amd64",
    "windows/arm64": "win_arm64",
}
_OTHERWISE = "To install the library without the command, set STEPMESH_LIBRARY_ONLY=1."


def _target() -> tuple[str, str]:
    machine = platform.machine().lower()
    system = os.environ.get("GOOS") or platform.system().lower()
    return system, os.environ.get("GOARCH") or _GO_ARCHITECTURES.get(machine, machine)


class CommandHook(BuildHookInterface[Any]):
    _scratch: tempfile.TemporaryDirectory[str] | None = None

    @property
    def _clone(self) -> Path:
        return Path(self.root).parent.parent

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        folder = os.environ.get("STEPMESH_COMMAND_FOLDER")
        is_library_only = os.environ.get("STEPMESH_LIBRARY_ONLY", "").lower() not in ("", "0", "false")
        # A copy of this folder alone, as in a worker's image, has no source for the command.
        has_source = (self._clone / "cmd" / "stepmesh").is_dir()
        if is_library_only or not (folder or has_source):
            return
        system, architecture = _target()
        tag = _TAGS.get(f"{system}/{architecture}")
        if not tag:
            raise RuntimeError(f"The stepmesh command is not made for {system}/{architecture}. {_OTHERWISE}")
        built = Path(folder).resolve() if folder else self._compile(system, architecture)
        name = "stepmesh.exe" if system == "windows" else "stepmesh"
        if not (built / name).is_file():
            raise RuntimeError(f"There is no {built / name} (STEPMESH_COMMAND_FOLDER).")
        build_data["tag"] = f"py3-none-{tag}"
        build_data["pure_python"] = False
        build_data["shared_scripts"][str(built / name)] = name
        if (built / "licences").is_dir():
            build_data["extra_metadata"][str(built / "licences")] = "licences"

    def _compile(self, system: str, architecture: str) -> Path:
        if not shutil.which("go"):
            raise RuntimeError(
                "Compiling the stepmesh command needs Go, which is not on PATH. Install it from https://go.dev/dl, "
                f"or install a wheel that `make release` has built. {_OTHERWISE}"
            )
        self._scratch = tempfile.TemporaryDirectory(prefix="stepmesh-command-")
        self.app.display_info("Compiling the stepmesh command, which takes a few minutes the first time.")
        command = ["go", "build", "-ldflags=-s", "-o", self._scratch.name + os.sep, "./cmd/stepmesh"]
        env = {"CGO_ENABLED": "0", **os.environ, "GOOS": system, "GOARCH": architecture}
        try:
            subprocess.run(command, cwd=self._clone, env=env, check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            raise RuntimeError(f"Go could not build the stepmesh command: {error} {_OTHERWISE}") from None
        return Path(self._scratch.name)

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        if self._scratch:
            self._scratch.cleanup()
