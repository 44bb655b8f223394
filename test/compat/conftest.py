"""A mesh of real processes, with the graphs of chat.py and of goworker."""

import contextlib
import os
import random
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pytest
from langgraph_sdk import get_sync_client

HERE = Path(__file__).parent
STEPMESH = os.environ.get("STEPMESH_BINARY", HERE.parents[1] / "bin" / "stepmesh")
GO_WORKER = HERE.parents[1] / ".tools" / "bin" / "goworker"


def free_address():
    """Below the ports of outgoing connections, one of which could take it before a server does."""
    for port in random.sample(range(12000, 32000), 200):
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return f"127.0.0.1:{port}"
    raise OSError("no free loopback port")


def until(what, condition):
    deadline = time.monotonic() + 90
    while time.monotonic() < deadline:
        with contextlib.suppress(httpx.HTTPError):
            if condition():
                return
        time.sleep(0.05)
    pytest.fail(f"timed out waiting for {what}")


class Mesh(contextlib.ExitStack):
    def __init__(self, folder, *flags, token=""):
        super().__init__()
        self.grpc = free_address()
        http = free_address()
        self.token = token
        self.url = f"http://{http}"
        self.command = [STEPMESH, "dev", "--listen", self.grpc, "--http", http, "--data", folder, "--no-sync", *flags]
        self.client = self.enter_context(get_sync_client(url=self.url, api_key=token or None, timeout=60))

    def spawn(self, *command):
        settings = {"STEPMESH_ADDRESS": self.grpc, "STEPMESH_TOKEN": self.token}
        process = self.enter_context(subprocess.Popen(command, cwd=HERE, env=os.environ | settings))
        self.callback(process.kill)
        return process

    def start(self):
        self.dev = self.spawn(*self.command)
        until("the mesh", lambda: httpx.get(f"{self.url}/healthz").is_success)

    def await_graphs(self, count):
        until("the workers", lambda: self.client.assistants.count() == count)


@pytest.fixture(scope="session")
def page_address():
    return free_address()


@pytest.fixture(scope="session")
def mesh(tmp_path_factory, page_address):
    folder = tmp_path_factory.mktemp("mesh")
    tokens = folder / "tokens.yaml"
    create = [STEPMESH, "tokens", "create", tokens, "tests", "--role", "admin", "--namespace", "default"]
    token = subprocess.check_output(create, text=True).strip()
    with Mesh(folder, "--auth-file", tokens, "--cors-origins", f"http://{page_address}", token=token) as mesh:
        mesh.start()
        mesh.spawn(sys.executable, "-m", "stepmesh", "serve", "chat:GRAPHS")
        mesh.spawn(GO_WORKER)
        mesh.await_graphs(13)
        yield mesh


@pytest.fixture
def client(mesh):
    return mesh.client


@pytest.fixture
def thread(client):
    return client.threads.create()["thread_id"]
