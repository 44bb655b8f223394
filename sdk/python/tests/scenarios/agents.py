"""create_agent and create_react_agent."""

import warnings

from langchain.agents import create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    ModelCallLimitMiddleware,
    TodoListMiddleware,
    before_model,
    wrap_tool_call,
)
from langchain.agents.structured_output import ToolStrategy
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import AIMessage, ToolMessage
from langgraph._internal._constants import CONFIG_KEY_READ, CONFIG_KEY_SEND
from langgraph.prebuilt import create_react_agent
from langgraph.types import Command
from pydantic import BaseModel

from scenarios.kit import Scripted, answer_all, calls, echo, effect, scenario
from scenarios.nesting import asking

HI = {"messages": [{"role": "user", "content": "hi"}]}


def decide(*decisions):
    return Command(resume={"decisions": list(decisions)})


@tool
def weather(city: str, runtime: ToolRuntime) -> str:
    """Tells the weather."""
    effect(f"weather {city}")
    runtime.stream_writer(f"looking at {city}")
    return f"sunny in {city} after {len(runtime.state['messages'])} messages"


def forecaster(*cities):
    return Scripted(replies=[calls(*(("weather", {"city": city}) for city in cities)), echo])


@scenario(HI, HI)
def agent_with_tools():
    return create_agent(forecaster("Oslo", "Lima"), [weather], system_prompt="Be brief.")


@scenario(HI)
def prebuilt_agent():
    with warnings.catch_warnings(action="ignore"):
        return create_react_agent(forecaster("Oslo", "Lima"), [weather])


@scenario(HI)
def structured_output():
    class Report(BaseModel):
        degrees: int

    return create_agent(Scripted(replies=[calls(("Report", {"degrees": 7}))]), response_format=ToolStrategy(Report))


@scenario(
    HI,
    decide(
        {"type": "approve"},
        {"type": "reject", "message": "not there"},
        {"type": "edit", "edited_action": {"name": "weather", "args": {"city": "Bern"}}},
    ),
)
def human_approves_rejects_and_edits():
    middleware = [HumanInTheLoopMiddleware({"weather": True})]
    return create_agent(forecaster("Oslo", "Lima", "Rome"), [weather], middleware=middleware)


@scenario(HI, {"messages": "stop"})
def jump_to():
    @before_model(can_jump_to=["end"])
    def guard(state, runtime):
        if state["messages"][-1].content == "stop":
            return {"messages": [AIMessage("stopped")], "jump_to": "end"}

    return create_agent(forecaster("Oslo"), [weather], middleware=[guard])


@scenario(HI, HI)
def call_limit():
    model = Scripted(replies=[lambda messages: calls(*[("weather", {"city": "Oslo"})] * len(messages))])
    return create_agent(model, [weather], middleware=[ModelCallLimitMiddleware(run_limit=2, thread_limit=3)])


@scenario(HI, answer_all(str.upper), answer_all(str.title))
def two_graphs_in_parallel_tools():
    @tool
    def consult(n: int) -> str:
        """Asks a specialist."""
        return str(asking().compile().invoke({"n": n})["log"])

    return create_agent(Scripted(replies=[calls(("consult", {"n": 1}), ("consult", {"n": 2})), echo]), [consult])


@scenario(HI)
def read_and_send_in_a_tool():
    @tool
    def plan(runtime: ToolRuntime) -> Command:
        """Makes a plan."""
        hooks = runtime.config["configurable"]
        hooks[CONFIG_KEY_SEND]([("todos", [{"content": "rest", "status": "pending"}])])
        seen = hooks[CONFIG_KEY_READ]("todos", fresh=True)
        return Command(update={"messages": [ToolMessage(str(seen), tool_call_id=runtime.tool_call_id)]})

    return create_agent(Scripted(replies=[calls(("plan", {})), echo]), [plan], middleware=[TodoListMiddleware()])


def sync_middleware_agent():
    @wrap_tool_call
    def noted(request, handler):
        effect("wrapped")
        return handler(request)

    return create_agent(forecaster("Oslo"), [weather], middleware=[noted])
