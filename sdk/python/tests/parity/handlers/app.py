"""Handlers of each rank and kind, and a FastAPI application with middleware. A bearer token is the user's name."""

import contextlib
import json
from dataclasses import dataclass
from typing import Any, TypedDict

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import StreamingResponse
from langgraph.graph import START, StateGraph
from langgraph_sdk import Auth, get_client
from langgraph_sdk.runtime import ServerRuntime

auth = Auth()


@auth.authenticate
async def identify(request, method, path, headers, authorization):
    name = (authorization or "").removeprefix("Bearer ")
    if name == "crash":
        raise RuntimeError("the password is swordfish")
    if name == "banned":
        raise Auth.exceptions.HTTPException(403, "you are banned")
    if not name:
        raise Auth.exceptions.HTTPException(401, "sign in first")
    return {
        "identity": name,
        "permissions": ["write"] if name.startswith("writer") else [],
        # A test sends the filter that it wants its handler to return.
        "filter": json.loads(headers.get(b"x-filter", b"null")),
        "request": [method, path, getattr(request.state, "marked", False)],
    }


@auth.on
async def anything(ctx, value):
    raise Auth.exceptions.HTTPException(403, f"anything: {ctx.resource} {ctx.action}")


@auth.on.threads
async def threads(ctx, value):
    value.setdefault("metadata", {})[ctx.action] = ctx.user.identity
    return ctx.user["filter"]


@auth.on.threads.delete
async def delete_thread(ctx, value):
    assert "write" in ctx.permissions, "only writers delete"


@auth.on(resources="assistants", actions=["create", "read", "search"])
async def own_assistants(ctx, value):
    if ctx.action == "create":
        value["metadata"]["owner"] = ctx.user.identity
    return {"owner": ctx.user.identity}


@auth.on.store
async def own_items(ctx, value):
    value["namespace"] = (ctx.user.identity, *(value["namespace"] or ()))


class State(TypedDict, total=False):
    out: Any


@dataclass
class Context:
    user_id: str = "default"


def one_node(node):
    return StateGraph(State, context_schema=Context).add_node("node", node).add_edge(START, "node").compile()


def name_user(state, config, runtime):
    configurable = config["configurable"]
    user = configurable["langgraph_auth_user"]
    seen = {
        "user": [user.identity, user.display_name, user.is_authenticated, user["permissions"], "request" in user],
        "request": user["request"],
        "permissions": configurable["langgraph_auth_permissions"],
        "user_id": [configurable.get("user_id"), runtime.context.user_id],
        "server_info": runtime.server_info.user.identity,
    }
    return {"out": seen}


async def use_client(state):
    client = get_client()
    await client.store.put_item(["from-node"], "one", {"text": "hello"})
    made = await client.threads.create()
    inner = await client.runs.wait(None, "by_user", input={})
    return {"out": [made["metadata"], inner["out"]]}


whoami = one_node(name_user)
lists = one_node(use_client)


def by_user(runtime: ServerRuntime):
    name = runtime.user and runtime.user.identity
    return one_node(lambda state: {"out": name})


@contextlib.asynccontextmanager
async def lifespan(app):
    app.state.greeting = "set at start-up"
    yield


app = FastAPI(lifespan=lifespan)


@app.middleware("http")
async def mark(request: Request, call_next):
    if "x-stop" in request.headers:
        return Response("stopped", 429)
    request.state.marked = True
    knew_user = "user" in request.scope
    response = await call_next(request)
    response.headers["x-knew-user"] = str(knew_user)
    return response


@app.get("/greeting")
def greeting(request: Request):
    return [request.app.state.greeting, "user" in request.scope]


@app.get("/numbers/{count}")
def numbers(count: int):
    return StreamingResponse((f"data: {n}\n\n" for n in range(count)), media_type="text/event-stream")


@app.put("/twice")
async def twice(request: Request):
    response = Response(await request.body() * 2)
    response.set_cookie("a", "1")
    response.set_cookie("b", "2")
    return response


@app.get("/fails/{how}")
def fails(how: str):
    raise HTTPException(418, "no coffee") if how == "politely" else RuntimeError("the password is swordfish")
