import asyncio

import pytest

import stepmesh
from meshes import free_address
from specs import chain
from stepmesh import AsyncClient, Client, Settings, StepmeshError, Worker


@pytest.fixture
def served(client, settings):
    worker = Worker()
    worker.node(name="a")(lambda state: {"log": ["a"]})
    worker.node(name="b")(lambda state: {"log": [1 / state.get("input", 1)]})
    client.register_graph(chain("g", "a", "b"))
    with worker.serving(settings):
        yield


def test_threads_history_and_forks(served, client):
    client.put_thread("t {1}", metadata={"user": "ann"}, keep_checkpoints=50)
    assert client.invoke("g", {"input": 2}, thread="t {1}").output["log"] == ["a", 0.5]
    history = list(client.history("t {1}"))
    assert [state.next for state in history] == [[], ["b"], ["a"], ["__start__"]]
    fork = client.update_state("t {1}", {"log": stepmesh.overwrite([])}, checkpoint=history[1].checkpoint)
    assert client.invoke(thread="t {1}", checkpoint=fork).output["log"] == [0.5]
    assert [run.status for run in client.runs("t {1}")] == ["succeeded"] * 2
    assert [thread.id for thread in client.threads(metadata={"user": "ann"}, status="idle")] == ["t {1}"]

    copy = client.copy_thread("t {1}")
    client.import_thread(client.export_thread(copy.id), "imported")
    assert client.state("imported").values == {"input": 2, "log": [0.5]}
    client.delete_thread("imported")
    with pytest.raises(StepmeshError) as caught:
        client.thread("imported")
    assert caught.value.code == "not_found"


def test_a_stale_decision_is_refused_and_a_fresh_one_is_signed(served, client):
    client.invoke("g", {}, thread="t", interrupt_before=["a", "b"])
    seen = client.state("t").stamp
    held = client.start("g", {}, thread="t", keep_pause=True, keep_settings=True)
    assert client.invoke(thread="t", if_unchanged=seen, decider="Ada").run.decider.name == "Ada"
    for late in (client.invoke, client.update_state):
        with pytest.raises(StepmeshError) as caught:
            late(thread="t", if_unchanged=seen)
        assert caught.value.code == "stale"
    client.update_state("t", {"log": ["x"]}, if_unchanged=client.state("t").stamp, decider="Grace")
    assert (client.state("t").decider.name, client.state("t").next) == ("Grace", ["b"])
    assert client.run("t", held.id).status == "queued"


def test_threads_are_counted_and_ordered(client):
    for thread in "abc":
        client.put_thread(thread)
    client.put_thread("a", metadata={"user": "ann"})
    assert (client.count_threads(), client.count_threads(metadata={"user": "ann"})) == (3, 1)
    assert [thread.id for thread in client.threads()] == ["c", "b", "a"]
    assert [thread.id for thread in client.threads(order="updated", oldest_first=True)] == ["b", "c", "a"]


def test_graph_versions(client):
    first, second = (client.register_graph(chain("g", node)) for node in "ab")
    client.set_current_version("g", first)
    client.retire_version("g", second)
    assert [version.retired for version in client.graphs()[0].versions] == [False, True]
    assert client.spec("g").nodes[1].name == "a"


def test_async_client(served, settings):
    async def use():
        async with AsyncClient(settings=settings) as client:
            results = await asyncio.gather(*(client.invoke("g", {"input": n}) for n in (1, 2, 4)))
            assert [result.output["log"][1] for result in results] == [1, 0.5, 0.25]
            run = await client.start("g", {}, thread="t")
            assert not (await client.join("t", run.id)).paused
            updates = [event async for event in client.watch("t", run.id, modes=["updates"]) if event.mode]
            assert [event.node for event in updates] == ["a", "b"]
            later = [event.node async for event in client.watch("t", run.id, after=updates[0].id, modes=["updates"])]
            assert "a" not in later and "b" in later
            kinds = []
            with pytest.raises(StepmeshError) as caught:
                async for event in client.stream("g", {"input": 0}):
                    kinds.append(event.kind)
            assert (kinds[0], kinds[-1], caught.value.type) == ("run", "end", "ZeroDivisionError")

    asyncio.run(use())


def test_a_mesh_that_was_never_there_fails_at_once_and_a_list_finds_one_that_is(mesh):
    with Client(free_address()) as client, pytest.raises(StepmeshError, match="stepmesh dev") as caught:
        client.graphs()
    assert caught.value.code == "unavailable"
    with Client(f"{free_address()}, {mesh.address}") as client:
        assert client.diagnose().checks


def test_patience_runs_out(processes):
    mesh = processes.dev()
    with Client(settings=Settings(address=mesh.address, patience=0.3)) as client:
        client.diagnose()
        mesh.kill()
        mesh.wait()
        with pytest.raises(StepmeshError) as caught:
            client.graphs()
    assert caught.value.code == "unavailable"


def test_mistakes_are_named(client):
    with pytest.raises(TypeError, match="thread_id"):
        client.invoke("g", {}, thread_id="t")
    with pytest.raises(ValueError, match="a stream mode must be one of values, "):
        client.invoke("g", {}, modes=["value"])
    with pytest.raises(stepmesh.EncodingError, match="the input .* set"):
        client.invoke("g", {"input": {1}})


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SLOTS", "0"),
        ("DRAIN_TIMEOUT", "30"),
        ("TLS", "maybe"),
        ("TOKEN_FILE", "/none"),
        ("TLS_KEY_FILE", __file__),
        ("TLS_CA_FILE", __file__),
    ],
)
def test_a_bad_setting_is_named(monkeypatch, name, value):
    monkeypatch.setenv(f"STEPMESH_{name}", value)
    with pytest.raises(ValueError, match=f"STEPMESH_{name}"):
        Settings()


def test_settings_come_from_the_environment(monkeypatch):
    monkeypatch.setenv("STEPMESH_DRAIN_TIMEOUT", "1m1.5s")
    monkeypatch.setenv("STEPMESH_POOLS", "a, b")
    assert (Settings().drain_timeout, Settings().pools) == (61.5, ["a", "b"])
