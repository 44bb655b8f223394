"""History, edits and forks."""

from typing import Annotated, TypedDict

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint
from langgraph.graph import START, StateGraph
from langgraph.types import Command, Send, StateUpdate, interrupt

from alike.kit import Text, asks, says
from scenarios.kit import Log, line


def test_update_of_finished_subgraph_leaves_parent(serve, config):
    """Editing a subgraph that has finished changes that subgraph, and does not rewind the thread."""
    builder = line(Log, inner=line(Log, work=says("work")).compile(), after=says("after"))
    app = serve(builder.compile(InMemorySaver()))
    app.invoke({"log": []}, config)
    (inner,) = [t.state for past in app.get_state_history(config) for t in past.tasks if t.name == "inner"]
    app.update_state(inner, {"log": ["note"]})
    parent = app.get_state(config)
    assert (parent.values, parent.next) == ({"log": ["work", "after"]}, ())
    assert app.get_state(inner).values == {"log": ["work", "note"]}


def test_history_keeps_task_results(serve, config):
    """A past checkpoint's tasks show what they wrote."""
    app = serve(line(Log, draft=says("d"), review=says("r")).compile(InMemorySaver()))
    app.invoke({"log": ["in"]}, config)
    results = {t.name: t.result for past in app.get_state_history(config) for t in past.tasks}
    assert results == {"review": {"log": ["r"]}, "draft": {"log": ["d"]}, START: {"log": ["in"]}}


def test_history_keeps_answered_interrupts(serve, config):
    """The checkpoint at which a question was asked can be found afterwards, to go back to it."""
    app = serve(line(Log, ask=lambda s: {"log": [interrupt("go?")]}).compile(InMemorySaver()))
    app.invoke({"log": []}, config)
    app.invoke(Command(resume="yes"), config)
    assert [i.value for past in app.get_state_history(config) for i in past.interrupts] == ["go?"]


def test_update_state_seeds_entrypoint(serve, config):
    """update_state on an @entrypoint sets the `previous` of its next call."""

    @entrypoint(checkpointer=InMemorySaver())
    def total(amount, *, previous=None):
        return (previous or 0) + amount

    app = serve(total)
    app.update_state(config, 100)
    assert app.invoke(1, config) == 101


def test_update_state_passes_extra_keys_to_router(serve, config):
    """A key that is not in the state reaches the router of the node that an update stands for."""
    builder = StateGraph(Log).add_node("judge", says("judged")).add_edge(START, "judge")
    builder.add_node("accept", says("accepted")).add_node("reject", says("rejected"))
    builder.add_conditional_edges("judge", lambda seen: seen.get("verdict", "accept"), ["accept", "reject"])
    app = serve(builder.compile(InMemorySaver(), interrupt_before=["judge"]))
    app.invoke({"log": []}, config)
    app.update_state(config, {"log": ["by hand"], "verdict": "reject"}, as_node="judge")
    assert app.invoke(None, config) == {"log": ["by hand", "rejected"]}


def test_task_error_is_text(serve, config):
    """A snapshot's task has its error as text, which a program can search or serialise."""
    app = serve(line(Log, divide=lambda s: 1 / 0).compile(InMemorySaver()))
    with pytest.raises(ZeroDivisionError):
        app.invoke({"log": []}, config)
    assert app.get_state(config).tasks[0].error == "ZeroDivisionError('division by zero')"


def test_sends_come_first_in_next(serve, config):
    """A snapshot lists the tasks of Sends before the others."""
    builder = StateGraph(Log).add_node("plain", says("p")).add_node("sent", says("s"))
    builder.add_conditional_edges(START, lambda s: ["plain", Send("sent", s)])
    app = serve(builder.compile(InMemorySaver(), interrupt_before=["plain"]))
    app.invoke({"log": []}, config)
    assert app.get_state(config).next == ("sent", "plain")


def test_update_as_input_waits_at_start(serve, config):
    """An update as "__input__" is input that has not been applied yet."""
    app = serve(line(Log, first=says("f")).compile(InMemorySaver()))
    app.update_state(config, {"log": ["in"]}, as_node="__input__")
    state = app.get_state(config)
    assert (state.next, state.values, state.metadata["step"]) == ((START,), {"log": []}, -1)


