"""The agent that Stepmesh, Aegra and the floor all run. Only its model is fake.

The user's message is a number. The model passes it to a tool, and then says the tokens that the tool's result
stands for. So a client can tell from the reply that the tool ran, and that the tokens are those of its own turn.
"""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from typing import Any, Self

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.language_models.chat_models import agenerate_from_stream
from langchain_core.messages import AIMessageChunk, BaseMessage, ToolMessage
from langchain_core.messages.tool import tool_call_chunk
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_core.tools import tool

TOKENS = 200
TOKENS_A_SECOND = 50


def token(seed: int, index: int) -> str:
    """Four scrambled hex digits and a space. `replyToken` in test/bench/agent_go.go is the same."""
    scrambled = (seed * TOKENS + index) ** 2 * 2654435761
    return f"{(scrambled >> 16) & 0xFFFF:04x} "


class Model(BaseChatModel):
    # Seconds from one token to the next.
    gap: float = 0

    @property
    def _llm_type(self) -> str:
        return "fake"

    def bind_tools(self, tools: Any, **options: Any) -> Self:
        return self

    def _generate(self, messages: list[BaseMessage], *args: Any, **options: Any) -> ChatResult:
        raise NotImplementedError("this model is async")

    async def _agenerate(self, messages: list[BaseMessage], *args: Any, **options: Any) -> ChatResult:
        return await agenerate_from_stream(self._astream(messages))

    async def _astream(
        self, messages: list[BaseMessage], *args: Any, **options: Any
    ) -> AsyncIterator[ChatGenerationChunk]:
        seed = int(messages[-1].text)
        if not isinstance(messages[-1], ToolMessage):
            call = tool_call_chunk(name="look_up", args=json.dumps({"seed": seed}), id=f"call-{seed}", index=0)
            yield ChatGenerationChunk(message=AIMessageChunk(content="", tool_call_chunks=[call]))
            return
        began = time.monotonic()
        for index in range(TOKENS):
            # A provider keeps its pace however slowly it is read. With no gap, this only lets other tasks run.
            await asyncio.sleep(began + index * self.gap - time.monotonic())
            yield ChatGenerationChunk(message=AIMessageChunk(content=token(seed, index)))


@tool
async def look_up(seed: int) -> str:
    """Look a number up."""
    return str(seed + 1)


agent = create_agent(Model(), [look_up])
paced = create_agent(Model(gap=1 / TOKENS_A_SECOND), [look_up])
