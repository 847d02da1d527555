"""How much one execution may do. Past a limit it fails, so that the instance does not."""

from dataclasses import dataclass

from engine.history.state import Execution
from engine.model.errors import FatalError
from engine.model.values import SMALL_BYTES, Json, Outputs, is_too_deep, pack_json

# Above the limit on JSON from outside, which nodes wrap in a few more levels.
MAX_ITEM_NESTING = 256


class LimitExceeded(FatalError):
    def __init__(self, limit: str, most: int, of_what: str) -> None:
        super().__init__(f"the execution went past the limit of {most:,} {of_what} ({limit})", limit=limit)


@dataclass(frozen=True)
class Limits:
    max_items: int = 1_000_000
    max_output_bytes: int = 128 * 2**20
    max_execution_bytes: int = 512 * 2**20
    max_static_data_bytes: int = 8 * 2**20
    max_node_runs: int = 250_000
    max_events: int = 1_000_000
    max_depth: int = 100

    def check_progress(self, execution: Execution) -> None:
        """Comes before each node run, call and sub-workflow."""
        if len(execution.runs) >= self.max_node_runs:
            raise LimitExceeded("max_node_runs", self.max_node_runs, "node runs")
        if execution.event_count >= self.max_events:
            raise LimitExceeded("max_events", self.max_events, "events in its log")
        self.check_total(execution.size)

    def check_item_count(self, count: int) -> None:
        if count > self.max_items:
            raise LimitExceeded("max_items", self.max_items, "items from one node run")

    def check_depth(self, depth: int) -> None:
        if depth > self.max_depth:
            raise LimitExceeded("max_depth", self.max_depth, "sub-workflows inside each other")

    def check_static_data(self, value: Json) -> None:
        if size_of(value) > self.max_static_data_bytes:
            raise LimitExceeded("max_static_data_bytes", self.max_static_data_bytes, "bytes of static data")

    def measure(self, outputs: Outputs) -> int:
        """Item by item: items share their values, so their text may be far larger than what is in memory."""
        self.check_item_count(sum(map(len, outputs)))
        size = 0
        for items in outputs:
            for item in items:
                text = pack_json(item)
                size += len(text)
                self.check_output(size)
                if _may_be_too_deep(text) and is_too_deep(item["json"], MAX_ITEM_NESTING):
                    raise LimitExceeded("nesting", MAX_ITEM_NESTING, "levels in one item")
        return size

    def measure_if_small(self, outputs: Outputs) -> int | None:
        """`measure`, or None as soon as that turns out to need a closer look."""
        size = count = 0
        for items in outputs:
            count += len(items)
            for item in items:
                size += len(text := pack_json(item))
                if size > SMALL_BYTES or (size > 2 * MAX_ITEM_NESTING and _may_be_too_deep(text)):
                    return None
        return size if count <= self.max_items and size <= self.max_output_bytes else None

    def check_output(self, size: int) -> None:
        if size > self.max_output_bytes:
            raise LimitExceeded("max_output_bytes", self.max_output_bytes, "bytes from one node run")

    def check_total(self, size: int) -> None:
        if size > self.max_execution_bytes:
            raise LimitExceeded("max_execution_bytes", self.max_execution_bytes, "bytes of data in all")


def size_of(value: Json) -> int:
    return len(pack_json(value))


def _may_be_too_deep(text: bytes) -> bool:
    return len(text) > 2 * MAX_ITEM_NESTING and text.count(b"{") + text.count(b"[") > MAX_ITEM_NESTING
