"""The store, the cache and the checkpointer that a program has made."""

import asyncio
import uuid

from langgraph.cache.memory import InMemoryCache
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime
from langgraph.store.memory import InMemoryStore
from langgraph.types import CachePolicy

from alike.kit import Text, asks, says
from scenarios.kit import Log, line


def test_auth_user_object_reaches_server_info(serve):
    """A user object without an encoding reaches runtime.server_info, in the calling process."""

    class User:
        identity = "ada"

    def who(state, runtime: Runtime):
        return {"text": getattr(runtime.server_info.user, "identity", None)}

    config = {"configurable": {"langgraph_auth_user": User(), "assistant_id": "a", "graph_id": "g"}}
    assert serve(line(Text, who=who).compile()).invoke({"text": ""}, config) == {"text": "ada"}


def test_nodes_use_the_given_store(serve):
    """What a program put in its store, nodes find; what nodes put there, the program finds."""
    store = InMemoryStore()
    place = ("people",)
    store.put(place, "name", {"is": "Ada"})

    def greet(state, runtime: Runtime):
        runtime.store.put(place, "greeted", {"is": True})
        item = runtime.store.get(place, "name")
        return {"text": item.value["is"] if item else "stranger"}

    output = serve(line(Text, greet=greet).compile(store=store)).invoke({"text": ""})
    assert (output["text"], store.get(place, "greeted") is not None) == ("Ada", True)


def test_checkpointer_deletes_thread(serve, config):
    """The checkpointer's delete_thread erases a conversation."""
    saver = InMemorySaver()
    app = serve(line(Log, note=says("private")).compile(saver))
    app.invoke({"log": []}, config)
    saver.delete_thread(config["configurable"]["thread_id"])
    assert app.get_state(config).values == {}


def test_cache_can_be_cleared(serve):
    """Once its cache is cleared, a @task runs again."""
    cache = InMemoryCache()
    calls = []

    @task(cache_policy=CachePolicy())
    def price(item):
        calls.append(item)
        return len(calls)

    @entrypoint(cache=cache)
    def quote(item):
        return price(item).result()

    app = serve(quote)
    app.invoke("tea")
    price.clear_cache(cache)
    assert app.invoke("tea") == 2


def test_a_subgraph_caches_only_in_a_cache_of_its_own(serve):
    def runs_in(inner_cache):
        calls = []
        inner = StateGraph(Text).add_node("a", lambda state: calls.append(1), cache_policy=CachePolicy())
        inner = inner.add_edge(START, "a").compile(cache=inner_cache)
        app = serve(line(Text, inner=inner).compile(cache=InMemoryCache()))
        given = {"text": uuid.uuid4().hex}
        app.invoke(given)
        app.invoke(given)
        before_clearing = len(calls)
        (inner_cache or app.cache).clear()
        app.invoke(given)
        return [before_clearing, len(calls)]

    assert [runs_in(None), runs_in(InMemoryCache())] == [[2, 3], [1, 2]]


def test_separate_checkpointers_do_not_share_a_thread(serve, config):
    savers = [InMemorySaver(), InMemorySaver()]
    one = serve(line(Log, a=says("one")).compile(savers[0]))
    two = serve(line(Log, a=says("two")).compile(savers[1]))
    assert one.invoke({"log": []}, config) == {"log": ["one"]}
    assert two.invoke({"log": []}, config) == {"log": ["two"]}
    assert {saved.config["configurable"]["thread_id"] for saved in savers[1].list(None)} == {"1"}
    asyncio.run(savers[1].adelete_thread("1"))
    assert (one.get_state(config).values, two.get_state(config).values) == ({"log": ["one"]}, {})


def test_graphs_with_one_checkpointer_share_a_thread(serve, config):
    saver = InMemorySaver()
    serve(line(Log, a=says("one")).compile(saver)).invoke({"log": []}, config)
    assert serve(line(Log, b=says("two")).compile(saver)).invoke({"log": []}, config) == {"log": ["one", "two"]}


def test_the_checkpointer_shows_the_threads(serve, config):
    saver = InMemorySaver()
    app = serve(line(Log, a=says("a"), ask=asks("go?")).compile(saver))
    assert saver.get(config) is None
    app.invoke({"log": []}, config)
    app.invoke({"log": []}, {"configurable": {"thread_id": "2"}})

    newest = saver.get_tuple(config)
    assert newest.checkpoint["channel_values"]["log"] == ["a"]
    assert [(key, value[0].value) for _, key, value in newest.pending_writes] == [("__interrupt__", "go?")]
    assert [saved.config for saved in saver.list(config)] == [past.config for past in app.get_state_history(config)]
    assert [saved.metadata["step"] for saved in saver.list(config, before=newest.config, limit=1)] == [0]
    inputs = saver.list(None, filter={"source": "input"})
    assert sorted(saved.config["configurable"]["thread_id"] for saved in inputs) == ["1", "2"]
    assert len(list(saver.list(None, limit=4))) == 4

    async def read():
        return await saver.aget_tuple(newest.parent_config), [saved async for saved in saver.alist(config)]

    parent, everything = asyncio.run(read())
    assert (parent.metadata["step"], len(everything)) == (0, 3)


def test_a_graph_that_is_not_deployed_keeps_its_own_threads_in_a_shared_checkpointer(deployed, config):
    saver = InMemorySaver()
    deployed(line(Log, a=says("mesh")).compile(saver)).invoke({"log": []}, config)
    local = line(Log, a=says("local")).compile(saver)
    assert local.invoke({"log": []}, config) == {"log": ["local"]}
    assert asyncio.run(local.ainvoke({"log": []}, config)) == {"log": ["local", "local"]}
    other = {"configurable": {"thread_id": "2"}}
    local.invoke({"log": []}, other)
    assert saver.get(other)["channel_values"] == {"log": ["local"]}


def test_clear_cache_forgets_only_the_nodes_that_it_names(serve):
    runs = []
    builder = StateGraph(Text)
    for name in "ab":
        builder.add_node(name, lambda state, name=name: runs.append(name), cache_policy=CachePolicy())
    app = serve(builder.add_edge(START, "a").add_edge("a", "b").compile(cache=InMemoryCache()))
    app.invoke({"text": ""})
    app.invoke({"text": ""})
    app.clear_cache(["b"])
    app.invoke({"text": ""})
    asyncio.run(app.aclear_cache())
    app.invoke({"text": ""})
    assert runs == ["a", "b", "b", "a", "b"]


def test_nodes_see_what_the_program_changes_in_its_store_between_calls(serve):
    store = InMemoryStore()

    def keys(state, runtime: Runtime):
        return {"log": sorted(item.key for item in runtime.store.search(("notes",)))}

    app = serve(line(Log, keys).compile(store=store))
    store.put(("notes",), "a", {})
    asyncio.run(store.aput(("notes",), "b", {}))
    assert app.invoke({"log": []}) == {"log": ["a", "b"]}
    store.delete(("notes",), "a")
    assert app.invoke({"log": []}) == {"log": ["b"]}
