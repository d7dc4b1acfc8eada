"""A real MCP server, over stdio, or over HTTP on the port that is given."""

import sys

from mcp.server import MCPServer
from mcp.server.mcpserver import Image
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("shop")


@server.tool()
def add(self: int, b: int = 1) -> int:
    """Add two numbers."""
    return self + b


@server.tool()
def photo() -> Image:
    """Take a photo."""
    return Image(data=b"\x89PNG\r\n\x1a\n", format="png")


@server.tool()
def refund() -> str:
    """Refund an order."""
    raise ToolError("the till is closed")


if __name__ == "__main__":
    if sys.argv[1:]:
        server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
    else:
        server.run()
