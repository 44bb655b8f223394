"""The `events` mode, `astream_events` and LangSmith's traces, beside LangGraph's own, with nodes on two workers."""

import asyncio
import json
import os
import re
import signal
import sys
import uuid
from collections import Counter

import httpx
import pytest
from langchain_core.runnables import RunnableLambda
from langchain_core.tracers import LangChainTracer
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from langgraph.types import Command
from langgraph_sdk import get_sync_client
from langsmith import Client
from packaging.version import Version

from meshes import ROOT, TESTS, Processes, free_address, listens, until
from releases import INSTALLED
from stepmesh import Settings
from stepmesh.langgraph import deploy
from trees import GRAPHS, LangSmith

EMPTY = {"log": []}
MASKED = {"error": "ConnectionError", "message": "An internal error occurred"}
# These say which run it was, and the HTTP API adds some.
IDS = ("run_id", "thread_id", "assistant_id", "graph_id", "created_by", "run_attempt", "revision_id")


@pytest.fixture(scope="module")
def langsmith():
    sink = LangSmith()
    yield sink
    sink.close()


def start_mesh(processes, *flags, address=None, http=None):
    http = http or free_address()
    mesh = processes.server("dev", address or free_address(), "--http", http, "--no-sync", *flags)
    mesh.http = http
    mesh.url = f"http://{http}"
    return processes.ready(mesh, lambda: listens(http))


@pytest.fixture(scope="module")
def served(tmp_path_factory, langsmith):
    processes = Processes(tmp_path_factory.mktemp("events"))
    mesh = start_mesh(processes)
    processes.workers(2, "trees:GRAPHS", mesh, **langsmith.env)
    yield mesh
    processes.close()


@pytest.fixture
def http(served):
    with get_sync_client(url=served.url, api_key=None) as client:
        yield client


@pytest.fixture(params=["remote", "local"])
def deployed(request, served):
    """Deploys a graph whose nodes run in other processes, or in this one."""
    local = request.param == "local"
    opened = []
    settings = Settings(address=served.address, namespace=uuid.uuid4().hex if local else "default")

    def open_graph(name):
        opened.append(deploy(GRAPHS[name], name, settings=settings, serve=local))
        return opened[-1]

    yield open_graph
    for graph in opened:
        graph.close()


def thread():
    return {"configurable": {"thread_id": uuid.uuid4().hex}}


def events_of(runnable, input, config=None, **options):
    async def collect():
        events = []
        try:
            async for event in runnable.astream_events(input, config or thread(), **options):
                events.append(event)
        except ConnectionError:
            pass
        return events

    return asyncio.run(collect())


def comparable(metadata):
    """Leaves out ids, also those in a namespace."""
    kept = {key: value for key, value in metadata.items() if key not in IDS and not key.startswith("LANGSMITH_")}
    for key in kept.keys() & {"checkpoint_ns", "langgraph_checkpoint_ns"}:
        kept[key] = [segment.partition(":")[0] for segment in kept[key].split("|")]
    return kept


def plain(value):
    """Gives an object and its form in the HTTP API the same text."""
    if isinstance(value, BaseException):
        return type(value).__name__
    if isinstance(value, dict) and value.keys() == {"error", "message"}:
        return value["error"]
    if hasattr(value, "content") or (isinstance(value, dict) and "content" in value):
        return dict(value)["content"]
    if hasattr(value, "node"):
        return {"node": value.node, "args": value.arg}
    if isinstance(value, Command) or (isinstance(value, dict) and "goto" in value):
        return "a command"
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items() if key != "__interrupt__"}
    return [plain(item) for item in value] if isinstance(value, list | tuple) else value


