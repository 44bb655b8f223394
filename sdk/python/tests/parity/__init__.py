"""Small projects, and what LangGraph's own server answers for them.

Each folder has a langgraph.json, an app.py and a check.py. A `check_` function is a scenario, and returns what a client
sees. expected.json holds what it returned under `langgraph dev`, and only `record` writes it.
"""

import json
import runpy
from pathlib import Path

FOLDER = Path(__file__).parent
PROJECTS = sorted(path.parent.name for path in FOLDER.glob("*/check.py"))


def scenarios(project):
    defined = runpy.run_path(str(FOLDER / project / "check.py"))
    return {name: function for name, function in defined.items() if name.startswith("check_")}


def play(scenario, connect):
    return json.loads(json.dumps(scenario(connect)))


def expected(project):
    return json.loads((FOLDER / project / "expected.json").read_text())
