"""Search by meaning and lifetimes, in a project that `serve` hosts."""

import asyncio
import json
import random
import struct
import sys
import time
from types import SimpleNamespace

import httpx
import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding, Embeddings
from langgraph.store.base import PutOp, get_text_at_path

from meshes import Processes, free_address, listens
from stepmesh import Client, Settings, StepmeshError
from stepmesh._loading import Refused
from stepmesh.langgraph import _index
from stepmesh.langgraph._codec import Codec
from stepmesh.langgraph._store import MeshStore
from stepmesh.v1 import hook_pb2

APP = """
import asyncio, json
from pathlib import Path
from typing import Any, TypedDict
from langgraph.graph import START, StateGraph
from langgraph.store.memory import InMemoryStore

def embed(texts):
    with Path(__file__).with_name("calls").open("a") as calls:
        calls.write(json.dumps(texts) + "\\n")
    if any("FAIL" in text for text in texts):
        raise RuntimeError("the key sk-secret was refused")
    return [[text.count("nut"), text.count("jazz")] for text in texts]

class State(TypedDict, total=False):
    out: Any

def scores(found):
    return [[item.key, item.score and round(item.score, 2)] for item in found]

async def gathered(state, store):
    texts = {"a": "jazz", "b": "nut", "c": "nut jazz"}
    await asyncio.gather(*(store.aput(("gathered",), key, {"text": text}) for key, text in texts.items()))
    return {"out": scores(await store.asearch(("gathered",), query="a nut?", offset=1))}

async def one_fails(state, store):
    puts = (store.aput(("failing",), text, {"text": text}) for text in ("nut", "FAIL", "jazz"))
    outcomes = await asyncio.gather(*puts, return_exceptions=True)
    return {"out": [[getattr(o, "code", None) for o in outcomes], scores(await store.asearch(("failing",)))]}

def blocking(state, store):
    store.put(("blocking",), "hidden", {"text": "nut"}, index=False, ttl=None)
    store.put(("blocking",), "own", {"text": "jazz", "tags": ["nut"]}, index=["tags[*]"], ttl=1)
    store.put(("blocking",), "usual", {"text": "nut jazz"})
    return {"out": scores(store.search(("blocking",), query="nut"))}

def graph_of(node, store=None):
    return StateGraph(State).add_node("node", node).add_edge(START, "node").compile(store=store)

gathered, one_fails, blocking = map(graph_of, (gathered, one_fails, blocking))

def made():
    own = InMemoryStore(index={"dims": 2, "embed": embed})
    return graph_of(lambda state, store: {"out": store is own}, own)

with_own_store = made()
"""
STORE = {"index": {"dims": 2, "embed": "./app.py:embed", "fields": ["text"]}, "ttl": {"default_ttl": 60}}


class Project:
    def __init__(self, processes, folder):
        graphs = {name: f"./app.py:{name}" for name in ("gathered", "one_fails", "blocking", "made")}
        (folder / "app.py").write_text(APP)
        (folder / "langgraph.json").write_text(json.dumps({"graphs": graphs, "store": STORE}))
        http = free_address()
        mesh = processes.dev("--http", http)
        processes.ready(mesh, lambda: listens(http))
        processes.worker(str(folder / "langgraph.json"), mesh)
        self.client = Client(settings=Settings(address=mesh.address, namespace="default"))
        self.http = httpx.Client(base_url=f"http://{http}", timeout=60)
        self._calls = folder / "calls"

    def run(self, graph):
        return self.http.post("/runs/wait", json={"assistant_id": graph, "input": {}}).json()["out"]

    def calls(self):
        """The texts of each call of the embedder since this was last asked."""
        lines = self._calls.read_text().splitlines() if self._calls.exists() else []
        self._calls.unlink(missing_ok=True)
        return [json.loads(line) for line in lines]

    def minutes(self, path, key):
        item = self.client.store.get([path], key, refresh_ttl=False)
        return item.expires_at and round((item.expires_at - item.updated_at).total_seconds() / 60)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    processes = Processes(folder)
    project = Project(processes, folder)
    with project.client, project.http:
        yield project
    processes.close()


@pytest.fixture
def project(served):
    served.calls()
    return served


def langgraph_store(project):
    return MeshStore(project.client.store._ask, Codec())


def test_puts_that_are_gathered_share_one_call_of_the_embedder(project):
    assert project.run("gathered") == [["c", 0.71], ["a", 0]]
    assert project.calls() == [["jazz", "nut", "nut jazz"], ["a nut?"]]


def test_only_the_put_that_cannot_be_embedded_fails(project):
    assert project.run("one_fails") == [[None, "embedding_failed", None], [["jazz", None], ["nut", None]]]


