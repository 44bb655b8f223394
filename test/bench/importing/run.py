"""Imports threads that LangGraph has written to PostgreSQL, through a kill of the importer, and checks every one.

    make build test-tools .tools/venv/requirements.txt
    .tools/venv/bin/python test/bench/importing/run.py --threads 1000 10000 --keep /tmp/import-source

It needs Linux. The mesh is `stepmesh dev --no-sync`, on its embedded store.
The folder keeps LangGraph's tables, so that a later run with as many threads need not write them again.
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import psycopg
from app import graph
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.types import Command

from stepmesh import Client, Settings

HERE = Path(__file__).parent
sys.path.append(str(HERE.parents[2] / "sdk" / "python" / "tests"))
from meshes import Processes, binary, postgres, until  # noqa: E402 (it is the tests' own)

TABLES = ("checkpoints", "checkpoint_blobs", "checkpoint_writes")
WRITERS = 2
MIB = 1024


def config(number: int) -> Any:
    return {"configurable": {"thread_id": f"{number:07}"}}


def is_paused(number: int) -> bool:
    return number % 10 == 0


def write(url: str, numbers: range) -> None:
    with PostgresSaver.from_conn_string(url) as saver:
        app = graph.copy({"checkpointer": saver})
        for number in numbers:
            app.invoke({"messages": f"order {number}"}, config(number))
            if is_paused(number):
                app.invoke({"messages": f"refund {number}"}, config(number))


@contextlib.contextmanager
def database(server: str, name: str) -> Iterator[tuple[str, Any]]:
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    url = server.replace("/postgres?", f"/{name}?")
    with PostgresSaver.from_conn_string(url) as saver:
        saver.setup()
        yield url, saver


def keep_tables(server: str, folder: Path, threads: int) -> None:
    with database(server, "written") as (url, saver), ProcessPoolExecutor(WRITERS) as pool:
        list(pool.map(write, [url] * WRITERS, [range(first, threads, WRITERS) for first in range(WRITERS)]))
        folder.mkdir(parents=True, exist_ok=True)
        for table in TABLES:
            with saver.conn.cursor().copy(f"COPY {table} TO STDOUT") as rows, (folder / table).open("wb") as file:
                file.writelines(rows)
    (folder / "complete").touch()


def load_tables(connection: Any, folder: Path, threads: int) -> None:
    for table in TABLES:
        statement = f"COPY {table} FROM STDIN WHERE thread_id < '{threads:07}'"
        with connection.cursor().copy(statement) as rows, (folder / table).open("rb") as file:
            while block := file.read(1 << 20):
                rows.write(block)
    connection.execute("ANALYZE")


def memory_of(pid: int, field: str) -> int:
    """In KiB, or 0 if the process has ended."""
    with contextlib.suppress(OSError):
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
        return next((int(line.split()[1]) for line in lines if line.startswith(f"{field}:")), 0)
    return 0


def children_of(pid: int) -> list[int]:
    with contextlib.suppress(OSError):
        return [
            int(child) for file in Path(f"/proc/{pid}/task").glob("*/children") for child in file.read_text().split()
        ]
    return []


class Peaks:
    """The importer's resident memory, and the mesh's without the pages of its store's file."""

    def __init__(self, mesh: int) -> None:
        self._mesh = mesh
        self.importer = 0
        self.mesh = 0

    def watch(self, command: subprocess.Popen[str]) -> None:
        while command.poll() is None:
            both = sum(memory_of(pid, "VmHWM") for pid in (command.pid, *children_of(command.pid)))
            self.importer = max(self.importer, both)
            self.mesh = max(self.mesh, memory_of(self._mesh, "RssAnon"))
            time.sleep(0.2)


def import_through_a_kill(url: str, mesh: Any, client: Client, threads: int) -> str:
    command = [binary(), "import", url, "--project", "app.py:graph", "--json"]
    command += ["--address", mesh.address, "--python", sys.executable]
    peaks = Peaks(mesh.pid)
    began = time.monotonic()
    for is_killed in (True, False):
        with subprocess.Popen(command, cwd=HERE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as run:
            threading.Thread(target=peaks.watch, args=[run], daemon=True).start()
            if is_killed:
                until(lambda: time.sleep(0.2) or client.count_threads() >= threads // 3, "a third", seconds=3600)
                for pid in children_of(run.pid):
                    os.kill(pid, 9)
                run.kill()
            printed = run.communicate()[0]
    seconds = time.monotonic() - began
    counts = json.loads(printed)["threads"]
    assert run.returncode == 0 and counts["created"] + counts["unchanged"] == threads, printed
    assert 0 < counts["unchanged"] < threads, "the kill did not come in the middle"
    return (
        f"{seconds:.1f} s with a kill after {counts['unchanged']}; "
        f"the importer's peak was {peaks.importer // MIB} MiB, and the mesh's {peaks.mesh // MIB} MiB"
    )


def check(client: Client, saver: PostgresSaver, number: int) -> None:
    """Compares a thread apart from the importer's own comparison, and resumes a paused one on both sides."""
    thread = config(number)["configurable"]["thread_id"]
    stored: Any = saver.get_tuple(config(number))
    theirs = [(message.id, message.content) for message in stored.checkpoint["channel_values"]["messages"]]
    assert [(message["id"], message["content"]) for message in client.state(thread).values["messages"]] == theirs
    if is_paused(number):
        ended = graph.copy({"checkpointer": saver}).invoke(Command(resume=f"clerk {number}"), config(number))
        assert ended["messages"][-1].content.startswith(("Approved", "Checked")) and len(ended["messages"]) == 5
        client.invoke(thread=thread, resume=f"clerk {number}")
        ours = client.state(thread).values["messages"]
        assert [message["content"] for message in ours] == [message.content for message in ended["messages"]]


def measure(server: str, kept: Path, threads: int) -> None:
    with database(server, f"source_{threads}") as (url, saver), tempfile.TemporaryDirectory() as scratch:
        load_tables(saver.conn, kept, threads)
        checkpoints = saver.conn.execute("SELECT count(*) AS count FROM checkpoints").fetchone()["count"]
        processes = Processes(Path(scratch))
        try:
            mesh = processes.dev()
            with Client(settings=Settings(address=mesh.address)) as client, ThreadPoolExecutor(4) as pool:
                figures = import_through_a_kill(url, mesh, client, threads)
                print(f"{threads} threads with {checkpoints} checkpoints: {figures}; load {os.getloadavg()[0]:.1f}")
                processes.worker("app.py:graph", mesh, cwd=HERE)
                list(pool.map(lambda number: check(client, saver, number), range(threads)))
            print(f"All are equal, and the {len(range(0, threads, 10))} paused ones have ended as in LangGraph.")
        finally:
            with contextlib.redirect_stdout(sys.stderr):
                processes.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, nargs="+", default=[1000, 10000])
    parser.add_argument("--keep", type=Path, required=True, help="a folder for LangGraph's tables")
    options = parser.parse_args()
    kept = options.keep / str(max(options.threads))
    with postgres() as server:
        if not (kept / "complete").exists():
            keep_tables(server, kept, max(options.threads))
        for threads in options.threads:
            measure(server, kept, threads)


if __name__ == "__main__":
    main()
