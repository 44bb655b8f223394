"""A project whose auth and routes note what they do, in the ledger that LEDGER names."""

import asyncio
import contextlib
import os
from typing import Any, TypedDict

from langgraph.graph import START, StateGraph
from langgraph.types import interrupt
from langgraph_sdk import Auth, get_client
from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.responses import JSONResponse, StreamingResponse
from starlette.routing import Route

from meshes import Ledger

ledger = Ledger(os.environ["LEDGER"])
auth = Auth()


@auth.authenticate
def identify(authorization):
    if not authorization:
        raise Auth.exceptions.HTTPException(401, "sign in first", {"WWW-Authenticate": "Bearer"})
    if authorization == "nameless":
        return {"permissions": ["all"]}
    return next(name for name in ("ada", "bo", "confusing") if name == authorization)


@auth.on.threads
async def own_threads(ctx, value):
    if ctx.user.identity == "confusing":
        return {"owner": {"$ne": "nobody"}}
    value.setdefault("metadata", {})["owner"] = ctx.user.identity
    return {"owner": ctx.user.identity}


class State(TypedDict, total=False):
    out: Any


async def whoami(state, config):
    interrupt("go on?")
    owners = {thread["metadata"]["owner"] for thread in await get_client().threads.search()}
    return {"out": [config["configurable"]["langgraph_auth_user_id"], sorted(owners)]}


graph = StateGraph(State).add_node(whoami).add_edge(START, "whoami").compile()


@contextlib.asynccontextmanager
async def lifespan(app):
    if "FAILS_TO_START" in os.environ:
        raise ConnectionError("no database")
    made = await get_client().assistants.create("graph", name="made at start-up")
    yield {"assistant": made["name"]}
    ledger.add("lifespan ended")


async def started(request):
    return JSONResponse(request.state.assistant, background=BackgroundTask(ledger.add, "background task"))


async def endless(request):
    async def parts():
        try:
            yield "first\n"
            await asyncio.Event().wait()
        finally:
            ledger.add("stream closed")

    return StreamingResponse(parts())


async def breaks(request):
    async def parts():
        yield "first\n"
        raise ConnectionError

    return StreamingResponse(parts())


app = Starlette(routes=[Route(f"/{route.__name__}", route) for route in (started, endless, breaks)], lifespan=lifespan)
