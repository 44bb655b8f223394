#!/usr/bin/env python3
"""Check, with the official Python client, a server that serves the graphs in graphs.py."""

import argparse
import os
import sys
import threading
import time
import traceback
import uuid

import httpx
from langgraph.pregel.remote import RemoteGraph
from langgraph.types import Command
from langgraph_sdk import get_sync_client

SCENARIOS = []
TIMEOUT = 60  # seconds for one scenario
SLOW_STEPS = 24  # 6 s, in which a loaded machine can make a few calls


def scenario(fn):
    SCENARIOS.append(fn)
    return fn


def eq(got, want):
    if got != want:
        raise AssertionError(f"got {got!r}, want {want!r}")


def ok(condition, message):
    if not condition:
        raise AssertionError(message)


def refused(statuses, call, *args, **kwargs):
    try:
        call(*args, **kwargs)
    except httpx.HTTPStatusError as error:
        ok(error.response.status_code in statuses, f"HTTP {error.response.status_code}, want {statuses}")
    else:
        raise AssertionError(f"request succeeded, want HTTP {statuses}")


def until(what, condition, seconds=45):
    deadline = time.monotonic() + seconds
    while not condition():
        ok(time.monotonic() < deadline, f"timed out waiting for {what}")
        time.sleep(0.1)


def unique():
    return str(uuid.uuid4())


def thread(c, **kwargs):
    return c.threads.create(**kwargs)["thread_id"]


def log(c, t):
    return (c.threads.get_state(t)["values"] or {}).get("log", [])


def status(c, t, run_id):
    return c.runs.get(t, run_id)["status"]


def data(parts, event):
    return [p.data for p in parts if p.event == event]


def ticks(text, n):
    return [f"{text}{i}" for i in range(1, n + 1)]


def start_slow(c, t, limit, **kwargs):
    """Start `slow` and return its run id once its first step is saved."""
    run = c.runs.create(t, "slow", input={"text": "a", "count": 0, "limit": limit}, **kwargs)
    until("the first step", lambda: "a1" in log(c, t))
    return run["run_id"]


def command(c, t, method, **params):
    """Send a thread-protocol command (SDK 0.3 has no wrapper for these)."""
    reply = c.http.post(f"/threads/{t}/commands", json={"id": 7, "method": method, "params": params})
    eq((reply["type"], reply["id"]), ("success", 7))
    return reply["result"]


def events(c, t, channels, **body):
    """Read thread-protocol events until the root graph stops."""
    seen = []
    request = {"channels": [*channels, "lifecycle"], **body}
    for part in c.http.stream(f"/threads/{t}/stream/events", "POST", json=request):
        seen.append(part.data)
        params = part.data["params"]
        if part.data["method"] == "lifecycle" and not params["namespace"]:
            if params["data"]["event"] in ("completed", "failed", "interrupted"):
                return seen
    raise AssertionError("event stream closed before the run ended")


def payloads(seen, method):
    return [e["params"]["data"] for e in seen if e["method"] == method]


@scenario
def assistant_per_graph(c):
    found = c.assistants.search(graph_id="approval", metadata={"created_by": "system"})
    eq([a["graph_id"] for a in found], ["approval"])
    assistant_id = found[0]["assistant_id"]
    eq(c.assistants.get(assistant_id)["graph_id"], "approval")
    edges = {(e["source"], e["target"]) for e in c.assistants.get_graph(assistant_id)["edges"]}
    eq(edges, {("__start__", "draft"), ("draft", "ask"), ("ask", "send"), ("send", "__end__")})


@scenario
def assistant_versions(c):
    a = c.assistants.create("echo", {"configurable": {"prefix": "v1:"}})["assistant_id"]
    eq(c.assistants.update(a, config={"configurable": {"prefix": "v2:"}})["version"], 2)
    eq(c.runs.wait(None, a, input={"text": "x"})["log"], ["v2:x"])
    eq([v["version"] for v in c.assistants.get_versions(a)], [2, 1])
    c.assistants.set_latest(a, 1)
    eq(c.runs.wait(None, a, input={"text": "x"})["log"], ["v1:x"])
    c.assistants.delete(a)
    refused({404}, c.assistants.get, a)


