"""/mcp/…: the Model Context Protocol, over Streamable HTTP and over SSE.

The official SDK gives the messages' types. Its server is not used, because it keeps sessions in one process.
"""
