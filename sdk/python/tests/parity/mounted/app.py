"""A Starlette application below a prefix, with auth before its middleware. A bearer token is the user's name."""

from dataclasses import dataclass
from typing import Any, TypedDict

from langgraph.graph import START, StateGraph
from langgraph_sdk import Auth, get_client
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.responses import JSONResponse
from starlette.routing import Mount, Route

auth = Auth()


@dataclass
class Customer:
    identity: str
    shop: str

    def greeting(self):
        return f"{self.identity} of {self.shop}"


@auth.authenticate
def identify(authorization):
    if not authorization:
        raise Auth.exceptions.HTTPException(401, "sign in first")
    return Customer(authorization.removeprefix("Bearer "), "the tea shop")


@auth.on.threads
async def own_threads(ctx, value):
    value.setdefault("metadata", {})["owner"] = ctx.user.identity
    return {"owner": ctx.user.identity}


class State(TypedDict, total=False):
    out: Any


def name_user(state, config):
    user = config["configurable"]["langgraph_auth_user"]
    return {"out": [user.identity, user.shop]}


whoami = StateGraph(State).add_node(name_user).add_edge(START, "name_user").compile()


async def name_in_header(request, call_next):
    name = request.user.identity if "user" in request.scope else "nobody"
    response = await call_next(request)
    response.headers["x-user"] = name
    return response


async def me(request):
    return JSONResponse([request.user.greeting(), request.url.path])


async def owners(request):
    return JSONResponse([thread["metadata"]["owner"] for thread in await get_client().threads.search()])


app = Starlette(
    routes=[Route("/me", me), Route("/owners", owners), Mount("/inner", routes=[Route("/me", me)])],
    middleware=[Middleware(BaseHTTPMiddleware, dispatch=name_in_header)],
)