@scenario
def thread_lifecycle(c):
    t = unique()
    made = c.threads.create(thread_id=t, metadata={"a": 1})
    eq((made["thread_id"], made["status"]), (t, "idle"))
    state = c.threads.get_state(t)
    eq((state["values"], state["next"], state["tasks"]), ({}, [], []))
    eq(c.threads.get_history(t), [])
    refused({409}, c.threads.create, thread_id=t)
    eq(c.threads.create(thread_id=t, if_exists="do_nothing")["metadata"]["a"], 1)
    merged = c.threads.update(t, metadata={"b": 2})["metadata"]
    eq((merged["a"], merged["b"]), (1, 2))
    c.threads.delete(t)
    refused({404}, c.threads.get, t)


@scenario
def thread_search(c):
    tag = {"tag": unique()}
    made = []
    for _ in range(3):
        made.append(thread(c, metadata=tag))
        time.sleep(0.02)
    eq([t["thread_id"] for t in c.threads.search(metadata=tag)], made[::-1])
    eq([t["thread_id"] for t in c.threads.search(metadata=tag, limit=1, offset=1)], [made[1]])
    eq(c.threads.count(metadata=tag), 3)
    c.runs.wait(made[0], "echo", input={"text": "x"})
    found = c.threads.search(metadata={**tag, "graph_id": "echo"})
    eq([(t["thread_id"], t["values"]["log"]) for t in found], [(made[0], ["x"])])


@scenario
def run_stateless(c):
    eq(c.runs.wait(None, "echo", input={"text": "x"}, context={"suffix": "!"})["log"], ["x!"])
    eq(c.runs.wait(None, "steps", input={"limit": 20})["count"], 20)


@scenario
def run_wait_keeps_state(c):
    t = unique()
    created = []
    c.runs.wait(t, "echo", input={"text": "a"}, if_not_exists="create")
    eq(c.runs.wait(t, "echo", input={"text": "b"}, on_run_created=created.append)["log"], ["a", "b"])
    eq([m["thread_id"] for m in created], [t])  # parsed from Content-Location
    eq(status(c, t, created[0]["run_id"]), "success")


@scenario
def run_in_background(c):
    t = thread(c)
    r = start_slow(c, t, SLOW_STEPS, metadata={"k": "v"})
    eq((status(c, t, r), c.threads.get(t)["status"]), ("running", "busy"))
    eq(c.runs.join(t, r)["log"], ticks("a", SLOW_STEPS))
    eq([(x["run_id"], x["status"], x["metadata"]["k"]) for x in c.runs.list(t)], [(r, "success", "v")])
    eq(c.threads.get(t)["status"], "idle")
    c.runs.delete(t, r)
    refused({404}, c.runs.get, t, r)


@scenario
def run_failure(c):
    t = thread(c)
    parts = list(c.runs.stream(t, "fail", input={"text": "fail"}))
    (error,) = data(parts, "error")
    ok(isinstance(error["error"], str) and "boom" in error["message"], f"error event {error}")
    eq(status(c, t, parts[0].data["run_id"]), "error")
    eq(c.threads.get(t)["status"], "error")
    (task,) = c.threads.get_state(t)["tasks"]
    ok(isinstance(task["error"], str) and "boom" in task["error"], f"task {task}")
    body = c.http.post("/runs/wait", json={"assistant_id": "fail", "input": {"text": "fail"}})
    ok("boom" in body["__error__"]["message"], f"wait body {body}")


@scenario
def stream_values_and_updates(c):
    t = thread(c)
    created = []
    modes = ["values", "updates"]
    given = {"count": 0, "limit": 2}
    parts = list(c.runs.stream(t, "steps", input=given, stream_mode=modes, on_run_created=created.append))
    eq((parts[0].event, parts[0].data["run_id"]), ("metadata", created[0]["run_id"]))
    eq([p.event for p in parts if p.event in modes], ["values", "updates", "values", "updates", "values"])
    eq([v["count"] for v in data(parts, "values")], [0, 1, 2])
    eq(data(parts, "updates"), [{"step": {"count": 1}}, {"step": {"count": 2}}])


