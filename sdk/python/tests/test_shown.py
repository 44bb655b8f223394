"""What a client of the HTTP API sees of Python's values."""

import json

import httpx
import pytest
from langgraph_sdk import get_sync_client

from meshes import Processes, free_address, listens
from shown import HIDDEN, SHOWN

pytestmark = pytest.mark.xdist_group("shown")

EXPECTED = {name: shown for name, (_, shown) in SHOWN.items()}


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    processes = Processes(tmp_path_factory.mktemp("shown"))
    address = free_address()
    mesh = processes.server("dev", free_address(), "--http", address, "--no-sync")
    processes.ready(mesh, lambda: listens(address))
    processes.worker("shown:GRAPHS", mesh)
    yield f"http://{address}"
    processes.close()


@pytest.fixture
def http(url):
    with get_sync_client(url=url, api_key=None) as client:
        yield client


def test_clients_see_what_langgraph_shows_and_nodes_have_it_all(http):
    thread = http.threads.create()["thread_id"]
    modes = ["values", "updates", "custom", "messages-tuple", "tasks", "checkpoints", "debug"]
    parts = list(http.runs.stream(thread, "shown", input={"value": {}}, stream_mode=modes))
    events = {mode: [part.data for part in parts if part.event == mode] for mode in modes}
    state = http.threads.get_state(thread)
    history = http.threads.get_history(thread)
    places = {
        "values": events["values"][-1],
        "updates": events["updates"][0]["write"],
        "custom": events["custom"][0],
        "task's result": events["tasks"][1]["result"],
        "task's input": events["tasks"][2]["input"],
        "checkpoints": events["checkpoints"][-1]["values"],
        "state": state["values"],
        "history": history[0]["values"],
        "thread": http.threads.get(thread)["values"],
        "interrupt": state["interrupts"][0]["value"],
        "item": http.store.get_item(["shown"], "all")["value"],
        "search": http.store.search_items(["shown"])["items"][0]["value"],
    }
    final = http.runs.wait(thread, "shown", command={"resume": True})
    places["output"] = final
    for place, seen in places.items():
        assert seen["value"] == EXPECTED, place
    assert events["debug"]
    assert HIDDEN not in json.dumps([parts, state, history, places])
    assert final["whole"] == [True] * 16


def constructor_form(name, content):
    return {"lc": 1, "type": "constructor", "id": ["langchain", "schema", name], "kwargs": {"content": content}}


def test_messages_in_constructor_form_are_read_from_input_updates_and_commands(http):
    thread = http.threads.create()["thread_id"]
    http.runs.wait(thread, "chat", input={"messages": [constructor_form("HumanMessage", "input")]})
    http.threads.update_state(thread, {"messages": constructor_form("AIMessageChunk", "update")})
    command = {"update": {"messages": [constructor_form("SystemMessage", "command")]}, "goto": "listen"}
    final = http.runs.wait(thread, "chat", command=command)
    assert final["heard"] == [["HumanMessage", "input"], ["AIMessage", "update"], ["SystemMessage", "command"]]
    assert [message["type"] for message in final["messages"]] == ["human", "ai", "system"]


def test_half_a_surrogate_pair_in_input_or_in_an_error_does_no_harm(url):
    body = json.dumps({"assistant_id": "chat", "input": {"messages": ["a\ud83d \U0001f600"]}})
    reply = httpx.post(f"{url}/runs/wait", content=body, headers={"content-type": "application/json"})
    assert reply.json()["heard"] == [["HumanMessage", "a? \U0001f600"]]
    failed = httpx.post(f"{url}/runs/wait", json={"assistant_id": "chat", "input": {"messages": ["fail"]}})
    assert "half" in failed.json()["__error__"]["message"]
