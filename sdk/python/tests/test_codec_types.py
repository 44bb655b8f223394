"""Values beyond JSON's own, and stored values whose classes have changed."""

import ipaddress
import json
import operator
import re
import sys
import types
import uuid
from datetime import UTC, datetime, time, timedelta, timezone
from typing import Annotated, TypedDict
from zoneinfo import ZoneInfo

import numpy
import pydantic
import pytest
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.graph import START, StateGraph
from langgraph.types import Interrupt
from pydantic import BaseModel, ConfigDict, SecretBytes, SecretStr, computed_field, v1

import shown
from scenarios.values import EVERY_TYPE
from stepmesh import _json
from stepmesh.langgraph import deploy
from stepmesh.langgraph._codec import Codec
from stepmesh.langgraph._shape import Shape

BERLIN = ZoneInfo("Europe/Berlin")


def encoded(value):
    return Codec().encode(value, "it")


def again(value):
    return Codec().decode(encoded(value))


@pytest.mark.parametrize(
    "value",
    [
        datetime(2026, 3, 28, 9, tzinfo=BERLIN),
        datetime(2026, 10, 25, 2, 30, tzinfo=BERLIN, fold=1),
        datetime(2026, 3, 29, 2, 30, tzinfo=BERLIN),
        datetime(2026, 1, 1, tzinfo=timezone(timedelta(hours=-5), "EST")),
        datetime(2026, 1, 1, fold=1),
        *(time(9, tzinfo=BERLIN, fold=1), time(9, tzinfo=timezone(timedelta(minutes=330), "IST"))),
        *(BERLIN, UTC, timezone(timedelta(hours=1)), timezone(timedelta(hours=-1, seconds=1), "X")),
        *(re.compile("a+", re.IGNORECASE), re.compile(b"\xff"), bytearray(b"\xff"), Interrupt({"a": (1,)}, "id")),
        *(ipaddress.ip_address("::1"), ipaddress.ip_network("10.0.0.0/8"), ipaddress.ip_interface("10.0.0.1/8")),
        *(SecretStr("k"), SecretBytes(b"k"), pydantic.Secret[int](3), v1.SecretStr("k")),
        *(shown.Offer(), shown.Whole(), shown.Team(), shown.Old(price=4), shown.Record(shown.Offer(), "mine")),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_value_comes_back_the_same(value):
    assert (again(value), repr(again(value))) == (value, repr(value))


def test_a_day_later_in_berlin_is_the_same_time_of_day():
    later = again(datetime(2026, 3, 28, 9, tzinfo=BERLIN)) + timedelta(days=1)
    assert later.astimezone(UTC) == datetime(2026, 3, 29, 7, tzinfo=UTC)


def test_a_time_in_an_unknown_zone_keeps_its_offset():
    text = b'{"$t":"datetime","v":"2026-01-01T09:00:00+01:00","zone":"Nowhere/Town"}'
    assert Codec().decode(text) == datetime(2026, 1, 1, 8, tzinfo=UTC)


@pytest.mark.parametrize(
    "value",
    [
        numpy.arange(6).reshape(2, 3).T,
        numpy.array([0.1, numpy.nan, -numpy.inf, 7.038531e-26, -0.0], "float32"),
        numpy.random.default_rng(1).random(100),
        numpy.random.default_rng(1).random(100).astype("float16"),
        *(numpy.array([2**64 - 1], "uint64"), numpy.array([1], ">i2"), numpy.zeros((2, 0, 3)), numpy.array(3)),
        *(numpy.array([True]), numpy.array(["a", "bc"]), numpy.array([b"\xff"]), numpy.array([1j])),
        *(numpy.array(["2020-01-01", "NaT"], "datetime64[ns]"), numpy.array([1], "timedelta64[D]")),
        *(numpy.array([(1, 0.5)], [("a", "i4"), ("b", "f8")]), numpy.array([[1], [2, (3,)]], object)),
        *(numpy.int64(3), numpy.float32(0.1), numpy.bool_(True), numpy.datetime64("2020-01-01")),
    ],
    ids=lambda value: f"{type(value).__name__}-{value.dtype}",
)
def test_numpy(value):
    read = again(value)
    assert (type(read), read.dtype, read.shape) == (type(value), value.dtype, value.shape)
    assert read.tolist() == value.tolist() if value.dtype == object else read.tobytes() == value.tobytes()


def test_one_of_numpys_integers_can_be_added_to_a_sum(settings):
    class State(TypedDict):
        total: Annotated[int, operator.add]

    graph = StateGraph(State).add_node("count", lambda state: {"total": numpy.arange(4).sum()}).add_edge(START, "count")
    with deploy(graph.compile(), settings=settings) as app:
        assert app.invoke({"total": 1}) == {"total": 7}


def test_a_type_that_gained_an_encoding_does_not_change_a_spec():
    class State(TypedDict):
        data: Annotated[bytearray, operator.add]

    graph = StateGraph(State).add_node("a", lambda state: {}).add_edge(START, "a").compile()
    assert Shape(graph, "g").channels["data"].spec.initial == b'{"$t":"empty"}'


class Declined(Exception):
    def __init__(self, *, code, connection):
        super().__init__(f"declined with {code}")
        self.code = code
        self.connection = connection


def test_an_exception_keeps_its_class_its_text_and_the_attributes_that_have_an_encoding():
    missing, declined = again([FileNotFoundError(2, "gone", "a.txt"), Declined(code=5, connection=object())])
    assert (type(missing), missing.errno, missing.filename) == (FileNotFoundError, 2, "a.txt")
    assert (type(declined), str(declined), vars(declined)) == (Declined, "declined with 5", {"code": 5})


def test_an_exception_that_cannot_be_rebuilt_is_its_repr():
    with pytest.raises(pydantic.ValidationError) as raised:
        shown.User(name=1)
    errors = [raised.value, ValueError(sys.stdin)]
    assert again(errors) == [repr(error) for error in errors]


def test_half_a_surrogate_pair_becomes_a_question_mark():
    assert again({"\ud83d": AIMessage("a\udc00")}) == {"?": AIMessage("a?")}
    assert _json.encode({"\ud83d": "a\udc00"}, "it") == b'{"?":"a?"}'


def test_a_model_that_shows_its_fields_is_stored_without_marks():
    class Box(BaseModel):
        typed: list[Document]
        loose: list

    # Pydantic dumps a named tuple as a plain one, which clients do see differently.
    loose = [value for value in EVERY_TYPE if not hasattr(value, "_fields")]
    text = encoded(Box(typed=[Document("a", metadata={"n": (1.5,)})], loose=[*loose, AIMessage("a"), shown.User()]))
    assert re.findall(rb"\$hide|\$show|\$as", text) == []


def test_an_excluded_field_is_stored_once():
    assert encoded(shown.Offer(cost="the cost")).count(b"the cost") == 1


def test_a_serializer_that_fails_shows_nothing_and_fails_no_run():
    class Odd(BaseModel):
        n: int

        @computed_field
        def ratio(self) -> object:
            return 1 / self.n and object()

    assert json.loads(encoded(Odd(n=0)))["$as"] is None
    assert json.loads(encoded(Odd(n=1)))["$show"] == {"ratio": None}


def test_an_extra_field_is_never_taken_for_a_mark():
    class Open(BaseModel):
        model_config = ConfigDict(extra="allow")

    odd = {"$t": "set", "$c": "builtins:dict", "$as": 1, "$fields": 2}
    values = [Open(**odd), AIMessage("a", **odd)]
    assert again(values) == values


HEADER = """
import dataclasses, enum, typing, pydantic
from dataclasses import dataclass, field
from langchain_core.messages import HumanMessage
from pydantic import BaseModel, Field, v1
"""


@pytest.fixture
def module(monkeypatch):
    """Loads source as a module, with a name that no other test has in place of NAME."""
    name = f"C{uuid.uuid4().hex}"

    def load(source):
        loaded = types.ModuleType(f"m{uuid.uuid4().hex}")
        monkeypatch.setitem(sys.modules, loaded.__name__, loaded)
        exec(HEADER + source.replace("NAME", name), vars(loaded))
        return getattr(loaded, name)

    return load


def stored_as(cls, value, module_name):
    """What `value` would be stored as, if it were of a class like `cls` in that module."""
    return json.dumps(json.loads(encoded(value)) | {"$c": f"{module_name}:{cls.__name__}"}).encode()


@pytest.mark.parametrize(
    "source",
    [
        "class NAME(BaseModel): name: str; tags: list = ['new']",
        "class NAME(BaseModel): name: str; tags: list = Field(default_factory=lambda: ['new'])",
        "class NAME(BaseModel): name: str; tags: list = Field(default_factory=lambda data: [data['name']])",
        "class NAME(v1.BaseModel): name: str; tags: list = v1.Field(default_factory=lambda: ['new'])",
        "@dataclass(frozen=True)\nclass NAME: name: str; tags: list = field(default_factory=lambda: ['new'])",
        "@pydantic.dataclasses.dataclass\nclass NAME: name: str; tags: list = Field(default_factory=lambda: ['new'])",
        "class NAME(typing.NamedTuple): name: str; tags: list = ['new']",
    ],
)
@pytest.mark.parametrize("moved", [False, True])
def test_a_class_that_has_gained_a_field_gives_its_default(source, moved, module):
    cls = module(source)
    read = Codec().decode(stored_as(cls, shown.User(name="new"), "gone" if moved else cls.__module__))
    assert (type(read), read.name, read.tags) == (cls, "new", ["new"])


def test_a_moved_enum_and_a_moved_named_tuple_are_found(module):
    colour = module("class NAME(enum.Enum): RED = 'red'")
    point = module("class NAME(typing.NamedTuple): y: int; x: int; z: int = 3")
    assert Codec().decode(stored_as(colour, colour.RED, "gone")) is colour.RED
    assert Codec().decode(stored_as(point, shown.Point(x=1, y=2), "gone")) == point(x=1, y=2)


@pytest.mark.parametrize(
    "namesakes",
    [
        ["class NAME(BaseModel): other: str = ''"],
        ["class NAME(BaseModel): name: str; needed: int"],
        ["class NAME(BaseModel): name: str"] * 2,
    ],
)
def test_a_namesake_is_not_taken_for_the_class_unless_it_alone_fits(namesakes, module):
    classes = [module(source) for source in namesakes]
    assert Codec().decode(stored_as(classes[0], shown.User(), "gone")) == {"name": "a"}


def test_without_its_class_an_object_is_what_it_shows_and_loses_nothing(caplog):
    text = encoded(shown.Offer()).replace(b"shown:Offer", b"gone:Renamed")
    read = Codec().decode(text)
    assert read == shown.Offer().model_dump()
    assert "gone:Renamed" in caplog.text
    assert encoded(read) == text
    read["price"] = 4
    assert again(read) == read


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (shown.Signed("a", id="1"), HumanMessage("a", id="1")),
        (shown.Point(1, 2), {"x": 1, "y": 2}),
        (re.IGNORECASE, 2),
        (SecretStr("k"), SecretStr("k")),
        (KeyError("k"), "KeyError('k')"),
    ],
)
def test_other_kinds_open_without_their_classes(value, expected):
    text = json.dumps(json.loads(encoded(value)) | {"$c": "gone:Renamed"}).encode()
    assert Codec().decode(text) == expected


def test_what_the_first_release_stored_is_read():
    stored = {
        '{"$t":"tuple","$c":"shown:Point","v":[1,2]}': shown.Point(1, 2),
        '{"$t":"datetime","v":"2020-01-01T09:00:00+01:00"}': datetime(2020, 1, 1, 8, tzinfo=UTC),
        '{"$t":"time","v":"09:00:00"}': time(9),
        '{"$t":"object","$c":"shown:Masked","$unset":["count"],"card":"1","count":2}': shown.Masked(card="1"),
        '{"$t":"message","type":"ai","content":"a","mood":1}': AIMessage("a", mood=1),
    }
    for text, value in stored.items():
        read = Codec().decode(text.encode())
        assert (type(read), read) == (type(value), value)