@scenario
def stream_messages_tuple(c):
    question = {"messages": [{"type": "human", "content": "hi there"}]}
    parts = list(c.runs.stream(thread(c), "chat", input=question, stream_mode=["messages-tuple", "values"]))
    tokens = data(parts, "messages")
    eq([m["content"] for m, _ in tokens if m["content"]], ["you ", "said ", "hi ", "there"])
    eq({meta["langgraph_node"] for _, meta in tokens}, {"model"})
    ok({m["type"] for m, _ in tokens} <= {"ai", "AIMessageChunk"}, "wrong chunk type")
    human, ai = data(parts, "values")[-1]["messages"]
    eq((human["type"], ai["type"], ai["content"]), ("human", "ai", "you said hi there"))
    ok(human["id"] and ai["id"], "messages need ids")
    eq({m["id"] for m, _ in tokens}, {ai["id"]})


@scenario
def stream_custom_is_live(c):
    stream = c.runs.stream(None, "slow", input={"text": "a", "limit": 16}, stream_mode="custom")
    seen = [(p.data, time.monotonic()) for p in stream if p.event == "custom"]
    eq([d for d, _ in seen], [{"tick": i} for i in range(1, 17)])
    ok(seen[-1][1] - seen[0][1] > 0.4, "events were buffered until the run ended")


@scenario
def stream_subgraph_namespaces(c):
    t = thread(c)
    parts = list(c.runs.stream(t, "nested", input={"text": "x"}, stream_mode="updates", stream_subgraphs=True))
    (task,) = c.threads.get_state(t)["tasks"]
    eq(data(parts, f"updates|child:{task['id']}")[:1], [{"inner": {"log": ["inner"]}}])
    plain = c.runs.stream(thread(c), "nested", input={"text": "x"}, stream_mode="updates")
    eq([p.event for p in plain if "|" in p.event], [])


@scenario
def stream_resume_by_last_event_id(c):
    t = thread(c)
    before = []
    stream = c.runs.stream(
        t,
        "slow",
        input={"text": "a", "limit": 8},
        stream_mode="custom",
        stream_resumable=True,
        on_disconnect="continue",
    )
    for part in stream:
        before.append(part)
        if part.data == {"tick": 2}:
            break
    stream.close()
    until("events to be missed", lambda: "a4" in log(c, t))
    after = list(c.runs.join_stream(t, before[0].data["run_id"], last_event_id=before[-1].id))
    eq([d["tick"] for d in data(before + after, "custom")], list(range(1, 9)))


@scenario
def stream_disconnect_cancels(c):
    t = thread(c)
    stream = c.runs.stream(t, "slow", input={"text": "a", "limit": 20}, stream_mode="custom", on_disconnect="cancel")
    r = next(stream).data["run_id"]
    next(p for p in stream if p.event == "custom")
    stream.close()
    until("the run to be cancelled", lambda: status(c, t, r) == "interrupted")


@scenario
def state_and_history(c):
    t = thread(c)
    c.runs.wait(t, "steps", input={"count": 0, "limit": 3})
    history = c.threads.get_history(t)
    eq([s["metadata"]["step"] for s in history], [3, 2, 1, 0, -1])
    eq([s["next"] for s in history], [[], ["step"], ["step"], ["step"], ["__start__"]])
    ids = [s["checkpoint"]["checkpoint_id"] for s in history]
    eq([(s["parent_checkpoint"] or {}).get("checkpoint_id") for s in history], ids[1:] + [None])
    head = c.threads.get_state(t)["checkpoint"]
    eq((head["thread_id"], head["checkpoint_ns"], head["checkpoint_id"]), (t, "", ids[0]))
    eq(c.threads.get_state(t, checkpoint_id=ids[1])["values"]["count"], 2)
    eq([s["checkpoint"]["checkpoint_id"] for s in c.threads.get_history(t, limit=2, before=ids[0])], ids[1:3])


@scenario
def state_update(c):
    t = thread(c)
    c.runs.wait(t, "approval", input={"text": "x"})
    written = c.threads.update_state(t, {"log": ["edit"]}, as_node="ask")["checkpoint"]
    state = c.threads.get_state(t)
    eq(state["checkpoint"]["checkpoint_id"], written["checkpoint_id"])
    eq((state["next"], state["metadata"]["source"]), (["send"], "update"))
    eq(c.runs.wait(t, "approval")["log"], ["draft", "edit", "send"])


