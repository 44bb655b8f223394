"""A project whose route for webhooks and handler for crons note what they get, in the ledger that LEDGER names."""

import json
import os

from langgraph_sdk import Auth
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from meshes import Ledger
from scenarios.kit import Log, line

graph = line(Log, work=lambda state: {"n": 1}).compile()
auth = Auth()


@auth.authenticate
def identify(authorization):
    return authorization


@auth.on.crons
async def own_crons(ctx, value):
    shape = {key: type(member).__name__ for key, member in value.items()}
    Ledger(os.environ["LEDGER"]).add(json.dumps([ctx.action, shape]))
    value.setdefault("metadata", {})["owner"] = ctx.user.identity
    return {"owner": ctx.user.identity}


async def done(request):
    Ledger(os.environ["LEDGER"]).add(json.dumps([request.headers["x-key"], await request.json()]))
    return Response()


app = Starlette(routes=[Route("/done", done, methods=["POST"])])