def test_paused_nested_graph_can_be_read_and_edited(serve, config):
    """A graph that a node invokes shows its state while it is paused, and takes an update."""
    inner = line(Text, draft=lambda s: {"text": "draft"}, send=lambda s: {"text": "sent " + s["text"]})
    inner = inner.compile(interrupt_before=["send"])
    app = serve(line(Text, mail=lambda s: inner.invoke(s)).compile(InMemorySaver()))
    app.invoke({"text": ""}, config)
    paused = app.get_state(config, subgraphs=True).tasks[0].state
    assert paused is not None, "the task has no state"
    app.update_state(paused.config, {"text": "edit"})
    assert app.invoke(None, config) == {"text": "sent edit"}


def test_copy_forks_a_checkpoint(serve, config):
    """An update as "__copy__" forks a checkpoint unchanged."""
    app = serve(line(Log, a=says("a"), b=says("b")).compile(InMemorySaver()))
    app.invoke({"log": []}, config)
    middle = next(past for past in app.get_state_history(config) if past.next == ("b",))
    assert app.invoke(None, app.update_state(middle.config, None, as_node="__copy__")) == {"log": ["a", "b"]}


def test_entrypoint_takes_one_step(serve, config):
    """The history of an @entrypoint's call is its input and its result."""

    @entrypoint(checkpointer=InMemorySaver())
    def echo(value):
        return value

    app = serve(echo)
    app.invoke(1, config)
    assert [past.next for past in app.get_state_history(config)] == [(), ("echo",)]


def paused_inside(serve, config, **options):
    """Gives a graph that waits for its subgraph's question, and the config of that subgraph."""
    inner = line(Log, first=says("first"), second=says("second"), ask=asks("go?")).compile(**options)
    app = serve(line(Log, inner=inner, after=says("after")).compile(InMemorySaver()))
    app.invoke({"log": []}, config)
    return app, app.get_state(config).tasks[0].state


def test_fork_inside_a_paused_subgraph_keeps_its_namespace_and_its_parent(serve, config):
    app, inner = paused_inside(serve, config)
    parent = app.get_state(config).config
    past = next(past for past in app.get_state_history(inner) if past.next == ("second",))
    app.update_state(past.config, {"log": ["edit"]})
    assert app.get_state(config).config == parent
    assert [past.metadata["step"] for past in app.get_state_history(inner)] == [2, 2, 1, 0, -1]
    app.invoke(None, config)
    assert app.invoke(Command(resume="yes"), config) == {"log": ["first", "edit", "second", "yes", "after"]}


def test_fork_inside_a_subgraph_of_the_past_leaves_the_thread(serve, config):
    app, inner = paused_inside(serve, config)
    app.invoke(Command(resume="yes"), config)
    ended = app.get_state(config)
    past = next(past for past in app.get_state_history(inner) if past.next == ("second",))
    app.update_state(past.config, {"log": ["edit"]})
    assert app.get_state(config) == ended
    assert app.get_state(inner).values == {"log": ["first", "edit"]}


def test_a_run_from_an_edit_inside_a_subgraph_goes_on_from_it(deployed, config):
    """Natively the subgraph starts again, and the edit is lost."""
    app, inner = paused_inside(deployed, config)
    app.invoke(Command(resume="yes"), config)
    past = next(past for past in app.get_state_history(inner) if past.next == ("second",))
    app.invoke(None, app.update_state(past.config, {"log": ["edit"]}))
    assert app.invoke(Command(resume="no"), config) == {"log": ["first", "edit", "second", "no", "after"]}


def test_a_run_from_an_edit_inside_a_subgraph_that_remembers(serve, config):
    app, inner = paused_inside(serve, config, checkpointer=True)
    asking = app.get_state(config, subgraphs=True).tasks[0].state.config
    app.invoke(Command(resume="yes"), config)
    app.invoke(None, app.update_state(asking, {"log": ["edit"]}))
    assert app.invoke(Command(resume="no"), config) == {"log": ["first", "second", "edit", "no", "after"]}


def finished_beside_a_question(serve, config):
    """Gives a paused graph, and the checkpoint of an edit of its subgraph, which had finished."""
    builder = line(Log, inner=line(Log, work=says("work")).compile())
    app = serve(builder.add_node("ask", asks("go?")).add_edge(START, "ask").compile(InMemorySaver()))
    app.invoke({"log": []}, config)
    (inner,) = [task.state for task in app.get_state(config).tasks if task.name == "inner"]
    return app, app.update_state(inner, {"log": ["note"]})


