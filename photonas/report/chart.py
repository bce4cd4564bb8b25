"""What all figures share: their look, and their form as SVG."""

import io
import threading
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter

from photonas.tasks.metric import Metric
from photonas.wording import printable

INK, GREY, RULE = "#1c2230", "#6a7386", "#e3e6ed"
VIOLET, LILAC, ORANGE, TEAL = "#5a3fd6", "#b7abee", "#dd7311", "#0e8a7d"
STYLE = {
    # Text stays text: it can be searched and edited, and a `$` in a class's name is no formula.
    "svg.fonttype": "none",
    "text.parse_math": False,
    "pdf.fonttype": 42,  # many journals refuse the default, Type 3
    "svg.hashsalt": "photonas",
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 10.5,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": "#b9bfcc",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": RULE,
    "xtick.color": "#b9bfcc",
    "ytick.color": "#b9bfcc",
    "xtick.labelcolor": "#485063",
    "ytick.labelcolor": "#485063",
    "legend.frameon": False,
    "legend.fontsize": 9,
    "legend.handlelength": 1.5,
    "legend.columnspacing": 1.2,
    "lines.linewidth": 1.8,
    "lines.markersize": 5,
}
WIDTH, TALL = 5.0, 3.8
"""Inches. Half a laptop's page and all of a phone's, so that the text is legible on both."""

_MATPLOTLIB = threading.Lock()


@dataclass(frozen=True)
class Chart:
    """`rows` are the figure's numbers, under a header. A diagram has no `figure`."""

    svg: str
    rows: Sequence[Sequence[Any]] = ()
    figure: Figure | None = None

    @property
    def points(self) -> float:
        """Its width."""
        return 72 * (self.figure.get_figwidth() if self.figure else WIDTH)


@contextmanager
def styled() -> Iterator[None]:
    """Our look, whatever the user's own. Matplotlib's settings are global, hence the lock."""
    with _MATPLOTLIB, matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws the text
        yield


def new_axes(
    x: str, y: str = "", *, width: float = WIDTH, height: float = 3.2, grid: Any = "y"
) -> Axes:
    axes = Figure((width, height), layout="constrained").subplots()
    axes.set(xlabel=x, ylabel=y)
    if grid:
        axes.grid(axis=grid)
    return axes


def legend_above(axes: Axes, lines: Sequence[Any], labels: Sequence[str], columns: int) -> None:
    place: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0.6}
    axes.legend(lines, labels, ncols=columns, borderpad=0, **place)


def finish(axes: Axes, header: Sequence[Any], rows: Iterable[Sequence[Any]]) -> Chart:
    lines, labels = axes.get_legend_handles_labels()
    if labels and not axes.get_legend():
        legend_above(axes, lines, labels, len(labels))
    text = io.StringIO()
    figure: Any = axes.figure
    figure.savefig(
        text, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"])
    )
    figure.set_layout_engine("none")  # it is laid out, and the PDF need not do that again
    svg = text.getvalue()
    return Chart(svg[svg.index("<svg") :], [header, *rows], figure)


def as_percent(axis: Axis, ticks: int = 6) -> None:
    axis.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(lambda value, _: f"{100 * value:.4g}%" if value < 1.00001 else "")


def as_score(axis: Axis, metric: Metric, ticks: int = 6) -> None:
    (as_percent if metric.percent else as_amount)(axis, ticks)


def as_amount(axis: Axis, ticks: int = 6) -> None:
    """Each tick in full: a factor at the axis's end would lie under the legend."""
    axis.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(lambda value, _: f"{value:,.8g}".replace("-", "−"))


def as_count(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator(8, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))


def log_x(axes: Axes) -> None:
    """With plain numbers, at 1, 2 and 5 where the range is narrow."""
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    steps = (1,) if high / low > 300 else (1, 2, 5)
    ticks = [t for e in range(-9, 19) for step in steps if low <= (t := step * 10.0**e) <= high]
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set_xticks(ticks if len(ticks) > 1 else np.linspace(low, high, 5)[1:-1])
    axes.xaxis.set_major_formatter(
        lambda value, _: f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    )


def zoom_on_plateau(axes: Axes, curves: Iterable[Sequence[float]], metric: Metric) -> None:
    """A learning curve's first epochs would squeeze the rest into a line."""
    tails = np.concatenate([curve[len(curve) // 12 :] for curve in curves])
    room = max(np.ptp(tails), 0.01 * (abs(tails.mean()) if metric.in_units else 1)) or 1
    bottom = np.clip(tails.min() - 0.25 * room, metric.limits[0], np.inf)
    axes.set_ylim(bottom, tails.max() + 0.1 * room)


def column(metric: Metric) -> str:
    """Its name in a CSV file's header."""
    return metric.label.lower().replace(" ", "_").replace("-", "_").replace("²", "2")


def marker(values: Sequence[Any]) -> str:
    """Few points are drawn as points: one alone would make no line."""
    return "o" if len(values) <= 20 else ""


def short(name: object, most: int = 18) -> str:
    """A class's name, fit for a tick and for XML."""
    text = printable(name)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"
