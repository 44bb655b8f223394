"""Values of each kind, with what langgraph-api 0.16.7 streams for them, and graphs that pass them around."""

import dataclasses
import ipaddress
import re
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from typing import Any, NamedTuple, TypedDict
from zoneinfo import ZoneInfo

import numpy
from langchain_core.messages import HumanMessage, ToolMessage
from langgraph.config import get_store, get_stream_writer
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Send, interrupt
from pydantic import BaseModel, ConfigDict, Field, RootModel, SecretStr, computed_field, v1
from pydantic import field_serializer as serializes
from pydantic import model_serializer as serializes_model

HIDDEN = "not for clients"


class Offer(BaseModel):
    price: int = 3
    cost: str = Field(HIDDEN, exclude=True)
    code: int = Field(1, alias="Code")
    key: SecretStr = SecretStr(HIDDEN)

    @computed_field
    def doubled(self) -> int:
        return 2 * self.price


class Aliased(BaseModel):
    model_config = ConfigDict(serialize_by_alias=True)
    code: int = Field(1, serialization_alias="Code")


class Masked(BaseModel):
    card: str = HIDDEN
    count: int = 2

    @serializes("card")
    def _always(self, card):
        return "****"

    @serializes("count", when_used="json")
    def _only_in_json(self, count):
        return "unused"


class Whole(BaseModel):
    inside: str = HIDDEN

    @serializes_model
    def _text(self):
        return "whole"


class User(BaseModel):
    name: str = "a"


class StoredUser(User):
    password: str = HIDDEN


class Team(BaseModel):
    members: list[User] = [StoredUser()]
    offer: Any = Offer()


class Old(v1.BaseModel):
    price: int = 3
    cost: str = v1.Field(HIDDEN, exclude=True)
    key: v1.SecretStr = v1.SecretStr(HIDDEN)


class Signed(HumanMessage):
    key: str = Field(HIDDEN, exclude=True)


@dataclasses.dataclass
class Record:
    offer: Offer
    _note: str = HIDDEN


class Point(NamedTuple):
    x: int
    y: int


class Homemade:
    def __init__(self):
        self.inside = HIDDEN

    def model_dump(self):
        return {"outside": 1}


OFFER = {"price": 3, "code": 1, "key": None, "doubled": 6}
MESSAGE = {"content": "a", "id": "1", "name": None, "additional_kwargs": {}, "response_metadata": {}}
SHOWN = {
    "model": (Offer(), OFFER),
    "alias": (Aliased(), {"Code": 1}),
    "field serializer": (Masked(), {"card": "****", "count": 2}),
    "model serializer": (Whole(), "whole"),
    "declared type": (Team(), {"members": [{"name": "a"}], "offer": OFFER}),
    "root model": (RootModel[list[int]]([1]), [1]),
    "pydantic 1": (Old(), {"price": 3, "key": None}),
    "message subclass": (Signed("a", id="1"), MESSAGE | {"type": "human"}),
    "artifact": (
        ToolMessage("a", id="1", tool_call_id="c", artifact=Offer()),
        MESSAGE | {"type": "tool", "tool_call_id": "c", "status": "success", "artifact": OFFER},
    ),
    "dataclass": (Record(Offer()), {"offer": OFFER}),
    "named tuple": (Point(1, 2), {"x": 1, "y": 2}),
    "own model_dump": (Homemade(), {"outside": 1}),
    "secret": (SecretStr(HIDDEN), None),
    "array": (numpy.array([[0.1, numpy.nan]], "float32"), [[0.1, None]]),
    "dates": (numpy.array(["2020-01-01"], "datetime64[D]"), ["2020-01-01T00:00:00"]),
    "scalar": (numpy.int64(3), 3),
    "told error": (ValueError("bad"), {"error": "ValueError", "message": "bad"}),
    "masked error": (OSError(HIDDEN), {"error": "OSError", "message": "An internal error occurred"}),
    "pattern": (re.compile("a+", re.IGNORECASE), "a+"),
    "address": (ipaddress.ip_interface("10.0.0.1/8"), "10.0.0.1/8"),
    "zones": ([UTC, timezone(timedelta(hours=1), "X")], ["UTC", "X"]),
    "time": (datetime(2020, 1, 1, 9, tzinfo=ZoneInfo("Europe/Berlin")), "2020-01-01T09:00:00+01:00"),
    "keys": ({date(2020, 1, 1): Decimal("1.50")}, {"2020-01-01": 1.5}),
    "send": (Send("a", 1), {"node": "a", "args": 1}),
    "bytearray": (bytearray(b"\xffa"), "/2E="),
    "half a pair": ({"k\ud83d": "a\udc00"}, {"k?": "a?"}),
}
VALUES = {name: value for name, (value, _) in SHOWN.items()}


class State(TypedDict):
    value: dict
    whole: list


def write(state):
    get_stream_writer()({"value": VALUES})
    get_store().put(("shown",), "all", {"value": VALUES})
    return {"value": VALUES}


def read(state):
    interrupt({"value": VALUES})
    inside = []
    for values in (state["value"], get_store().get(("shown",), "all").value["value"]):
        inside += [values["model"].cost, values["model"].key.get_secret_value(), values["field serializer"].card]
        inside += [values["model serializer"].inside, values["declared type"].members[0].password]
        inside += [values["pydantic 1"].cost, values["dataclass"]._note, values["own model_dump"].inside]
    return {"whole": [text == HIDDEN for text in inside]}


class Chat(MessagesState):
    heard: list


def listen(state):
    if state["messages"][-1].content == "fail":
        raise ValueError("half \ud83d")
    return {"heard": [[type(message).__name__, message.content] for message in state["messages"]]}


GRAPHS = {
    "shown": StateGraph(State).add_sequence([write, read]).add_edge(START, "write").compile(),
    "chat": StateGraph(Chat).add_node(listen).add_edge(START, "listen").compile(),
}
