"""The graphs of the paused threads. A change to their shapes or their classes would no longer test an upgrade."""

import operator
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Annotated, Any, TypedDict
from zoneinfo import ZoneInfo

from langchain_core.messages import AIMessage
from langgraph.graph import START, StateGraph, add_messages
from langgraph.types import interrupt
from pydantic import BaseModel


@dataclass
class Context:
    currency: str = "USD"


@dataclass
class Slot:
    starts: datetime
    lasts: timedelta


class Order(BaseModel):
    price: Decimal
    due: date
    placed: datetime


class State(TypedDict, total=False):
    messages: Annotated[list, add_messages]
    order: Order
    slot: Slot
    log: Annotated[list[Any], operator.add]


def quote(state, runtime):
    return {
        "messages": [AIMessage("It is 9.50.", id="quote")],
        "order": Order(price=Decimal("9.50"), due=date(2026, 4, 1), placed=datetime(2026, 3, 1, 12, tzinfo=UTC)),
        "slot": Slot(datetime(2026, 3, 28, 9, tzinfo=ZoneInfo("Europe/Berlin")), timedelta(minutes=90)),
        "log": [f"quoted in {runtime.context.currency}"],
    }


def ask(state):
    return {"log": [f"answered {interrupt({'price': str(state['order'].price)})}"]}


def book(state, runtime):
    order, slot = state["order"], state["slot"]
    seen = [order.price * 2, order.due, order.placed, slot.starts + slot.lasts, type(state["messages"][-1]).__name__]
    return {"log": [f"booked in {runtime.context.currency}", *map(str, seen)]}


def make(config):
    approval = StateGraph(State).add_node(ask).add_edge(START, "ask").compile()
    builder = StateGraph(State, context_schema=Context).add_sequence([quote, ("approval", approval), book])
    return builder.add_edge(START, "quote").compile()


plain = StateGraph(State, context_schema=Context).add_sequence([quote, ask, book]).add_edge(START, "quote").compile()
