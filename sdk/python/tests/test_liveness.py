"""Workers that are frozen, and workers whose interpreter is only blocked."""

import signal
import time

import pytest

from meshes import until
from specs import chain
from stepmesh import Client, _rpc

WORKER = "hosted_nodes:worker"
# The manual's nine seconds, with room for a busy machine. A closed connection alone would take over twenty.
MOVES_WITHIN = 15


@pytest.mark.skipif(not _rpc.answers_pings_promptly(), reason="this gRPC is slow to answer pings")
@pytest.mark.parametrize("separate_gateway", [False, True])
def test_a_frozen_worker_loses_its_task(processes, ledger, separate_gateway):
    mesh = processes.dev()
    gateway = processes.gateway(mesh) if separate_gateway else mesh
    frozen = processes.worker(WORKER, mesh, STEPMESH_GATEWAY=gateway.address)
    client = Client(mesh.address)
    client.register_graph(chain("g", "gated"))
    run = client.start("g", {"input": str(ledger.path)}, thread="t")
    ledger.wait_for("gated")
    processes.worker(WORKER, mesh, STEPMESH_GATEWAY=gateway.address)
    frozen.send_signal(signal.SIGSTOP)
    began = time.monotonic()
    until(lambda: ledger.counts()["gated"] == 2, "the second start")
    took = time.monotonic() - began
    print(f"the task moved after {took:.1f}s")
    assert took < MOVES_WITHIN
    ledger.add("open")
    assert client.join("t", run.id).output["log"] == ["gated"]


def test_a_blocked_worker_keeps_its_task_and_gets_no_more(processes, ledger):
    mesh = processes.dev()
    processes.worker(WORKER, mesh)
    client = Client(mesh.address)
    client.register_graph(chain("long", "holds_gil", channels=["input", "seconds"]))
    client.register_graph(chain("short", "before"))
    client.start("long", {"input": str(ledger.path), "seconds": 600}, thread="long")
    ledger.wait_for("holds_gil")
    time.sleep(0.2)  # the node writes its entry just before it takes the GIL
    first = client.start("short", {"input": str(ledger.path)}, thread="first")
    why = ("why", "first", "--address", mesh.address)
    until(lambda: "1 of its 1 workers are blocked" in processes.command(*why), "the reason")
    processes.worker(WORKER, mesh)
    assert client.join("first", first.id).output["log"] == ["before"]
    for _ in range(20):
        client.invoke("short", {"input": str(ledger.path)})
    assert ledger.counts() == {"holds_gil": 1, "before": 21}
