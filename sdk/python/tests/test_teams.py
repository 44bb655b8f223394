"""Teams of agents from LangChain's libraries, each paused inside a subagent."""

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from scenarios.teams import GRAPHS
from stepmesh.langgraph import deploy


def innermost(state):
    """Follows the paused tasks down to the graph whose own node has asked."""
    inner = next((task.state for task in state.tasks if task.interrupts), None)
    return innermost(inner) if inner else state


def with_amount(state, amount):
    """An update of the model's newest message, which asks for the refund."""
    message = state.values["messages"][-1]
    (call,) = message.tool_calls
    return {"messages": [message.model_copy(update={"tool_calls": [call | {"args": {"amount": amount}}]})]}


@pytest.mark.parametrize("name", GRAPHS)
def test_a_subagent_is_read_edited_resumed_elsewhere_and_forked(name, processes, mesh, settings, ledger):
    def start_worker():
        return processes.worker("scenarios.teams:GRAPHS", mesh, STEPMESH_NAMESPACE=settings.namespace)

    def with_ledger(located):
        return {"configurable": located["configurable"] | {"ledger": str(ledger.path)}}

    def approve():
        return app.invoke(Command(resume=True), config)["messages"][-1].text

    config = with_ledger({"configurable": {"thread_id": "t"}})
    first = start_worker()
    graph = GRAPHS[name]().copy({"checkpointer": InMemorySaver()})
    with deploy(graph, name, settings=settings, serve=False) as app:
        asked = app.invoke({"messages": [("user", "I want my money back")]}, config)["__interrupt__"]
        assert [question.value for question in asked] == ["refund 500?"]

        around = app.get_state(config, subgraphs=True)
        paused = innermost(around)
        place = {"configurable": {"thread_id": "t", "checkpoint_ns": paused.config["configurable"]["checkpoint_ns"]}}
        assert place["configurable"]["checkpoint_ns"]
        assert (paused.next, paused.values["messages"][-2].text) == (("tools",), "order 7 cost 50")
        assert app.get_state(place).values == paused.values
        history = list(app.get_state_history(place))
        ran = [task.name for past in reversed(history) for task in past.tasks if task.name in ("model", "tools")]
        assert ran == ["model", "tools", "model", "tools"]

        app.update_state(paused.config, with_amount(paused, 50))
        first.kill()
        first.wait()
        second = start_worker()
        assert [question.value for question in app.invoke(None, config)["__interrupt__"]] == ["refund 50?"]
        assert approve() == "refunded 50"
        assert [entry for entry in ledger.entries() if entry[0] != "model"] == [
            ["look up", first.pid],
            ["refund 50", second.pid],
        ]

        # A fork inside the subagent keeps what that had done.
        fork = app.update_state(paused.config, with_amount(paused, 20))
        assert [question.value for question in app.invoke(None, with_ledger(fork))["__interrupt__"]] == ["refund 20?"]
        assert approve() == "refunded 20"
        assert ledger.counts()["look up"] == 1

        # A fork from the checkpoint around it starts the subagent again.
        again = app.invoke(None, with_ledger(around.config))["__interrupt__"]
        assert [question.value for question in again] == ["refund 500?"]
        assert ledger.counts()["look up"] == 2
