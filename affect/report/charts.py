"""Numbers -> the coordinates of a line chart, which the page draws as inline SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

_LEFT, _RIGHT, _TOP, _BOTTOM = 44, 428, 10, 206


@dataclass(frozen=True)
class Line:
    style: str
    points: Sequence[tuple[float, float]]
    dots: bool = False


@dataclass(frozen=True)
class Chart:
    title: str
    x_label: str
    legend: dict[str, str]
    lines: Sequence[Line]
    x_ticks: Sequence[float]
    y_ticks: Sequence[float]

    def x(self, value: float) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * value / self.x_ticks[-1], 1)

    def y(self, value: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * value / self.y_ticks[-1], 1)

    def path(self, line: Line) -> str:
        return " ".join(f"{self.x(x)},{self.y(y)}" for x, y in line.points)


def line_chart(
    title: str, x_label: str, legend: dict[str, str], lines: Sequence[Line], top: float = 0.01
) -> Chart:
    """Both axes start at zero, and y reaches `top` at least. `legend` names the line styles."""
    xs, ys = zip(*(point for line in lines for point in line.points), strict=True)
    used = {style: name for style, name in legend.items() if any(x.style == style for x in lines)}
    return Chart(title, x_label, used, lines, _ticks(max(*xs, 4)), _ticks(max(*ys, top)))


def _ticks(top: float) -> list[float]:
    power = 10 ** math.floor(math.log10(top / 5))
    step = next(power * factor for factor in (1, 2, 5, 10) if top / (power * factor) <= 5)
    return [round(step * n, 6) for n in range(math.ceil(top / step - 1e-9) + 1)]
