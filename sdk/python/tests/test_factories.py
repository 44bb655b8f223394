"""A factory builds each run's graph. parity/given has the kinds of factories, and what they are given."""

import subprocess
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from meshes import Ledger, Processes, tool, until
from stepmesh import Client, StepmeshError
from web import Connect

WORKER = "factories:graphs"
TEA = {"configurable": {"shop": "tea", "steps": ["draft", "ask", "send"]}}

pytestmark = pytest.mark.xdist_group("factories")


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("factories")
    processes = Processes(folder)
    ledger = Ledger(folder / "ledger")
    try:
        mesh = processes.web_dev()
        workers = processes.workers(2, WORKER, mesh, LEDGER=str(ledger.path))
        with Client(mesh.address) as client, Connect([mesh.http]) as connect:
            yield SimpleNamespace(client=client, api=connect(), ledger=ledger, workers=workers)
    finally:
        processes.close()


@pytest.fixture
def label():
    """Names a test's thread, and its entries in the ledger."""
    return str(uuid.uuid4())


def labelled(label, **more):
    return {"configurable": {"label": label, **more}}


def workers_that(ledger, entry):
    return Counter(pid for name, pid in ledger.entries() if name == entry)


def wait_until_closed(ledger, label):
    """Returns how many graphs each worker has built."""
    until(lambda: workers_that(ledger, f"{label} closed") == workers_that(ledger, f"{label} opened"), "the closing", 60)
    return workers_that(ledger, f"{label} opened")


@pytest.mark.parametrize("factory", ["held", "held_async"])
@pytest.mark.parametrize(("ending", "status"), [("success", "success"), ("failure", "error"), ("pause", "success")])
def test_a_worker_builds_once_for_a_run_and_closes_it(served, label, factory, ending, status):
    served.api.threads.create(thread_id=label)
    served.api.runs.wait(label, factory, input={"out": ending}, config=labelled(label), raise_error=False)
    assert served.api.runs.list(label)[0]["status"] == status
    built = wait_until_closed(served.ledger, label)
    assert set(built.values()) == {1}
    assert set(workers_that(served.ledger, f"{label} worked")) <= set(built)


@pytest.mark.parametrize("factory", ["held", "held_async"])
def test_a_cancelled_run_is_closed_once_its_node_has_returned(served, label, factory):
    run = served.client.start(factory, {"out": "wait"}, thread=label, config=labelled(label))
    worker = served.ledger.wait_for(f"{label} waits")
    served.client.cancel(label, run.id)
    served.ledger.add(f"{label} may go")
    assert set(wait_until_closed(served.ledger, label).values()) == {1}
    order = [name for name, pid in served.ledger.entries() if pid == worker and name.startswith(label)]
    assert order[-2:] == [f"{label} went", f"{label} closed"]


def test_a_run_that_is_cancelled_while_it_is_built(served, label):
    run = served.client.start("slow", {"out": "success"}, thread=label, config=labelled(label))
    served.ledger.wait_for(f"{label} waits")
    assert served.client.cancel(label, run.id).status == "cancelled"
    served.ledger.add(f"{label} may go")
    served.ledger.wait_for(f"{label} opened")
    wait_until_closed(served.ledger, label)
    assert not served.ledger.counts()[f"{label} worked"]


def test_state_updates_and_descriptions_close_what_they_build(served, label):
    assistant = served.api.assistants.create("held", config=labelled(label))["assistant_id"]
    assert "finish" in [node["id"] for node in served.api.assistants.get_graph(assistant)["nodes"]]
    assert wait_until_closed(served.ledger, label).total() == 1
    served.api.threads.create(thread_id=label)
    served.api.runs.wait(label, assistant, input={"out": "pause"})
    served.api.threads.update_state(label, {"out": "success"}, as_node="__start__")
    assert served.api.threads.get_state(label)["next"] == ["work"] * 8
    assert wait_until_closed(served.ledger, label).total() > 2


def test_runs_share_no_build(served, label):
    def builds(_):
        log = served.client.invoke("held", {"out": "success"}, config=labelled(label)).output["log"]
        return {build for _, build in log}

    with ThreadPoolExecutor(6) as pool:
        used = list(pool.map(builds, range(6)))
    assert len(set().union(*used)) == sum(map(len, used))
    wait_until_closed(served.ledger, label)


