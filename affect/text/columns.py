"""Columns for a terminal."""

from collections.abc import Sequence


def align(rows: Sequence[Sequence[str]], text_columns: int = 1) -> str:
    """The first `text_columns` are flush left, and the rest, being numbers, flush right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if index < text_columns else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    )


def percent(fraction: float | None) -> str:
    # Rounded twice, so that 71 of 80 is shown alike however it was summed.
    return "-" if fraction is None else f"{round(100 * fraction, 4):.1f}"


def with_interval(value: float, low: float, high: float) -> str:
    return f"{percent(value)} [{percent(low)}, {percent(high)}]"
