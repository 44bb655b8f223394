"""A project with a route that notes the webhooks that it gets, in the ledger that LEDGER names."""

import json
import os

from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from meshes import Ledger
from scenarios.kit import Log, line

graph = line(Log, work=lambda state: {"n": 1}).compile()


async def done(request):
    Ledger(os.environ["LEDGER"]).add(json.dumps([request.headers["x-key"], await request.json()]))
    return Response()


app = Starlette(routes=[Route("/done", done, methods=["POST"])])