def test_an_item_has_its_own_fields_and_lifetime(project):
    assert project.run("blocking") == [["own", 1], ["usual", 0.71], ["hidden", None]]
    assert [project.minutes("blocking", key) for key in ("hidden", "own", "usual")] == [None, 1, 60]


def test_the_sdks_own_store(project):
    store = project.client.store
    store.put(["sdk"], "a", {"text": "jazz", "note": "nut"}, index=["note"])
    store.put(["sdk"], "b", {"text": "nut"}, index=False)
    store.put(["sdk"], "c", {"text": "jazz"})
    assert [(item.key, item.score) for item in store.nearest(["sdk"], "nut")] == [("a", 1), ("c", 0), ("b", None)]
    assert [item.key for item in store.nearest(["sdk"], "nut", filter={"text": "jazz"}, offset=1)] == ["c"]
    with pytest.raises(StepmeshError) as refusal:
        store.nearest(["sdk"], "FAIL")
    assert refusal.value.code == "embedding_failed"
    with pytest.raises(TypeError, match="list of field paths"):
        store.put(["sdk"], "d", {}, index="text")


def test_over_http(project):
    def put(key, text, **options):
        body = {"namespace": ["http"], "key": key, "value": {"text": "jazz", "note": text}} | options
        return project.http.put("/store/items", json=body)

    def search(**body):
        return project.http.post("/store/items/search", json={"namespace_prefix": ["http"]} | body)

    put("hidden", "nut", index=False, ttl=None)
    put("own", "nut", index=["note"], ttl=2)
    put("usual", "nut", index=None)
    found = search(query="nut").json()["items"]
    assert [(item["key"], item["score"]) for item in found] == [("own", 1), ("usual", 0), ("hidden", None)]
    assert [item["score"] for item in search(query="").json()["items"]] == [None] * 3
    assert [project.minutes("http", key) for key in ("hidden", "own", "usual")] == [None, 2, 60]
    for failed in (put("own", "FAIL", index=["note"]), search(query="FAIL")):
        assert failed.status_code == 503 and "sk-secret" not in failed.text
    assert [put("k", "", index=True).status_code, search(query=3).status_code] == [422, 422]


def test_langgraphs_reads_refresh_a_lifetime_and_the_sdks_only_when_asked(project):
    own = project.client.store
    theirs = langgraph_store(project)
    query = {"namespace": "ttl", "key": "k"}
    reads = [
        (True, lambda: theirs.get(("ttl",), "k")),
        (True, lambda: theirs.search(("ttl",), query="nut")),
        (False, lambda: theirs.search(("ttl",), refresh_ttl=False)),
        (True, lambda: project.http.get("/store/items", params=query)),
        (False, lambda: project.http.get("/store/items", params=query | {"refresh_ttl": False})),
        (True, lambda: project.http.post("/store/items/search", json={"namespace_prefix": ["ttl"]})),
        (False, lambda: project.http.post("/store/items/search", json={"refresh_ttl": False})),
        (False, lambda: own.get(["ttl"], "k")),
        (True, lambda: own.get(["ttl"], "k", refresh_ttl=True)),
    ]
    own.put(["ttl"], "k", {"text": "nut"}, ttl=20)
    for refreshes, read in reads:
        before = own.get(["ttl"], "k").expires_at
        time.sleep(0.25)  # A refresh must gain 1% of the lifetime.
        read()
        assert (own.get(["ttl"], "k").expires_at > before) == refreshes, read.__code__.co_firstlineno


def random_value(chance, depth):
    kind = chance.randrange(8 if depth else 4)
    if kind == 0:
        return "".join(chance.choices('ab é😀"\\\n\x1f\x7f\u2028<', k=chance.randrange(4)))
    if kind == 1:
        return chance.choice([None, True, False, 0, -3, 2**70, float("inf"), float("nan"), -0.0, 1e16, 1e-4])
    if kind in (2, 3):
        return round(chance.uniform(-9, 9), chance.randrange(4)) * 10.0 ** chance.randrange(-8, 20)
    parts = [random_value(chance, depth - 1) for _ in range(chance.randrange(4))]
    if kind == 4:
        return chance.choice([list, list, tuple])(parts)
    if kind == 5:
        return parts
    return dict(zip(chance.choice([["b", "a", "é"], ["a", "$t", "b"], ["a", "b", "c"], [10, 9, -1]]), parts))


def test_the_embedder_gets_the_texts_that_langgraph_would_give_it(project):
    chance = random.Random(8)
    store = langgraph_store(project)
    steps = ["a", ".a", ".b", ".é", ".$t", ".*", ".*", "[*]", "[0]", "[-1]", "[x]", ".{a, b}", "{b.a,c}", "[", ".9"]
    embedded = 0
    for _ in range(400):
        value = {key: random_value(chance, 3) for key in "cba"}
        paths = ["".join(chance.choices(steps, k=chance.randrange(1, 4))) for _ in range(5)] + ["$"]
        store.put(("random",), "k", value, index=paths)
        texts = list(dict.fromkeys(text for path in paths for text in get_text_at_path(value, path)))
        assert project.calls() == [texts], (value, paths)
        embedded += len(texts)
    assert embedded > 1000