def outline(events):
    """What the events say, whatever their ids, and whichever of two parallel nodes came first."""
    names = {event["run_id"]: event["name"] for event in events if event["event"].endswith("_start")}
    rows = []
    for event in events:
        path = [names.get(id) for id in event["parent_ids"]]
        metadata = comparable(event["metadata"])
        # Natively, early releases of 1.2 let a subgraph's metadata leak to its node's router.
        if event["name"] == "leave" and INSTALLED < Version("1.3"):
            metadata.pop("checkpoint_ns", None)
        about = [event["event"], path, event["name"], sorted(event["tags"]), metadata]
        rows.append(json.dumps([*about, plain(event["data"])], sort_keys=True))
    return sorted(rows)


def assert_nested(events):
    """Each run starts once and ends once, inside its parent."""
    running = set()
    seen = set()
    for event in events:
        id = event["run_id"]
        assert running >= set(event["parent_ids"]), event
        if event["event"].endswith("_start"):
            assert id not in seen, event
            running.add(id)
            seen.add(id)
        assert id in running, event
        if event["event"].endswith(("_end", "_error")):
            running.remove(id)
    assert not running


def over_http(http, name, thread_id=None, **options):
    parts = http.runs.stream(thread_id, name, stream_mode=["events"], **({"input": EMPTY} | options))
    return [part.data for part in parts if part.event == "events"]


def as_the_server_shows(events):
    """It leaves out hidden runs, and sends the root's chunks in their own modes."""
    shown = [event for event in events if "langsmith:hidden" not in event["tags"]]
    return [event for event in shown if event["parent_ids"] or event["event"] != "on_chain_stream"]


@pytest.mark.parametrize("name", ["routed", "failing", "asking"])
def test_astream_events_gives_what_langgraph_gives(deployed, name):
    events = events_of(deployed(name), EMPTY)
    assert outline(events) == outline(events_of(GRAPHS[name], EMPTY))
    assert_nested(events)


@pytest.mark.parametrize("name", ["routed", "failing", "asking", "escaping", "made"])
def test_the_events_mode_gives_what_langgraph_gives(http, name):
    events = over_http(http, name, http.threads.create()["thread_id"])
    native = events_of(GRAPHS["routed" if name == "made" else name], EMPTY)
    assert outline(events) == outline(as_the_server_shows(native))
    assert_nested(events)
    assert "swordfish" not in json.dumps(events)


def test_a_resumed_subgraph_has_a_tree_of_its_own(deployed):
    def resumed(graph):
        config = thread()
        graph.invoke(EMPTY, config)
        return events_of(graph, Command(resume="yes"), config)

    assert outline(resumed(deployed("asking"))) == outline(resumed(GRAPHS["asking"]))


def test_a_retried_subgraph_is_a_new_run_each_time(http, tmp_path):
    events = over_http(http, "retried", input={"ledger": str(tmp_path / "mesh")})
    assert_nested(events)
    assert [event["event"] for event in events if event["name"] == "inner"] == [
        *("on_chain_start", "on_chain_error"),
        *("on_chain_start", "on_chain_stream", "on_chain_end"),
    ]


def test_a_graph_inside_a_chain_and_the_filters_of_its_events(deployed):
    def inside(graph, **filters):
        async def call(input):
            return await graph.ainvoke(input)

        return outline(events_of(RunnableLambda(call), EMPTY, **filters))

    graph = deployed("routed")
    assert inside(graph) == inside(GRAPHS["routed"])
    filters = {"include_types": ["chat_model", "note"], "include_names": ["middle"]}
    assert inside(graph, **filters) == inside(GRAPHS["routed"], **filters)


def test_a_callers_other_handlers_see_one_tree_beside_the_events(served):
    def tree(graph):
        collector = RunCollectorCallbackHandler()
        events_of(graph, EMPTY, {"callbacks": [collector]})
        return [shape(run) for run in collector.traced_runs]

    def shape(run):
        return [run.name, sorted(shape(child) for child in run.child_runs)]

    with deploy(GRAPHS["routed"], settings=Settings(address=served.address, namespace=uuid.uuid4().hex)) as graph:
        assert tree(graph) == tree(GRAPHS["routed"])


def frames(response):
    """The id, event and data of each frame."""
    blocks = [dict(line.partition(": ")[::2] for line in block.splitlines()) for block in response.text.split("\n\n")]
    return [(block.get("id"), block["event"], json.loads(block["data"])) for block in blocks if "event" in block]


