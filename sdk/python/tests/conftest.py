import os
import uuid

import pytest

from meshes import Ledger, Processes
from releases import pytest_collection_modifyitems, pytest_terminal_summary  # noqa: F401
from stepmesh import Client, Settings

for name in [name for name in os.environ if name.startswith(("STEPMESH_", "OTEL_", "LANGSMITH_", "LANGCHAIN_"))]:
    del os.environ[name]


@pytest.fixture(scope="session")
def mesh(tmp_path_factory):
    """A `stepmesh dev` for the tests that leave it alone."""
    processes = Processes(tmp_path_factory.mktemp("mesh"))
    yield processes.dev()
    processes.close()


@pytest.fixture
def processes(tmp_path):
    processes = Processes(tmp_path)
    yield processes
    processes.close()


@pytest.fixture
def settings(mesh):
    return Settings(address=mesh.address, namespace=uuid.uuid4().hex, drain_timeout=5)


@pytest.fixture
def client(settings):
    with Client(settings=settings) as client:
        yield client


@pytest.fixture
def ledger(tmp_path):
    return Ledger(tmp_path / "ledger")
