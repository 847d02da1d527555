"""/mcp/…: the Model Context Protocol, over Streamable HTTP and over SSE."""