def test_the_root_is_around_all_else_and_a_reader_can_rejoin_anywhere(served, http):
    path = f"{served.url}/threads/{http.threads.create()['thread_id']}/runs"
    body = {"assistant_id": "asking", "input": EMPTY, "stream_mode": ["events", "values", "updates"]}
    whole = frames(httpx.post(f"{path}/stream", json=body, timeout=60))
    run_id = whole[0][2]["run_id"]
    ends = [(data["event"], data["run_id"], data["parent_ids"]) for _, _, data in (whole[1], whole[-2])]
    assert ends == [("on_chain_start", run_id, []), ("on_chain_end", run_id, [])]
    assert [event for _, event, data in whole if "__interrupt__" in data] == ["updates", "values"]
    for position, (id, _, _) in enumerate(whole[:-1]):
        rest = frames(httpx.get(f"{path}/{run_id}/stream", headers={"last-event-id": id}, timeout=60))
        assert rest == whole[position + 1 :], id


def test_the_manuals_examples(http, served, capsys):
    names = {}
    for block in re.findall(r"^```python\n(.*?)^```", (ROOT / "docs/langgraph-events.md").read_text(), re.S | re.M):
        exec(block.replace('"agent"', '"routed"'), names)
    with deploy(GRAPHS["routed"], settings=Settings(address=served.address), serve=False) as graph:
        asyncio.run(names["print_tokens"](graph, EMPTY))
    names["print_tools"](http, EMPTY)
    assert capsys.readouterr().out == "good morningweather {'city': 'Oslo'}\n"


def test_a_run_that_stops_before_any_node_has_a_root(http):
    events = over_http(http, "asking", http.threads.create()["thread_id"], interrupt_before=["a"])
    assert [(event["event"], event["data"]) for event in events] == [
        ("on_chain_start", {"input": EMPTY}),
        ("on_chain_end", {"output": EMPTY}),
    ]


def test_models_stream_only_for_a_run_that_asks(http):
    def heard(mode):
        parts = http.runs.stream(None, "listening", input=EMPTY, stream_mode=["values", mode])
        return [part.data for part in parts if part.event == "values"][-1]["log"]

    assert [heard("updates"), heard("events"), heard("messages-tuple")] == [["whole"], ["streamed"], ["streamed"]]


def test_a_tokens_event_comes_before_its_message(http):
    parts = http.runs.stream(None, "listening", input=EMPTY, stream_mode=["events", "messages-tuple"])
    kinds = [part.data["event"] if part.event == "events" else part.event for part in parts]
    assert kinds.index("on_chat_model_stream") < kinds.index("messages")


def test_an_entrypoint_and_its_tasks(deployed):
    events = events_of(deployed("workflow"), EMPTY)
    assert_nested(events)
    assert [(event["event"], event["data"]) for event in events if event["name"] == "double"] == [
        ("on_chain_start", {"input": {"n": 2}}),
        ("on_chain_stream", {"chunk": 4}),
        ("on_chain_end", {"output": 4, "input": {"n": 2}}),
    ]
    assert events[-1]["data"] == {"output": {"log": [4]}}


def test_data_that_cannot_be_sent_is_null_and_fails_nothing(processes):
    mesh = start_mesh(processes, "--max-bytes", "100000")
    processes.worker("trees:GRAPHS", mesh)
    with get_sync_client(url=mesh.url, api_key=None) as http:
        events = over_http(http, "overflowing")
    assert_nested(events)
    assert [event["data"] for event in events if event["name"] in ("live", "measure")] == [
        {"n": 1, "lock": None},
        {"input": None},
        {"output": None, "input": None},
    ]
    assert events[-1]["data"] == {"output": {"log": ["done"]}}


