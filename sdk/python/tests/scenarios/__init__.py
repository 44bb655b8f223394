"""Ordinary LangGraph programs, each with a script of calls. `serve scenarios:GRAPHS` serves them all."""

from scenarios import agents, control, functional, nesting, values  # noqa: F401
from scenarios.kit import SCENARIOS

GRAPHS = {name: build for name, (build, _) in SCENARIOS.items()}
