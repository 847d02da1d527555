"""The nodes and payloads of the loads. The chaos harness runs the same ones at a smaller size."""

import base64
import random

from tests.support.workflows import edit_fields, node

BACKTRACKING = edit_fields("Match", {"matches": "={{ /^(a+)+$/.test('a'.repeat($json.body.letters) + '!') }}"})
CSV_ROUND_TRIP = (
    node("Read", "extractFromFile", {"operation": "csv"}),
    node("Write", "convertToFile", {"operation": "csv"}, version=1.1),
)


def spinning(milliseconds):
    source = f"for (const end = Date.now() + {milliseconds}; Date.now() < end;); return $input.all()"
    return node("Spin", "code", {"jsCode": source}, version=2)


def no_ops(count):
    return [node(f"Pass {number}", "noOp") for number in range(count)]


def noise(size):
    """Text that compresses no better than a real file in base64."""
    return base64.b64encode(random.Random(size).randbytes(size * 3 // 4)).decode()


def csv_file(size):
    """Gives its bytes and the number of its rows."""
    row = "{0:07},Customer {0:07},customer{0:07}@example.com,Hamburg,2026-01-31,19.50\n"
    count = size // len(row.format(0))
    return ("id,name,email,city,date,amount\n" + "".join(map(row.format, range(count)))).encode(), count