def finished_trace(langsmith, id, size):
    def finished():
        runs = langsmith.trace(id)
        whole = all("end_time" in run and "inputs" in run for run in runs.values())
        return runs if whole and len(runs) >= size else None

    runs = until(finished, f"{size} runs to end", 60)
    for sent in (langsmith.posts, langsmith.patches):
        assert set(Counter(run["id"] for run in sent if run["id"] in runs).values()) <= {1}
    for run in runs.values():
        above, _, own = run["dotted_order"].rpartition(".")
        assert own.endswith(run["id"])
        if run["id"] != str(id):
            assert above == runs[run["parent_run_id"]]["dotted_order"]
            assert above.rpartition(".")[2].partition("Z")[0] <= own.partition("Z")[0]
    assert "parent_run_id" not in runs[str(id)]
    return runs


def trace_outline(runs):
    def path(run):
        return [*path(runs[run["parent_run_id"]]), run["name"]] if "parent_run_id" in run else [run["name"]]

    def row(run):
        output = run.get("outputs", {}).get("log")
        return [path(run), sorted(run.get("tags", ())), run["inputs"].get("log"), output, "error" in run]

    return sorted(json.dumps(row(run)) for run in runs.values())


def traced(langsmith, graph):
    """Invokes a graph under a tracer, and returns the id of its trace."""
    client = Client(api_url=langsmith.url, api_key="none")
    id = uuid.uuid4()
    config = thread() | {"run_id": id, "callbacks": [LangChainTracer(client=client, project_name="calls")]}
    try:
        asyncio.run(graph.ainvoke(EMPTY, config))
    except ConnectionError:
        pass
    client.flush()
    return id


@pytest.mark.parametrize("name", ["routed", "failing", "asking", "made"])
def test_a_run_over_http_is_one_trace(http, langsmith, name):
    native = langsmith.trace(traced(langsmith, GRAPHS["routed" if name == "made" else name]))
    thread_id = http.threads.create()["thread_id"]
    config = {"configurable": {"tone": "warm", "api_key": "k"}}
    run_id = http.runs.create(thread_id, name, input=EMPTY, metadata={"plan": "pro"}, config=config)["run_id"]
    runs = finished_trace(langsmith, run_id, len(native))
    assert trace_outline(runs) == trace_outline(native)
    metadata = runs[run_id]["extra"]["metadata"]
    assert metadata.items() >= {"thread_id": thread_id, "plan": "pro", "tone": "warm"}.items()
    assert "api_key" not in metadata
    assert ("swordfish" in runs[run_id].get("error", "")) == (name == "failing")


@pytest.mark.parametrize("name", ["routed", "failing", "asking"])
def test_a_call_is_one_trace_in_the_callers_project(deployed, langsmith, name):
    native = langsmith.trace(traced(langsmith, GRAPHS[name]))
    runs = finished_trace(langsmith, traced(langsmith, deployed(name)), len(native))
    assert trace_outline(runs) == trace_outline(native)
    assert {run["session_name"] for run in runs.values()} == {"calls"}


def test_a_script_that_deploys_a_graph_ends_the_traces_of_runs_that_others_start(processes, langsmith):
    mesh = start_mesh(processes)
    script = "import signal, trees, stepmesh.langgraph as s; s.deploy(trees.routed()); print('up'); signal.pause()"
    worker = processes.start(sys.executable, "-uc", script, cwd=TESTS, STEPMESH_ADDRESS=mesh.address, **langsmith.env)
    processes.ready(worker, lambda: "up" in worker.log.read_text().split())
    with get_sync_client(url=mesh.url, api_key=None) as http:
        run_id = http.runs.create(http.threads.create()["thread_id"], "routed", input=EMPTY)["run_id"]
    native = langsmith.trace(traced(langsmith, GRAPHS["routed"]))
    assert trace_outline(finished_trace(langsmith, run_id, len(native))) == trace_outline(native)


