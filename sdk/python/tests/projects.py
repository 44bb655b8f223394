"""Projects as `stepmesh new` writes them, and the `stepmesh dev` that serves one."""

import json
import subprocess
import sys
from pathlib import Path

import httpx

from meshes import binary, free_address, until


def new_project(folder):
    subprocess.run([binary(), "new", folder], check=True, capture_output=True)
    return folder


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


class Dev:
    """`stepmesh dev` in a folder. `command` is the binary and any flags that choose its Python."""

    def __init__(self, processes, folder, *flags, command=None, **env):
        self.address = free_address()
        self.port = free_address().partition(":")[2]
        program, *choice = command or (binary(), "--python", sys.executable)
        ours = ["--listen", self.address, "--port", self.port, "--no-sync", *choice]
        self.process = processes.start(program, "dev", *ours, *flags, cwd=folder, **env)
        self._seen = 0

    @property
    def output(self):
        return self.process.log.read_text()

    def says(self, text):
        """Waits for text after what was last waited for, and returns all up to the end of it."""
        until(lambda: text in self.output[self._seen :] or self.process.poll() is not None, f"dev to say {text!r}")
        before, found, _ = self.output[self._seen :].partition(text)
        assert found, self.output
        self._seen += len(before + found)
        return before + found

    def post(self, path, body):
        response = httpx.post(f"http://127.0.0.1:{self.port}{path}", json=body, timeout=180)
        assert response.status_code == 200, response.text
        return response.json()

    def run(self, graph, thread=None, **request):
        path = f"/threads/{thread}/runs/wait" if thread else "/runs/wait"
        return self.post(path, {"assistant_id": graph, **request})

    def greets(self):
        """Runs the graph of `stepmesh new` to its end, and returns its lines."""
        thread = self.post("/threads", {})["thread_id"]
        self.run("hello", thread, input={"name": "Ada"})
        return self.run("hello", thread, command={"resume": "Hello"})["lines"]
