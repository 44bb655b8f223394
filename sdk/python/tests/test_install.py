"""The package as people install it: with the command, and as the library alone."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from meshes import ROOT, binary
from projects import Dev, new_project, write
from specs import chain

UV = ROOT / ".tools/uv/bin/uv"
PINS = ROOT / "hack/python/requirements.txt"
LIBRARY = ROOT / "sdk/python"


def run(*command, cwd, **env):
    done = subprocess.run(command, cwd=cwd, env=os.environ | env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def python(tmp_path):
    """The interpreter of a new, empty environment."""
    assert UV.is_file(), "uv is missing; run `make test-python`"
    run(UV, "venv", "--python", sys.executable, "venv", cwd=tmp_path)
    return tmp_path / "venv/bin/python"


def build_wheel(folder, **env):
    run(UV, "build", "--wheel", "--out-dir", "dist", LIBRARY, cwd=folder, **env)
    (wheel,) = (folder / "dist").glob("*.whl")
    return wheel


def test_an_install_from_a_path_compiles_the_command(processes, python, tmp_path):
    # With the settings of `make build`, Go has only to link.
    cgo = run("go", "env", "CGO_ENABLED", cwd=ROOT).strip()
    install = [UV, "pip", "install", "--python", python, "--constraint", PINS, "--reinstall-package", "stepmesh"]
    run(*install, f"{LIBRARY}[langgraph]", cwd=tmp_path, CGO_ENABLED=cgo)
    # It finds its own environment, which is neither active nor on the path.
    dev = Dev(
        processes, new_project(tmp_path / "hello"), command=[python.with_name("stepmesh")], PATH="", PYTHONPATH=""
    )
    dev.says(str(python))
    assert dev.greets() == ["Hello, Ada!", "Goodbye."]


@pytest.mark.parametrize(
    ("target", "tag", "name"),
    [
        ("linux/arm64", "manylinux_2_17_aarch64.musllinux_1_1_aarch64", "stepmesh"),
        ("darwin/arm64", "macosx_12_0_arm64", "stepmesh"),
        ("windows/amd64", "win_amd64", "stepmesh.exe"),
    ],
)
def test_a_release_s_wheel_holds_what_was_built_for_it(tmp_path, target, tag, name):
    write(tmp_path / "built", {name: "the command", "licences/go/LICENSE": "its licence"})
    (tmp_path / "built" / name).chmod(0o755)
    system, architecture = target.split("/")
    wheel = build_wheel(tmp_path, STEPMESH_COMMAND_FOLDER=str(tmp_path / "built"), GOOS=system, GOARCH=architecture)
    assert wheel.name == f"stepmesh-0.1.0-py3-none-{tag}.whl"
    with zipfile.ZipFile(wheel) as archive:
        command = archive.getinfo(f"stepmesh-0.1.0.data/scripts/{name}")
        assert archive.read(command) == b"the command" and command.external_attr >> 16 & 0o111
        assert archive.read("stepmesh-0.1.0.dist-info/extra_metadata/licences/go/LICENSE") == b"its licence"


def test_the_library_alone_is_what_deploy_files_packs(python, tmp_path):
    wheel = build_wheel(tmp_path, STEPMESH_LIBRARY_ONLY="1")
    project = new_project(tmp_path / "hello")
    run(binary(), "deploy-files", "--python", sys.executable, cwd=project)
    packed = project / "deploy" / wheel.name
    with zipfile.ZipFile(wheel) as built, zipfile.ZipFile(packed) as repacked:
        assert set(built.namelist()) == set(repacked.namelist())
    run(UV, "pip", "install", "--python", python, "--constraint", PINS, packed, cwd=tmp_path)
    where = run(python, "-c", "import stepmesh; print(stepmesh.__file__)", cwd=tmp_path, PYTHONPATH="")
    assert Path(where.strip()).is_relative_to(tmp_path) and not python.with_name("stepmesh").exists()


def test_a_copy_of_the_library_s_folder_installs_from_git(processes, mesh, settings, client, python, tmp_path):
    copy = tmp_path / "copy"
    shutil.copytree(LIBRARY, copy / "sdk/python", ignore=shutil.ignore_patterns("__pycache__"))
    for command in ("init", "add .", "-c user.name=test -c user.email=test@example.com commit --message copy"):
        run("git", *command.split(), cwd=copy)
    url = f"git+{copy.as_uri()}#subdirectory=sdk/python"
    run(UV.with_name("pip"), "--python", python, "install", "--no-compile", "--constraint", PINS, url, cwd=tmp_path)
    listed = json.loads(run(UV, "pip", "list", "--python", python, "--format=json", cwd=tmp_path))
    assert {package["name"] for package in listed} == {"stepmesh", "grpcio", "protobuf", "typing-extensions"}
    program = "import stepmesh\nworker = stepmesh.Worker()\nworker.node(name='a')(lambda s: {'output': 1})"
    write(tmp_path, {"app.py": program})
    processes.worker("app:worker", mesh, python=python, cwd=tmp_path, STEPMESH_NAMESPACE=settings.namespace)
    client.register_graph(chain("g", "a"))
    assert client.invoke("g", {}).output["output"] == 1


def test_an_install_without_go_says_what_to_do(tmp_path):
    command = [UV, "build", "--wheel", "--python", sys.executable, "--out-dir", "dist", LIBRARY]
    env = os.environ | {"PATH": "", "STEPMESH_LIBRARY_ONLY": ""}
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode != 0 and "needs Go, which is not on PATH" in done.stderr