@scenario
def interrupt_and_resume(c):
    t = thread(c)
    parts = list(c.runs.stream(t, "approval", input={"text": "x"}, stream_mode=["values", "updates"]))
    (task,) = c.threads.get_state(t)["tasks"]
    eq((task["name"], [i["value"] for i in task["interrupts"]]), ("ask", [{"question": "ask"}]))
    ok(task["interrupts"][0]["id"], "interrupt needs an id")
    eq(data(parts, "updates")[-1]["__interrupt__"], task["interrupts"])
    eq(data(parts, "values")[-1]["__interrupt__"], task["interrupts"])
    info = c.threads.get(t)
    eq((info["status"], info["interrupts"]), ("interrupted", {task["id"]: task["interrupts"]}))
    eq(status(c, t, parts[0].data["run_id"]), "success")
    eq(c.runs.wait(t, "approval", command={"resume": "yes"})["log"], ["draft", "ask:yes", "send"])
    eq(c.threads.get(t)["status"], "idle")


@scenario
def interrupt_before_node(c):
    t = thread(c)
    c.runs.wait(t, "fail", input={"text": "fine"}, interrupt_before=["boom"])
    eq((c.threads.get_state(t)["next"], c.threads.get(t)["status"]), (["boom"], "interrupted"))
    eq(c.runs.wait(t, "fail")["log"], ["before", "boom"])


@scenario
def cancel_keeps_progress(c):
    t = thread(c)
    r = start_slow(c, t, SLOW_STEPS)
    c.runs.cancel(t, r, wait=True)
    eq(status(c, t, r), "interrupted")
    ok(0 < len(log(c, t)) < SLOW_STEPS, "want some steps saved, but not all")
    eq(c.runs.wait(t, "slow")["log"], ticks("a", SLOW_STEPS))


@scenario
def multitask_reject(c):
    t = thread(c)
    r = start_slow(c, t, SLOW_STEPS)
    refused({409, 422}, c.runs.create, t, "slow", input={"text": "b"}, multitask_strategy="reject")
    eq(c.runs.join(t, r)["log"], ticks("a", SLOW_STEPS))
    eq(len(c.runs.list(t)), 1)


@scenario
def multitask_enqueue(c):
    t = thread(c)
    start_slow(c, t, SLOW_STEPS)
    second = c.runs.create(t, "slow", input={"text": "b", "count": 0, "limit": 2}, multitask_strategy="enqueue")
    eq(status(c, t, second["run_id"]), "pending")
    eq(c.runs.join(t, second["run_id"])["log"], ticks("a", SLOW_STEPS) + ticks("b", 2))


@scenario
def multitask_interrupt(c):
    t = thread(c)
    r = start_slow(c, t, 20)
    got = c.runs.wait(t, "slow", input={"text": "b", "count": 0, "limit": 1}, multitask_strategy="interrupt")["log"]
    ok(1 < len(got) < 21, f"want part of the first run, got {got}")
    eq(got, ticks("a", len(got) - 1) + ["b1"])
    eq(status(c, t, r), "interrupted")


@scenario
def store_items(c):
    root = unique()
    c.store.put_item([root, "a"], "k1", {"kind": "old", "gone": True})
    c.store.put_item([root, "a"], "k1", {"kind": "x"})
    c.store.put_item([root, "b"], "k2", {"kind": "y"})
    item = c.store.get_item([root, "a"], "k1")
    eq((item["namespace"], item["key"], item["value"]), ([root, "a"], "k1", {"kind": "x"}))
    eq([i["key"] for i in c.store.search_items([root], filter={"kind": "y"})["items"]], ["k2"])
    eq(sorted(c.store.list_namespaces(prefix=[root])["namespaces"]), [[root, "a"], [root, "b"]])
    c.store.delete_item([root, "a"], "k1")
    eq([i["key"] for i in c.store.search_items([root])["items"]], ["k2"])


@scenario
def error_statuses(c):
    t = thread(c)
    refused({404}, c.threads.get_state, unique())
    refused({404}, c.runs.get, t, unique())
    refused({404}, lambda: list(c.runs.stream(t, unique(), input={})))
    refused({400, 422}, c.http.post, f"/threads/{t}/runs", json={"input": {}})
    refused({400, 422}, c.runs.create, t, "echo", input={}, multitask_strategy="nonsense")


@scenario
def remote_graph(c):
    graph = RemoteGraph("approval", sync_client=c)
    config = {"configurable": {"thread_id": unique()}}
    eq(list(graph.stream({"text": "x"}, config))[0], {"draft": {"log": ["draft"]}})
    eq(graph.invoke(Command(resume="yes"), config)["log"], ["draft", "ask:yes", "send"])
    history = list(graph.get_state_history(config))
    eq([s.next for s in history], [(), ("send",), ("ask",), ("draft",), ("__start__",)])
    ok(graph.update_state(config, {"text": "y"})["configurable"]["checkpoint_id"], "no checkpoint id")
    ok("ask" in graph.get_graph().nodes, "node missing from the drawing")


