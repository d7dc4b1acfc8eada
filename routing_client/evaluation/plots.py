"""A report's plots, as SVG."""

import io
import math
import warnings
from collections import Counter
from collections.abc import Callable, Mapping
from datetime import timedelta
from functools import partial
from typing import Any

from routing_client.evaluation.report import RouteReport
from routing_history.extras import requires_extra

with requires_extra("plots"):
    from matplotlib import style
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D
    from matplotlib.ticker import MaxNLocator

Routes = Mapping[str, RouteReport]
Measure = Callable[[RouteReport], float | None]

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
_MARKERS = "osD^vP"
_MOST_SCORES = 6
_LONGEST_NAME = 32
_STYLE = {
    "text.parse_math": False,  # A name is text, even between dollar signs.
    "svg.fonttype": "none",  # The browser has glyphs that matplotlib's font lacks.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.titlelocation": "left",
    "axes.formatter.limits": (-9, 9),
    "axes.formatter.useoffset": False,
    "figure.constrained_layout.hspace": 0.08,
    "figure.constrained_layout.wspace": 0.05,
    "grid.color": "#e8e8e8",
    "lines.markersize": 4,
}


def plots_of(routes: Routes) -> dict[str, str]:
    """Each figure by its title. A user's own matplotlib settings do not apply."""
    counts = Counter[str]()
    for row in routes.values():
        counts.update({name: score.count for name, score in row.scores.items()})
    scores = [name for name, _ in counts.most_common(_MOST_SCORES)]
    priced = [name for name in scores if any(_is_placed(row, name) for row in routes.values())]
    figures = {
        "Quality against cost": [partial(_draw_against_cost, score=name) for name in priced],
        "By day, in UTC": [
            partial(_draw_by_day, title=title, measure=measure)
            for title, measure in _measures(scores)
            if any(measure(row) is not None for row in routes.values())
        ],
    }
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        return {title: _svg(routes, panels) for title, panels in figures.items() if panels}


def _measures(scores: list[str]) -> list[tuple[str, Measure]]:
    return [
        ("Turns answered", lambda row: row.turns),
        ("Failed attempts", lambda row: row.failed_attempts),
        ("Cost for a turn (USD)", lambda row: row.cost_per_turn),
        *((f"Mean of {_short(name)}", partial(_mean, score=name)) for name in scores),
    ]


def _svg(routes: Routes, panels: list[Any]) -> str:
    rows, legend_rows = math.ceil(len(panels) / 2), math.ceil(len(routes) / 3)
    figure = Figure(figsize=(10, 3.1 * rows + 0.25 * legend_rows), layout="constrained")
    for number, draw in enumerate(panels, 1):
        draw(figure.add_subplot(rows, min(len(panels), 2), number), routes)
    keys = [Line2D([], [], **_look(number)) for number in range(len(routes))]
    figure.legend(keys, map(_short, routes), loc="outside lower center", ncols=3, frameon=False)
    drawn = io.StringIO()
    no_metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
    figure.savefig(drawn, format="svg", metadata=no_metadata)
    return "<svg" + drawn.getvalue().partition("<svg")[2]


def _draw_by_day(axes: Axes, routes: Routes, *, title: str, measure: Measure) -> None:
    used = {day for row in routes.values() for day in row.days}
    first, length = min(used), (max(used) - min(used)).days + 1
    values = []
    for number, row in enumerate(routes.values()):
        # A day without a figure is a gap in the line.
        days = (row.days.get(first + timedelta(offset)) for offset in range(length))
        line = [math.nan if day is None or (y := measure(day)) is None else y for day in days]
        axes.plot(line, clip_on=False, **_look(number))
        values += [value for value in line if not math.isnan(value)]
    ticks = range(0, length, math.ceil(length / 4))
    axes.set_xticks(ticks, [str(first + timedelta(offset)) for offset in ticks])
    axes.set(title=title, xlim=(-0.5, length - 0.5), ylim=(0, 1.05 * max(values, default=0) or 1))
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=all(type(v) is int for v in values)))


def _draw_against_cost(axes: Axes, routes: Routes, *, score: str) -> None:
    dearest = 0.0
    for number, (name, row) in enumerate(routes.items()):
        if _is_placed(row, score):
            cost, mean = row.cost_per_turn or 0.0, row.scores[score].mean
            look: dict[str, Any] = {**_look(number), "clip_on": False}
            axes.plot([cost, cost], row.scores[score].interval, marker="_", color=look["color"])
            axes.plot(cost, mean, markersize=7, **look)
            axes.annotate(_short(name), (cost, mean), (8, 3), textcoords="offset points")
            dearest = max(dearest, cost)
    axes.set(xlabel="Cost for a turn (USD)", xlim=(0, 1.25 * dearest or 1), ylim=(0, 1))
    axes.set_title(f"{_short(score)}, with its 95% interval")
    axes.xaxis.set_major_locator(MaxNLocator(5))


def _is_placed(row: RouteReport, score: str) -> bool:
    return score in row.scores and row.cost_per_turn is not None


def _mean(row: RouteReport, score: str) -> float | None:
    return row.scores[score].mean if score in row.scores else None


def _look(number: int) -> dict[str, Any]:
    return {"color": _COLOURS[number % len(_COLOURS)], "marker": _MARKERS[number % len(_MARKERS)]}


def _short(name: str) -> str:
    name = "".join(each if each.isprintable() else "\ufffd" for each in name)
    return name if len(name) <= _LONGEST_NAME else f"{name[:15]}…{name[-16:]}"
