"""Figures and tables with a row for each class, in which no two classes look alike."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, PowerNorm
from numpy.typing import NDArray

from photonas.report import chart
from photonas.report.chart import INK, LILAC, WIDTH, Chart

SHADES = LinearSegmentedColormap.from_list("shades", ["#ffffff", LILAC, "#4a2fc4"])
SMALL_CLASSES, COUNTED_CLASSES, MOST_TICKS = 12, 40, 50
"""A matrix with more classes takes the page's width; has no room for numbers; skips some names."""
SHORT_NAME, LONGEST_NAME, LETTER = 18, 80, 0.062
"""In characters, and the inches that one takes."""
LISTED_CLASSES = 50


def tick_labels(classes: Sequence[Any], most: int) -> list[str]:
    """Names that may be cut, or look alike, get their number in the table of classes."""
    if _are_plain(classes):
        return list(map(str, classes))
    return [f"#{n} {chart.short(name, most)}" for n, name in enumerate(classes, 1)]


def _are_plain(classes: Sequence[Any]) -> bool:
    return all(chart.short(name, SHORT_NAME) == str(name) for name in classes)


def matrix(
    values: Sequence[Sequence[Any]],
    shares: NDArray,
    classes: Sequence[Any],
    titles: tuple[str, str, str],
    form: str,
    gamma: float,
) -> Chart:
    """Shaded by `shares` to the power `gamma`. `titles` are of x, y and the scale."""
    size, longest = len(classes), min(max(len(str(name)) for name in classes), LONGEST_NAME)
    shown = range(0, size, math.ceil(size / MOST_TICKS))
    wide = size > SMALL_CLASSES or longest > SHORT_NAME
    left = above = tick_labels(classes, LONGEST_NAME)
    if not _are_plain(classes):  # the columns go by their rows' numbers
        above = [f"#{n + 1}" for n in range(size)]
    digits = len(form.format(np.max(values)))
    cell = max(0.24, 0.068 * digits) if size <= COUNTED_CLASSES else 0
    side = max(cell * size, 3.0 if cell else 7.5)
    width = side + LETTER * (longest + 4) + 1.5 if wide else WIDTH
    slanted = max(map(len, above)) * LETTER * 1.3 > (side if wide else 2.9) / len(shown)
    height = (0.85 * side + 0.7 if wide else chart.TALL) + slanted * 0.05 * max(map(len, above))
    axes = chart.new_axes(*titles[:2], width=width, height=height, grid=None)

    norm = PowerNorm(gamma, 0, 1)
    if cell:
        edges = np.arange(size + 1) - 0.5
        look: dict[str, Any] = {"edgecolors": "#f0f1f5", "lw": 0.5}
        image: Any = axes.pcolormesh(edges, edges, shares, cmap=SHADES, norm=norm, **look)
        axes.invert_yaxis()
    else:
        image = axes.imshow(shares, cmap=SHADES, norm=norm, interpolation="none", aspect="auto")
    ticks = [0, 0.1, 0.25, 0.5, 1] if gamma < 1 else [0, 0.5, 0.75, 0.9, 1]
    figure: Any = axes.figure
    scale = figure.colorbar(image, ticks=ticks, format="{x:g}", aspect=40, pad=0.02, fraction=0.04)
    scale.set_label(titles[2], fontsize=9)
    scale.ax.tick_params(labelsize=8.5)
    scale.outline.set_visible(False)
    font = 8.5 if wide else 10
    slant: Any = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
    axes.set_xticks(shown, [above[n] for n in shown], fontsize=font, **slant)
    axes.set_yticks(shown, [left[n] for n in shown], fontsize=font)
    axes.tick_params(length=0 if shown.step == 1 else 3)
    axes.spines[:].set_visible(False)
    room = (side if wide else 3.6 - LETTER * 1.2 * longest) / size
    for row, column in np.argwhere(values) if cell else ():
        look = {
            "color": "white" if shares[row, column] ** gamma > 0.68 else INK,
            "fontsize": min(11, 110 * room / max(digits, 3)),
        }
        text = form.format(values[row][column])
        axes.text(column, row, text, ha="center", va="center", in_layout=False, **look)
    rows = [[name, *row] for name, row in zip(classes, values, strict=True)]
    return chart.finish(axes, [(titles[1] or "class").lower().replace(" ", "_"), *classes], rows)


def confusion(counts: Sequence[Sequence[int]], classes: Sequence[Any]) -> Chart:
    """Shaded by the square root of the row's share, so that rare mistakes show."""
    shares = np.array(counts) / np.maximum(np.sum(counts, 1, keepdims=True), 1)
    titles = "Predicted class", "True class", "Share of the true class"
    return matrix(counts, shares, classes, titles, "{:d}", 0.5)


def table(counts: Sequence[Sequence[int]], classes: Sequence[Any]) -> list[dict[str, Any]]:
    """Each class under its full name or, of very many, those with the lowest recall."""
    found, rows, plain = np.array(counts), [], _are_plain(classes)
    for place, (name, row, predicted) in enumerate(zip(classes, found, found.sum(0), strict=True)):
        wrong = np.where(np.arange(len(row)) == place, 0, row)
        mistake = int(wrong.argmax())
        rows.append(
            {
                "number": None if plain else place + 1,
                "name": name,
                "rows": int(row.sum()),
                "recall": row[place] / row.sum() if row.any() else None,
                "precision": row[place] / predicted if predicted else None,
                "mistake": (classes[mistake], int(wrong[mistake])) if wrong.any() else None,
            }
        )
    if len(rows) > LISTED_CLASSES:
        rows.sort(key=lambda each: 2 if each["recall"] is None else each["recall"])
    return rows[:LISTED_CLASSES]
