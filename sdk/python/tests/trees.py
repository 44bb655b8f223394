"""Graphs whose runs make trees of every kind, and a stand-in for LangSmith."""

import asyncio
import contextlib
import email
import json
import operator
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Annotated, Any, TypedDict

from langchain_core.callbacks import adispatch_custom_event
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from langgraph.types import Command, RetryPolicy, Send, interrupt
from packaging.version import Version

from meshes import Ledger
from releases import INSTALLED


class Public(TypedDict, total=False):
    log: Annotated[list, operator.add]


class State(Public, total=False):
    secret: Any
    ledger: str


def chain(*nodes, name=None, checkpointer=None, **options):
    builder = StateGraph(State, **options).add_sequence(nodes)
    return builder.add_edge(START, next(iter(builder.nodes))).compile(checkpointer, name=name)


def says(word):
    return word, lambda state: {"log": [word]}


@tool
def weather(city: str) -> str:
    """Tell the weather."""
    return f"sunny in {city}"


async def talk(state):
    await weather.ainvoke({"city": "Oslo"})
    await adispatch_custom_event("note", {"n": 1})
    reply = await GenericFakeChatModel(messages=iter(["good morning"])).ainvoke("hi")
    return {"log": [reply.content]}


def enter(state):
    return "fan"


def spread(state):
    return [Send("part", {"log": [1]}), Send("part", {"log": [2]})]


def leave(state):
    return "invoking"


def routed():
    leaf = chain(talk, name="leaf")
    # Natively, early releases of 1.2 replace a subgraph's own tags and metadata with its parent's.
    if INSTALLED >= Version("1.3"):
        leaf = leaf.with_config(tags=["leafy"], metadata={"depth": 2})
    builder = StateGraph(State).add_node(*says("fan")).add_node("part", chain(says("piece")))
    builder.add_node("middle", chain(says("first"), ("deep", leaf)), metadata={"team": "a"})
    builder.add_node("invoking", lambda state: chain(says("within")).invoke({"log": []}))
    builder.add_conditional_edges(START, enter, ["fan"]).add_conditional_edges("fan", spread, ["part"])
    builder.add_edge("part", "middle").add_conditional_edges("middle", leave, ["invoking"])
    return builder.compile(name="routed").with_config(tags=["own"], metadata={"own": 1})


def fail(state):
    raise ConnectionError("the password is swordfish")


def fail_once(state):
    if Ledger(state["ledger"]).add("tried") == 1:
        fail(state)
    return {"log": ["mended"]}


def retried():
    policy = RetryPolicy(initial_interval=0.01, jitter=False)
    builder = StateGraph(State).add_node("inner", chain(fail_once), retry_policy=policy)
    return builder.add_edge(START, "inner").compile(name="retried")


@tool
async def linger(ledger: str) -> str:
    """Never returns from its first call."""
    if Ledger(ledger).add("lingering") == 1:
        await asyncio.Event().wait()
    return "done"


async def stall(state):
    return {"log": [await linger.ainvoke({"ledger": state["ledger"]})]}


class Telling(GenericFakeChatModel):
    """It says whether it was asked to stream."""

    def _stream(self, *args, **options):
        yield ChatGenerationChunk(message=AIMessageChunk("streamed"))


async def listen(state):
    reply = await Telling(messages=iter(["whole"])).ainvoke("hi")
    return {"log": [reply.content]}


async def overflow(state):
    await adispatch_custom_event("live", {"n": 1, "lock": threading.Lock()})
    await RunnableLambda(len, name="measure").ainvoke("x" * 200_000)
    return {"log": ["done"]}


def ask(state):
    return {"log": [interrupt("go on?")]}


def escape(state):
    return Command(graph=Command.PARENT, update={"log": ["out"]})


def hide(state):
    return {"secret": "hidden"}


@task
def double(n):
    return 2 * n


@entrypoint()
def workflow(input):
    return {"log": [double(2).result()]}


GRAPHS = {
    "routed": routed(),
    "failing": chain(says("a"), ("inner", chain(fail)), name="failing"),
    "asking": chain(says("a"), ("inner", chain(ask)), name="asking", checkpointer=InMemorySaver()),
    "escaping": chain(("inner", chain(escape)), name="escaping"),
    "retried": retried(),
    "stalling": chain(("inner", chain(stall)), name="stalling"),
    "listening": chain(listen),
    "overflowing": chain(overflow),
    "private": chain(hide, ("both", lambda state: {"log": ["shown"], "secret": "hidden"}), output_schema=Public),
}
GRAPHS["workflow"] = workflow
GRAPHS["made"] = lambda config: GRAPHS["routed"]


def multipart_batch(headers, body):
    """Joins the parts of each run, which are named `post.ID` or `patch.ID`, and then `.FIELD` for a large field."""
    message = email.message_from_bytes(f"Content-Type: {headers['content-type']}\r\n\r\n".encode() + body)
    runs = {"post": {}, "patch": {}}
    for part in message.get_payload():
        action, id, *field = part.get_param("name", header="content-disposition").split(".")
        value = json.loads(part.get_payload(decode=True))
        runs[action].setdefault(id, {}).update({field[0]: value} if field else value)
    return {action: list(by_id.values()) for action, by_id in runs.items()}


class LangSmith:
    """Takes runs on loopback, as LangSmith's batch endpoint does."""

    def __init__(self):
        self.posts = []
        self.patches = []
        outer = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                limits = {"size_limit": 100, "size_limit_bytes": 2**24, "use_multipart_endpoint": False}
                scaling = {"scale_up_qsize_trigger": 1000, "scale_up_nthreads_limit": 1, "scale_down_nempty_trigger": 4}
                self.reply({"batch_ingest_config": limits | scaling})

            def do_POST(self):
                body = self.rfile.read(int(self.headers["content-length"]))
                # A client that got no answer from /info in time, as on a busy machine, takes the multipart route.
                batch = multipart_batch(self.headers, body) if self.path.endswith("/multipart") else json.loads(body)
                outer.posts += batch.get("post", [])
                outer.patches += batch.get("patch", [])
                self.reply({})

            def reply(self, body):
                text = json.dumps(body).encode()
                with contextlib.suppress(OSError):
                    self.send_response(200)
                    self.send_header("content-length", str(len(text)))
                    self.end_headers()
                    self.wfile.write(text)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.env = {"LANGSMITH_TRACING": "true", "LANGSMITH_ENDPOINT": self.url, "LANGSMITH_API_KEY": "none"}
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def trace(self, id):
        """The runs of a trace by id. A patch wins over its post, whichever came first."""
        runs = {}
        for run in [*self.posts, *self.patches]:
            if run["trace_id"] == str(id):
                runs.setdefault(run["id"], {}).update({key: value for key, value in run.items() if value})
        return runs
