"""What `deploy` does beyond giving LangGraph's results."""

import asyncio
import base64
import contextlib
import dataclasses
import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, TypedDict

import pytest
from deepagents._messages_reducer import _messages_delta_reducer
from deepagents.middleware.filesystem import _file_data_delta_reducer
from langchain.agents import create_agent
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from langgraph.channels import LastValue, NamedBarrierValue
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.pregel import NodeBuilder, Pregel
from langgraph.runtime import Runtime, get_runtime
from langgraph.types import Command, interrupt
from pydantic import BaseModel, ValidationError

import stepmesh
from meshes import ROOT, binary, free_address, until
from scenarios import agents, control
from scenarios.kit import Log, Scripted, calls, echo, line, logs
from sessions import comparable
from stepmesh import EncodingError, StepmeshError, Worker
from stepmesh.langgraph import UnsupportedGraph, deploy, hosted_tools


@pytest.fixture
def on_mesh(settings):
    with contextlib.ExitStack() as stack:

        def on_mesh(graph, name=None, *, durable=True, **options):
            graph = graph.compile() if isinstance(graph, StateGraph) else graph
            graph.checkpointer = InMemorySaver() if durable else None
            return stack.enter_context(deploy(graph, name, settings=settings, **options))

        yield on_mesh


@pytest.fixture
def config(ledger):
    return {"configurable": {"thread_id": "t", "ledger": str(ledger.path)}}


def test_a_node_raises_its_own_exception(on_mesh, config):
    own = control.Declined(object())

    def fail(state):
        raise own

    with pytest.raises(control.Declined) as caught:
        on_mesh(line(Log, fail)).invoke({}, config)
    assert caught.value is own


def test_a_copys_pending_node_and_its_calls_have_keys_of_their_own(on_mesh, client):
    @task
    def charge():
        return get_runtime().execution_info.task_id

    def pay(state, runtime: Runtime):
        interrupt("Pay?")
        assert runtime.execution_info.task_id == stepmesh.info().task_id
        return {"log": [runtime.execution_info.task_id, charge().result()]}

    def keys_of(thread):
        return app.invoke(Command(resume=True), {"configurable": {"thread_id": thread}})["log"]

    app = on_mesh(line(Log, pay))
    app.invoke({"log": []}, {"configurable": {"thread_id": "t"}})
    client.copy_thread("t", "copy")
    client.import_thread(client.export_thread("t", secrets=True), "restored", restore=True)
    original = keys_of("t")
    assert keys_of("restored") == original
    assert len({*original, *keys_of("copy")}) == 4


def test_input_that_does_not_fit_a_pydantic_state(on_mesh, config):
    class Counted(BaseModel):
        n: int

    with pytest.raises(ValidationError):
        on_mesh(line(Counted, a=lambda state: None)).invoke({"n": "many"}, config)


def test_a_value_that_cannot_be_encoded_names_its_type_and_key(on_mesh, config):
    app = on_mesh(line(Log, a=lambda state: {"n": {"lock": threading.Lock()}}))
    with pytest.raises(EncodingError, match=r"write to 'n' .* _thread.lock at \['lock'\]"):
        app.invoke({}, config)
    with pytest.raises(EncodingError, match="write to 'log' .* object"):
        app.invoke({"log": [object()]}, config)


class Barred(TypedDict):
    gate: Annotated[str, NamedBarrierValue(str, {"a"})]


@pytest.mark.parametrize(
    ("graph", "reason"),
    [
        (line(Log, a=logs("a")), "compile it first"),
        (line(Barred, a=logs("a")).compile(), "channel 'gate' is a NamedBarrierValue"),
        (
            Pregel(
                nodes={"n": NodeBuilder().subscribe_only("a").do(echo).write_to("b")},
                channels={"a": LastValue(str), "b": LastValue(str)},
                input_channels="a",
                output_channels="b",
            ),
            "hand-built Pregel",
        ),
    ],
)
def test_refusals(graph, reason, settings):
    with pytest.raises(UnsupportedGraph, match=f"graph 'g' cannot be served: .*{reason}"):
        deploy(graph, "g", settings=settings)


def test_without_a_mesh_it_says_how_to_start_one():
    with pytest.raises(StepmeshError, match="stepmesh dev"):
        deploy(control.loop(), settings=stepmesh.Settings(address=free_address()))


