import contextlib

import pytest

from stepmesh.langgraph import deploy


@pytest.fixture
def deployed(settings):
    with contextlib.ExitStack() as stack:
        yield lambda graph: stack.enter_context(deploy(graph, settings=settings))


@pytest.fixture(params=["native", "mesh"])
def serve(request):
    """Gives what to call for a compiled graph."""
    return request.getfixturevalue("deployed") if request.param == "mesh" else lambda graph: graph


@pytest.fixture
def config():
    return {"configurable": {"thread_id": "1"}}
