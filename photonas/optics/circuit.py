"""What a circuit is, and what disturbs it. Plain data: nothing here imports torch or numba."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
import psutil
from numpy.typing import NDArray

from photonas.errors import InputError

MAX_MODES = 32
MAX_AMPLITUDES = 10**8
"""Over all photon numbers: 27 modes with 14 photons. Past it, the 32-bit tables could overflow."""
MERLIN_BYTES = 50
"""What MerLin holds for each multiply-add and sample of a batch: 2.3 GB at 17 modes and 64."""


@dataclass(frozen=True)
class Noise:
    """A device's flaws that change the distribution of outcomes.

    Attributes:
        hom: The Hong-Ou-Mandel visibility, from 0 (distinguishable photons) to 1.
        phase_error: Each phase shifter is off by up to this many radians, anew for each sample.
        shots: Post-selected events per sample. None gives the exact probabilities.
    """

    hom: float = 1.0
    phase_error: float = 0.0
    shots: int | None = None

    def __post_init__(self) -> None:
        if not (0 <= self.hom <= 1 and 0 <= self.phase_error < math.inf):
            raise InputError(f"hom must be from 0 to 1, and phase_error at least 0: {self}.")
        if self.shots is not None and self.shots < 1:
            raise InputError(f"shots must be at least 1, not {self.shots}.")


IDEAL = Noise()


@dataclass(frozen=True)
class Circuit:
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
    grouping: Literal["mod", "lex"] = "mod"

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
        grouping: Literal["mod", "lex"] = "mod",
    ) -> "Circuit":
        """A circuit that is `QuantumLayer.simple`'s in whatever is left unsaid."""
        modes = inputs + 1 if modes is None else modes
        photons = (modes + 1) // 2 if photons is None else photons
        if outputs is None:
            outputs = math.comb(max(modes, photons, 0), max(photons, 0))
        return cls(inputs, modes, photons, outputs, depth, uploads, grouping)

    @property
    def outcomes(self) -> int:
        """The ways to detect the photons with at most one in a mode."""
        return math.comb(self.modes, self.photons)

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
        outcomes = np.arange(self.outcomes, dtype=np.int32)
        if self.grouping == "mod":
            return outcomes % self.outputs
        return outcomes // math.ceil(self.outcomes / self.outputs)

    def multiply_adds(self, noise: Noise = IDEAL) -> int:
        """Roughly, the complex multiply-adds of one sample's forward pass."""
        meshes = 2 * self.block_phases * (self.uploads + 1) * self.photons
        return meshes + sum(k * size for k, size in enumerate(self._level_sizes(noise)))

    def memory(self, noise: Noise = IDEAL) -> int:
        """Roughly, the bytes that simulating it takes, whatever the batch."""
        tables = sum(8 * k * size for k, size in enumerate(self._level_sizes(IDEAL)))
        return tables + (320 if 0 < noise.hom < 1 else 128) * sum(self._level_sizes(noise))

    def check_memory(self, noise: Noise = IDEAL, copies: int = 1, merlin_batch: int = 0) -> None:
        """Refuse a circuit that `copies` processes could not simulate at once."""
        on_merlin = MERLIN_BYTES * merlin_batch * self.multiply_adds(noise)
        needed = copies * (self.memory(noise) + on_merlin)
        available = psutil.virtual_memory().available
        if needed > available:
            each = f" in {copies} workers" if copies > 1 else ""
            raise InputError(
                f"A circuit of {self.modes} modes and {self.photons} photons needs about "
                f"{needed / 1e9:,.1f} GB of memory{each}, and {available / 1e9:,.1f} GB is free. "
                "Use fewer inputs, photons or workers."
            )
        if sum(self._level_sizes(noise)) > MAX_AMPLITUDES:
            raise InputError(
                f"A circuit of {self.modes} modes and {self.photons} photons has more than "
                f"{MAX_AMPLITUDES:,} amplitudes, which is the limit. Use fewer inputs or photons."
            )

    def _level_sizes(self, noise: Noise) -> list[int]:
        """Amplitudes held per photon number. Partial distinguishability has a set per subset."""
        return [
            math.comb(self.modes, k) * (math.comb(self.photons, k) if 0 < noise.hom < 1 else 1)
            for k in range(self.photons + 1)
        ]
