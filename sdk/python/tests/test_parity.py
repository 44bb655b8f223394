"""Projects under `serve` give the answers that were recorded from LangGraph's own server. See parity/."""

import pytest

import parity
from meshes import Processes
from web import Connect


def one_process(processes, folder):
    mesh = processes.web_dev()
    processes.worker("langgraph.json", mesh, cwd=folder)
    return [mesh.http]


def two_of_each(processes, folder):
    coordinators = processes.coordinators(2)
    for coordinator in coordinators:
        processes.worker("langgraph.json", coordinator, cwd=folder, STEPMESH_GATEWAY=coordinator.gateway.address)
    return [coordinator.http for coordinator in coordinators]


@pytest.fixture(scope="module")
def connect(request, tmp_path_factory):
    """Each project has a mesh of its own, since `auth` in one namespace closes the port for the others."""
    layout, project = request.param
    processes = Processes(tmp_path_factory.mktemp(project))
    try:
        with Connect(layout(processes, parity.FOLDER / project)) as connect:
            yield connect
    finally:
        processes.close()


def cases(layout, project):
    served = (layout, project)
    group = f"{layout.__name__}-{project}"
    expected = parity.expected(project)
    for name, scenario in parity.scenarios(project).items():
        id = f"{group}-{name.removeprefix('check_')}"
        yield pytest.param(served, scenario, expected[name], id=id, marks=pytest.mark.xdist_group(group))


CASES = [case for layout in (one_process, two_of_each) for name in parity.PROJECTS for case in cases(layout, name)]


@pytest.mark.parametrize(("connect", "scenario", "expected"), CASES, indirect=["connect"], scope="module")
def test_as_on_the_server(connect, scenario, expected):
    assert parity.play(scenario, connect) == expected