def test_a_cancelled_run_ends_its_events_and_its_trace(http, langsmith, ledger):
    thread_id = http.threads.create()["thread_id"]
    run_id = http.runs.create(thread_id, "stalling", input={"ledger": str(ledger.path)}, stream_mode="events")["run_id"]
    ledger.wait_for("lingering")
    http.runs.cancel(thread_id, run_id, wait=True)
    parts = http.runs.join_stream(thread_id, run_id, last_event_id="-1")
    assert_nested([part.data for part in parts if part.event == "events"])
    until(lambda: "cancelled" in langsmith.trace(run_id).get(run_id, {}).get("error", ""), "the trace to end", 60)


@pytest.mark.parametrize("victim", ["worker", "worker and coordinator"])
def test_the_tree_outlives_a_crash(processes, langsmith, ledger, victim):
    mesh = start_mesh(processes, "--grace", "1s")
    processes.workers(2, "trees:GRAPHS", mesh, **langsmith.env)
    with get_sync_client(url=mesh.url, api_key=None) as http:
        thread_id = http.threads.create()["thread_id"]
        input = {"ledger": str(ledger.path)}
        run_id = http.runs.create(thread_id, "stalling", input=input, stream_mode="events")["run_id"]
        worker = ledger.wait_for("lingering")
        next(p for p in http.runs.join_stream(thread_id, run_id, last_event_id="-1") if p.data.get("name") == "linger")
        until(lambda: len(langsmith.trace(run_id)) == 5, "the runs to be reported")
        if victim != "worker":
            mesh.kill()
            mesh.wait()
        os.kill(worker, signal.SIGKILL)
        if victim != "worker":
            start_mesh(processes, "--grace", "1s", address=mesh.address, http=mesh.http)
        assert http.runs.join(thread_id, run_id)["log"] == ["done"]
        events = [p.data for p in http.runs.join_stream(thread_id, run_id, last_event_id="-1") if p.event == "events"]
    assert_nested(events)
    starts = Counter(event["name"] for event in events if event["event"].endswith("_start"))
    assert starts == {"stalling": 1, "inner": 1, "LangGraph": 1, "stall": 2, "linger": 2}
    until(lambda: langsmith.trace(run_id)[run_id].get("outputs", {}).get("log") == ["done"], "the trace to end", 60)


def test_values_and_updates_keep_to_the_output_schema(http):
    parts = http.runs.stream(None, "private", input={"secret": "given"}, stream_mode=["values", "updates"])
    assert [(part.event, part.data) for part in parts if part.event in ("values", "updates")] == [
        ("updates", {"hide": None}),
        ("updates", {"both": {"log": ["shown"]}}),
        ("values", {"log": ["shown"]}),
    ]


def test_an_exceptions_text_is_masked_wherever_the_http_api_shows_it(served, http):
    thread_id = http.threads.create()["thread_id"]
    modes = ["tasks", "debug", "events"]
    parts = list(http.runs.stream(thread_id, "failing", input=EMPTY, stream_mode=modes, stream_subgraphs=True))
    assert [part.data for part in parts if part.event == "error"] == [MASKED]
    assert [p.data["error"] for p in parts if p.event.startswith("tasks") and p.data.get("error")] == [MASKED] * 2
    state = http.threads.get_state(thread_id, subgraphs=True)
    found = http.threads.get(thread_id)
    assert (state["tasks"][0]["error"], found["error"]) == (MASKED["message"], MASKED)
    joined = http.runs.join(thread_id, parts[0].data["run_id"])
    assert joined == {"__error__": MASKED}
    told = []
    with httpx.stream("POST", f"{served.url}/threads/{thread_id}/stream/events", json={"channels": ["lifecycle"]}) as r:
        for line in r.iter_lines():
            told += [json.loads(line[5:])["params"]["data"].get("error")] if '"failed"' in line else []
            if len(told) == 2:
                break
    assert told == [MASKED["message"]] * 2
    assert "swordfish" not in json.dumps([parts, state, found, http.threads.get_history(thread_id)])
    with deploy(GRAPHS["failing"], settings=Settings(address=served.address), serve=False) as graph:
        with pytest.raises(ConnectionError, match="swordfish"):
            graph.invoke(EMPTY)
