"""Runs LangGraph programs on a mesh. docs/langgraph.md lists what differs."""

import importlib.metadata

from stepmesh.langgraph import _versions

try:
    _versions.check(importlib.metadata.version("langgraph"))
except importlib.metadata.PackageNotFoundError as missing:
    raise ImportError("stepmesh.langgraph needs the extra stepmesh[langgraph]") from missing

from stepmesh.langgraph._channels import UnsupportedGraph
from stepmesh.langgraph._deploy import deploy
from stepmesh.langgraph._deployed import DeployedGraph
from stepmesh.langgraph._migrations import Migration
from stepmesh.langgraph._tools import hosted_tools

__all__ = ["DeployedGraph", "Migration", "UnsupportedGraph", "deploy", "hosted_tools"]
