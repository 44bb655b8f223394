import json
import random
import sys
import threading
from dataclasses import dataclass
from datetime import UTC, datetime

import pytest
from langchain_core.messages import AIMessage, AIMessageChunk, ChatMessage, HumanMessage, RemoveMessage, ToolMessage
from langgraph.store.base import Item, SearchItem
from langgraph.types import Command, Overwrite, Send
from pydantic import BaseModel, Field

from scenarios.values import EVERY_TYPE
from stepmesh import EncodingError
from stepmesh.langgraph._codec import Codec, DecodingError
from stepmesh.langgraph._memo import MessageMemo


class Signed(HumanMessage):
    signature: str = ""


MESSAGES = [
    AIMessage("", id="1", tool_calls=[{"name": "f", "args": {"$t": 1}, "id": "c"}], mood="extra"),
    AIMessageChunk("a", usage_metadata={"input_tokens": 1, "output_tokens": 2, "total_tokens": 3}),
    *(
        ChatMessage("c", role="critic"),
        RemoveMessage("1"),
        ToolMessage("", tool_call_id=""),
        Signed("s", signature="x"),
    ),
]


@pytest.mark.parametrize("value", [*EVERY_TYPE, *MESSAGES, Overwrite([1]), Command(goto=Send("a", (1,), timeout=2))])
def test_another_process_reads_what_was_written(value):
    decoded = Codec().decode(Codec().encode(value, "it"))
    assert (type(decoded), decoded) == (type(value), value)


def test_the_stores_items_can_be_kept_in_state():
    fields = {"namespace": ("a",), "key": "k", "value": {"v": (1,)}}
    fields |= {"created_at": datetime(2020, 1, 1, tzinfo=UTC), "updated_at": datetime(2020, 1, 2, tzinfo=UTC)}
    items = [Item(**fields), SearchItem(**fields), SearchItem(**fields, score=0.5)]
    read = Codec().decode(Codec().encode(items, "items"))
    assert [(type(item), item.dict()) for item in read] == [(type(item), item.dict()) for item in items]


def test_the_documented_forms():
    assert json.loads(Codec().encode([AIMessage("hi", id="1"), (1,), {1: 2}, 2**70], "it")) == [
        {"$t": "message", "type": "ai", "content": "hi", "id": "1"},
        {"$t": "tuple", "v": [1]},
        {"$t": "map", "v": [[1, 2]]},
        2**70,
    ]
    assert Codec().decode(b'{"$t":"mine","a":1}') == {"$t": "mine", "a": 1}


def test_what_cannot_be_encoded_is_named_with_its_place():
    with pytest.raises(EncodingError, match=r"it cannot be encoded: .* _thread.lock at \['a'\]\[1\]\['b'\]"):
        Codec().encode({"a": [0, {"b": threading.Lock()}]}, "it")
    endless = []
    endless.append(endless)
    with pytest.raises(EncodingError, match="holds itself"):
        Codec().encode(endless, "it")


def test_stored_data_causes_no_import_and_runs_no_constructor():
    ran = []

    class Model(BaseModel):
        added: list = Field(default_factory=list)

        def model_post_init(self, context):
            ran.append("model")

    @dataclass
    class Record:
        def __new__(cls):
            ran.append("record")

    def decode(name):
        return Codec().decode(json.dumps({"$t": "object", "$c": name}).encode())

    assert decode(f"{__name__}:{Model.__qualname__}").added == []
    assert type(decode(f"{__name__}:{Record.__qualname__}")) is Record
    for name in ("colorsys:Thing", "builtins:print", "pathlib:Path"):
        sys.modules.pop("colorsys", None)
        assert decode(name) == {}
        assert "colorsys" not in sys.modules
    assert ran == []


@pytest.mark.parametrize(
    "text", ['{"$t":"set"}', '{"$t":"message","type":7}', '{"$t":"decimal","v":"x"}', '{"$t":1,"$c":[]}']
)
def test_malformed_values_are_refused(text):
    with pytest.raises(DecodingError, match="malformed"):
        Codec().decode(text.encode())


def test_the_memo_gives_what_a_fresh_decoding_would():
    codec = Codec()
    memo = MessageMemo()
    choose = random.Random(1)
    stored = []
    last = []
    reused = 0
    for turn in range(150):
        if stored and choose.random() < 0.1:
            del stored[choose.randrange(len(stored))]
        stored += [AIMessage(f"é{turn}", id=str(turn), response_metadata={"a": [1]})] * choose.randrange(3)
        text = "[0," + codec.encode(stored, "it").decode() + "]"
        read, end = memo.read("key", text, 3, codec.decoder, lambda value: value)
        assert (read, end) == (stored, len(text) - 1)
        reused += bool(last and read and last[0] is read[0])
        last = list(read)
        if read and choose.random() < 0.2:
            victim = choose.choice(read)
            choose.choice(
                [
                    read.clear,
                    lambda m=victim: setattr(m, "content", "changed"),
                    lambda m=victim: setattr(m, "unheard_of", 1),
                    lambda m=victim: m.response_metadata["a"].append(2),
                ]
            )()
    assert reused > 70
