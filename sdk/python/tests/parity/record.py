"""Rewrites expected.json from LangGraph's own server. The tests do not need it.

    pip install 'langgraph-cli[inmem]' fastapi    # in an environment of its own
    cd sdk/python/tests && LANGGRAPH=PATH/bin/langgraph python -m parity.record PROJECT...

The answers are those of langgraph-api 0.16.7, with LangGraph 1.3.6. That package is under the Elastic License, so run
it, and copy nothing from it.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import parity
from meshes import Processes, free_address, listens
from web import Connect

FLAGS = "dev --no-browser --no-reload --allow-blocking --n-jobs-per-worker 4"
OFFLINE = {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGSMITH_TRACING": "false", "LANGGRAPH_NO_VERSION_CHECK": "true"}


def answers(project, scratch):
    """The server runs in a copy of the project, since it keeps its data there."""
    folder = shutil.copytree(parity.FOLDER / project, scratch / project)
    processes = Processes(scratch)
    address = free_address()
    command = [os.environ["LANGGRAPH"], *FLAGS.split(), "--port", address.partition(":")[2]]
    try:
        server = processes.start(*command, cwd=folder, **OFFLINE)
        processes.ready(server, lambda: listens(address))
        with Connect([address]) as connect:
            return {name: parity.play(scenario, connect) for name, scenario in parity.scenarios(project).items()}
    finally:
        processes.close()


if __name__ == "__main__":
    for project in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as scratch:
            recorded = answers(project, Path(scratch))
        rows = ",\n".join(f" {json.dumps(name)}: {json.dumps(value)}" for name, value in recorded.items())
        (parity.FOLDER / project / "expected.json").write_text(f"{{\n{rows}\n}}\n")
