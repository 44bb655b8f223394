"""What check.py leaves out, on the newest SDK."""

import operator
import uuid
from typing import Annotated, TypedDict

import httpx
import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.pregel.remote import RemoteGraph
from langgraph.types import Command

from conftest import GO_WORKER, Mesh

either_language = pytest.mark.parametrize("graph", ["python-chat", "go-chat"])


def said(text):
    return {"messages": [{"type": "human", "content": text}]}


def talk(values):
    return [(m["type"], m["content"]) for m in values["messages"]]


def data(parts, event):
    return [part.data for part in parts if part.event == event]


class Log(TypedDict, total=False):
    text: str
    log: Annotated[list[str], operator.add]


def around(remote):
    outer = StateGraph(Log).add_node("remote", remote).add_node("local", lambda state: {"log": ["local"]})
    return outer.add_edge(START, "remote").add_edge("remote", "local").compile(InMemorySaver())


def test_remote_graph_as_a_node(client):
    config = {"configurable": {"thread_id": str(uuid.uuid4()), "prefix": "far:"}}
    assert around(RemoteGraph("echo", sync_client=client)).invoke({"text": "x"}, config)["log"] == ["far:x", "local"]


def test_remote_graph_as_a_node_raises_its_question(client):
    remote = RemoteGraph("approval", sync_client=client)
    config = {"configurable": {"thread_id": str(uuid.uuid4())}}
    assert [i.value for i in around(remote).invoke({"text": "x"}, config)["__interrupt__"]] == [{"question": "ask"}]
    # RemoteGraph does not pass on an answer that its parent is given.
    assert remote.invoke(Command(resume="yes"), config)["log"] == ["draft", "ask:yes", "send"]


def test_remote_graph_draws_subgraphs(client):
    drawn = RemoteGraph("nested", sync_client=client).get_graph(xray=True)
    assert ("child:inner", "child:ask") in [(edge.source, edge.target) for edge in drawn.edges]
    assert "subgraph child" in drawn.draw_mermaid()


@either_language
def test_remote_graph_as_a_node_streams_tokens(client, graph):
    outer = StateGraph(MessagesState).add_node("remote", RemoteGraph(graph, sync_client=client))
    stream = outer.add_edge(START, "remote").compile().stream
    parts = list(stream({"messages": [("user", "hi")]}, stream_mode=["messages", "values"], subgraphs=True))
    tokens = [chunk[0]["content"] for path, mode, chunk in parts if path and mode == "messages"]
    assert [token for token in tokens if token] == ["you ", "said ", "hi"]
    assert [(m.type, m.content) for m in parts[-1][2]["messages"]] == [("human", "hi"), ("ai", "you said hi")]


@either_language
def test_a_chat_pauses_resumes_and_streams(client, thread, graph):
    (asked,) = client.runs.wait(thread, graph, input=said("ask me"))["__interrupt__"]
    assert asked["value"] == "Which colour?"
    modes = ["values", "updates", "messages-tuple", "messages"]
    parts = list(client.runs.stream(thread, graph, command={"resume": {asked["id"]: "red"}}, stream_mode=modes))
    final = data(parts, "values")[-1]
    assert talk(final) == [("human", "ask me"), ("ai", "you said red")]
    assert final == client.threads.get_state(thread)["values"] == client.threads.get(thread)["values"]
    answer = final["messages"][1]
    assert data(parts, "updates") == [{"reply": {"messages": [answer]}}]
    assert (answer["tool_calls"], answer.keys() & {"role", "$t"}) == ([], set())
    assert "".join(m["content"] for m, _ in data(parts, "messages") if m["id"] == answer["id"]) == "you said red"
    assert [m["content"] for (m,) in data(parts, "messages/partial")][:3] == ["you ", "you said ", "you said red"]


@either_language
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("transport", ["sse", "websocket"])
def test_the_thread_protocol(mesh, client, graph, transport):
    # The SDK sends a WebSocket only these headers, and none of its client's.
    with client.threads.stream(assistant_id=graph, transport=transport, headers={"x-api-key": mesh.token}) as thread:
        thread.run.start(input=said("hi"))
        assert ["".join(message.text) for message in thread.messages] == ["you said hi"]
        assert talk(thread.output) == [("human", "hi"), ("ai", "you said hi")]


