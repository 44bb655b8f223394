"""A project's auth and routes, where parity/ cannot compare them: as workers, clients and the mesh come and go."""

import json
import sys
from types import SimpleNamespace

import httpx
import pytest

from meshes import TESTS, Ledger, Processes, until
from stepmesh import Client
from web import Connect, status

AUTH = {"auth": {"path": "guarded:auth"}}
APP = {"http": {"app": "guarded:app"}}

pytestmark = pytest.mark.xdist_group("hooks")


def project_file(processes, keys):
    path = processes.folder / f"langgraph{len(processes.started)}.json"
    path.write_text(json.dumps({"graphs": {"graph": "guarded:graph"}} | keys))
    return str(path)


def serve(processes, mesh, ledger, keys):
    return processes.worker(project_file(processes, keys), mesh, LEDGER=str(ledger.path))


def end(*processes):
    for process in processes:
        process.kill()
        process.wait()


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hooks")
    processes = Processes(folder)
    ledger = Ledger(folder / "ledger")
    try:
        mesh = processes.web_dev()
        serve(processes, mesh, ledger, AUTH | APP)
        with Connect([mesh.http]) as connect:
            yield SimpleNamespace(mesh=mesh, connect=connect, ledger=ledger)
    finally:
        processes.close()


def test_a_refusal_keeps_its_headers(served):
    reply = served.connect.http().post("/threads/search", json={})
    assert (reply.status_code, reply.headers["www-authenticate"]) == (401, "Bearer")


@pytest.mark.parametrize("token", ["unknown", "nameless", "confusing"])
def test_auth_that_goes_wrong_lets_nobody_in(served, token):
    assert status(served.connect(authorization=token).threads.search) == 500


def test_an_operator_resumes_a_run_for_its_user(served):
    ada = served.connect(authorization="ada")
    bo = served.connect(authorization="bo")
    bo.threads.create()
    thread = ada.threads.create()["thread_id"]
    ada.runs.wait(thread, "graph", input={})
    with Client(served.mesh.address) as client:
        assert client.invoke(thread=thread, resume=True).output["out"] == ["ada", ["ada"]]


def test_the_lifespans_state_and_a_background_task(served):
    assert served.connect.http().get("/started").json() == "made at start-up"
    served.ledger.wait_for("background task")


def test_a_stream_arrives_as_it_comes_and_ends_with_its_client(served):
    with served.connect.http().stream("GET", "/endless") as reply:
        lines = reply.iter_lines()
        assert next(lines) == "first"
        assert not served.ledger.counts()["stream closed"]
    served.ledger.wait_for("stream closed")


def test_a_stream_that_breaks_is_not_taken_for_whole(served):
    with pytest.raises(httpx.TransportError):
        served.connect.http().get("/breaks")


def test_a_namespace_stays_guarded(processes, ledger):
    mesh = processes.web_dev()
    older = serve(processes, mesh, ledger, {})
    with Connect([mesh.http]) as connect:

        def statuses():
            return [status(connect(**headers).threads.search) for headers in ({}, {"authorization": "ada"})]

        assert statuses() == ["ok", "ok"]
        guarding = serve(processes, mesh, ledger, AUTH)
        assert [statuses() for _ in range(5)] == [[401, "ok"]] * 5
        thread = connect(authorization="ada").threads.create()["thread_id"]

        end(guarding)
        assert status(connect().threads.get, thread) == 503

        end(older, mesh)
        mesh = processes.web_dev(like=mesh)
        assert status(connect(authorization="ada").threads.get, thread) == 503
        serve(processes, mesh, ledger, {})
        assert status(connect().threads.get, thread) == 503

        guarding = serve(processes, mesh, ledger, AUTH)
        assert [status(connect(authorization=name).threads.get, thread) for name in ("ada", "bo")] == ["ok", 404]

        end(guarding)
        until(lambda: "no worker" in processes.command("project", "--address", mesh.address), "the worker to be missed")
        processes.command("project", "reset", "--turn-off-auth", "--address", mesh.address)
        assert status(connect().threads.get, thread) == "ok"


def test_a_worker_answers_a_restarted_mesh_and_ends_its_lifespan_when_it_stops(processes, ledger):
    mesh = processes.web_dev()
    worker = serve(processes, mesh, ledger, AUTH | APP)
    end(mesh)
    mesh = processes.web_dev(like=mesh)
    with Connect([mesh.http]) as connect:
        until(lambda: status(connect(authorization="ada").threads.search) == "ok", "the worker to come back")
        assert connect.http().get("/started").json() == "made at start-up"
        worker.terminate()
        assert (worker.wait(60), ledger.counts()["lifespan ended"]) == (0, 1)
        assert connect.http().get("/started").status_code == 503


def test_a_lifespan_that_fails_stops_the_worker(processes, mesh, settings, ledger):
    env = {"STEPMESH_ADDRESS": mesh.address, "STEPMESH_NAMESPACE": settings.namespace, "LEDGER": str(ledger.path)}
    command = [sys.executable, "-m", "stepmesh", "serve", project_file(processes, APP)]
    worker = processes.start(*command, cwd=TESTS, FAILS_TO_START="1", **env)
    assert worker.wait(60) == 1
    (line,) = worker.log.read_text().splitlines()
    assert line.startswith("stepmesh: the lifespan of http.app failed: ") and line.endswith("no database")


def test_each_of_two_dev_processes_reaches_the_worker(processes, ledger):
    redis, nats = processes.redis_and_nats()
    flags = ["--redis", redis, "--nats", nats]
    meshes = [processes.web_dev(*flags, "--data", name) for name in ("first", "second")]
    serve(processes, meshes[0], ledger, AUTH)
    for mesh in meshes:
        with Connect([mesh.http]) as connect:
            assert [status(connect(**headers).threads.search) for headers in ({}, {"authorization": "ada"})] == [
                401,
                "ok",
            ]
