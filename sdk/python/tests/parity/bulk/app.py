"""Each user has their own threads. A bearer token is the user's name, and "viewer" may not change or delete any."""

import asyncio
from typing import TypedDict

from langgraph.graph import START, StateGraph
from langgraph_sdk import Auth

auth = Auth()


@auth.authenticate
async def identify(authorization):
    return (authorization or "").removeprefix("Bearer ")


@auth.on.threads
async def own_threads(ctx, value):
    if ctx.user.identity == "viewer" and ctx.action in ("update", "delete"):
        raise Auth.exceptions.HTTPException(403, f"no {ctx.action}")
    if ctx.action.startswith("create"):
        value.setdefault("metadata", {})["owner"] = ctx.user.identity
    return {"owner": ctx.user.identity}


class State(TypedDict):
    n: int
    seen: list


def add(state):
    return {"n": state["n"] + 1}


async def wait(state):
    await asyncio.sleep(300)


count = StateGraph(State).add_node(add).add_edge(START, "add").compile()
slow = StateGraph(State).add_node(wait).add_edge(START, "wait").compile()