@pytest.mark.parametrize("factory", ["traced", "traced_async"])
def test_nodes_get_the_context_variables_that_their_factory_has_set(served, label, factory):
    for shop in ("tea", "jam"):
        assert served.client.invoke(factory, {}, config=labelled(label, shop=shop)).output["out"] == shop
    until(lambda: served.ledger.counts()[f"{label} closed"] >= 2, "the variables to be reset", 60)


FAULTS = ["raises", "exits", "stops", "returns nothing", "returns no entry"]


@pytest.mark.timeout(120)
@pytest.mark.parametrize(
    ("factory", "fault"),
    [*(("fragile", fault) for fault in FAULTS), *(("fragile_async", fault) for fault in [*FAULTS, "cancelled"])],
)
def test_a_failing_factory_fails_only_its_run(served, label, factory, fault):
    config = {"configurable": {"fault": fault}}
    served.api.threads.create(thread_id=label)
    parts = list(served.api.runs.stream(label, factory, input={}, config=config))
    assert "error" in [part.event for part in parts]
    assert "swordfish" not in str([parts, served.api.threads.get(label)])
    assert served.api.runs.list(label)[0]["status"] == "error"
    assistant = served.api.assistants.create(factory, config=config)["assistant_id"]
    described = served.api.http.client.get(f"/assistants/{assistant}/schemas")
    assert described.is_error and "swordfish" not in described.text
    assert served.api.runs.wait(label, factory, input={})["out"] == "built"
    assert [worker.poll() for worker in served.workers] == [None, None]


def test_an_operator_sees_why_a_factory_failed(served):
    with pytest.raises(StepmeshError, match="the password is swordfish"):
        served.client.invoke("fragile", {}, config={"configurable": {"fault": "raises"}})


def test_a_failure_to_close_is_only_logged(served):
    assert served.client.invoke("cannot_close", {}).output["out"] == "built"
    until(lambda: any("it would not close" in worker.log.read_text() for worker in served.workers), "the log", 60)


def steps(*names, built="tea", run="tea"):
    return [f"{name}: built for {built}, run for {run}" for name in names]


def test_a_thread_changes_its_shape_with_new_input(served, label):
    for names in (["a", "b"], ["c"], ["a", "b"]):
        served.client.invoke("shaped", {}, thread=label, config={"configurable": {"shop": "tea", "steps": names}})
    assert served.client.state(label).values["log"] == steps("a", "b", "c", "a", "b")
    assert [name for state in served.client.history(label) for name in state.next if name in "abc"] == list("bacba")


@pytest.mark.parametrize(
    ("configurable", "built"),
    [
        ({"shop": "jam"}, "tea"),
        ({"shop": "jam", "steps": ["ask"]}, "tea"),
        (TEA["configurable"] | {"shop": "jam"}, "jam"),
    ],
    ids=["without the node", "with other edges", "with the same shape"],
)
def test_a_resume_with_other_settings_keeps_its_shape(served, label, configurable, built):
    served.api.threads.create(thread_id=label)
    served.api.runs.wait(label, "shaped", input={}, config=TEA)
    resumed = served.api.runs.wait(label, "shaped", command={"resume": True}, config={"configurable": configurable})
    assert resumed["log"] == steps("draft") + steps("ask", "send", built=built, run="jam")


def test_a_shape_outlasts_two_resumes_without_settings(served, label):
    served.api.threads.create(thread_id=label)
    served.api.runs.wait(label, "shaped", input={}, config=TEA)
    served.api.runs.wait(label, "shaped", command={"resume": True}, interrupt_before=["send"])
    assert served.api.threads.get_state(label)["next"] == ["send"]
    assert served.api.runs.wait(label, "shaped")["log"] == steps("draft") + steps("ask", "send", run=None)


def test_a_state_update_keeps_the_shape(served, label):
    served.api.threads.create(thread_id=label)
    served.api.runs.wait(label, "shaped", input={}, config=TEA)
    served.api.threads.update_state(label, {"log": ["edited"]}, as_node="ask")
    assert served.api.threads.get_state(label)["next"] == ["send"]
    assert served.api.runs.wait(label, "shaped")["log"] == [*steps("draft"), "edited", *steps("send", run=None)]


