"""Tables of results, before they are written as text, HTML or LaTeX."""

from dataclasses import dataclass
from typing import Any

from rich.cells import cell_len

from photonas.tasks.metric import Metric
from photonas.wording import printable


@dataclass(frozen=True)
class Sheet:
    """`sides` has an "l" or an "r" for each column."""

    title: str
    header: list[str]
    rows: list[list[str]]
    sides: str

    def text(self) -> str:
        """Not every console has the minus sign."""
        rows = [[printable(c).replace("−", "-") for c in row] for row in (self.header, *self.rows)]
        widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join(map(_padded, row, widths, self.sides, strict=True)).rstrip() for row in rows
        ]
        return "\n".join([printable(self.title), *lines])


def _padded(cell: str, width: int, side: str) -> str:
    room = " " * (width - cell_len(cell))
    return cell + room if side == "l" else room + cell


def heading(metric: Metric) -> str:
    return metric.label[:1].upper() + metric.label[1:]


def number(metric: Metric, score: float | None, sd: float | None = None, sign: str = "") -> str:
    if score is None:
        return ""
    text = metric.plain(score, sign).replace("-", "−")
    return text if sd is None else f"{text} ± {metric.plain(sd)}"


def lead_cells(metric: Metric, lead: dict[str, Any]) -> list[str]:
    """The difference, its interval and the verdict."""
    mean, low, high = (number(metric, n, sign="+") for n in (lead["difference"], *lead["interval"]))
    return [mean, f"{low} to {high}", lead["verdict"]]
