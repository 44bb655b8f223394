"""Every conformance case, as a LangGraph graph through `deploy`."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from meshes import ROOT
from oracle.files import load
from oracle.player import check_case
from stepmesh.langgraph import deploy

CORPUS = ROOT / "test" / "conformance"
FILES = [*sorted((CORPUS / "cases").glob("*.json")), *sorted(CORPUS.glob("*.jsonl"))]
CASES = [case for file in FILES for case in load(file)]


@pytest.fixture(scope="module")
def closer():
    """A drain takes a moment, which the next case need not wait for."""
    with ThreadPoolExecutor(8) as pool:
        yield pool


@pytest.mark.parametrize("case", CASES, ids=[case["name"] for case in CASES])
def test_case(case, settings, closer):
    deployed = []

    def compile(builder, **options):
        deployed.append(deploy(builder.compile(**options), settings=settings))
        return deployed[-1]

    try:
        assert check_case(case, compile) == []
    finally:
        for app in deployed:
            closer.submit(app.close)