@scenario
def thread_protocol_chat(c):
    t = unique()  # never created: run.start must do it, and the late subscriber needs a replay
    started = command(c, t, "run.start", assistant_id="chat", input={"messages": [{"type": "human", "content": "hi"}]})
    seen = events(c, t, ["values", "messages"], namespaces=[[]], depth=1)
    eq([e["seq"] for e in seen], sorted({e["seq"] for e in seen}))
    eq(len({e["event_id"] for e in seen}), len(seen))
    eq({e["method"] for e in seen}, {"values", "messages", "lifecycle"})
    messages = payloads(seen, "messages")
    eq((messages[0]["event"], messages[-1]["event"]), ("message-start", "message-finish"))
    eq("".join(m["delta"]["text"] for m in messages if m["event"] == "content-block-delta"), "you said hi")
    eq(payloads(seen, "values")[-1]["messages"][-1]["id"], messages[0]["id"])
    eq(payloads(seen, "lifecycle")[-1]["event"], "completed")
    eq(status(c, t, started["run_id"]), "success")


# The client_* scenarios follow the clients' code and types where the JS dev server departs from them.


@scenario
def client_reconnect_location(c):
    t = thread(c)
    responses = []
    body = {"assistant_id": "echo", "input": {"text": "x"}, "stream_resumable": True}
    parts = list(c.http.stream(f"/threads/{t}/runs/stream", "POST", json=body, on_response=responses.append))
    location = responses[0].headers.get("location")
    ok(location, "no Location header, so the Python client cannot reconnect by itself")
    again = c.http.stream(location, "GET", headers={"Last-Event-ID": parts[0].id})
    eq(data(again, "values"), data(parts, "values"))


@scenario
def client_state_shapes(c):
    t = thread(c)
    c.runs.wait(t, "approval", input={"text": "x"})
    state = c.threads.get_state(t)
    eq(state.get("interrupts"), state["tasks"][0]["interrupts"])
    older = c.threads.get_history(t, before=state["checkpoint"])
    eq([s["metadata"]["step"] for s in older], [0, -1])
    eq(c.threads.get_state(t, checkpoint=older[0]["checkpoint"])["next"], ["draft"])
    snapshot = RemoteGraph("approval", sync_client=c).get_state({"configurable": {"thread_id": t}})
    eq((snapshot.next, [i.value for i in snapshot.interrupts]), (("ask",), [{"question": "ask"}]))


@scenario
def client_run_on_missing_thread(c):
    t = unique()
    refused({404}, c.runs.create, t, "echo", input={"text": "x"})
    eq(c.runs.create(t, "echo", input={"text": "x"}, if_not_exists="create")["thread_id"], t)


def attempt(fn, args):
    """Run one scenario. Return None if it passed, else a one-line reason."""
    outcome = [f"no result after {TIMEOUT}s"]

    def body():
        try:
            # An explicit api_key, even None, keeps the SDK from sending one from the environment.
            with get_sync_client(url=args.url, api_key=args.api_key, timeout=30) as client:
                fn(client)
            outcome[0] = None
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            line = [f.lineno for f in frames if f.name == fn.__name__][-1:] or ["?"]
            outcome[0] = " ".join(f"line {line[0]}: {type(error).__name__}: {error}".split())[:300]

    # A stream that sends only heartbeats never trips a read timeout.
    worker = threading.Thread(target=body, daemon=True)
    worker.start()
    worker.join(TIMEOUT)
    return outcome[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    parser.add_argument("--api-key")
    parser.add_argument("--only", default="", help="run scenarios whose name contains this")
    args = parser.parse_args()
    os.environ["LANGSMITH_TRACING_V2"] = "false"
    chosen = [fn for fn in SCENARIOS if args.only in fn.__name__]
    if not chosen:
        parser.error("no scenario matches --only")
    failed = 0
    for fn in chosen:
        reason = attempt(fn, args)
        failed += reason is not None
        print(f"FAIL {fn.__name__}: {reason}" if reason else f"PASS {fn.__name__}", flush=True)
    print(f"{len(chosen) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
