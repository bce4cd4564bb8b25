"""The model and its circuit, drawn as SVG."""

from dataclasses import dataclass, replace
from itertools import pairwise

from photonas.families.family import Candidate, Stage
from photonas.optics.mesh import MeshCircuit
from photonas.report.chart import Chart, short
from photonas.report.text import TEMPLATES
from photonas.wording import counted


def _steps(candidate: Candidate) -> list[list[Stage]]:
    """The sample, then the family's stages, with their text cut to fit a box."""
    sample = candidate.shape.sample
    if candidate.shape.images:
        source = Stage("Image", [" × ".join(map(str, sample))], None, "data")
    else:
        source = Stage("Row", [counted(sample[0], "number")], None, "data")

    def fitted(stage: Stage) -> Stage:
        lines = [short(line, 22) for line in stage.lines]
        return replace(stage, title=short(stage.title), lines=lines)

    return [[source], *([fitted(stage) for stage in step] for step in candidate.stages())]


@dataclass(frozen=True)
class _Box:
    stage: Stage
    x: float
    y: float
    width: float
    height: float


def architecture(candidate: Candidate, *, upright: bool = False) -> Chart:
    """From left to right or, for a narrow screen, `upright`. Boxes are placed by their centres."""
    steps, gap = _steps(candidate), 34
    heights = [38 + 17 * max(len(stage.lines) for stage in step) for step in steps]
    tallest = max((height + 16) * len(step) for step, height in zip(steps, heights, strict=True))
    breadth, reached = (340 if upright else tallest - 12), 1.0
    placed: list[list[_Box]] = []
    for step, height in zip(steps, heights, strict=True):
        width = (162 if len(step) > 1 else 200) if upright else 104 if step is steps[0] else 148
        length, spacing = (height, width + 14) if upright else (width, height + 16)
        placed.append([])
        for lane, stage in enumerate(step):
            along, across = (
                reached + length / 2,
                breadth / 2 + (lane - (len(step) - 1) / 2) * spacing,
            )
            x, y = (across, along) if upright else (along, across)
            placed[-1].append(_Box(stage, x, y, width, height))
        reached += length + gap
    pairs = [(a, b) for before, after in pairwise(placed) for a in before for b in after]
    size = (breadth, reached - gap + 1) if upright else (reached - gap + 1, breadth)
    svg = TEMPLATES.get_template("architecture.svg").render(
        boxes=[box for step in placed for box in step], links=pairs, upright=upright, size=size
    )
    rows = [
        (stage.title, "; ".join(stage.lines), stage.outputs) for step in steps for stage in step
    ]
    return Chart(svg, [("stage", "layers", "outputs"), *rows])


def circuit(design: MeshCircuit, *, narrow: bool = False) -> Chart:
    """It fills the page's width, or a `narrow` screen's, unless it has too many cells for that."""
    reached, cells = [0] * design.modes, []
    for top in design.cells:
        column = max(reached[top : top + 2])
        reached[top : top + 2] = [column + 1] * 2
        cells.append((column, top))
    columns, blocks = max(reached), design.uploads + 1
    width, margin, upload, least = (330, 26, 50, 7) if narrow else (1016, 64, 56, 7)
    room = (width - 2 * margin - upload * design.uploads) / (columns * blocks)
    step, pitch = min(max(room, least), 70), 18 if narrow or room < 24 or design.modes > 13 else 24
    starts = [margin + block * (columns * step + upload) for block in range(blocks)]
    end, heights = starts[-1] + columns * step, [48 + pitch * mode for mode in range(design.modes)]

    centres = [(start + (column + 0.5) * step, top) for start in starts for column, top in cells]
    paths = []
    for mode, y in enumerate(heights):
        dips = {mode: pitch / 2 - 2, mode - 1: 2 - pitch / 2}
        visits = [(x, y + dips[top]) for x, top in centres if top in dips]
        paths.append(f"M{margin * 0.4} {y}{_waveguide(y, visits, step)}H{end + margin * 0.5:.1f}")
    svg = TEMPLATES.get_template("circuit.svg").render(
        circuit=design,
        paths=paths,
        centres=[(x, heights[top] + pitch / 2) for x, top in centres],
        heights=heights,
        starts=starts,
        block=columns * step,
        cell=max(step * 0.28, 4),
        upload=upload,
        margin=margin,
        end=end,
        narrow=narrow,
        size=(round(end + margin), heights[-1] + 22),
    )
    rows = [(block, column, top, top + 1) for block in range(blocks) for column, top in cells]
    return Chart(svg, [("block", "column", "upper_mode", "lower_mode"), *rows])


def _waveguide(lane: float, visits: list[tuple[float, float]], step: float) -> str:
    """A path through a mode's cells. Between two that are far apart, it rests in its lane."""
    points: list[tuple[float, float]] = []
    for x, y in visits:
        if points and points[-1][0] > x - step:
            points.pop()
        else:
            points.append((x - 0.55 * step, lane))
        points += [(x - 0.1 * step, y), (x + 0.1 * step, y), (x + 0.55 * step, lane)]
    curves = (
        f"C{(x + to_x) / 2:.1f} {y} {(x + to_x) / 2:.1f} {to_y} {to_x:.1f} {to_y}"
        for (x, y), (to_x, to_y) in pairwise(points)
    )
    return f"H{points[0][0]:.1f}{''.join(curves)}"