def test_unnamed_graphs_stay_apart_and_a_name_can_go_back_to_an_earlier_shape(on_mesh):
    def writing(node):
        return line(Log, **{node: lambda state: {"n": node}})

    apps = [on_mesh(writing(node), durable=False) for node in "ab"]
    assert [app.invoke({})["n"] for app in apps] == ["a", "b"]
    assert [on_mesh(writing(node), "g", durable=False).invoke({})["n"] for node in "aba"] == ["a", "b", "a"]


def test_batches_drawings_and_async_forms(on_mesh, config):
    app = on_mesh(control.loop())
    configs = [{"configurable": config["configurable"] | {"thread_id": n}} for n in (3, 4)]
    assert [len(out["log"]) for out in app.batch([{"n": 3}, {"n": 4}], configs)] == [2, 1]
    assert app.get_graph().draw_mermaid() == control.loop().get_graph().draw_mermaid()

    async def use():
        await app.aupdate_state(configs[0], {"n": 0})
        assert (await app.aget_state(configs[0])).next == ("count",)
        assert [out["n"] for out in await app.abatch([None, {"n": 9}], configs)] == [5, 10]
        return [state.metadata["step"] async for state in app.aget_state_history(configs[1], limit=2)]

    assert asyncio.run(use()) == [4, 3]


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("invoke", {"version": "v2"}),
        ("invoke", {"output_keys": "n"}),
        ("invoke", {"stream_mode": "updates"}),
        ("invoke", {"interrupt_after": ["count"], "print_mode": "updates"}),
        ("stream", {"version": "v2", "stream_mode": ["values", "updates"]}),
        ("stream", {"stream_mode": "values", "output_keys": ["n"], "subgraphs": True}),
        ("stream", {"stream_mode": "updates", "output_keys": "n"}),
        ("stream", {}),
    ],
)
def test_options_give_what_they_do_natively(on_mesh, config, method, options, capsys):
    graph = line(Log, count=lambda state: {"n": 0}, ask=lambda state: {"n": interrupt("?")}).compile()

    def seen(app):
        outcome = getattr(app, method)({"n": 3}, config, **options)
        return comparable(list(outcome) if method == "stream" else outcome), capsys.readouterr().out

    assert seen(on_mesh(graph)) == seen(graph)


@pytest.mark.parametrize("mode", ["tasks", "checkpoints", "debug", "tools"])
def test_the_other_stream_modes(on_mesh, config, mode):
    graph = create_agent(agents.forecaster("Oslo"), [agents.weather])

    def seen(app):
        chunks = [chunk.get("payload", chunk) for chunk in app.stream({"messages": "hi"}, config, stream_mode=mode)]
        kept = ("name", "result", "error", "interrupts", "next", "values", "event", "tool_name", "output")
        return comparable([{key: chunk[key] for key in kept if key in chunk} for chunk in chunks])

    meshed = seen(on_mesh(graph))
    assert meshed and meshed == seen(graph)


def test_callbacks_and_astream_events_see_the_nodes_of_this_process(on_mesh, config):
    app = on_mesh(agents.agent_with_tools())
    started = []

    class Watcher(BaseCallbackHandler):
        def on_tool_start(self, serialized, *args, **options):
            started.append(serialized["name"])

    async def kinds():
        return [
            (e["event"], e["name"]) async for e in app.astream_events(agents.HI, config | {"callbacks": [Watcher()]})
        ]

    events = asyncio.run(kinds())
    assert started == ["weather", "weather"]
    assert (events[0][0], events[-1][0]) == ("on_chain_start", "on_chain_end")
    assert ("on_chat_model_stream", "Scripted") in events


def test_a_live_context_is_lent_to_this_process_only(on_mesh, config, monkeypatch):
    lock = threading.Lock()

    def use(state, runtime: Runtime):
        return {"n": runtime.context["lock"] is lock}

    app = on_mesh(line(Log, use))
    assert app.invoke({}, config, context={"lock": lock})["n"] is True
    monkeypatch.setattr("stepmesh.langgraph._task_context.callers", {})
    with pytest.raises(stepmesh.PermanentError, match=r"the context .* at \['lock'\], so only the calling process"):
        app.invoke({}, config, context={"lock": lock})


def test_leaving_a_stream_stops_its_run(on_mesh, config):
    async def wait(state):
        if not state.get("n"):
            await asyncio.Event().wait()

    app = on_mesh(line(Log, a=logs("a"), wait=wait))
    for _ in app.stream({}, config):
        break
    assert app.invoke(Command(update={"n": 1}), config) == {"log": ["a"], "n": 1}