def test_update_of_a_subgraph_that_has_returned_leaves_its_result(serve, config):
    app, _ = finished_beside_a_question(serve, config)
    assert app.invoke(Command(resume="yes"), config) == {"log": ["yes", "work"]}


def test_a_run_from_such_an_update_takes_its_result(deployed, config):
    app, edited = finished_beside_a_question(deployed, config)
    app.invoke(None, edited)
    assert app.invoke(Command(resume="yes"), config) == {"log": ["yes", "work", "note"]}


def test_closing_a_past_superstep_keeps_what_its_tasks_wrote(serve, config):
    app = serve(line(Log, a=says("a"), b=says("b"), c=says("c")).compile(InMemorySaver()))
    app.invoke({"log": []}, config)
    past = next(past for past in app.get_state_history(config) if past.next == ("b",))
    closed = app.get_state(app.update_state(past.config, None, as_node="__end__"))
    assert (closed.values, closed.next, closed.metadata["source"]) == ({"log": ["a", "b"]}, ("c",), "update")


def test_a_paused_invoked_graph_shows_its_finished_tasks_through_its_own_reducer(serve, config):
    class Highest(TypedDict):
        best: Annotated[int, lambda old, new: max(old, new)]

    builder = line(Highest, bid=lambda s: {"best": 7}).add_node("ask", lambda s: {"best": interrupt("more?")})
    inner = builder.add_edge(START, "ask").compile()
    app = serve(line(Highest, auction=lambda s: inner.invoke(s)).compile(InMemorySaver()))
    app.invoke({"best": 3}, config)
    assert app.get_state(config, subgraphs=True).tasks[0].state.values == {"best": 7}


def test_several_updates_make_one_superstep(serve, config):
    builder = line(Log, a=says("a")).add_node("b", says("b")).add_edge(START, "b")
    app = serve(builder.add_node("c", says("c")).add_edge(["a", "b"], "c").compile(InMemorySaver()))
    app.bulk_update_state(config, [[StateUpdate({"log": ["x"]}, "a"), StateUpdate({"log": ["y"]}, "b")]])
    assert [past.next for past in app.get_state_history(config)] == [("c",)]
    assert app.invoke(None, config) == {"log": ["x", "y", "c"]}


def test_a_first_commands_update_is_applied_once(deployed, config):
    """Natively it is applied twice."""
    app = deployed(line(Log, a=says("a")).compile(InMemorySaver()))
    assert app.invoke(Command(update={"log": ["in"]}), config) == {"log": ["in", "a"]}


def test_exit_durability_leaves_one_checkpoint_for_each_call(serve, config):
    app = serve(line(Log, a=says("a"), ask=asks("go?"), b=says("b")).compile(InMemorySaver()))
    app.invoke({"log": []}, config, durability="exit")
    app.invoke(Command(resume="yes"), config, durability="exit")
    ended, paused = app.get_state_history(config)
    assert (paused.metadata["step"], paused.next, paused.parent_config) == (1, ("ask",), None)
    assert (ended.metadata["step"], ended.values) == (3, {"log": ["a", "yes", "b"]})
    assert ended.parent_config["configurable"]["checkpoint_id"] == paused.config["configurable"]["checkpoint_id"]


def test_history_is_filtered_by_the_scalars_in_a_calls_metadata(serve, config):
    app = serve(line(Log, a=says("a")).compile(InMemorySaver()))
    app.invoke({"log": []}, config | {"metadata": {"temperature": 0.5, "user": "ada"}})
    app.invoke({"log": []}, config | {"metadata": {"temperature": 0.7, "user": "ada"}})
    found = app.get_state_history(config, filter={"temperature": 0.5, "user": "ada"})
    assert [past.metadata["step"] for past in found] == [1, 0, -1]


def test_history_keeps_a_failure_that_was_got_over(serve, config):
    divisors = [1, 0]
    app = serve(line(Log, divide=lambda state: {"log": [1 // divisors.pop()]}).compile(InMemorySaver()))
    with pytest.raises(ZeroDivisionError):
        app.invoke({"log": []}, config)
    assert app.invoke(None, config) == {"log": [1]}
    errors = [task.error for snapshot in app.get_state_history(config) for task in snapshot.tasks if task.error]
    assert ["ZeroDivisionError" in str(error) for error in errors] == [True]
