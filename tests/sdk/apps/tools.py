"""Functions that are used as tools."""

from dataclasses import dataclass

from onceward import App, Context

app = App()


@dataclass
class Line:
    item: str
    count: int = 1


@app.function
async def order(ctx: Context, customer: str, lines: list[Line]) -> str:
    """Orders goods for a customer."""
    return f"{customer}: " + ", ".join(f"{line.count} {line.item}" for line in lines)


@app.function
async def halve(ctx: Context, number: int) -> float:
    """Halves a number."""
    if number < 0:
        raise ValueError("it is negative")
    return number / 2
