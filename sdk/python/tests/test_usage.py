"""The tokens of a run and of its thread, and a run's budget."""

import subprocess
import threading
import urllib.request

import pytest
from langchain_core.caches import InMemoryCache
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import RetryPolicy

import stepmesh
from meshes import binary
from specs import chain
from stepmesh import ModelUsage, StepmeshError, Worker
from stepmesh.langgraph import deploy

USAGE = {
    "input_tokens": 10,
    "output_tokens": 3,
    "total_tokens": 13,
    "input_token_details": {"cache_read": 4, "cache_creation": 1},
    "output_token_details": {"reasoning": 2},
}


class Model(BaseChatModel):
    @property
    def _llm_type(self):
        return "fake"

    def _get_ls_params(self, **_):
        return {"ls_provider": "fake", "ls_model_name": "small"}

    def _generate(self, *_, **__):
        return ChatResult(generations=[ChatGeneration(message=AIMessage("Hi", usage_metadata=USAGE))])


def of_calls(count):
    return [ModelUsage("fake:small", count, 10 * count, 3 * count, 4 * count, count, 2 * count)]


def graph_of(*nodes, checkpointer=None, **options):
    builder = StateGraph(MessagesState)
    last = START
    for node in nodes:
        builder.add_node(node, **options).add_edge(last, node.__name__)
        last = node.__name__
    return builder.compile(checkpointer)


def reply(state):
    return {"messages": Model().invoke(state["messages"])}


def test_every_call_of_a_langgraph_program_counts_once(client, settings):
    attempts = []
    inner = graph_of(reply)

    @task
    def aside():
        return Model().invoke("aside").content

    def flaky(state):
        attempts.append(Model().invoke("lost"))
        if len(attempts) == 1:
            raise ConnectionError

    async def streamed(state):
        async for _ in Model().astream("stream", {"callbacks": []}):
            pass

    def nested(state):
        aside().result()
        return inner.invoke(state)

    def cached(state):
        model = Model(cache=InMemoryCache())
        model.invoke("same")
        model.invoke("same")

    retry = RetryPolicy(initial_interval=0.01)
    graph = graph_of(reply, flaky, streamed, nested, cached, checkpointer=InMemorySaver(), retry_policy=retry)
    with deploy(graph, "chat", settings=settings):
        assert client.invoke("chat", {"messages": ["Hello"]}, thread="t").run.usage == of_calls(7)
        assert client.invoke("chat", {"messages": ["Hello"]}, thread="t").run.usage == of_calls(6)
    assert client.thread("t").usage == of_calls(13)


def test_a_budget_stops_a_loop_inside_one_node(client, settings):
    ended = threading.Event()

    def loop(state):
        for _ in range(4):
            Model().invoke("more")
        ended.wait(60)

    with deploy(graph_of(loop), "loop", settings=settings), pytest.raises(StepmeshError) as raised:
        try:
            client.invoke("loop", {"messages": []}, token_budget=30)
        finally:
            ended.set()
    assert raised.value.code == "token_budget_spent"
    assert "used 52 tokens" in str(raised.value)


def test_usage_shows_over_http_in_the_command_and_in_metrics(processes):
    mesh = processes.web_dev()
    web = f"http://{mesh.http}"
    worker = Worker()

    @worker.node
    def think(state):
        stepmesh.report_usage("own", input_tokens=9, output_tokens=4, reasoning_tokens=1)

    worker.node(name="never")(lambda _: None)
    settings = stepmesh.Settings(address=mesh.address)
    with stepmesh.Client(settings=settings) as client, worker.serving(settings):
        client.register_graph(chain("g", "think", "never"))
        body = b'{"assistant_id": "g", "input": {}, "token_budget": 5, "if_not_exists": "create"}'
        wait = urllib.request.Request(f"{web}/threads/t/runs/wait", body, {"Content-Type": "application/json"})
        assert b"13 tokens of its budget of 5" in read(wait)
    for path in ("/threads/t", "/threads/t/runs"):
        assert b'"usage":[{"model":"own","calls":1,"input_tokens":9,"output_tokens":4,' in read(web + path)
    assert b'usage_tokens_total{kind="reasoning",mesh_namespace="default",model="own"} 1' in read(web + "/metrics")
    for noun in ("runs", "threads"):
        shown = subprocess.check_output([binary(), "--address", mesh.address, noun, "get", "t"], text=True)
        assert "own: 9 in (0 from cache, 0 to cache), 4 out (1 reasoning), 1 call(s)" in shown


def read(request):
    with urllib.request.urlopen(request) as response:
        return response.read()
