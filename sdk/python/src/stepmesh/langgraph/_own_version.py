"""Finds the version that a process which only calls a graph would have, if it served it."""

from stepmesh._connection import Connection
from stepmesh._plans import Plan
from stepmesh.errors import StepmeshError
from stepmesh.v1 import coordinator_pb2 as api
from stepmesh.v1 import graph_pb2


def _without_migrations(spec: graph_pb2.GraphSpec) -> graph_pb2.GraphSpec:
    """A caller need not name the migrations that its project's langgraph.json has."""
    bare = graph_pb2.GraphSpec()
    bare.CopyFrom(spec)
    bare.ClearField("migrations")
    return bare


class OwnVersion:
    """It registers nothing, since a version that is registered becomes the current one."""

    def __init__(self, connection: Connection, spec: graph_pb2.GraphSpec) -> None:
        self._connection = connection
        self._spec = _without_migrations(spec)
        self._is_own: dict[str, bool] = {}

    def _get(self, version: str = "") -> Plan[api.GetGraphResponse]:
        request = api.GetGraphRequest(graph=self._spec.name, version=version, unbuilt=True)
        return self._connection.call("GetGraph", request)

    def if_served(self) -> Plan[str]:
        """Gives "" if it has no workers, or an operator has turned runs away from it."""
        try:
            graph = (yield from self._get()).graph
        except StepmeshError as error:
            if error.code != "not_found":
                raise
            return ""
        for listed in reversed(graph.versions):
            if not listed.workers or listed.retired or listed.passed_over:
                continue
            if listed.version not in self._is_own:
                got = yield from self._get(listed.version)
                self._is_own[listed.version] = _without_migrations(got.spec) == self._spec
            if self._is_own[listed.version]:
                return listed.version
        return ""
