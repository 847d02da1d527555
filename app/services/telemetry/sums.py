"""Makes one set of metrics from those of several processes."""

import operator
from collections.abc import Callable, Iterable

from prometheus_client import Metric
from prometheus_client.samples import Sample


def add_up(processes: Iterable[Iterable[Metric]]) -> list[Metric]:
    families: dict[str, tuple[Metric, dict[object, Sample]]] = {}
    for process in processes:
        for family in process:
            _, series = families.setdefault(family.name, (Metric(family.name, family.documentation, family.type), {}))
            combine = _combination(family)
            for sample in family.samples:
                key = (sample.name, frozenset(sample.labels.items()))
                value = combine(series[key].value, sample.value) if key in series else sample.value
                series[key] = sample._replace(value=value)
    for family, series in families.values():
        family.samples = list(series.values())
    return [family for family, _ in families.values()]


def counts_of(families: Iterable[Metric]) -> list[Metric]:
    """What stays true of a process after its end."""
    return [family for family in families if family.type in ("counter", "histogram")]


def _combination(family: Metric) -> Callable[[float, float], float]:
    """Amounts add up. Of ages the oldest counts, and an `_info` gauge is always 1."""
    if family.name == "process_start_time_seconds":
        return min
    if family.type == "gauge" and family.name.endswith(("_seconds", "_info")):
        return max
    return operator.add
