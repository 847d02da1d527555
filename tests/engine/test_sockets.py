import subprocess
import sys

_PROGRAM = """
import sys, app.server
from engine.nodes.registry import node_types
assert "n8n-nodes-base.emailSend" in node_types()
print(*sys.modules.keys() & {"aiosmtplib", "dns", "imapclient", "paho", "pika"}, end="")
"""


def test_no_protocols_library_is_imported_until_a_node_needs_it():
    assert subprocess.check_output([sys.executable, "-c", _PROGRAM], text=True) == ""
