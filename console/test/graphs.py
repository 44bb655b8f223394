"""LangGraph programs for the browser tests. Only their models are scripted."""

import operator
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypedDict

from deepagents import create_deep_agent
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.tools import ToolRuntime, tool
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.runtime import Runtime
from langgraph.types import Command, Send, interrupt
from pydantic import BaseModel, Field


class Scripted(BaseChatModel):
    choose: Callable[[list[BaseMessage]], AIMessage]

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, *_: Any, **__: Any) -> Any:
        return self

    def _generate(self, messages: list[BaseMessage], *_: Any, **__: Any) -> ChatResult:
        reply = self.choose([message for message in messages if message.type != "system"])
        reply.usage_metadata = {"input_tokens": 120, "output_tokens": 8, "total_tokens": 128}
        return ChatResult(generations=[ChatGeneration(message=reply)])


def calling(name: str, **args: Any) -> AIMessage:
    return AIMessage("", tool_calls=[{"id": f"call-{time.time_ns()}", "name": name, "args": args}])


def chain(state: Any, *nodes: Callable[..., Any], **options: Any) -> Any:
    builder = StateGraph(state, **options).add_sequence(nodes)
    return builder.add_edge(START, nodes[0].__name__)


@dataclass
class Money:
    currency: str = "USD"


@tool
def refund(order_id: str, amount: float, runtime: ToolRuntime[Any, Any]) -> str:
    """Pay money back on an order."""
    currency = getattr(runtime.context, "currency", "USD")
    return f"Refunded {'$' if currency == 'USD' else currency}{amount:.2f} on order {order_id}."


def clerk(messages: list[BaseMessage]) -> AIMessage:
    last = messages[-1]
    if last.type == "tool":
        return AIMessage(f"Done: {last.text}")
    if "disguise" in last.text:
        return calling("refund", order_id="A\u202e21", amount=99)
    if "refund" in last.text.lower():
        return calling("refund", order_id="A1", amount=99)
    kinds = [block["type"] for block in last.content_blocks]
    return AIMessage(
        [{"type": "reasoning", "reasoning": "Nothing to pay."}, {"type": "text", "text": f"I got {kinds}."}]
    )


def lead(messages: list[BaseMessage]) -> AIMessage:
    if messages[-1].type == "tool":
        return AIMessage(f"**Report:** {messages[-1].text}")
    return calling("task", subagent_type="payer", description="Refund order A1")


class Address(BaseModel):
    city: str
    floor: int = 0


class Person(BaseModel):
    name: str = Field(default="", description="Who to greet.")
    plan: Literal["free", "pro"] = "free"
    address: Address | None = None
    greeting: str = ""


def greet(state: Person, runtime: Runtime[Money]) -> dict[str, str]:
    currency = runtime.context.currency if runtime.context else "USD"
    return {"greeting": f"{state.name} of {state.address and state.address.city} pays in {currency}"}


class Log(TypedDict, total=False):
    note: str
    count: int
    log: Annotated[list[str], operator.add]


def ask(_: Log) -> Log:
    return {"log": [repr(interrupt("Go ahead?"))]}


def confirm(state: Log) -> Log:
    return ask(state)


def first(_: Log) -> Log:
    return {"log": ["first"]}


def second(state: Log) -> Log:
    return {"log": [f"second saw {state.get('note')}"]}


def jump(_: Log) -> Command[Literal["second"]]:
    return Command(goto="second")


def linger(_: Log) -> Log:
    time.sleep(600)
    return {}


def fan_out(node: str) -> Callable[[Log], list[Send]]:
    return lambda state: [Send(node, {"note": f"item {i}"}) for i in range(state["count"])]


def discount_of(order: dict[str, int]) -> int:
    return order["discount"]


def price(state: Log, runtime: Runtime[None]) -> Log:
    """The third item has no discount until the store has one."""
    item = runtime.store and runtime.store.get(("prices",), "default")
    order = (item.value if item else {}) if state["note"] == "item 2" else {"discount": 0}
    return {"log": [f"{state['note']} less {discount_of(order)}"]}


def reprice(_: Log) -> Log:
    try:
        return {"count": discount_of({})}
    except KeyError as error:
        raise ValueError("no price") from error


inner = chain(Log, first, second).compile(name="inner")


def invoke_inner(state: Log) -> Log:
    return {"log": inner.invoke({"note": state.get("note", "")})["log"]}


def fanned(node: str, action: Any) -> Any:
    builder = StateGraph(Log).add_node(node, action)
    return builder.add_conditional_edges(START, fan_out(node), [node]).add_edge(node, END).compile()


def miscall(_: MessagesState) -> dict[str, Any]:
    return {"messages": [calling("refund", order_id="A1", amount="plenty")]}


miscalling = chain(MessagesState, miscall).add_node("tools", ToolNode([refund])).add_edge("miscall", "tools")


class Entries(TypedDict):
    log: Annotated[list[str], operator.add]


payer = {
    "name": "payer",
    "description": "Pays refunds.",
    "system_prompt": "Pay.",
    "model": Scripted(choose=clerk),
    "tools": [refund],
    "interrupt_on": {"refund": True},
}

graphs = {
    "py-support": create_agent(
        Scripted(choose=clerk), [refund], middleware=[HumanInTheLoopMiddleware({"refund": True})], context_schema=Money
    ),
    "py-deep": create_deep_agent(Scripted(choose=lead), subagents=[payer]),
    "py-greet": chain(Person, greet, context_schema=Money).compile(),
    # The second release has lost the node that the first one's threads pause in.
    "py-ask": chain(Log, confirm if os.environ.get("RELEASE") == "2" else ask).compile(),
    "py-steps": chain(Log, first, second).compile(),
    "py-jump": StateGraph(Log).add_node(jump).add_node(second).add_edge(START, "jump").compile(),
    "py-linger": chain(Log, linger).compile(),
    "py-price": fanned("price", price),
    "py-reprice": chain(Log, reprice).compile(),
    "py-many": fanned("each", chain(Log, first, output_schema=Entries).compile()),
    "py-miscall": miscalling.compile(),
    "py-invoke": chain(Log, invoke_inner).compile(),
}
