"""A project with no server settings. Each function returns what a client sees."""

import time
from datetime import datetime

HELLO = {"messages": [{"type": "human", "content": "hi"}]}


def thread(c, **options):
    return c.threads.create(**options)["thread_id"]


def eventually(read, seconds=20):
    deadline = time.monotonic() + seconds
    while not (value := read()) and time.monotonic() < deadline:
        time.sleep(0.3)
    return value


def check_context_has_its_defaults(connect):
    c = connect()
    contexts = [None, {"tone": "warm"}, {"tone": "warm", "tab": "inbox"}]
    return [c.runs.wait(None, "tone", input={}, context=context)["out"] for context in contexts]


def check_configurable_reaches_the_context(connect):
    c = connect()
    saved = c.assistants.create("visitor", context={"user": "guest"})["assistant_id"]
    config = {"configurable": {"user": "u1"}}
    return [c.runs.wait(None, assistant, input={}, config=config)["out"] for assistant in (saved, "visitor")]


def check_ids_and_metadata_reach_the_node(connect):
    c = connect()
    saved = c.assistants.create("ids", metadata={"plan": "pro"})["assistant_id"]
    return [c.runs.wait(t, saved, input={})["out"] for t in (thread(c, metadata={"owner": "u1"}), None)]


def check_a_factory_sees_each_runs_config(connect):
    c = connect()
    saved = c.assistants.create("by_key", config={"configurable": {"account": "saved"}})["assistant_id"]
    given = {"configurable": {"account": "given"}}
    calls = [("by_key", None), (saved, None), (saved, given), ("by_key", None)]
    return [c.runs.wait(None, assistant, input={}, config=config)["out"] for assistant, config in calls]


def check_a_factory_may_change_the_shape(connect):
    c = connect()
    reviewed = c.assistants.create("by_shape", config={"configurable": {"review": True}})["assistant_id"]
    t = thread(c)
    c.runs.wait(t, reviewed, input={"log": []})
    between = c.runs.wait(None, "by_shape", input={"log": []})["log"]
    nodes = sorted(node["id"] for node in c.assistants.get_graph(reviewed)["nodes"])
    return [between, nodes, c.threads.get_state(t)["next"], c.runs.wait(t, reviewed, command={"resume": "ok"})["log"]]


def check_an_exceptions_text_stays_on_the_server(connect):
    def seen(kind):
        (error,) = [p.data for p in connect().runs.stream(None, "leaky", input={"out": kind}) if p.event == "error"]
        return [error["error"], "swordfish" in error["message"]]

    return [seen("connection"), seen("value")]


def check_streams_keep_to_the_output_schema(connect):
    parts = connect().runs.stream(None, "private", input={}, stream_mode=["values", "updates"])
    return [[p.event, p.data] for p in parts if p.event in ("values", "updates") and p.data]


def check_a_model_is_shown_as_it_serialises_itself(connect):
    return connect().runs.wait(None, "priced", input={"log": []})


def check_a_time_keeps_its_zone(connect):
    return connect().runs.wait(None, "calendar", input={"log": []})["log"]


def check_the_store_outlives_a_node(connect):
    c = connect()
    c.runs.wait(None, "reflect", input={})
    return [item["value"] for item in eventually(lambda: c.store.search_items(["reflections"])["items"], 8)]


def check_get_client_works_in_a_node(connect):
    return connect().runs.wait(None, "caller", input={})["out"]


def check_subgraphs_are_listed(connect):
    c = connect()
    return sorted(c.assistants.get_subgraphs(c.assistants.search(graph_id="outer")[0]["assistant_id"], recurse=True))


def check_a_graphs_description_is_shown(connect):
    return connect().assistants.search(graph_id="talker")[0]["description"]


def check_the_events_mode(connect):
    modes = ["events", "values", "updates", "messages-tuple"]
    parts = list(connect().runs.stream(None, "talker", input=HELLO, stream_mode=modes))
    events = [p.data for p in parts if p.event == "events"]
    return {
        "tokens": "".join(p.data[0]["content"] for p in parts if p.event == "messages"),
        "calls": [e["event"] for e in events if e["event"].startswith(("on_tool", "on_chat_model"))],
        "node": [e["event"] for e in events if e["name"] == "reply"],
        "ends": [[e["event"], e["parent_ids"]] for e in (events[0], events[-1])],
    }


def check_messages_in_langchains_own_json(connect):
    kind = ["langchain_core", "messages", "HumanMessage"]
    message = {"lc": 1, "type": "constructor", "id": kind, "kwargs": {"content": "hello"}}
    return [
        [m["type"], m["content"]]
        for m in connect().runs.wait(None, "talker", input={"messages": [message]})["messages"]
    ]


def check_a_delayed_run(connect):
    c = connect()
    t = thread(c)
    run = c.runs.create(t, "letters", input={"log": []}, after_seconds=4)["run_id"]
    time.sleep(1)
    return [c.runs.get(t, run)["status"], c.runs.join(t, run)["log"]]


def check_crons_are_kept(connect):
    c = connect()
    cron = c.crons.create("letters", schedule="30 9 1 1 *", input={"log": []}, metadata={"kind": "yearly"})
    due = datetime.fromisoformat(cron["next_run_date"])
    seen = [
        [due.month, due.day, due.hour, due.minute],
        [found["schedule"] for found in c.crons.search()],
        c.crons.count(),
    ]
    seen.append(c.crons.update(cron["cron_id"], enabled=False)["enabled"])
    c.crons.delete(cron["cron_id"])
    return [*seen, c.crons.count()]


def check_a_graph_is_an_mcp_tool(connect):
    def call(method, **params):
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        accept = "application/json, text/event-stream"
        return connect.http(accept=accept).post("/mcp", json=body).raise_for_status().text

    return [
        "Says good morning" in call("tools/list"),
        "good morning" in call("tools/call", name="talker", arguments=HELLO),
    ]
