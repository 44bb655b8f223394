"""Conformance cases that begin on LangGraph, are imported at a random call, and must end here as they do there."""

import contextlib
import os
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver

from meshes import ROOT
from oracle.files import load
from oracle.player import Player
from oracle.values import canon
from stepmesh._connection import Connection
from stepmesh.langgraph import deploy
from stepmesh.langgraph._importing._databases import Sqlite
from stepmesh.langgraph._importing._transfer import Result, Transfer
from stepmesh.langgraph._shape import Shape
from stepmesh.v1.foreign_pb2 import IMPORT_OUTCOME_CREATED

CORPUS = ROOT / "test" / "conformance"
FILES = [
    *sorted((CORPUS / "cases").glob("*.json")),
    CORPUS / "generated-threads.jsonl",
    CORPUS / "generated-nested.jsonl",
]
# A larger number tries more of the thousands of places at which a case can be cut.
TRIED = int(os.environ.get("TEST_IMPORT_CUTS", "60"))


def cuts(case):
    """A call that goes on from an edit has the source's namespace for it, which the mesh does not know."""
    script = case["script"]
    if not case["graph"].get("checkpointer", True) or script[0]["expect"].get("error") == "invalid_graph":
        return []
    return [cut for cut in range(1, len(script)) if not any(call.get("from_edit") for call in script[cut : cut + 2])]


ALL = [(case, cut) for file in FILES for case in load(file) for cut in cuts(case)]
# These have an edit that voids a nested question, or a join that LangGraph may save with an arrival too many.
KNOWN = (("nested-007", 3), ("nested-028", 2), ("thread-1-96", 2))
CHOSEN = random.Random(23).sample(ALL, min(TRIED, len(ALL)))
CHOSEN += [(case, cut) for case, cut in ALL if (case["name"], cut) in KNOWN and (case, cut) not in CHOSEN]


@pytest.fixture(scope="module")
def closer():
    """A drain takes a moment, which the next case need not wait for."""
    with ThreadPoolExecutor(8) as pool:
        yield pool


@pytest.mark.parametrize(("case", "cut"), CHOSEN, ids=[f"{case['name']}-{cut}" for case, cut in CHOSEN])
def test_case_ends_as_in_langgraph(case, cut, settings, closer, tmp_path):
    file = str(tmp_path / "source.sqlite")
    with SqliteSaver.from_conn_string(file) as saver:
        saver.conn.execute("PRAGMA synchronous=OFF")
        saver.setup()
        player = Player(case, lambda builder, checkpointer, **options: builder.compile(saver, **options))
        for call in case["script"][:cut]:
            player.play(call)
    graph = player.app.copy({"checkpointer": InMemorySaver()})

    with contextlib.closing(Connection(settings)) as connection, contextlib.closing(Sqlite(file, [])) as source:
        transfer = Transfer(connection, {"case": Shape(graph, "case")}, wanted="", dry_run=False)
        for thread in source.thread_ids():
            assert transfer.thread(source, thread) == Result(IMPORT_OUTCOME_CREATED)

    player.app = deploy(graph, "case", settings=settings)
    try:
        for number, call in list(enumerate(case["script"]))[cut:]:
            assert canon(player.play(call)) == canon(call["expect"]), f"call {number}"
    finally:
        closer.submit(player.app.close)
