"""What a scenario reports: a measurement with its spread and, if it has one, its target."""

from dataclasses import dataclass
from statistics import median


@dataclass(frozen=True)
class Figure:
    values: list[float]  # one for each round
    at_least: float | None = None
    at_most: float | None = None

    @property
    def median(self):
        return median(self.values)

    @property
    def target(self):
        return self.at_most if self.at_least is None else self.at_least

    @property
    def goal(self):
        return f"{'≤' if self.at_least is None else '≥'} {shown(self.target)}"

    @property
    def met(self):
        if self.target is None:
            return None
        return self.median <= self.target if self.at_least is None else self.median >= self.target

    def __str__(self):
        spread = f" ({shown(min(self.values))} to {shown(max(self.values))})" if len(self.values) > 1 else ""
        verdict = "" if self.met is None else f", {'meets' if self.met else 'MISSES'} {self.goal}"
        return shown(self.median) + spread + verdict


def ratio(ours, theirs, **target):
    """Round by round, so that the machine's drift cancels."""
    return Figure([a / b for a, b in zip(ours, theirs, strict=True)], **target)


def compared(what, values, targets):
    """Rows that set Onceward's values against those of each other contender. `targets` are by contender."""
    return [
        {"Onceward against": name, what: ratio(values["Onceward"], theirs, **targets.get(name, {}))}
        for name, theirs in values.items()
        if name != "Onceward"
    ]


def tables(rows):
    """Each table's columns and rows."""
    grouped = {}
    for row in rows:
        grouped.setdefault(next(iter(row)), []).append(row)
    return [(list(dict.fromkeys(column for row in group for column in row)), group) for group in grouped.values()]


def shown(value):
    if not isinstance(value, int | float) or isinstance(value, bool):
        return str(value)
    return f"{value:,.0f}" if isinstance(value, int) or abs(value) >= 100 else f"{value:.3g}"
