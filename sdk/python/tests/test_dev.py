"""`stepmesh dev` in a project's folder."""

import os
import shutil
import signal
import socket
import ssl
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from meshes import binary, free_address, until
from projects import Dev, is_running, new_project, write
from test_operating import write_certificate

GRAPH = """
import functools, os, pathlib, subprocess, time
from typing_extensions import TypedDict
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt
from helpers.words import WORD
import library

PROMPT = pathlib.Path("prompts/system.txt").read_text()

class State(TypedDict, total=False):
    act: str
    said: list

@functools.cache
def late():
    return pathlib.Path("prompts/late.md").read_text()

def say(state):
    match state["act"]:
        case "ask":
            interrupt("go on?")
        case "write":
            for name in ("draft.md", "made.py"):
                pathlib.Path(name).write_text("first")
                pathlib.Path(name).read_text()
                pathlib.Path(name).write_text("and then more")
        case "spawn":
            return {"said": [os.getpid(), subprocess.Popen(["sleep", "600"]).pid]}
        case "linger" if WORD == "w1":
            print("lingering")
            time.sleep(600)
        case "fail":
            raise KeyError("no such order")
    return {"said": [WORD, PROMPT, late(), os.environ["TONE"], library.NAME]}

graph = StateGraph(State).add_node(say).add_edge(START, "say").compile()
"""
PROJECT = {"dependencies": [".", "../shared"], "graphs": {"g": "./app.py:graph"}, "env": ".env"}


@pytest.fixture
def project(tmp_path):
    write(tmp_path / "shared", {"library.py": "NAME = 'l1'"})
    files = {"langgraph.json": PROJECT, "app.py": GRAPH, "helpers/words.py": "WORD = 'w1'", ".env": "TONE=t1"}
    write(tmp_path / "my project", files | {"prompts/system.txt": "p1", "prompts/late.md": "m1"})
    return tmp_path / "my project"


def said(dev, act="say"):
    return dev.run("g", input={"act": act})["said"]


def save_by_rename(path, text):
    path.with_name("4913~").write_text(text)
    path.with_name("4913~").replace(path)


def test_a_new_project_answers_as_soon_as_its_port_does(processes, tmp_path):
    folder = new_project(tmp_path / "first")
    # The interpreter is found through the active environment.
    dev = Dev(processes, folder, command=[binary()], VIRTUAL_ENV=sys.prefix)
    until(lambda: not socket.socket().connect_ex(("127.0.0.1", int(dev.port))), "the port")
    assert [assistant["graph_id"] for assistant in dev.post("/assistants/search", {})] == ["hello"]
    assert dev.greets() == ["Hello, Ada!", "Goodbye."]
    greeting = dev.says(f"export STEPMESH_ADDRESS={dev.address}")
    assert f"API      http://127.0.0.1:{dev.port}\n" in greeting and f":{dev.port}/console/" in greeting
    assert (folder / ".stepmesh/.gitignore").read_text() == "*\n"


