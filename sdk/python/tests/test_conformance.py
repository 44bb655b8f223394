"""Every conformance case, as a LangGraph graph through `deploy`."""

import contextlib

import pytest

import oracle
from meshes import ROOT
from stepmesh.langgraph import deploy

FILES = [*sorted((ROOT / "conformance" / "cases").glob("*.json")), *sorted((ROOT / "conformance").glob("*.jsonl"))]
CASES = [case for file in FILES for case in oracle.load(file)]


@pytest.mark.parametrize("case", CASES, ids=[case["name"] for case in CASES])
def test_case(case, settings):
    with contextlib.ExitStack() as deployed:

        def compile(builder, **options):
            return deployed.enter_context(deploy(builder.compile(**options), settings=settings))

        assert oracle.check_case(case, compile) == []
