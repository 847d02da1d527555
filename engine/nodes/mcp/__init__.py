"""The MCP Server Trigger and its tools. `app/web/mcp` speaks the protocol."""
