"""`stepmesh deploy-files`. test/deploy checks its manifests, and test/cluster builds and runs its image."""

import base64
import contextlib
import json
import re
import sqlite3
import subprocess
import sys

import pytest
import yaml
from langgraph.checkpoint.sqlite import SqliteSaver

from meshes import binary
from projects import new_project, write
from stepmesh.langgraph._deploy_files.__main__ import main

GRAPHS = {"graphs": {"hello": "./hello.py:graph"}}


@pytest.fixture
def project(tmp_path, monkeypatch):
    folder = new_project(tmp_path / "My Agent")
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def deploy_files(monkeypatch, capsys):
    """Runs the library's side in this process. It returns what is printed, or the refusal."""

    def run(*flags):
        usual = ["--config=langgraph.json", "--image=", "--name=", "--output=", "--kube-namespace=stepmesh"]
        monkeypatch.setattr(sys, "argv", ["", *usual, "--namespace=default", *flags])
        try:
            main()
        except SystemExit as exit:
            assert exit.code == 2
            return capsys.readouterr().err
        return capsys.readouterr().out

    return run


def instructions(project):
    return (project / "deploy/Dockerfile").read_text().replace("\\\n    ", "").splitlines()


def installed_by(project):
    line = [line for line in instructions(project) if '"pip", "install"' in line][-1]
    return json.loads(line[line.index("[") :])[5:]


def variables_in(printed):
    return {name: base64.b64decode(value).decode() for name, value in json.loads(printed)["data"].items()}


def test_the_command_writes_once_and_keeps_edits(project):
    def command(*flags):
        words = [binary(), "deploy-files", "--python", sys.executable, "--image", "registry.example/agent:1", *flags]
        return subprocess.run(words, capture_output=True, text=True)

    assert "docker build --file deploy/Dockerfile --tag registry.example/agent:1 .\n" in command().stdout
    worker = project / "deploy/base/worker.yaml"
    written = worker.read_text()
    assert yaml.safe_load(written)["metadata"]["name"] == "my-agent"
    worker.write_text(written + "# mine")
    refused = command()
    assert (refused.returncode, worker.read_text()) == (2, written + "# mine")
    assert refused.stderr.endswith("--force replaces them: base/worker.yaml\n")
    assert (command("--force").returncode, worker.read_text()) == (0, written)


@pytest.mark.parametrize("env", [".env", "config/live", {"KEY": "s3cr3t"}, ["KEY"]], ids=str)
def test_a_secret_reaches_only_the_secret(project, deploy_files, monkeypatch, env):
    monkeypatch.setenv("KEY", "s3cr3t" if isinstance(env, list) else "not this")
    write(project, {"langgraph.json": GRAPHS | {"env": env}, ".env": "KEY=s3cr3t", "config/live": "KEY=s3cr3t"})
    if env != "config/live":
        (project / "config/live").unlink()
    assert "--secret | kubectl apply" in deploy_files()
    assert variables_in(deploy_files("--secret")) == {"KEY": "s3cr3t"}
    container = yaml.safe_load((project / "deploy/base/worker.yaml").read_text())["spec"]["template"]["spec"]
    assert container["containers"][0]["envFrom"][0] == {"secretRef": {"name": "my-agent-env", "optional": False}}

    def files_with_it():
        return [file.name for file in project.rglob("*") if file.is_file() and b"s3cr3t" in file.read_bytes()]

    assert set(files_with_it()) <= {".env", "live", "langgraph.json"}
    if isinstance(env, str):
        assert env in (project / "deploy/Dockerfile.dockerignore").read_text().splitlines()
    # The Dockerfile's first stage, on the project's folder, removes it even if a builder has copied everything.
    removing, rewriting = (json.loads(line[4:]) for line in instructions(project) if line.startswith("RUN ["))
    for words in (removing, [sys.executable, *rewriting[1:]]):
        subprocess.run([word.replace("/app", str(project.parent)) for word in words], check=True)
    assert files_with_it() == []
    assert json.loads((project / "langgraph.json").read_text()) == GRAPHS


def test_conversations_stay_out_of_the_image(project, deploy_files):
    write(project, {"data/notes.db": "no database"})
    with SqliteSaver.from_conn_string(str(project / "data/threads.sqlite")) as saver:
        saver.setup()
    with contextlib.closing(sqlite3.connect(project / "catalogue.db")) as catalogue:
        catalogue.execute("CREATE TABLE store (name)")
    deploy_files()
    ignored = (project / "deploy/Dockerfile.dockerignore").read_text().splitlines()
    assert [line for line in ignored if ".db" in line or ".sqlite" in line] == [
        f"data/threads.sqlite{ending}" for ending in ("", "-shm", "-wal")
    ]


