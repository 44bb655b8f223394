"""The releases of LangGraph that the adapter works with."""

import re

from stepmesh._loading import Refused

# As in pyproject.toml. The adapter uses private parts of LangGraph, so a minor release is tested before it is added.
_MINORS = ("1.2", "1.3")
_RANGE = "langgraph>=1.2,<1.4"


class UnsupportedVersion(Refused, ImportError):
    """The installed LangGraph is too old or too new."""


def check(version: str) -> None:
    minor = re.match(r"\d+\.\d+", version)
    if not minor or minor[0] not in _MINORS:
        raise UnsupportedVersion(f"LangGraph {version} is installed, and Stepmesh works with {_RANGE}")