def test_an_answer_that_does_not_fit_raises_and_leaves_its_question_open(on_mesh, config):
    app = on_mesh(control.typed_answer())
    app.invoke({}, config)
    with pytest.raises(ValidationError, match="approved"):
        app.invoke(Command(resume={"approved": "perhaps"}), config)
    assert [question.value for question in app.get_state(config).interrupts] == ["ok?"]
    assert app.invoke(Command(resume={"approved": True}), config)["n"] == control.Verdict(approved=True)


def test_a_deployed_graph_inside_another_is_a_nested_graph(on_mesh, config):
    inner = on_mesh(line(Log, ask=lambda state: {"n": interrupt("?")}), "inner")
    outer = on_mesh(line(Log, inner=inner), "outer")
    outer.invoke({}, config)
    assert outer.invoke(Command(resume=4), config)["n"] == 4


def test_plain_json_clients_can_use_a_graph(on_mesh, client, config):
    app = on_mesh(
        line(MessagesState, reply=lambda state: {"messages": AIMessage(type(state["messages"][0]).__name__)}), "chat"
    )
    output = client.invoke("chat", {"messages": [["user", "hi"], {"role": "assistant"}]}, thread="t").output
    assert output["messages"][2]["content"] == "HumanMessage"
    assert [message.type for message in app.get_state(config).values["messages"]] == ["human", "ai", "ai"]


def test_the_spec_has_what_is_needed_to_draw_and_describe(on_mesh, client):
    class State(TypedDict):
        n: int
        verdict: control.Verdict

    builder = (
        StateGraph(State).add_node("a", lambda state: None, destinations={"b": "on"}).add_node("b", lambda s: None)
    )
    app = on_mesh(builder.add_conditional_edges(START, lambda state: True, {True: "a", False: "b"}), "g", durable=False)
    spec = client.spec("g")
    assert [[(d.node, d.label) for d in node.destinations] for node in spec.nodes] == [
        [("a", "True"), ("b", "False")],
        [("b", "on")],
        [],
    ]
    assert [list(node.edges) for node in spec.nodes] == [[], [], ["__end__"]]
    assert [channel.schema for channel in spec.channels] == [b'{"anyOf":[{"type":"integer"},{}]}', b""]
    assert app.invoke({"n": None}) == {"n": None}


def test_hosted_tools_work_inside_and_outside_a_task(on_mesh, settings, config):
    worker = Worker()
    used = []

    @worker.tool
    def add(a: int, config: int):
        """Adds."""
        used.append(stepmesh.info().thread)
        return stepmesh.ToolResult(str(a + config), artifact=[a])

    @worker.tool
    def confirm():
        return stepmesh.interrupt("sure?")

    with worker.serving(settings):
        tools = hosted_tools(settings=settings)
        model = Scripted(replies=[calls(("add", {"a": 1, "config": 2}), ("add", {"a": "x", "config": 2})), echo])
        agent = create_agent(model, tools)
        outside = agent.invoke(agents.HI, config)
        inside = asyncio.run(on_mesh(agent).ainvoke(agents.HI, config))
        assert comparable(inside) == comparable(outside)
        assert [(m.status, m.artifact) for m in inside["messages"][2:4]] == [("success", [1]), ("error", None)]
        assert inside["messages"][-1].content.startswith("3 | Error: invalid arguments for add")
        assert used[0] != "t" == used[1]

        config["configurable"]["thread_id"] = "asking"
        asking = on_mesh(create_agent(Scripted(replies=[calls(("confirm", {})), echo]), tools))
        assert asking.invoke(agents.HI, config)["__interrupt__"][0].value == "sure?"
        assert asking.invoke(Command(resume="yes"), config)["messages"][-1].content == "yes"


