"""Streams the agent in this process with no checkpointer, and prints the milliseconds of CPU that a turn takes.

Usage: floor.py GRAPH CHATS TURNS HISTORY, which are the fields of `load` in test/bench/agent_load.go.
"""

import asyncio
import itertools
import secrets
import sys
import time
from typing import Any

import graphs
from langchain_core.messages import AIMessageChunk

MESSAGE_SIZE = 1024
seeds = itertools.count()


async def turn(graph: Any, earlier: list[Any]) -> list[Any]:
    """Checks one turn, and returns the chat's messages, which nothing else keeps."""
    seed = next(seeds)
    messages = [*earlier, {"role": "user", "content": str(seed)}]
    tokens = []
    async for mode, data in graph.astream({"messages": messages}, stream_mode=["messages", "values"]):
        if mode == "values":
            messages = data["messages"]
        elif isinstance(data[0], AIMessageChunk) and data[0].content:
            tokens.append(data[0].content)
    if tokens != [graphs.token(seed + 1, index) for index in range(graphs.TOKENS)]:
        raise RuntimeError(f"a turn streamed {tokens}")
    if len(messages) != len(earlier) + 4 or messages[-1].content != "".join(tokens):
        raise RuntimeError("a turn ended with the wrong messages")
    return messages


async def chat(graph: Any, messages: list[Any], turns: int) -> None:
    for _ in range(turns):
        messages = await turn(graph, messages)


async def measure(graph: Any, chats: int, turns: int, history: int) -> float:
    await asyncio.gather(*(turn(graphs.agent, []) for _ in range(chats)))
    earlier: list[Any] = []
    if history:
        roles = itertools.islice(itertools.cycle(["user", "assistant"]), history)
        earlier = await turn(graph, [{"role": role, "content": secrets.token_hex(MESSAGE_SIZE // 2)} for role in roles])
    before = time.process_time()
    await asyncio.gather(*(chat(graph, earlier, turns) for _ in range(chats)))
    return (time.process_time() - before) * 1000 / (chats * turns)


if __name__ == "__main__":
    print(asyncio.run(measure(getattr(graphs, sys.argv[1]), *map(int, sys.argv[2:]))))
