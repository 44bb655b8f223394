"""Tasks whose workers die, by their own doing or not."""

import time

import pytest

from meshes import TESTS, until
from specs import chain
from stepmesh import Client, StepmeshError

WORKER = "dying_nodes:worker"
TASKS = 20


def start_healthy(mesh, ledger):
    client = Client(mesh.address)
    for node in ("healthy", "quick", "killer"):
        client.register_graph(chain(node, node))
    runs = {f"t{n}": client.start("healthy", {"input": str(ledger.path)}, thread=f"t{n}") for n in range(TASKS)}
    return client, runs


def test_tasks_that_have_lost_two_workers_run_together_and_hold_up_no_other(processes, ledger):
    mesh = processes.dev()
    worker = processes.worker(WORKER, mesh)
    client, runs = start_healthy(mesh, ledger)
    for deaths in (1, 2):
        until(lambda starts=deaths * TASKS: ledger.counts().get("began") == starts, "all tasks to run")
        worker.kill()
        died = time.monotonic()
        worker = processes.worker(WORKER, mesh)
    until(lambda: ledger.counts()["began"] == 3 * TASKS, "all tasks to run at once again")
    assert client.invoke("quick", {"input": ""}).output["log"] == ["quick"]
    ledger.add("open")
    for thread, run in runs.items():
        client.join(thread, run.id)
    print(f"the tasks ended {time.monotonic() - died:.1f}s after the second death")
    assert ledger.counts()["began"] == 3 * TASKS


def test_a_task_that_kills_workers_fails_and_its_neighbours_do_not(processes, ledger):
    mesh = processes.dev("--grace=2s")
    worker = processes.worker(WORKER, mesh)
    client, runs = start_healthy(mesh, ledger)
    until(lambda: ledger.counts().get("began") == TASKS, "all tasks to run")
    killer = client.start("killer", {"input": str(ledger.path)}, thread="killer")
    for _ in range(6):
        worker.wait(120)
        ledger.add("open")
        # It may die before it has said that it serves.
        worker = processes.start(*worker.args, cwd=TESTS, STEPMESH_ADDRESS=mesh.address)
    with pytest.raises(StepmeshError, match="6 workers died"):
        client.join("killer", killer.id)
    for thread, run in runs.items():
        client.join(thread, run.id)
    assert ledger.counts()["killed"] == 6
