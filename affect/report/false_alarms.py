"""The curve of finds against false alarms, as a few rows and as charts."""

from affect.report.charts import Chart, Line, line_chart
from affect.scoring.false_alarms import Conversations, OperatingPoint

_FALSE_ALARM_LIMITS = (0.01, 0.05, 0.15)
# Past this, and past the model's own rate, the curve is of no use.
_MOST_CHARTED = 0.3


def found_classes(scores: Conversations) -> list[str]:
    return [name for name in scores["finds"] if name != scores["neutral"]]


def named_points(scores: Conversations) -> dict[str, OperatingPoint]:
    """The model's own, and for each limit the lowest neutral prior that keeps within it."""
    points: dict[str, OperatingPoint] = {"as it is": scores}
    for limit in _FALSE_ALARM_LIMITS:
        if within := [point for point in scores["curve"] if point["false_alarms"] <= limit]:
            points[f"at most {limit:.0%}"] = within[0]
    return points


def curve_charts(scores: Conversations) -> list[Chart]:
    most = max(_MOST_CHARTED, scores["false_alarms"])
    shown = [point for point in scores["curve"] if point["false_alarms"] <= most]

    def chart(name: str) -> Chart:
        own, *curve = ((100 * p["false_alarms"], 100 * p["finds"][name]) for p in [scores, *shown])
        lines = [Line("first", curve), Line("second", [own], dots=True)]
        legend = {"first": "other priors", "second": "as it is"}
        return line_chart(f"Finds of {name}, %", "false alarms, %", legend, lines, top=100)

    return [chart(name) for name in found_classes(scores)]
