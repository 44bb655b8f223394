"""The mesh's tools as LangChain's."""

from typing import Any

from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tools import BaseTool, ToolException
from langgraph.errors import GraphInterrupt

from stepmesh import _execution, _plans
from stepmesh._json import encode
from stepmesh._plans import Plan
from stepmesh.client import Client
from stepmesh.context import call_tool
from stepmesh.errors import Paused
from stepmesh.langgraph._journal import digest
from stepmesh.settings import Settings
from stepmesh.types import Tool, ToolResult

# In the metadata of a tool whose span the coordinator makes.
HOSTED = "stepmesh_hosted"


def hosted_tools(*names: str, settings: Settings | None = None) -> list[BaseTool]:
    """Returns the named tools of the mesh, or all of them, for a LangChain agent.

    Inside a task of the mesh, a call is a child task whose result is stored. Elsewhere it is a client's call.
    """
    client = Client(settings=settings)
    return [_adapted(client, tool) for tool in client.tools(*names)]


def _call(client: Client, name: str, arguments: dict[str, Any]) -> Plan[ToolResult]:
    if not _execution.current.get(None):
        return (yield from client._call_tool(name, arguments))
    # Equal calls from parallel nodes of a nested graph are told apart by their namespaces.
    ns = (var_child_runnable_config.get() or {}).get("configurable", {}).get("checkpoint_ns", "")
    key = digest(ns + encode(arguments, f"the arguments of tool {name!r}").decode())
    try:
        return (yield from call_tool(name, arguments, key=key)._value())
    except Paused:
        raise GraphInterrupt() from None


class _Hosted(BaseTool):
    """StructuredTool would keep an argument called `config` or `run_manager` for itself."""

    client: Client

    def _use(self, arguments: dict[str, Any]) -> Plan[tuple[Any, Any]]:
        result = yield from _call(self.client, self.name, arguments)
        if result.is_error:
            blocks = [{"text": result.content}] if isinstance(result.content, str) else result.content
            raise ToolException("\n".join(block["text"] for block in blocks if "text" in block))
        return result.content, result.artifact

    def _run(self, /, **arguments: Any) -> Any:
        return _plans.run(self._use(arguments))

    async def _arun(self, /, **arguments: Any) -> Any:
        return await _plans.arun(self._use(arguments))


def _adapted(client: Client, tool: Tool) -> BaseTool:
    return _Hosted(
        client=client,
        name=tool.name,
        description=tool.description,
        args_schema={"properties": {}} | tool.input_schema,
        response_format="content_and_artifact",
        handle_tool_error=True,
        metadata={HOSTED: True},
    )
