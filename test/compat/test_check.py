"""check.py on both SDKs, protocols.py, and the page in Chromium. These programs run side by side."""

import os
import subprocess
import sys

import pytest

from conftest import HERE

PINNED_PYTHON = HERE.parents[1] / ".tools" / "compat" / "bin" / "python"


@pytest.fixture(scope="module")
def programs(mesh, page_address):
    check = ["check.py", mesh.url, "--api-key", mesh.token]
    commands = {
        "pinned": [PINNED_PYTHON, *check],
        "newest": [sys.executable, *check],
        "protocols": [PINNED_PYTHON, "protocols.py", mesh.url, mesh.token],
        "browser": ["node", "--test", "--test-reporter=spec", "page/page.test.js"],
    }
    env = os.environ | {"API_URL": mesh.url, "API_KEY": mesh.token, "PAGE_ADDRESS": page_address}
    started = {
        name: subprocess.Popen(command, cwd=HERE, env=env, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        for name, command in commands.items()
    }
    yield started
    for process in started.values():
        process.kill()
        process.wait()


@pytest.mark.parametrize("sdk", ["pinned", "newest"])
def test_every_scenario_passes(programs, sdk):
    output, _ = programs[sdk].communicate(timeout=600)
    assert output.endswith("29 passed, 0 failed\n"), output


def test_the_official_mcp_and_a2a_clients(programs):
    output, _ = programs["protocols"].communicate(timeout=600)
    assert output.endswith("13 passed\n"), output


def test_use_stream_in_chromium(programs):
    output, _ = programs["browser"].communicate(timeout=600)
    assert programs["browser"].returncode == 0, output
