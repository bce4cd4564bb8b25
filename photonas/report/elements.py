"""Any circuit, drawn element by element as SVG."""

from dataclasses import dataclass

from photonas.optics.circuit import Circuit
from photonas.optics.elements import Element, angles_of, width_of
from photonas.report.chart import Chart
from photonas.report.text import TEMPLATES

MOST_DRAWN = 5000
WIDTH, MARGIN, PITCH = 1016, 44, 26


@dataclass(frozen=True)
class _Placed:
    element: Element
    column: int

    @property
    def kind(self) -> str:
        return type(self.element).__name__

    @property
    def last_mode(self) -> int:
        return self.element.mode + width_of(self.element) - 1

    @property
    def inputs(self) -> list[int]:
        return sorted({n for angle in angles_of(self.element) for n, _ in angle.inputs})

    @property
    def role(self) -> str:
        if self.inputs:
            return "input"
        return "weight" if any(angle.weights for angle in angles_of(self.element)) else "fixed"


def drawing(circuit: Circuit) -> Chart:
    """Each element stands as far left as its modes allow."""
    reached, placed = [0] * circuit.modes, []
    for element in circuit.elements:
        modes = slice(element.mode, element.mode + width_of(element))
        placed.append(_Placed(element, column := max(reached[modes])))
        reached[modes] = [column + 1] * width_of(element)
    columns = max(*reached, 1)
    step = min(max((WIDTH - 2 * MARGIN) / columns, 9), 64)
    svg = TEMPLATES.get_template("elements.svg").render(
        circuit=circuit,
        placed=placed,
        heights=[16 + PITCH * mode for mode in range(circuit.modes)],
        step=step,
        margin=MARGIN,
        size=(round(2 * MARGIN + step * columns), PITCH * circuit.modes + 6),
    )
    rows = [(p.kind, p.element.mode, p.last_mode, p.role) for p in placed]
    return Chart(svg, [("element", "first_mode", "last_mode", "set_by"), *rows])