def test_tool_calls_and_answers(client, thread):
    parts = list(client.runs.stream(thread, "tools", input=said("1+1"), stream_mode=["tools", "values"]))
    _, call, answer = data(parts, "values")[-1]["messages"]
    assert call["tool_calls"] == [{"id": "c1", "name": "add", "args": {"a": 1}, "type": "tool_call"}]
    assert (answer["type"], answer["tool_call_id"], answer["status"]) == ("tool", "c1", "success")
    assert [(t["event"], t["toolCallId"]) for t in data(parts, "tools")] == [
        ("on_tool_start", "c1"),
        ("on_tool_end", "c1"),
    ]


def test_values_are_plain_and_a_callers_tag_is_only_a_key(client):
    given = {"$t": "datetime", "v": "2020-01-01T00:00:00", "inner": [{"$t": "object", "$c": "chat:Parcel"}]}
    made = ["dict", {"sent": "2020-01-02", "sizes": [1, 2]}, {"3": ["x"]}]
    assert client.runs.wait(None, "typed", input={"given": given}) == {"given": given, "made": made}
    assert client.runs.wait(None, "go-chat", input=said("hi") | {"extra": given})["extra"] == given


def test_graphs_see_the_same_store(client):
    name = str(uuid.uuid4())
    word = {"$t": "set", "v": [1]}
    client.store.put_item(["check", name], "seed", {"word": word})
    assert client.runs.wait(None, "memory", input={"text": name})["log"] == [word]
    assert client.store.get_item(["check", name], "note")["value"] == {"seen": word}


def test_parallel_questions_are_answered_by_id(client, thread):
    parts = list(client.runs.stream(thread, "parallel", input={"text": "x"}, stream_mode=["values", "updates"]))
    asked = data(parts, "values")[-1]["__interrupt__"]
    assert data(parts, "updates") == [{"__interrupt__": asked}]
    answers = {i["id"]: {"left": False, "right": 0}[i["value"]["question"]] for i in asked}
    assert client.runs.wait(thread, "parallel", command={"resume": answers})["log"] == ["left:False", "right:0"]


def test_a_stream_and_an_assistant_outlive_a_restart(tmp_path):
    with Mesh(tmp_path) as mesh:
        mesh.start()
        mesh.spawn(GO_WORKER)
        mesh.await_graphs(1)
        client = mesh.client
        assistant = client.assistants.create("go-chat")["assistant_id"]
        thread = client.threads.create()["thread_id"]
        tokens = []
        stream = client.runs.stream(
            thread, assistant, input=said("hold on"), stream_mode="messages-tuple", on_disconnect="cancel"
        )
        for part in stream:
            if part.event == "messages":
                tokens.append(part.data[0]["content"])
                if tokens[-1] == "hold " and len(tokens) == 3:
                    mesh.dev.terminate()
                    mesh.dev.wait()
                    mesh.start()
                    client.store.put_item(["released"], thread, {})
        assert (tokens, part.data["status"]) == (["you ", "said ", "hold ", "on"], "success")
        assert client.assistants.get(assistant)["graph_id"] == "go-chat"


def test_other_sites_cannot_use_a_mesh_without_tokens(tmp_path):
    with Mesh(tmp_path) as mesh:
        mesh.start()
        form = {"Origin": "https://other.example", "Sec-Fetch-Site": "cross-site", "Content-Type": "text/plain"}
        for headers in (form, {"Host": "other.example"}):
            assert httpx.post(f"{mesh.url}/threads", content="{}", headers=headers).status_code == 403
        assert mesh.client.threads.count() == 0


def test_the_port_serves_metrics(tmp_path):
    with Mesh(tmp_path) as mesh:
        mesh.start()
        assert "stepmesh_ready 1" in httpx.get(f"{mesh.url}/metrics").text
        assert httpx.get(f"{mesh.url}/metrics?format=json").json()["stepmesh_ready"] == [{"labels": {}, "value": 1}]
