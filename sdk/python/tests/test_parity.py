"""Projects under `serve` give the answers that were recorded from LangGraph's own server. See parity/."""

import contextlib
import os

import pytest

import parity
from meshes import Processes, postgres
from web import Connect


def one_process(processes, folder, _):
    mesh = processes.web_dev()
    processes.worker("langgraph.json", mesh, cwd=folder)
    return [mesh.http]


def two_of_each(processes, folder, url):
    coordinators = processes.coordinators(2, postgres=url)
    for coordinator in coordinators:
        processes.worker("langgraph.json", coordinator, cwd=folder, STEPMESH_GATEWAY=coordinator.gateway.address)
    return [coordinator.http for coordinator in coordinators]


def on_postgres(processes, folder, url):
    return two_of_each(processes, folder, url)


@pytest.fixture(scope="module")
def connect(request, tmp_path_factory):
    """Each project has a mesh of its own, since `auth` in one namespace closes the port for the others."""
    layout, project = request.param
    processes = Processes(tmp_path_factory.mktemp(project))
    with contextlib.ExitStack() as stack:
        url = stack.enter_context(postgres()) if layout is on_postgres else None
        stack.callback(processes.close)
        yield stack.enter_context(Connect(layout(processes, parity.FOLDER / project, url)))


def cases(layout, project):
    served = (layout, project)
    group = f"{layout.__name__}-{project}"
    expected = parity.expected(project)
    for name, scenario in parity.scenarios(project).items():
        id = f"{group}-{name.removeprefix('check_')}"
        yield pytest.param(served, scenario, expected[name], id=id, marks=pytest.mark.xdist_group(group))


CASES = [case for layout in (one_process, two_of_each) for name in parity.PROJECTS for case in cases(layout, name)]
# Two projects stand for the rest, unless TEST_ALL_ON_POSTGRES is set.
ON_POSTGRES = parity.PROJECTS if os.environ.get("TEST_ALL_ON_POSTGRES") else ["history", "plain"]
CASES += [case for name in ON_POSTGRES for case in cases(on_postgres, name)]


@pytest.mark.parametrize(("connect", "scenario", "expected"), CASES, indirect=["connect"], scope="module")
def test_as_on_the_server(connect, scenario, expected):
    assert parity.play(scenario, connect) == expected
