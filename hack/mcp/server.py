"""An MCP server for the tests of toolsvc, on any release of Python's SDK.

Usage: server.py TRANSPORT [PORT]
"""

import sys
from importlib.metadata import version

transport = sys.argv[1]
address = {"host": "127.0.0.1", "port": int(sys.argv[2])} if transport != "stdio" else {}

if version("mcp").startswith("1."):
    from mcp.server.fastmcp import FastMCP

    server = FastMCP("numbers", **address)
    address = {}
else:
    from mcp.server.mcpserver import MCPServer

    server = MCPServer("numbers")


@server.tool()
def successor(number: int) -> int:
    """Gives the next number."""
    return number + 1


server.run(transport, **address)