def test_a_batch_keeps_its_order(project):
    store = langgraph_store(project)
    ops = [PutOp(("batch",), key, value and {"text": value}) for key, value in ["aa", "bb", ("a", None), "bc"]]
    assert store.batch(ops) == [None] * 4
    assert [(item.key, item.value) for item in store.search(("batch",))] == [("b", {"text": "c"})]


def test_a_graphs_own_indexed_store(project, processes, mesh, settings, client, tmp_path):
    assert project.run("made") is False
    (tmp_path / "app.py").write_text(APP)
    processes.worker("app.py:with_own_store", mesh, cwd=tmp_path, STEPMESH_NAMESPACE=settings.namespace)
    assert client.invoke("with_own_store", {"out": None}).output["out"] is True
    (tmp_path / "langgraph.json").write_text(json.dumps({"graphs": {"own": "./app.py:with_own_store"}}))
    command = sys.executable, "-m", "stepmesh", "serve", "langgraph.json"
    refused = processes.start(*command, STEPMESH_ADDRESS=mesh.address)
    assert refused.wait(120) != 0
    assert "graph 'own': it has a store of its own" in refused.log.read_text()


def vectors_of(embed, *, queries=False):
    settings, embedder = _index.load({"index": {"dims": 1, "embed": "./app.py:embed"}}, lambda target: embed)
    result = asyncio.run(embedder(hook_pb2.Embed(texts=["a", "bb"], queries=queries)))
    return settings.index.embedder, [struct.unpack("<f", vector)[0] for vector in result.vectors]


def test_an_embedder_is_a_function_or_an_object():
    async def later(texts):
        return [[len(text)] for text in texts]

    class Asymmetric(Embeddings):
        model = "small"

        def embed_documents(self, texts):
            return [[len(text)] for text in texts]

        def embed_query(self, text):
            return [-len(text)]

    for function in (later, lambda texts: later(texts), Asymmetric().embed_documents):
        assert vectors_of(function) == vectors_of(function, queries=True) == ("./app.py:embed", [1, 2])
    assert vectors_of(Asymmetric()) == ("./app.py:embed (small)", [1, 2])
    assert vectors_of(Asymmetric(), queries=True)[1] == [-1, -2]
    with pytest.raises(ValueError, match="1 vectors for 2 texts"):
        vectors_of(lambda texts: [[1]])


def test_an_embedder_is_a_providers_name(monkeypatch):
    class Provider(DeterministicFakeEmbedding):
        model: str
        size: int = 3

    package = SimpleNamespace(OpenAIEmbeddings=Provider, __spec__=sys.__spec__)
    monkeypatch.setitem(sys.modules, "langchain_openai", package)
    settings, embedder = _index.load({"index": {"dims": 3, "embed": "openai:small"}}, resolve=None)
    (vector,) = asyncio.run(embedder(hook_pb2.Embed(texts=["a"]))).vectors
    assert settings.index.embedder == "openai:small"
    assert struct.unpack("<3f", vector) == pytest.approx(Provider(model="small").embed_query("a"))


@pytest.mark.parametrize(
    ("section", "says"),
    [
        ({"index": []}, '"store.index" must be an object'),
        ({"index": {"embed": "./app.py:embed"}}, "store.index.dims"),
        ({"index": {"dims": 2}}, "store.index.embed"),
        ({"index": {"dims": 2, "embed": "./app.py:embed", "fields": "text"}}, "store.index.fields"),
        ({"index": {"dims": 2, "embed": "./app.py:embed"}}, "neither a function nor"),
        ({"index": {"dims": 2, "embed": "nobody:model"}}, "'nobody:model', which cannot be set up"),
        ({"ttl": {"default_ttl": -1}}, "store.ttl.default_ttl"),
        ({"ttl": {"refresh_on_read": "yes"}}, "store.ttl.refresh_on_read"),
    ],
)
def test_a_bad_section_is_refused(section, says):
    with pytest.raises(Refused, match=says):
        _index.load(section, lambda target: 7)


def test_half_a_surrogate_pair_may_be_in_any_text(project):
    store = langgraph_store(project)
    cut = "nut \ud83d"
    store.put((cut,), cut, {"text": cut})
    (found,) = store.search((cut,), query=cut)
    assert (found.namespace, found.key, found.value) == (("nut ?",), "nut ?", {"text": "nut ?"})
    assert store.list_namespaces(prefix=(cut,)) == [("nut ?",)]
    assert project.client.store.get([cut], cut).value == store.get((cut,), cut).value
