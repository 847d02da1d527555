"""Draws a panel for each column of numbers: bars with their spread and target, or a line over time."""

import math

import matplotlib.figure

from bench.figures import Figure, shown, tables

_ACROSS = 3
_MOST_BARS = 12
_OURS, _OTHERS, _MET, _MISSED = "#2b6cb0", "#a0aec0", "#38a169", "#e53e3e"


def plot(path, title, rows, caption):
    panels = [
        (columns, column, drawn)
        for columns, group in tables(rows)
        for column in columns[1:]
        if (drawn := [row for row in group if isinstance(row.get(column), int | float | Figure)])
        and any(row[column] for row in drawn)  # a column of zeros has nothing to show
    ]
    down = max(1, math.ceil(len(panels) / _ACROSS))
    page = matplotlib.figure.Figure(figsize=(15, 1.2 + 3 * down), layout="constrained")
    page.suptitle(title, fontweight="bold")
    page.supxlabel(caption, fontsize=8, parse_math=False)
    for number, (columns, column, drawn) in enumerate(panels, 1):
        axes = page.add_subplot(down, min(_ACROSS, len(panels)), number)
        axes.spines[["top", "right"]].set_visible(False)
        axes.set_title(column, fontsize=10)
        (_line if columns[0] == "minute" else _bars)(axes, columns, column, drawn)
    page.savefig(path)


def _line(axes, _, column, rows):
    axes.plot([row["minute"] for row in rows], [row[column] for row in rows], color=_OURS)
    if marked := [row for row in rows if row.get("during")]:
        axes.axvspan(marked[0]["minute"], marked[-1]["minute"], color=_OTHERS, alpha=0.3, label=marked[0]["during"])
        axes.legend(loc="lower right", fontsize=8)
    axes.set_xlabel("minute")
    axes.set_ylim(0, 1.1 * max(row[column] for row in rows) or 1)


def _bars(axes, columns, column, rows):
    bars = [(_label(row, columns), _figure(row[column])) for row in rows]
    if len(bars) > _MOST_BARS:
        bars = sorted(bars, key=lambda bar: -bar[1].median)[:_MOST_BARS]
        axes.set_title(f"{column}, the {_MOST_BARS} highest", fontsize=10)
    for place, (label, figure) in enumerate(bars):
        low, high = min(figure.values), max(figure.values)
        colour = {True: _MET, False: _MISSED, None: _OURS if label.startswith("Onceward") else _OTHERS}[figure.met]
        spread = [[figure.median - low], [high - figure.median]] if low < high else None
        axes.barh(place, figure.median, 0.6, xerr=spread, color=colour, capsize=3)
        text = shown(figure.median)
        if figure.target is not None:
            axes.vlines(figure.target, place - 0.4, place + 0.4, color="black", linestyles="dashed")
            text, high = f"{text} (target {figure.goal})", max(high, figure.target)
        axes.annotate(text, (high, place), xytext=(5, 0), textcoords="offset points", va="center", fontsize=9)
    axes.set_yticks(range(len(bars)), [label for label, _ in bars], fontsize=8, parse_math=False)
    axes.set_ylabel(columns[0], fontsize=8)
    axes.margins(x=0.3)
    axes.invert_yaxis()


def _label(row, columns):
    words = [shown(row[columns[0]]), *(row[each] for each in columns[1:] if isinstance(row.get(each), str))]
    label = ", ".join(words)
    return label if len(label) <= 45 else f"{label[:44]}…"


def _figure(value):
    return value if isinstance(value, Figure) else Figure([value])