def test_an_agent_uses_the_tools_of_toolsvc(on_mesh, processes, mesh, settings, client, config, tmp_path):
    server = ROOT / ".tools" / "bin" / "mcp-server-everything"
    assert server.is_file(), f"{server} is missing; run `make test-tools`"
    servers = {"everything": {"command": str(server), "include": ["get-sum", "get-tiny-image"]}}
    (tmp_path / "tools.json").write_text(json.dumps({"mcpServers": servers}))
    env = {"STEPMESH_ADDRESS": mesh.address, "STEPMESH_NAMESPACE": settings.namespace}
    toolsvc = processes.start(binary(), "toolsvc", "--config", "tools.json", **env)
    processes.ready(toolsvc, lambda: len(client.tools()) == 2)

    wanted = calls(("get-sum", {"a": 2, "b": 3}), ("get-sum", {"a": "two"}), ("get-tiny-image", {}))
    agent = create_agent(Scripted(replies=[wanted, "done"]), hosted_tools(settings=settings))
    inside = on_mesh(agent).invoke(agents.HI, config)
    assert comparable(inside) == comparable(agent.invoke(agents.HI, config))
    added, refused, drawn = inside["messages"][2:5]
    assert (added.status, added.text) == ("success", "The sum of 2 and 3 is 5.")
    assert refused.status == "error" and "invalid arguments for get-sum" in refused.text
    (image,) = (block for block in drawn.content_blocks if block["type"] == "image")
    assert image["mime_type"] == "image/png" and base64.b64decode(image["base64"]).startswith(b"\x89PNG")


def stored_bytes(client, thread):
    return sum(part.ByteSize() for part in client.export_thread(thread))


@pytest.mark.parametrize("build", [agents.agent_with_tools, agents.prebuilt_agent])
def test_an_agents_storage_grows_with_its_conversation_and_no_faster(on_mesh, client, config, build):
    app = on_mesh(build())
    sizes = []
    choose = random.Random(1)
    for _ in range(3):
        for _ in range(8):
            app.invoke({"messages": choose.randbytes(1000).hex()}, config)
        sizes.append(stored_bytes(client, "t"))
    assert sizes[2] - sizes[1] < 1.5 * sizes[0]


def test_the_results_of_tasks_go_with_their_superstep(on_mesh, client, config):
    @task
    def bulky(seed):
        return random.Random(seed).randbytes(50_000)

    app = on_mesh(entrypoint()(lambda seed: len(bulky(seed).result())), "flow")
    assert [app.invoke(seed, config) for seed in range(6)] == [50_000] * 6
    assert stored_bytes(client, "t") < 2 * 67_000


def test_the_built_in_reducers_match_those_of_deepagents(on_mesh, client, config):
    class State(TypedDict):
        messages: Annotated[list, DeltaChannel(_messages_delta_reducer)]
        files: Annotated[dict, DeltaChannel(_file_data_delta_reducer)]

    app = on_mesh(line(State, a=lambda state: None), "g")
    choose = random.Random(2)
    expected = {"messages": [], "files": {}}
    assert all(channel.eager_removal for channel in client.spec("g").channels)
    for n in range(150):
        ids = choose.choices(["a", "b", "c", "d", "__remove_all__"], [9, 9, 9, 9, 1], k=choose.randrange(5))
        messages = [
            RemoveMessage(id) if len(id) > 1 or choose.random() < 0.4 else HumanMessage(str(n), id=id) for id in ids
        ]
        files = {f"/{id}": choose.choice([None, {"content": n}]) for id in ids}
        expected = {
            "messages": _messages_delta_reducer(expected["messages"], [messages]),
            "files": _file_data_delta_reducer(expected["files"], [files]),
        }
        assert app.invoke({"messages": messages, "files": files}, config) == expected


def test_a_draining_worker_hands_a_nested_graph_over_between_its_steps(settings, config, ledger):
    def first(state, runtime: Runtime):
        ledger.add("first")
        until(lambda: runtime.drain_requested, "the drain")

    inner = line(Log, first, second=lambda state: {"n": stepmesh.info().worker}).compile()
    graph = line(Log, call=lambda state: inner.invoke(state)).compile(InMemorySaver())
    leaving = deploy(graph, "g", settings=dataclasses.replace(settings, worker_name="leaving", drain_timeout=600))
    with ThreadPoolExecutor() as pool, deploy(graph, "g", settings=settings, serve=False) as caller:
        result = pool.submit(caller.invoke, {}, config)
        ledger.wait_for("first")
        leaving.close()
        with deploy(graph, "g", settings=dataclasses.replace(settings, worker_name="staying")):
            assert result.result()["n"].startswith("staying")
    assert ledger.counts() == {"first": 1}


def test_a_task_that_raises_stop_iteration_fails_its_async_caller(settings):
    @task
    def first(items):
        return next(iter(items))

    @entrypoint()
    async def flow(items):
        return await first(items)

    with deploy(flow, "flow", settings=settings) as app, pytest.raises(RuntimeError, match="StopIteration"):
        asyncio.run(app.ainvoke([]))
