"""`serve scenarios.served:GRAPHS` serves every scenario."""

from scenarios import agents, control, deep, functional, nesting, values  # noqa: F401
from scenarios.kit import SCENARIOS

GRAPHS = {name: build for name, (build, _) in SCENARIOS.items()}
