"""The circuit of `QuantumLayer.simple` and its relatives, described by a few numbers."""

import math
from dataclasses import dataclass, replace
from itertools import count

import numpy as np
from numpy.typing import NDArray

from photonas.errors import InputError
from photonas.optics.circuit import Circuit, Costs, Grouping, groups_of
from photonas.optics.elements import Angle, Element, Shifter, Splitter

MAX_MODES = 32


@dataclass(frozen=True)
class MeshCircuit(Costs):
    """A block of meshes, then `uploads` times the input phases and another block.

    Attributes:
        inputs: The number of phases taken, which act on the first modes.
        outputs: The number of groups that the outcomes are summed into.
        depth: Meshes in a block.
        grouping: `mod` deals the outcomes to the outputs in turn, and `lex` in runs.
    """

    inputs: int
    modes: int
    photons: int
    outputs: int
    depth: int = 1
    uploads: int = 1
    grouping: Grouping = "mod"

    space = "unbunched"
    measurement = "probabilities"
    detection = None

    def __post_init__(self) -> None:
        for name in ("inputs", "photons", "outputs", "depth", "uploads"):
            if getattr(self, name) < 1:
                raise InputError(
                    f"A circuit's {name} must be at least 1, not {getattr(self, name)}."
                )
        if not 2 <= self.modes <= MAX_MODES:
            raise InputError(f"A circuit has 2 to {MAX_MODES} modes, not {self.modes}.")
        for name in ("inputs", "photons"):
            if getattr(self, name) > self.modes:
                raise InputError(f"{getattr(self, name)} {name} do not fit {self.modes} modes.")
        if self.grouping not in ("mod", "lex"):
            raise InputError(f"grouping is 'mod' or 'lex', not {self.grouping!r}.")

    @classmethod
    def of(
        cls,
        inputs: int,
        outputs: int | None = None,
        *,
        modes: int | None = None,
        photons: int | None = None,
        depth: int = 1,
        uploads: int = 1,
        grouping: Grouping = "mod",
    ) -> MeshCircuit:
        """A circuit that is `QuantumLayer.simple`'s in whatever is left unsaid."""
        modes = inputs + 1 if modes is None else modes
        photons = (modes + 1) // 2 if photons is None else photons
        if outputs is None:
            outputs = math.comb(max(modes, photons, 0), max(photons, 0))
        return cls(inputs, modes, photons, outputs, depth, uploads, grouping)

    @property
    def sources(self) -> list[int]:
        """The modes that photons enter: even ones first."""
        return sorted([*range(0, self.modes, 2), *range(1, self.modes, 2)][: self.photons])

    @property
    def cells(self) -> list[int]:
        """The upper mode of each Mach-Zehnder cell of a block, in order."""
        mesh = [top for c in range(self.modes) for top in range(c % 2, self.modes - 1, 2)]
        return mesh * self.depth

    @property
    def block_phases(self) -> int:
        return self.modes * (self.modes - 1) * self.depth

    @property
    def shifters(self) -> int:
        """The blocks' and the inputs'."""
        return (self.uploads + 1) * self.block_phases + self.uploads * self.inputs

    @property
    def groups(self) -> NDArray[np.int32]:
        """The output that each outcome, in `itertools.combinations` order, is added to."""
        return groups_of(self.outcomes, self.outputs, self.grouping)

    @property
    def input_state(self) -> tuple[int, ...]:
        sources = self.sources
        return tuple(int(mode in sources) for mode in range(self.modes))

    @property
    def weight_sizes(self) -> tuple[tuple[str, int], ...]:
        """MerLin's names: the first block's phases, and those of all later blocks."""
        return ("LI_simple", self.block_phases), ("RI_simple", self.block_phases * self.uploads)

    def grouped(self, outputs: int | None, grouping: Grouping = "mod") -> MeshCircuit:
        return replace(self, outputs=outputs or self.outcomes, grouping=grouping)

    def general(self) -> Circuit:
        """The same circuit, element by element."""
        elements: list[Element] = []
        weights = map(Angle.of_weight, count())
        for block in range(self.uploads + 1):
            if block:
                elements += [Shifter(mode, Angle.of_input(mode)) for mode in range(self.inputs)]
            for top in self.cells:
                for _ in range(2):
                    elements += Splitter(top), Shifter(top, next(weights))
        return Circuit(
            self.input_state,
            tuple(elements),
            self.inputs,
            self.weight_sizes,
            group_count=None if self.outputs == self.outcomes else self.outputs,
            grouping=self.grouping,
        )

    def _one_photon_cost(self) -> int:
        return 2 * self.block_phases * (self.uploads + 1)
