"""Brings threads and store items from LangGraph to a mesh. `stepmesh import` runs it, and docs/moving.md describes it.

    _command            takes the orders, with _address and _report
    _transfer           one thread's or some items' exchange with the coordinator
    _describing         a thread's checkpoints in the mesh's terms, with _places, _graphs and _comparing
    _source             what the two kinds of source have in common
    _databases          PostgreSQL and SQLite, with _tuples and _serializer
    _server             a running server, with _snapshots, _reviving, _routing and _reach

The coordinator makes every id and record of the mesh. Nothing here knows how they are laid out.
"""

from stepmesh.langgraph._importing._command import main

__all__ = ["main"]
