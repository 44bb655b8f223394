"""Which settings a continuation has. parity/given has the rule of the HTTP API."""

import operator
from dataclasses import dataclass
from typing import Annotated, TypedDict

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt
from langgraph_sdk import get_sync_client

from meshes import free_address, listens
from stepmesh import Settings, StepmeshError
from stepmesh.langgraph import deploy

SECRET = "swordfish"
GIVEN = {"context": {"currency": "EUR", "key": SECRET}, "config": {"configurable": {"shop": "tea", "token": SECRET}}}


@dataclass
class Context:
    currency: str = "USD"
    key: str = ""


class State(TypedDict):
    log: Annotated[list, operator.add]


def note(state, config, runtime):
    currency = runtime.context and runtime.context.currency
    return {"log": [f"{currency} at {config['configurable'].get('shop')}"]}


def ask(state):
    interrupt("pay?")


def build(checkpointer=None):
    nodes = [("first", note), ask, ("second", note), ("third", note), ("last", note)]
    builder = StateGraph(State, context_schema=Context).add_sequence(nodes)
    return builder.add_edge(START, "first").compile(checkpointer)


@pytest.fixture
def app(settings):
    with deploy(build(InMemorySaver()), "pay", settings=settings) as app:
        yield app


def pause(client, **more):
    paused = client.invoke("pay", {"log": []}, thread="t", **GIVEN, **more)
    assert paused.paused
    return paused.run


@pytest.mark.parametrize(
    ("options", "afterwards"),
    [
        ({}, "EUR at tea"),
        ({"context": {"currency": "NOK"}}, "NOK at tea"),
        ({"config": {"configurable": {"shop": "jam"}}}, "EUR at jam"),
        ({"own_settings": True}, "USD at None"),
    ],
)
def test_a_resume_has_the_settings_that_it_leaves_out(app, client, options, afterwards):
    pause(client)
    assert client.invoke(thread="t", resume=True, **options).output["log"] == ["EUR at tea", *[afterwards] * 3]


def test_answers_updates_and_forks_keep_the_settings(app, client):
    (question,) = pause(client).interrupts
    done = ["EUR at tea"] * 4
    assert client.invoke(thread="t", answers={question.id: True}).output["log"] == done
    before_third = next(state.checkpoint for state in client.history("t") if state.next == ["third"])

    client.invoke("pay", {"log": []}, thread="t")
    assert client.state("t").values["log"] == [*done, "USD at None"]

    assert client.invoke(thread="t", checkpoint=before_third).output["log"] == done
    client.update_state("t", {"log": []}, as_node="second", checkpoint=before_third)
    assert client.invoke(thread="t").output["log"] == done


def test_breakpoints_are_kept(app, client):
    pause(client, interrupt_before=["third"], interrupt_after=["third"])
    copy = client.copy_thread("t").id
    assert client.invoke(thread="t", resume=True).paused and client.state("t").next == ["third"]
    assert client.invoke(thread="t").paused and client.state("t").next == ["last"]
    assert not client.invoke(thread=copy, resume=True, own_settings=True).paused


def test_the_recursion_limit_is_kept(app, client):
    pause(client, recursion_limit=2)
    copy = client.copy_thread("t").id
    with pytest.raises(StepmeshError) as raised:
        client.invoke(thread="t", resume=True)
    assert raised.value.code == "recursion_limit"
    assert len(client.invoke(thread=copy, resume=True, own_settings=True).output["log"]) == 4


def test_no_read_shows_the_settings(app, client, mesh):
    run = pause(client)
    reads = [client.thread("t"), client.state("t"), *client.history("t"), *client.runs("t"), client.explain("t")]
    reads += [*client.watch("t", run.id), *(part.SerializeToString() for part in client.export_thread("t"))]
    assert SECRET not in repr(reads) + mesh.log.read_text()


def test_an_imported_thread_is_refused_without_its_settings(app, client):
    pause(client)
    client.import_thread(client.export_thread("t"), "imported")
    with pytest.raises(StepmeshError, match="lacks the config and context"):
        client.invoke(thread="imported", resume=True)
    assert client.invoke(thread="imported", resume=True, **GIVEN).output["log"] == ["EUR at tea"] * 4


def test_each_call_through_deploy_has_only_its_own_settings(app):
    def play(graph):
        thread = {"thread_id": "t"}
        config = {"configurable": thread | {"shop": "tea"}, "recursion_limit": 2}
        graph.invoke({"log": []}, config, context=Context("EUR"), interrupt_before=["last"])
        return graph.invoke(Command(resume=True), {"configurable": thread})["log"]

    assert play(app) == play(build(InMemorySaver())) == ["EUR at tea", *["None at None"] * 3]


def test_a_state_that_is_sent_along_with_an_answer_is_dropped(processes):
    address = free_address()
    mesh = processes.dev("--http", address)
    processes.ready(mesh, lambda: listens(address))
    own = Settings(address=mesh.address, namespace="default")
    with deploy(build(), "pay", settings=own), get_sync_client(url=f"http://{address}", api_key=None) as http:
        thread = http.threads.create()["thread_id"]
        paused = http.runs.wait(thread, "pay", input={"log": []})
        ended = http.runs.wait(thread, "pay", input={"log": paused["log"]}, command={"resume": True})
    assert ended == {"log": ["USD at None"] * 4}