def test_every_kind_of_edit_is_loaded_and_threads_go_on(processes, project):
    dev = Dev(processes, project, TONE="from the shell")
    dev.says("is ready.")
    assert said(dev) == ["w1", "p1", "m1", "t1", "l1"]
    thread = dev.post("/threads", {})["thread_id"]
    assert dev.run("g", thread, input={"act": "ask"})["__interrupt__"]

    def reloads(name):
        dev.says(f"Reloading, since {name} changed")
        dev.says("Reloaded")
        return said(dev)

    # Python's own check of its bytecode would miss this edit, which keeps the size and the second.
    words = project / "helpers/words.py"
    times = words.stat()
    words.with_name("4913~").write_text("WORD = 'w2'")
    os.utime(words.with_name("4913~"), ns=(times.st_atime_ns, times.st_mtime_ns // 10**9 * 10**9))
    words.with_name("4913~").replace(words)
    assert reloads("helpers/words.py")[0] == "w2"
    save_by_rename(project / "prompts/system.txt", "p2")
    assert reloads("prompts/system.txt")[1] == "p2"
    (project / "prompts/late.md").write_text("m2")
    assert reloads("prompts/late.md")[2] == "m2"
    save_by_rename(project / ".env", "TONE=t2\nSTEPMESH_GATEWAY=127.0.0.1:1\nSTEPMESH_NAMESPACE=other")
    assert reloads(".env")[3] == "t2"
    save_by_rename(project / "../shared/library.py", "NAME = 'l2'")
    assert reloads("../shared/library.py")[4] == "l2"
    write(project, {"langgraph.json": PROJECT | {"graphs": {"g": "./app.py:graph", "h": "./app.py:graph"}}})
    dev.says(" s: g, h")
    assert dev.run("g", thread, command={"resume": True})["said"] == ["w2", "p2", "m2", "t2", "l2"]


def test_what_the_project_writes_reloads_nothing(processes, project):
    dev = Dev(processes, project)
    dev.says("is ready.")
    said(dev, "write")
    write(project, {"notes.txt": "never read", ".#app.py": "an editor's lock"})
    save_by_rename(project / ".env", "TONE=t2")
    assert dev.says("Reloaded").count("Reloading") == 1
    assert "Reloading, since .env changed." in dev.output


def test_errors_are_shown_and_runs_wait_for_the_mend(processes, project):
    write(project, {"langgraph.json": "{"})
    dev = Dev(processes, project)
    assert "langgraph.json: it cannot be read" in dev.says("the project is not")
    dev.says("Save a file")
    write(project, {"langgraph.json": PROJECT})
    dev.says("Reloaded")
    assert dev.run("g", input={"act": "fail"})["__error__"]["error"] == "KeyError"
    assert 'raise KeyError("no such order")' in dev.says("KeyError: 'no such order'")

    save_by_rename(project / "helpers/words.py", "WORD = 'w2'\ndef broken(:")
    shown = dev.says("Save a file")
    assert 'words.py", line 2\n    def broken(:' in shown and "SyntaxError" in shown
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(said, dev)
        save_by_rename(project / "helpers/words.py", "from more.deep.words import WORD")
        dev.says("No module named 'more'")
        dev.says("Save a file")
        write(project, {"more/deep/words.py": "WORD = 'w3'"})
        assert waiting.result()[0] == "w3"

    # Git replaces whole folders when it changes the branch.
    shutil.move(project / "more", project.parent / "gone")
    dev.says("No module named 'more'")
    write(project, {"more/deep/words.py": "WORD = 'w4'"})
    assert said(dev)[0] == "w4"


def test_a_long_task_starts_again_on_the_new_code(processes, project):
    dev = Dev(processes, project)
    dev.says("is ready.")
    with ThreadPoolExecutor() as pool:
        running = pool.submit(said, dev, "linger")
        dev.says("lingering")
        save_by_rename(project / "helpers/words.py", "WORD = 'w2'")
        assert running.result()[0] == "w2"


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=lambda ending: ending.name)
def test_no_process_is_left(processes, project, ending):
    dev = Dev(processes, project)
    dev.says("is ready.")
    crashed, orphan = said(dev, "spawn")
    os.kill(crashed, signal.SIGKILL)
    dev.says("is being started again")
    family = said(dev, "spawn")
    assert all(map(is_running, family))
    if ending == signal.SIGKILL:
        os.kill(family[0], signal.SIGSTOP)  # it cannot help with its own end
    dev.process.send_signal(ending)
    assert dev.process.wait() == (0 if ending == signal.SIGINT else -ending)
    until(lambda: not any(map(is_running, [orphan, *family])), "the worker and its children to end")


def test_removed_auth_stays_until_it_is_turned_off(processes, project):
    guard = "from langgraph_sdk import Auth\nauth = Auth()\nauth.authenticate(lambda authorization: authorization)"
    write(project, {"guard.py": guard, "langgraph.json": PROJECT | {"auth": {"path": "./guard.py:auth"}}})
    dev = Dev(processes, project)
    dev.says("is ready.")
    write(project, {"langgraph.json": PROJECT})
    dev.says("until you run:\n")
    subprocess.run(dev.says("\n"), shell=True, check=True)
    assert said(dev)[0] == "w1"


def test_the_flags_of_langgraph_dev(processes, project, tmp_path):
    keys = write_certificate(tmp_path)
    flags = ["--config", project / "other.json", "--host", "localhost", "--n-jobs-per-worker", "3", "--no-reload"]
    flags += ["--no-browser", "--allow-blocking", "--server-log-level", "ERROR", "--studio-url", "http://localhost"]
    flags += ["--ssl-certfile", keys["tls_cert_file"], "--ssl-keyfile", keys["tls_key_file"]]
    (project / "langgraph.json").rename(project / "other.json")
    dev = Dev(processes, project, *flags)
    assert "level=INFO" not in dev.says(f"https://127.0.0.1:{dev.port}")
    trust = ssl.create_default_context(cafile=keys["tls_ca_file"])
    trust.check_hostname = False
    assert httpx.get(f"https://127.0.0.1:{dev.port}/ok", verify=trust).json() == {"ok": True}
    assert '"slots":3' in processes.command("workers", "--json", "--address", dev.address)


def test_a_debugger_can_attach(processes, project):
    address = free_address()
    dev = Dev(processes, project, "--debug-port", address.partition(":")[2], "--wait-for-client")
    dev.says(f"A debugger can attach to {address}")
    request = b'{"seq":1,"type":"request","command":"initialize","arguments":{"adapterID":"test"}}'
    with socket.create_connection(address.split(":"), timeout=120) as debugger, debugger.makefile("rb") as replies:
        debugger.sendall(b"Content-Length: %d\r\n\r\n%s" % (len(request), request))
        assert any(b"supportsConditionalBreakpoints" in line for line in iter(lambda: replies.read1(1 << 16), b""))
        assert "is ready" not in dev.output.replace("coordinator is ready", "")
        dev.process.terminate()
        assert dev.process.wait() == 0


@pytest.mark.parametrize(
    ("flags", "status", "cause"),
    [
        (["--tunnel"], 2, "--tunnel is not supported"),
        (["--wait-for-client"], 2, "needs --debug-port"),
        (["--config", "missing.json"], 2, "missing.json"),
        (["--server-log-level", "loud"], 2, "--server-log-level"),
        (["--no-reload", "--config", ".env"], 1, ".env: it cannot be read"),
        (["--no-reload", "--python", "false"], 1, "false cannot run Stepmesh's library"),
        (["--no-reload", "--python", "./no-python"], 1, "./no-python: no such file"),
    ],
)
def test_what_ends_it(processes, project, flags, status, cause):
    dev = Dev(processes, project, *flags)
    assert dev.process.wait() == status
    assert cause in dev.output


def test_no_project_gives_the_mesh_alone(processes, project):
    dev = Dev(processes, project, "--no-project")
    dev.says("Next, in other terminals")
    assert dev.post("/assistants/search", {}) == []
