"""Keeps apart the threads of graphs that have separate checkpointers, though a namespace has one set of ids.

A thread has the id that its program gave it, unless a graph with another checkpointer has taken that id. Then its id
on the mesh starts with its own graph's name and a slash.
"""

import threading
from collections import OrderedDict
from typing import Any

from langgraph.checkpoint.memory import InMemorySaver

from stepmesh._connection import Connection
from stepmesh._plans import Plan
from stepmesh.errors import StepmeshError
from stepmesh.v1 import coordinator_pb2 as api

_REMEMBERED = 10_000

_lock = threading.Lock()
# By mesh and namespace: the checkpointer of each graph that this process has deployed.
_checkpointers: dict[tuple[str, str], dict[str, Any]] = {}
# By mesh, namespace and thread: the graph that this process has let have that id, which may not be stored yet.
_taken: OrderedDict[tuple[str, str, str], str] = OrderedDict()


class ThreadIds:
    def __init__(self, connection: Connection, graph: str, checkpointer: Any) -> None:
        self._connection = connection
        self._place = connection.settings.address, connection.settings.namespace
        self._graph = graph
        self._checkpointer = checkpointer
        self._found: OrderedDict[str, str] = OrderedDict()
        with _lock:
            self._deployed = _checkpointers.setdefault(self._place, {})
            self._deployed[graph] = checkpointer

    def _is_ours(self, graph: str) -> bool:
        """Another program's graph may use the same database, but not the same memory."""
        if graph in ("", self._graph):
            return True
        if graph in self._deployed:
            return self._deployed[graph] is self._checkpointer
        return not isinstance(self._checkpointer, InMemorySaver)

    def _graph_of(self, thread: str) -> Plan[str | None]:
        """Gives None if there is no such thread."""
        try:
            got = yield from self._connection.call("GetThread", api.GetThreadRequest(thread_id=thread))
        except StepmeshError as error:
            if error.code != "not_found":
                raise
            return None
        return str(got.thread.graph)

    def _sharing(self) -> list[str]:
        return [name for name, checkpointer in list(self._deployed.items()) if checkpointer is self._checkpointer]

    def _find(self, thread: str) -> Plan[str]:
        owner = yield from self._graph_of(thread)
        if owner is not None and self._is_ours(owner):
            return thread
        sharing = self._sharing()
        for name in sharing:
            if (yield from self._graph_of(f"{name}/{thread}")) is not None:
                return f"{name}/{thread}"
        with _lock:
            is_free = owner is None and self._is_ours(_taken.setdefault((*self._place, thread), self._graph))
            if len(_taken) > _REMEMBERED:
                _taken.popitem(last=False)
        return thread if is_free else f"{sharing[0] if sharing else self._graph}/{thread}"

    def on_mesh(self, thread: str) -> Plan[str]:
        found = self._found.get(thread) or (yield from self._find(thread))
        with _lock:
            self._found[thread] = found
            if len(self._found) > _REMEMBERED:
                self._found.popitem(last=False)
        return found

    def listed(self) -> Plan[list[str]]:
        """The ids that the program has for the graph's threads."""
        prefixes = tuple(f"{name}/" for name in self._sharing())
        request = api.SearchThreadsRequest(graph=self._graph)
        threads: list[str] = []
        while True:
            page = yield from self._connection.call("SearchThreads", request)
            for thread in page.threads:
                prefix = next((prefix for prefix in prefixes if thread.id.startswith(prefix)), "")
                threads.append(thread.id.removeprefix(prefix))
            if not page.next_page_token:
                return threads
            request.page_token = page.next_page_token

    def delete(self, thread: str) -> Plan[None]:
        found = yield from self.on_mesh(thread)
        try:
            yield from self._connection.call("DeleteThread", api.DeleteThreadRequest(thread_id=found))
        except StepmeshError as error:
            if error.code != "not_found":
                raise
