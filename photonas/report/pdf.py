"""Figures as PDF. The diagrams are our own SVG, of a few kinds of shape, and are drawn again."""

import io
from typing import Any
from xml.etree import ElementTree

from fontTools.pens.recordingPen import RecordingPen
from fontTools.svgLib.path import parse_path
from fontTools.svgLib.path.shapes import PathBuilder
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from photonas.report.chart import Chart, styled

CODES = {"moveTo": Path.MOVETO, "lineTo": Path.LINETO, "curveTo": Path.CURVE4}


def as_pdf(chart: Chart) -> bytes:
    """Without a date, so that the same figure gives the same file."""
    with styled():
        file, figure = io.BytesIO(), chart.figure or _redrawn(chart.svg)
        figure.savefig(file, format="pdf", metadata={"CreationDate": None})
    return file.getvalue()


def _redrawn(svg: str) -> Figure:
    """A pixel becomes a point."""
    root = ElementTree.fromstring(svg)
    width, height = float(root.attrib["width"]), float(root.attrib["height"])
    figure = Figure((width / 72, height / 72))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0))
    axes.set_axis_off()
    for element in root:
        look = root.attrib | element.attrib
        if element.tag.endswith("}text"):
            _write(axes, element, look)
        else:
            patch = PathPatch(
                _outline(element),
                facecolor=look.get("fill", "black"),
                edgecolor=look.get("stroke", "none"),
                linewidth=float(look.get("stroke-width", 1)),
                capstyle=look.get("stroke-linecap", "butt"),
            )
            axes.add_artist(patch)
    return figure


def _write(axes: Axes, element: ElementTree.Element, look: dict[str, Any]) -> None:
    place, text = (float(look["x"]), float(look["y"])), "".join(element.itertext())
    font = {"size": float(look["font-size"]), "weight": look.get("font-weight", "normal")}
    axes.text(*place, text, color=look["fill"], ha="center", **font)


def _outline(element: ElementTree.Element) -> Path:
    shape, pen = PathBuilder(), RecordingPen()
    shape.add_path_from_element(element)
    parse_path(shape.paths[0], pen)
    steps = []
    for verb, points in pen.value:
        if verb == "closePath":
            steps.append(((0, 0), Path.CLOSEPOLY))
        steps += [(point, CODES[verb]) for point in points]
    points, codes = zip(*steps, strict=True)
    return Path(points, codes)
