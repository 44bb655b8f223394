"""What nodes and factories get, and what the API shows of graphs. Each function returns what a client sees."""

from web import status

SHOP = {"configurable": {"shop": "tea"}}


def look(c, keys, assistant="looks", thread=None, **options):
    return c.runs.wait(thread, assistant, input={"out": keys}, **options)["out"]


def thread(c, **options):
    return c.threads.create(**options)["thread_id"]


def check_the_user_keys_without_auth(connect):
    keys = ["langgraph_auth_user", "langgraph_auth_user_id", "langgraph_auth_permissions", "user_id"]
    c = connect()
    configs = [None, {"configurable": {"user_id": "given"}}, {"configurable": dict.fromkeys(keys[:3], "claimed")}]
    return [look(c, keys, config=config)["configurable"] for config in configs]


def check_the_ids_are_the_runs(connect):
    c = connect()
    keys = ["run_id", "thread_id", "assistant_id", "graph_id"]
    assistant = c.assistants.create("looks")["assistant_id"]
    t = thread(c)
    seen = look(c, keys, assistant, t)
    run = c.runs.list(t)[0]["run_id"]
    ids = {"run_id": run, "thread_id": t, "assistant_id": assistant, "graph_id": "looks"}
    return {
        "configurable": seen["configurable"] == ids,
        "metadata": seen["metadata"] == ids,
        "server_info": seen["server_info"] == ["looks", assistant, None],
        "execution_info": seen["execution_info"] == [t, run],
    }


def check_metadata_is_merged(connect):
    c = connect()
    assistant = c.assistants.create("looks", metadata=dict.fromkeys("abcd", "assistant"))["assistant_id"]
    t = thread(c, metadata=dict.fromkeys("bcd", "thread"))
    config = {"metadata": dict.fromkeys("cd", "config")}
    return look(c, list("abcd"), assistant, t, config=config, metadata={"d": "run"})["metadata"]


def check_config_and_context_are_one(connect):
    c = connect()
    saved = [{"config": {"configurable": dict.fromkeys("ab", "saved")}}, {"context": dict.fromkeys("ab", "saved")}]
    given = [{}, {"config": {"configurable": dict.fromkeys("bc", "given")}}, {"context": dict.fromkeys("bc", "given")}]
    assistants = [c.assistants.create("looks", **options)["assistant_id"] for options in saved]
    seen = [look(c, list("abc"), assistant, **options) for assistant in assistants for options in given]
    return [[one["configurable"], one["context"]] for one in seen]


def check_tags_and_the_environment(connect):
    c = connect()
    assistant = c.assistants.create("looks", config={"tags": ["saved"]})["assistant_id"]
    seen = [look(c, [], assistant, config=config) for config in (None, {"tags": ["given"]})]
    return [[one["tags"], one["env"]] for one in seen]


def check_headers_by_pattern(connect):
    headers = {"x-shop-id": "7", "x-shop-secret": "kept out", "x-other": "not listed", "shop-region": "north"}
    return look(connect(**headers), list(headers))["configurable"]


def check_a_context_is_fitted_to_its_schema(connect):
    c = connect()
    given = [
        {},
        {"context": {"retries": "2", "limits": {"most": 9}, "tools": ["search"], "unknown": 1}},
        {"config": {"configurable": {"user_id": "u1", "unknown": 1}}},
    ]
    graphs = ("by_model", "by_dataclass")
    return [c.runs.wait(None, graph, input={}, **options)["out"] for graph in graphs for options in given]


def check_a_resume_has_only_its_own_settings(connect):
    c = connect()

    def resumed(**options):
        t = thread(c)
        c.runs.wait(t, "asks", input={}, config={"configurable": {"shop": "tea", "currency": "EUR"}})
        return c.runs.wait(t, "asks", command={"resume": True}, **options)["log"]

    return [resumed(), resumed(context={"currency": "NOK"})]


def check_a_continuation_has_only_its_own_breakpoints(connect):
    c = connect()
    t = thread(c)
    first = c.runs.wait(t, "counts", input={}, interrupt_before=["b", "d"], config={"recursion_limit": 2})
    return [first["log"], c.runs.wait(t, "counts")["log"]]


def check_each_kind_of_factory(connect):
    c = connect()
    names = ["takes_nothing", "takes_config", "takes_both", "takes_both_reversed", "opens", "opens_async"]
    names += ["takes_optional", "takes_optional_too"]
    return {name: c.runs.wait(None, name, input={}, config=SHOP, metadata={"topic": "t"})["out"] for name in names}


def check_a_factory_reads_the_store(connect):
    c = connect()
    c.store.put_item(["prompts"], "greeting", {"text": "hello"})
    return c.runs.wait(None, "reads_store", input={}, context={"shop": "tea"})["out"]


def check_a_models_decimal_and_time(connect):
    return connect().runs.wait(None, "orders", input={})["out"]


def own_assistant(c, graph):
    return c.assistants.search(graph_id=graph, metadata={"created_by": "system"})[0]


def check_a_description_and_a_name(connect):
    c = connect()
    return [[found["name"], found["description"]] for found in (own_assistant(c, "outer"), own_assistant(c, "opens"))]


def check_schemas(connect):
    c = connect()
    graphs = ("by_model", "by_dataclass", "counts", "opens_async")
    return [c.assistants.get_schemas(own_assistant(c, graph)["assistant_id"]) for graph in graphs]


def check_subgraphs(connect):
    c = connect()
    outer = own_assistant(c, "outer")["assistant_id"]
    return [
        c.assistants.get_subgraphs(outer),
        sorted(c.assistants.get_subgraphs(outer, recurse=True)),
        sorted(c.assistants.get_subgraphs(outer, namespace="middle")),
        sorted(c.assistants.get_subgraphs(outer, namespace="middle", recurse=True)),
        c.assistants.get_subgraphs(own_assistant(c, "opens")["assistant_id"]),
        status(c.assistants.get_subgraphs, outer, namespace="missing"),
    ]


def check_drawings(connect):
    c = connect()
    outer = own_assistant(c, "outer")["assistant_id"]
    opened = [[node["id"] for node in c.assistants.get_graph(outer, xray=depth)["nodes"]] for depth in (1, True)]
    return [c.assistants.get_graph(outer), *opened]
