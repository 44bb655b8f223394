"""Workers and clients under the loss of the processes around them."""

import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from meshes import until
from specs import chain
from stepmesh import Client

ONCE = {"before": 1, "gated": 1, "open": 1, "asking": 1}
WORKER = "hosted_nodes:worker"


def start(mesh, ledger):
    client = Client(mesh.address)
    client.register_graph(chain("g", "before", "gated"))
    run = client.start("g", {"input": str(ledger.path)}, thread="t")
    ledger.wait_for("gated")
    return client, run


def check_ran_once(client, run, ledger):
    assert client.join("t", run.id).output["log"] == ["before", "gated"]
    assert [event.data for event in client.watch("t", run.id) if event.mode == "custom"] == ["waiting", "opened"]
    assert ledger.counts() == ONCE


# The first is three grace periods. The second is longer than a gateway waits for the answer to a ping.
@pytest.mark.parametrize(("node", "seconds"), [("blocks_loop", 9), ("holds_gil", 24)])
def test_a_node_that_never_yields_starts_once(processes, ledger, node, seconds):
    mesh = processes.dev("--lease=1s", "--grace=3s")
    workers = processes.workers(2, WORKER, mesh)
    client = Client(mesh.address)
    client.register_graph(chain("g", node, channels=["input", "seconds"]))
    client.invoke("g", {"input": str(ledger.path), "seconds": seconds})
    assert ledger.counts() == {node: 1}
    assert not any("no stream" in worker.log.read_text() for worker in workers)


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP, signal.SIGTERM])
def test_a_task_moves_to_another_gateway(processes, ledger, fault):
    mesh = processes.dev("--grace=5s")
    first = processes.gateway(mesh)
    second = processes.gateway(mesh)
    processes.worker(WORKER, mesh, STEPMESH_GATEWAY=f"{first.address},{second.address}")
    client, run = start(mesh, ledger)
    first.send_signal(fault)
    ledger.add("open")
    check_ran_once(client, run, ledger)


@pytest.fixture
def silent_gateway():
    """Stands for one that freezes between a stream's opening and its acceptance."""
    thawed = threading.Event()
    serve = grpc.stream_stream_rpc_method_handler(lambda *_: thawed.wait() and iter(()))
    handler = grpc.method_handlers_generic_handler("stepmesh.v1.GatewayService", {"Serve": serve})
    server = grpc.server(ThreadPoolExecutor(), [handler])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    yield f"127.0.0.1:{port}"
    thawed.set()
    server.stop(0)


def test_a_task_moves_past_a_silent_gateway(processes, ledger, silent_gateway):
    mesh = processes.dev("--grace=10s")
    first = processes.gateway(mesh)
    last = processes.gateway(mesh)
    processes.worker(WORKER, mesh, STEPMESH_GATEWAY=f"{first.address},{silent_gateway},{last.address}")
    client, run = start(mesh, ledger)
    first.kill()
    ledger.add("open")
    check_ran_once(client, run, ledger)


def test_a_killed_gateway_comes_back(processes, ledger):
    mesh = processes.dev("--grace=30s")
    gateway = processes.gateway(mesh)
    processes.worker(WORKER, mesh, STEPMESH_GATEWAY=gateway.address)
    client, run = start(mesh, ledger)
    gateway.kill()
    gateway.wait()
    ledger.add("open")
    ledger.wait_for("asking")
    processes.gateway(mesh, gateway.address)
    check_ran_once(client, run, ledger)


def test_dev_is_killed_and_restarted_under_a_worker_and_a_client(processes, ledger):
    mesh = processes.dev()
    processes.worker(WORKER, mesh)
    client = Client(mesh.address)
    client.register_graph(chain("g", "before", "gated"))
    request = {"graph": "g", "input": {"input": str(ledger.path)}, "thread": "t", "idempotency_key": "k"}
    events = client.stream(**request, modes=["custom"])
    run = next(events).run
    with ThreadPoolExecutor() as pool:
        invoked = pool.submit(client.invoke, **request)
        assert next(event for event in events if event.mode).data == "waiting"
        mesh.kill()
        mesh.wait()
        ledger.add("open")
        ledger.wait_for("asking")
        processes.dev(address=mesh.address)
        assert [event.data for event in events if event.mode] == ["opened"]
        assert invoked.result().run.id == run.id
    check_ran_once(client, run, ledger)


def test_sigterm_lets_a_task_finish(processes, ledger):
    mesh = processes.dev()
    worker = processes.worker(WORKER, mesh)
    client, run = start(mesh, ledger)
    worker.terminate()
    until(lambda: "draining" in worker.log.read_text(), "the drain")
    ledger.add("open")
    assert worker.wait(60) == 0
    check_ran_once(client, run, ledger)


def test_sigterm_lets_the_last_worker_run_its_tasks_calls(processes, ledger):
    mesh = processes.dev()
    worker = processes.worker(WORKER, mesh, STEPMESH_DRAIN_TIMEOUT="1h")
    client = Client(mesh.address)
    client.register_graph(chain("g", "calls_late"))
    run = client.start("g", {"input": str(ledger.path)}, thread="t")
    ledger.wait_for("calls_late")
    worker.terminate()
    until(lambda: "draining" in worker.log.read_text(), "the drain")
    time.sleep(1)  # for the gateway to stop pulling tickets, which nothing shows
    ledger.add("open")
    assert worker.wait(60) == 0
    assert client.join("t", run.id).output["output"] == 42


@pytest.mark.parametrize(("timeout", "signals"), [("50ms", 1), ("1h", 2)])
def test_a_worker_that_cannot_wait_gives_its_task_back(processes, ledger, timeout, signals):
    mesh = processes.dev("--grace=10m")
    worker = processes.worker(WORKER, mesh, STEPMESH_DRAIN_TIMEOUT=timeout)
    client, run = start(mesh, ledger)
    for _ in range(signals):
        worker.terminate()
        until(lambda: "draining" in worker.log.read_text(), "the drain")
    assert worker.wait(60) == 0
    ledger.add("open")
    processes.worker(WORKER, mesh)
    assert client.join("t", run.id).output["log"] == ["before", "gated"]
    assert ledger.counts() == ONCE | {"gated": 2}
