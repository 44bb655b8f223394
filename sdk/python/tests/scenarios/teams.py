"""Teams whose clerk looks an order up, and then asks before a refund. `serve scenarios.teams:GRAPHS` serves them."""

import warnings

from deepagents import create_deep_agent
from langchain.agents import create_agent
from langchain.tools import tool
from langgraph.types import interrupt
from langgraph_supervisor import create_supervisor

from scenarios.kit import Scripted, calls, effect


@tool
def look_up() -> str:
    """Finds the order."""
    effect("look up")
    return "order 7 cost 50"


@tool
def refund(amount: int) -> str:
    """Pays money back."""
    interrupt(f"refund {amount}?")
    effect(f"refund {amount}")
    return f"refunded {amount}"


def working_through(*steps):
    """A model that makes each call once, and then passes on the latest word of a refund."""

    def reply(messages):
        made = {call["name"] for message in messages for call in getattr(message, "tool_calls", ())}
        for step in steps:
            if step[0] not in made:
                return calls(step)
        return next(message.text for message in reversed(messages) if message.text.startswith("refunded"))

    return Scripted(replies=[reply])


def clerk_model():
    return working_through(("look_up", {}), ("refund", {"amount": 500}))


def supervisor():
    clerk = create_agent(clerk_model(), [look_up, refund], name="clerk")
    with warnings.catch_warnings(action="ignore"):  # it is built on create_react_agent, which is deprecated
        return create_supervisor([clerk], model=working_through(("transfer_to_clerk", {}))).compile()


def deep_agent():
    clerk = {
        "name": "clerk",
        "description": "Handles refunds.",
        "system_prompt": "Refund.",
        "tools": [look_up, refund],
        "model": clerk_model(),
    }
    model = working_through(("task", {"description": "refund it", "subagent_type": "clerk"}))
    return create_deep_agent(model, subagents=[clerk])


GRAPHS = {"supervisor": supervisor, "deep_agent": deep_agent}
