"""What the tests of `stepmesh import` share."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass

from meshes import TESTS, binary

PROJECT = TESTS / "moving"
GRAPHS = list(json.loads((PROJECT / "langgraph.json").read_text())["graphs"])


@dataclass
class Outcome:
    code: int
    threads: dict
    items: dict
    # The cause for each thread and item that was left out, by its name.
    left_out: dict
    errors: str


def import_command(mesh, source, *flags):
    return [binary(), "import", str(source), "--address", mesh.address, "--python", sys.executable, *flags]


def run_import(mesh, source, *flags, cwd=PROJECT, **env):
    command = import_command(mesh, source, "--json", *flags)
    done = subprocess.run(command, cwd=cwd, env=os.environ | env, capture_output=True, text=True, check=False)
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert lines and "threads" in lines[-1], done.stderr
    left_out = {line.get("thread") or "/".join(line["item"]): line["cause"] for line in lines[:-1]}
    counts = [{name: count for name, count in lines[-1][kind].items() if count} for kind in ("threads", "items")]
    return Outcome(done.returncode, *counts, left_out, done.stderr)


def first_input(graph):
    return {"messages": [{"role": "user", "content": "hello"}]} if graph in _CHATS else {"log": ["input"]}


_CHATS = ("chat", "agent", "asking_tool", "deep")


def next_command(graph, questions):
    """What moves a thread on. `questions` holds the open ones by id, and only the first gets an answer."""
    if not questions:
        return {"update": {"log": ["mended"]}} if graph == "failing" else None
    id, asked = min(questions.items(), key=lambda question: str(question[1]))
    answer = {"decisions": [{"type": "approve"}]} if isinstance(asked, dict) else f"answer to {asked}"
    return {"resume": {id: answer} if len(questions) > 1 else answer}


def gist(values):
    """Leaves out what differs between two runs, or between Python and JSON."""
    if "messages" in values:
        fields = [message if isinstance(message, dict) else message.model_dump() for message in values["messages"]]
        return [(message["type"], message["content"]) for message in fields]
    return values.get("log", values.get("output", values))


def effects_in(file, thread):
    lines = file.read_text().splitlines() if file.exists() else []
    return sorted(line.partition(" ")[2] for line in lines if line.startswith(f"{thread} "))


def questions_over_http(client, thread):
    return {question["id"]: question["value"] for question in client.threads.get_state(thread)["interrupts"]}


def step_over_http(client, thread, graph, config=None):
    """Gives False if the thread had finished."""
    if not client.threads.get_state(thread)["tasks"]:
        return False
    client.runs.wait(thread, graph, command=next_command(graph, questions_over_http(client, thread)), config=config)
    return True


def finish_over_http(client, thread, graph, config=None):
    for _ in range(20):
        if not step_over_http(client, thread, graph, config):
            return gist(client.threads.get_state(thread)["values"])
    raise AssertionError(f"thread {thread} does not finish")