def test_a_state_update_starts_a_thread(served, label):
    served.client.update_state(label, {"log": ["given"]}, as_node="__start__", graph="shaped")
    assert served.client.invoke(thread=label).output["log"] == ["given", *steps("usual", built=None, run=None)]


def test_forks_and_copies_have_the_shape_of_their_checkpoint(served, label):
    client = served.client
    config = {"configurable": {"shop": "tea", "steps": ["a", "b", "c"]}}
    client.invoke("shaped", {}, thread=label, config=config)
    before_b = next(state.checkpoint for state in client.history(label) if state.next == ["b"])
    client.invoke("shaped", {}, thread=label, config={"configurable": {"shop": "jam"}})
    copy = client.copy_thread(label).id
    for thread in (label, copy):
        assert client.invoke(thread=thread, checkpoint=before_b).output["log"] == steps("a", "b", "c")
    edited = client.update_state(label, {"log": ["edited"]}, as_node="b", checkpoint=before_b)
    assert client.invoke(thread=label, checkpoint=edited).output["log"] == [*steps("a"), "edited", *steps("c")]


def test_paused_runs_resume_after_a_restart_on_a_new_worker(processes, ledger, label):
    mesh = processes.web_dev()
    worker = processes.worker(WORKER, mesh, LEDGER=str(ledger.path))
    with Client(mesh.address) as client, Connect([mesh.http]) as connect:
        assert client.invoke("shaped", {}, thread="by-grpc", config=TEA).paused
        connect().threads.create(thread_id=label)
        connect().runs.wait(label, "shaped", input={}, config=TEA)
        for process in (worker, mesh):
            process.kill()
            process.wait()
        mesh = processes.web_dev(like=mesh)
        assert connect().threads.get_state(label)["next"] == ["ask"]
        processes.worker(WORKER, mesh, LEDGER=str(ledger.path))
        assert client.invoke(thread="by-grpc", resume=True).output["log"] == steps("draft", "ask", "send")
        resumed = connect().runs.wait(label, "shaped", command={"resume": True})
        assert resumed["log"] == steps("draft") + steps("ask", "send", run=None)


def test_a_run_moves_to_another_worker_and_the_first_closes_its_graph(processes, ledger, label):
    mesh = processes.dev()
    first = processes.worker(WORKER, mesh, LEDGER=str(ledger.path), STEPMESH_DRAIN_TIMEOUT="50ms")
    with Client(mesh.address) as client:
        run = client.start("held_async", {"out": "wait"}, thread=label, config=labelled(label))
        ledger.wait_for(f"{label} waits")
        first.terminate()
        assert first.wait(60) == 0
        assert workers_that(ledger, f"{label} closed") == {first.pid: 1}
        ledger.add(f"{label} may go")
        second = processes.worker(WORKER, mesh, LEDGER=str(ledger.path))
        assert len(client.join(label, run.id).output["log"]) == 8
    assert wait_until_closed(ledger, label) == {first.pid: 1, second.pid: 1}


# Every key of the store is a sorted set.
COUNT_ENTRIES = """
local count = 0
for _, key in ipairs(redis.call('KEYS', '*')) do count = count + redis.call('ZCARD', key) end
return count
"""


def test_a_thousand_configs_leave_nothing_behind(processes, ledger):
    redis, nats = processes.redis_and_nats()
    mesh = processes.dev("--redis", redis, "--nats", nats, "--replay-window=1s")
    processes.worker(WORKER, mesh, LEDGER=str(ledger.path))
    client = Client(mesh.address)

    def run(number):
        config = {"configurable": {"shop": "tea", "steps": [f"step{number}"]}}
        assert client.invoke("shaped", {}, config=config).output["log"] == steps(f"step{number}")

    def stored():
        return int(subprocess.check_output([tool("redis-cli"), "-u", redis, "EVAL", COUNT_ENTRIES, "0"]))

    def registered():
        versions = {graph.name: len(graph.versions) for graph in client.graphs()}
        return versions, [pool.name for pool in client.workers().pools], processes.nats_consumers()

    with client, ThreadPoolExecutor(8) as pool:
        run(0)
        before = registered()
        entries = stored()
        list(pool.map(run, range(1, 1001)))
        assert registered() == before
        until(lambda: stored() <= entries, "the temporary threads to be deleted", 120)
        until(lambda: client.invoke("census", {}).output["out"] < 10, "the worker to let go of its graphs", 60)
