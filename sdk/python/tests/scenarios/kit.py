import json
import operator
from typing import Annotated, Any, TypedDict

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langgraph.config import get_config
from langgraph.graph import START, StateGraph
from langgraph.types import Command

from meshes import Ledger

SCENARIOS = {}


def scenario(*script):
    """A step of a script is an input, or a function that is given the session."""

    def register(build):
        SCENARIOS[build.__name__] = build, script
        return build

    return register


def answer_all(answer):
    return lambda session: session.run(Command(resume={i.id: answer(i.value) for i in session.state().interrupts}))


def effect(name):
    """Counts a side effect, and returns how often it has happened."""
    return Ledger(get_config()["configurable"]["ledger"]).add(name)


class Log(TypedDict, total=False):
    log: Annotated[list, operator.add]
    n: Any


def logs(name):
    def node(state):
        effect(name)
        return {"log": [name]}

    return node


def line(schema, *functions, **named):
    """A builder whose nodes run one after another."""
    nodes = [*((function.__name__, function) for function in functions), *named.items()]
    return StateGraph(schema).add_sequence(nodes).add_edge(START, nodes[0][0])


def calls(*wanted):
    tool_calls = [{"name": name, "args": args, "id": f"call-{name}-{i}"} for i, (name, args) in enumerate(wanted)]
    return AIMessage("", tool_calls=tool_calls)


class Scripted(BaseChatModel):
    """Its reply depends only on the conversation, so every process gives the same one."""

    replies: list[Any]

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _reply(self, messages):
        effect("model")
        reply = self.replies[sum(message.type == "ai" for message in messages) % len(self.replies)]
        reply = reply(messages) if callable(reply) else reply
        return AIMessage(reply) if isinstance(reply, str) else reply.model_copy(deep=True)

    def _generate(self, messages, stop=None, run_manager=None, **options):
        return ChatResult(generations=[ChatGeneration(message=self._reply(messages))])

    def _stream(self, messages, stop=None, run_manager=None, **options):
        reply = self._reply(messages)
        for start in range(0, len(reply.content), 16):
            yield ChatGenerationChunk(message=AIMessageChunk(reply.content[start : start + 16]))
        for index, call in enumerate(reply.tool_calls):
            chunk = {"name": call["name"], "args": json.dumps(call["args"]), "id": call["id"], "index": index}
            yield ChatGenerationChunk(message=AIMessageChunk("", tool_call_chunks=[chunk]))


def echo(messages):
    return " | ".join(message.text[:80] for message in messages if message.type == "tool")
