import asyncio
import dataclasses
import json
import threading
from collections import Counter
from datetime import date
from typing import Annotated

import pytest
from pydantic import Field

import stepmesh
from specs import chain
from stepmesh import Command, Send, StepmeshError, ToolResult, Worker, _plans
from stepmesh.v1 import coordinator_pb2
from stepmesh.v1 import graph_pb2 as pb


@pytest.fixture
def worker():
    return Worker()


def test_updates_goto_and_sends(worker, client, settings):
    @worker.node
    def plan(state):
        return Command(update={"log": ["plan"]}, goto=["note", *(Send("square", n) for n in state["input"])])

    @worker.node
    async def square(n):
        return {"log": [n * n]}

    @worker.node(name="note")
    def quiet(state):
        return {"output": [stepmesh.info().context, 3.0, 2**70, "日本語"]}

    client.register_graph(chain("g", "plan", "square", "note", linked=False))
    with worker.serving(settings):
        output = client.invoke("g", {"input": [2, 3]}, context={"user": 1}).output
    assert output["log"] == ["plan", 4, 9]
    assert repr(output["output"]) == repr([{"user": 1}, 3.0, 2**70, "日本語"])


def test_a_copys_pending_task_has_a_key_of_its_own_unless_it_is_restored(worker, client, settings):
    @worker.node
    def pay(state):
        stepmesh.interrupt("Pay?")
        return {"output": stepmesh.info().task_id}

    client.register_graph(chain("g", "pay"))
    with worker.serving(settings):
        (question,) = client.invoke("g", {}, thread="t").run.interrupts
        client.copy_thread("t", "copy")
        client.import_thread(client.export_thread("t"), "imported")
        client.import_thread(client.export_thread("t", secrets=True), "restored", restore=True)
        keys = {
            thread: client.invoke(thread=thread, answers={question.id: True}).output["output"]
            for thread in ("t", "copy", "imported", "restored")
        }
    assert keys["t"] == keys["restored"] == question.task_id
    assert len(set(keys.values())) == 3


def test_a_node_knows_its_runs_user(worker, client, settings):
    worker.node(name="who")(lambda state: {"output": stepmesh.info().user and vars(stepmesh.info().user)})
    client.register_graph(chain("g", "who"))
    user = {"identity": "ada", "permissions": ["read"], "details": b'{"plan": "free"}'}
    request = coordinator_pb2.InvokeRequest(run={"graph": "g", "input": b"{}", "user": user})
    with worker.serving(settings):
        output = json.loads(_plans.run(client._connection.call("Invoke", request)).output)
        assert output["output"] == user | {"details": {"plan": "free"}}
        assert client.invoke("g", {}).output["output"] is None


def test_interrupts_are_answered_in_order_and_cannot_be_swallowed(worker, client, settings):
    @worker.node
    async def ask(state):
        first = stepmesh.interrupt("first")
        try:
            return {"output": [first, stepmesh.interrupt("second")]}
        except BaseException:
            return {"output": "swallowed"}

    client.register_graph(chain("g", "ask"))
    with worker.serving(settings):
        assert client.invoke("g", {}, thread="t").run.interrupts[0].value == "first"
        (second,) = client.invoke(thread="t", resume=None).run.interrupts
        assert client.invoke(thread="t", answers={second.id: "b"}).output["output"] == [None, "b"]
        assert client.invoke("g", {}, thread="early", interrupt_before=["ask"]).paused
        assert client.invoke(thread="early", resume="spare").run.interrupts[0].value == "second"


def test_events_and_tokens_arrive_in_order_past_the_window(worker, client, settings):
    @worker.node
    def talk(state):
        for n in range(2500):
            stepmesh.emit(n)
        stepmesh.emit_token("hi", id="m1")

    client.register_graph(chain("g", "talk"))
    with worker.serving(settings):
        data = [event.data for event in client.stream("g", {}, modes=["custom", "messages"]) if event.kind == "data"]
    assert data[:-1] == list(range(2500))
    assert data[-1][0] == {"role": "assistant", "content": "hi", "id": "m1"}


def test_calls_run_once_through_a_sleep_and_a_question(worker, client, settings):
    runs = Counter()

    @worker.task(retry_on=ConnectionError)
    def double(n):
        runs[n] += 1
        if stepmesh.info().attempt == 1 and n == 1:
            raise ConnectionError
        return 2 * n

    @worker.node
    def inner(state):
        return {"output": stepmesh.interrupt(state["input"])}

    @worker.tool
    def shout(text: str):
        return text.upper()

    @worker.node
    async def flow(state):
        runs["flow"] += 1
        first = await stepmesh.arecord("first", runs["flow"])
        retry = stepmesh.Retry(initial_interval=0.001)
        doubled = await asyncio.gather(*(stepmesh.call_task("double", n, retry=retry) for n in (1, 2, 2)))
        await stepmesh.asleep(0.3)
        answer = await stepmesh.call_graph("inner", {"input": "why?"})
        loud = await stepmesh.call_tool("shout", {"text": answer["output"]})
        return {"output": [first, doubled, loud.content]}

    client.register_graph(chain("g", "flow"))
    client.register_graph(chain("inner", "inner"))
    with worker.serving(dataclasses.replace(settings, slots=1)):
        assert client.invoke("g", {}, thread="t").run.interrupts[0].value == "why?"
        assert client.invoke(thread="t", resume="so").output["output"] == [1, [2, 4, 4], "SO"]
    assert (runs[1], runs[2]) == (2, 2)


