"""The plain client's view of past tasks, its forms of edit, and drains."""

import threading

import pytest

import stepmesh
from specs import chain
from stepmesh import Checkpoint, Command, NodeUpdate, Send, StepmeshError, Worker


def past_tasks(client, thread, ns=""):
    states = reversed(list(client.history(thread, ns=ns)))
    return [task for state in states for task in state.tasks if task.node != "__start__"]


def test_history_keeps_results_failures_and_answers(client, settings):
    worker = Worker()
    worker.node(name="plan")(lambda state: Command(goto=[Send("ask", state["input"])]))
    worker.node(name="ask")(lambda n: {"log": [1 / n, stepmesh.interrupt("first"), stepmesh.interrupt("second")]})
    client.register_graph(chain("g", "plan", "ask", linked=False))
    with worker.serving(settings):
        with pytest.raises(StepmeshError):
            client.invoke("g", {"input": 0}, thread="t")
        client.invoke("g", {"input": 2}, thread="t")
        client.invoke(thread="t", resume=None)
        questions = client.state("t").tasks[0].questions
        assert [(q.interrupt.value, q.answered) for q in questions] == [("first", True), ("second", False)]
        client.invoke(thread="t", resume="yes")
        (serving,) = client.workers().workers

    plan, failed, _, answered = past_tasks(client, "t")
    assert (plan.send, failed.send, failed.result, failed.error.type) == (None, 0, None, "ZeroDivisionError")
    (attempt,) = failed.attempts
    assert (attempt.number, attempt.worker) == (1, serving.id)
    assert plan.attempts[0].ended_at <= attempt.started_at <= attempt.ended_at
    assert "test_client_history.py" in attempt.error.trace
    assert answered.result == {"log": [0.5, None, "yes"]}
    assert [(q.interrupt.value, q.answer) for q in answered.questions] == [("first", None), ("second", "yes")]


def test_a_called_graph_is_read_and_edited(client, settings):
    worker = Worker()
    worker.node(name="call")(lambda state: {"output": stepmesh.call_graph("helper", {}).result()["log"]})
    worker.node(name="ask")(lambda state: {"log": [stepmesh.interrupt("?")]})
    client.register_graph(chain("helper", "ask"))
    client.register_graph(chain("g", "call"))
    with worker.serving(settings):
        client.invoke("g", {}, thread="t")
        top = client.state("t", subgraphs=True)
        (call,) = top.tasks[0].calls
        inner = top.tasks[0].state
        assert (call.node, call.checkpoint_ns, inner.around) == ("helper", inner.checkpoint.ns, [top.checkpoint])
        client.update_state("t", {"log": ["edit"]}, as_node="ask", checkpoint=Checkpoint(ns=call.checkpoint_ns))
        assert client.invoke(thread="t").output["output"] == ["edit"]
    assert [task.result for task in past_tasks(client, "t", call.checkpoint_ns)] == [{"log": ["edit"]}]


def test_each_form_of_edit(client, settings):
    worker = Worker()
    worker.node(name="a")(lambda state: {"log": ["a"]})
    worker.node(name="b")(lambda state: {"log": [state.get("sent", "b")]})
    client.register_graph(chain("g", "a", "b", linked=False))
    client.update_state("t", {"log": ["in"]}, as_node="__input__", graph="g")
    with worker.serving(settings):
        assert client.invoke(thread="t").output["log"] == ["in", "a"]
        beside = [NodeUpdate("b", {"log": [2]}, goto=Send("b", {"sent": "sent"}))]
        both = client.update_state("t", {"log": [1]}, as_node="a", goto="a", beside=beside)
        assert client.state("t").next == ["a", "b"]
        client.update_state("t", as_node="__end__")
        assert client.state("t").next == []
        client.update_state("t", as_node="__copy__", checkpoint=both)
        assert client.invoke(thread="t").output["log"] == ["in", "a", 1, 2, "a", "sent"]
        assert client.invoke("g", thread="new", update={"log": [0]}, goto="b").output["log"] == [0, "a", "b"]


def test_a_drain_pauses_after_the_running_node(client, settings):
    entered = threading.Event()
    released = threading.Event()
    worker = Worker()
    worker.node(name="b")(lambda state: {"log": ["b"]})

    @worker.node
    def a(state):
        entered.set()
        return {"log": [released.wait(60)]}

    client.register_graph(chain("g", "a", "b"))
    with worker.serving(settings):
        run = client.start("g", {}, thread="t")
        assert entered.wait(60)
        client.drain("t", run.id)
        released.set()
        result = client.join("t", run.id)
        assert (result.paused, result.run.drained, result.output["log"]) == (True, "requested", [True])
        assert client.invoke(thread="t").output["log"] == [True, "b"]