def test_an_env_file_is_read_as_the_worker_reads_it(project, deploy_files):
    lines = ["export A='x # y'", 'B="two\\nlines"  # why', "C = ${A}!", "BARE", "STEPMESH_ADDRESS=127.0.0.1:1", "D=é"]
    (project / ".env").write_text("\n".join(lines), encoding="utf-8-sig", newline="\r\n")
    assert variables_in(deploy_files("--secret")) == {"A": "x # y", "B": "two\nlines", "C": "x # y!", "D": "é"}
    for encoding in ("utf-16", "utf-16-le"):
        (project / ".env").write_text("A=b", encoding=encoding)
        assert "is not UTF-8 text" in deploy_files("--secret")
    (project / ".env").unlink()
    assert ".env cannot be read" in deploy_files("--secret")


def test_dependencies_and_the_keys_for_the_image(project, deploy_files):
    dependencies = [".", "./inner", "../shared", "httpx>=0.28", "tool @ git+https://example.com/tool"]
    keys = {
        "python_version": "3.13-bookworm",
        "dockerfile_lines": ["RUN one", "ENV A=b"],
        "pip_config_file": "pip.conf",
    }
    files = {"pyproject.toml": "[tool.ruff]", "inner/setup.py": "", "../shared/pyproject.toml": "[project]"}
    write(project, files | {".dockerignore": "data\n!/data/kept", "env3/pyvenv.cfg": ""})
    write(project, {"langgraph.json": GRAPHS | keys | {"dependencies": dependencies}})
    assert "--secret id=pip,src=pip.conf ..\n" in deploy_files()
    top = f"/app/{project.parent.name}"
    assert installed_by(project) == [
        *dependencies[3:],
        f"--requirement={top}/My Agent/requirements.txt",
        f"--editable={top}/My Agent/inner",
        f"--editable={top}/shared",
    ]
    lines = instructions(project)
    copied = [json.loads(line[5:])[0] for line in lines if line.startswith("COPY [")]
    assert copied == ["My Agent", "shared", "My Agent/deploy/stepmesh-0.1.0-py3-none-any.whl"]
    final = lines[lines.index("FROM python:3.13-slim-bookworm") :]
    assert " git " in final[1] and final[2:4] == keys["dockerfile_lines"]
    ignored = (project / "deploy/Dockerfile.dockerignore").read_text().splitlines()
    assert {"My Agent/data", "!My Agent/data/kept", "My Agent/pip.conf", "My Agent/env3"} <= set(ignored)


def test_a_lock_of_uv(project, deploy_files):
    write(project, {"langgraph.json": GRAPHS | {"source": {"kind": "uv", "root": "..", "package": "agent"}}})
    assert "a uv.lock" in deploy_files()
    write(project, {"../uv.lock": ""})
    deploy_files()
    assert installed_by(project) == ["--requirement=/app/locked.txt"]
    assert any(re.search('"export".*"--frozen".*"--package=agent"', line) for line in instructions(project))


def test_names_stay_text_in_the_manifests(project, deploy_files):
    deploy_files("--name=no", "--kube-namespace=123", "--namespace=a/b: c")
    scaler = yaml.safe_load((project / "deploy/production/autoscaling.yaml").read_text())
    assert scaler["metadata"]["name"] == "no"
    url = scaler["spec"]["triggers"][0]["metadata"]["url"]
    assert url == "https://coordinator.123.svc:7422/pools/a%2Fb%3A%20c/default"
    assert yaml.safe_load((project / "deploy/base/kustomization.yaml").read_text())["namespace"] == "123"


@pytest.mark.parametrize(
    ("keys", "flags", "cause"),
    [
        ({"python_version": "3.10"}, [], "from 3.11 on"),
        ({"python_version": 3.12}, [], "must be a string"),
        ({"dependencies": ["./missing"]}, [], "./missing, which is no folder"),
        ({"dependencies": ["tools"]}, [], "write ./tools for the folder"),
        ({"dependencies": ["/opt/mine"]}, [], "give a relative path"),
        ({"dependencies": ["x @ git+https://me:pw@example.com/x"]}, [], "has a password"),
        ({"graphs": {"g": "../elsewhere.py:graph"}}, [], "is no file of the project"),
        ({"graphs": {"g": "./src/graph.ts:graph"}}, [], "is not Python"),
        ({"encryption": {"path": "./e.py:e"}}, [], "unencrypted"),
        ({}, ["--name=coordinator"], "a part of the mesh"),
        ({}, ["--name=Big_One"], "--name needs"),
        ({}, ["--image=a b"], "--image needs"),
        ({}, ["--output=."], "must not hold the project"),
        ({}, ["--output=$HOME"], "cannot name"),
    ],
)
def test_what_is_refused_writes_nothing(project, deploy_files, keys, flags, cause):
    write(project, {"langgraph.json": GRAPHS | keys, "tools/search.py": ""})
    before = set(project.iterdir())
    assert cause in deploy_files(*flags)
    assert set(project.iterdir()) == before
