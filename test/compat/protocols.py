"""The official MCP and A2A clients against a mesh. Usage: protocols.py URL TOKEN

It runs in the environment of requirements.txt, and prints the name of each scenario that has passed.
"""

import asyncio
import contextlib
import json
import sys
import uuid

import httpx
import httpx2
from a2a import types
from a2a.client import A2ACardResolver, ClientConfig, create_client
from a2a.utils.errors import TaskNotCancelableError, TaskNotFoundError
from google.protobuf.json_format import MessageToDict, ParseDict
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

URL, TOKEN = sys.argv[1:]
SETTINGS = {"headers": {"authorization": f"Bearer {TOKEN}"}, "timeout": 90}
STATE = types.TaskState
CHATS = ["python-chat", "go-chat"]


@contextlib.asynccontextmanager
async def tools(mode):
    async with (
        httpx2.AsyncClient(**SETTINGS) as http,
        Client(streamable_http_client(f"{URL}/mcp", http_client=http), mode=mode) as client,
    ):
        yield client


async def mcp_lists_and_calls(mode):
    async with tools(mode) as client:
        schemas = {tool.name: tool.input_schema for tool in (await client.list_tools()).tools}
        assert "text" in schemas["echo"]["properties"]
        assert schemas["python-chat"]["required"] == ["messages"]
        echoed = await client.call_tool("echo", {"text": "hi"})
        assert echoed.structured_content == json.loads(echoed.content[0].text) == {"text": "hi", "log": ["hi"]}
        for chat in CHATS:
            assert schemas[chat]["properties"]["messages"]["type"] == "string"
            assert [part.text for part in (await client.call_tool(chat, {"messages": "hi"})).content] == ["you said hi"]
        assert (await client.call_tool("fail", {})).is_error


async def progress_of(client, name, arguments):
    messages = []

    async def note(progress, total, message):
        messages.append(message)

    await client.call_tool(name, arguments, progress_callback=note)
    return messages


async def mcp_streams(mode):
    async with tools(mode) as client:
        for chat in CHATS:
            assert await progress_of(client, chat, {"messages": "a b"}) == ["you ", "said ", "a ", "b"]
        assert await progress_of(client, "steps", {"count": 0, "limit": 3}) == ["step"] * 3


@contextlib.asynccontextmanager
async def agent(graph, **options):
    async with httpx.AsyncClient(**SETTINGS) as http:
        yield await create_client(f"{URL}/a2a/{graph}", ClientConfig(httpx_client=http, **options))


def saying(part, **fields):
    message = {"message_id": str(uuid.uuid4()), "role": "ROLE_USER", "parts": [part], **fields}
    return ParseDict({"message": message}, types.SendMessageRequest())


async def send(client, part, **fields):
    return [response async for response in client.send_message(saying(part, **fields))]


def answer(task):
    return "".join(part.text for part in task.artifacts[0].parts)


async def a2a_lists_and_calls(chat):
    async with httpx.AsyncClient(**SETTINGS) as http:
        card = await A2ACardResolver(http, f"{URL}/a2a/{chat}").get_agent_card()
    assert [skill.name for skill in card.skills] == [chat]
    assert card.capabilities.streaming
    assert card.security_schemes["bearer"].http_auth_security_scheme.scheme == "bearer"
    async with agent(chat, streaming=False) as client:
        first = (await send(client, {"text": "one"}))[0].task
        second = (await send(client, {"text": "two"}, context_id=first.context_id))[0].task
        assert (second.status.state, answer(second)) == (STATE.TASK_STATE_COMPLETED, "you said two")
        assert [message.parts[0].text for message in second.history] == ["one", "you said one", "two", "you said two"]
        assert answer(await client.get_task(types.GetTaskRequest(id=first.id))) == "you said one"
        listed = await client.list_tasks(types.ListTasksRequest(context_id=first.context_id))
        assert [task.id for task in listed.tasks] == [second.id, first.id]
        await refused(TaskNotFoundError, client.get_task(types.GetTaskRequest(id="none")))


async def refused(error, call):
    try:
        await call
    except error:
        return
    raise AssertionError(f"there was no {error.__name__}")


async def a2a_streams(chat):
    async with agent(chat) as client:
        first, *chunks, last = await send(client, {"text": "a b"})
    assert first.task.status.state == STATE.TASK_STATE_WORKING
    assert [answer_of(chunk) for chunk in chunks] == ["you ", "said ", "a ", "b", ""]
    assert [chunk.artifact_update.append for chunk in chunks] == [False, True, True, True, True]
    assert chunks[-1].artifact_update.last_chunk
    assert last.status_update.status.state == STATE.TASK_STATE_COMPLETED


def answer_of(chunk):
    return "".join(part.text for part in chunk.artifact_update.artifact.parts)


async def a2a_answers_a_question(chat):
    async with agent(chat) as client:
        asked = (await send(client, {"text": "ask me"}))[-1].status_update
        assert asked.status.state == STATE.TASK_STATE_INPUT_REQUIRED
        assert asked.status.message.parts[0].text == "Which colour?"
        ended = (await send(client, {"text": "red"}, task_id=asked.task_id))[-1].status_update
        assert (ended.task_id, ended.status.state) == (asked.task_id, STATE.TASK_STATE_COMPLETED)
        assert answer(await client.get_task(types.GetTaskRequest(id=asked.task_id))) == "you said red"
        await refused(TaskNotCancelableError, client.cancel_task(types.CancelTaskRequest(id=asked.task_id)))


async def a2a_cancels(chat):
    async with agent(chat, streaming=False, polling=True) as starter, agent(chat) as client:
        task = (await send(starter, {"text": "hold on"}))[0].task
        async for response in client.subscribe(types.SubscribeToTaskRequest(id=task.id)):
            if answer_of(response) == "hold ":
                cancelled = await client.cancel_task(types.CancelTaskRequest(id=task.id))
        assert cancelled.status.state == response.status_update.status.state == STATE.TASK_STATE_CANCELED

        paused = (await send(client, {"text": "ask me"}))[0].task
        await client.cancel_task(types.CancelTaskRequest(id=paused.id))
        assert (await client.get_task(types.GetTaskRequest(id=paused.id))).status.state == STATE.TASK_STATE_CANCELED


async def a2a_takes_and_gives_data(graph):
    async with agent(graph, streaming=False) as client:
        task = (await send(client, {"data": {"text": "hi"}}))[0].task
    assert MessageToDict(task.artifacts[0].parts[0].data) == {"text": "hi", "log": ["hi"]}


SCENARIOS = [
    # "legacy" begins with the handshake of MCP's earlier versions.
    *((scenario, mode) for scenario in (mcp_lists_and_calls, mcp_streams) for mode in ("auto", "legacy")),
    *((s, chat) for s in (a2a_lists_and_calls, a2a_streams, a2a_answers_a_question, a2a_cancels) for chat in CHATS),
    (a2a_takes_and_gives_data, "echo"),
]

if __name__ == "__main__":
    for scenario, argument in SCENARIOS:
        asyncio.run(scenario(argument))
        print(scenario.__name__, argument, flush=True)
    print(len(SCENARIOS), "passed")
