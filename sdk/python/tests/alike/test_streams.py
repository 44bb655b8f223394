"""Details of streams."""

import asyncio

from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.runnables import RunnableLambda
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from alike.kit import Text, says
from scenarios.kit import Log, line


def test_astream_events_streams_inside_nodes(serve):
    """astream_events has the chunks of a node, and of the parser of a chain that is a node."""
    model = GenericFakeChatModel(messages=iter(["one two"]))
    node = RunnableLambda(lambda s: s["text"]) | model | StrOutputParser() | (lambda text: {"text": text})
    app = serve(line(Text, answer=node).compile())

    async def main():
        return [event async for event in app.astream_events({"text": "count"}, version="v2")]

    events = asyncio.run(main())
    parsed = [e["data"]["chunk"] for e in events if e["event"] == "on_parser_stream"]
    own = [e["data"]["chunk"] for e in events if (e["event"], e["name"]) == ("on_chain_stream", "answer")]
    assert (parsed, own) == (["one", " ", "two"], [{"text": "one two"}])


def test_debug_stream_without_checkpointer(serve):
    """A graph without a checkpointer has no checkpoint events in `debug`."""
    events = serve(line(Log, only=says("o")).compile()).stream({"log": []}, stream_mode="debug")
    assert [event["type"] for event in events] == ["task", "task_result"]


def test_handed_off_message_streams_once(serve):
    """A node that returns the whole conversation does not stream a message from before."""

    def leave(state):
        return Command(graph=Command.PARENT, goto="next_agent", update={"messages": [AIMessage("over to you")]})

    builder = StateGraph(MessagesState).add_node("agent", line(MessagesState, leave=leave).compile())
    builder.add_node("next_agent", lambda state: state).add_edge(START, "agent")
    streamed = serve(builder.compile()).stream({"messages": [("user", "hi")]}, stream_mode="messages")
    assert [message.content for message, _ in streamed] == []


def test_checkpoint_events_name_their_tasks(serve, config):
    """The tasks of a `checkpoints` event have the ids that the history gives them."""
    app = serve(line(Log, a=says("a")).compile(InMemorySaver()))
    streamed = [t["id"] for event in app.stream({"log": []}, config, stream_mode="checkpoints") for t in event["tasks"]]
    assert streamed[::-1] == [t.id for past in app.get_state_history(config) for t in past.tasks]


def test_checkpoint_events_have_the_threads_id_as_text(serve):
    app = serve(line(Log, a=says("a")).compile(InMemorySaver()))
    events = app.stream({"log": []}, {"configurable": {"thread_id": 7}}, stream_mode="checkpoints")
    assert {event["config"]["configurable"]["thread_id"] for event in events} == {"7"}
