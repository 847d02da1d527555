"""What a check finds in a workflow."""

from typing import Literal, NamedTuple

# unsupported: n8n runs it, and Onceward does not     invalid: it is wrong or blank, so it cannot run
# warning: it runs, but is probably a mistake         needs: a credential or a sub-workflow
Kind = Literal["unsupported", "invalid", "warning", "needs"]


class Problem(NamedTuple):
    kind: Kind
    message: str
    node: str | None = None

    @property
    def prevents_running(self) -> bool:
        return self.kind in ("unsupported", "invalid")

    def __str__(self) -> str:
        return self.message if self.node is None else f'node "{self.node}": {self.message}'