def test_the_store_is_shared_with_clients(worker, client, settings):
    @worker.node
    async def remember(state):
        store = stepmesh.get_async_store()
        await store.put(["users", "b"], "k", {"n": (await store.get(["users", "a"], "k7")).value["n"]}, ttl=600)
        stepmesh.get_store().delete(["users", "a"], "k0")
        return {"output": len([item async for item in store.search(["users"], filter={"n": {"$lt": 110}})])}

    for n in range(120):
        client.store.put(["users", "a"], f"k{n}", {"n": n})
    client.register_graph(chain("g", "remember"))
    with worker.serving(settings):
        assert client.invoke("g", {}).output["output"] == 110
    assert client.store.get(["users", "b"], "k").expires_at
    assert client.store.get(["users", "a"], "k0") is None
    assert list(client.store.paths()) == [("users", "a"), ("users", "b")]


@pytest.mark.parametrize(
    ("outcome", "attempts", "code", "text"),
    [
        (ValueError("bad \udc80"), 3, "node_failed", "after 3 attempts: bad"),
        (stepmesh.PermanentError("no"), 1, "node_failed", "no"),
        (SystemExit(2), 1, "node_failed", "2"),
        ({"output": [object()]}, 1, "node_failed", "write to 'output' cannot be encoded: a value of type object"),
        ({"output": float("nan")}, 1, "node_failed", "write to 'output' cannot be encoded"),
        (7, 1, "node_failed", "not int"),
        ("huge", 1, "limit_exceeded", "over the limit"),
    ],
)
def test_failures(worker, client, settings, outcome, attempts, code, text):
    tries = []

    @worker.node
    async def fail(state):
        tries.append(1)
        if isinstance(outcome, BaseException):
            raise outcome
        return {"output": "x" * (33 << 20)} if outcome == "huge" else outcome

    client.register_graph(chain("g", "fail", retry=[pb.RetryPolicy(max_attempts=3)]))
    with worker.serving(settings), pytest.raises(StepmeshError, match=text) as caught:
        client.invoke("g", {})
    assert (caught.value.code, caught.value.node, len(tries)) == (code, "fail", attempts)


def test_tools(worker, client, settings):
    @worker.tool(concurrency=2)
    async def plan(day: date, schema: Annotated[int, Field(gt=0, description="How many")] = 1):
        """Plans a day."""
        return {"weekday": day.weekday(), "count": schema}

    @worker.tool(timeout=0.05, unsafe_to_repeat=True)
    async def stuck():
        await asyncio.Event().wait()

    @worker.tool
    def rich():
        return ToolResult("seen", artifact={"rows": 2})

    with worker.serving(settings):
        (spec,) = client.tools("plan")
        assert (spec.description, spec.input_schema["required"]) == ("Plans a day.", ["day"])
        assert spec.input_schema["properties"]["schema"]["description"] == "How many"
        assert client.call_tool("plan", {"day": "2024-01-02"}) == ToolResult('{"weekday":1,"count":1}')
        mistake = client.call_tool("plan", {"schema": 0, "extra": 1})
        assert mistake.is_error and all(f"{field}:" in mistake.content for field in ("day", "schema", "extra"))
        assert client.call_tool("rich") == ToolResult("seen", {"rows": 2})
        with pytest.raises(StepmeshError) as caught:
            client.call_tool("stuck")
        assert caught.value.code == "outcome_unknown"


def test_a_cancelled_run_stops_its_async_node(worker, client, settings):
    began = threading.Event()
    stopped = threading.Event()

    @worker.node
    async def wait(state):
        try:
            began.set()
            await asyncio.Event().wait()
        finally:
            stopped.set()

    client.register_graph(chain("g", "wait"))
    with worker.serving(settings):
        run = client.start("g", {})
        assert began.wait(60)
        assert client.cancel(run.thread, run.id).status == "cancelled"
        assert stopped.wait(60)


def test_a_growing_value_comes_as_deltas(worker, client, settings, monkeypatch):
    patched = []
    patch = stepmesh._stream._patched
    monkeypatch.setattr(stepmesh._stream, "_patched", lambda *args: patched.append(1) or patch(*args))
    lines = [f"{n}é" * 100 for n in range(30)]

    @worker.node
    def grow(state):
        log = state.get("log", [])
        assert log == lines[: len(log)]
        return Command(update={"log": [lines[len(log)]]}, goto="grow") if len(log) < len(lines) else None

    client.register_graph(chain("g", "grow"))
    with worker.serving(settings):
        assert client.invoke("g", {}).output["log"] == lines
    assert len(patched) > 20


def test_a_bad_offer_is_refused_with_its_reason(worker, settings):
    worker.tool(name="has space")(lambda: "")
    with pytest.raises(StepmeshError, match="has space"), worker.serving(settings):
        pass
