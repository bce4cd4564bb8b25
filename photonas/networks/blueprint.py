"""Everything that decides a network, as plain data that a process without torch can handle."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from photonas.contracts import EncoderFactory
from photonas.families.genes import Genes
from photonas.optics.circuit import IDEAL, Noise

Variant = Literal[
    "hybrid",
    # Controls: the circuit's phases stay random; a Linear layer and an activation replace it.
    "frozen",
    "classical",
    # The steps before "hybrid" on the ladder of the paper's Figure 1.
    "circuit-alone",
    "with-mlp",
    "with-front-end",
]


@dataclass(frozen=True)
class Shape:
    """The prepared data: a sample is (features,) or (height, width, channels)."""

    sample: tuple[int, ...]
    components: int
    classes: int

    @property
    def images(self) -> bool:
        return len(self.sample) == 3


@dataclass(frozen=True)
class Blueprint:
    """`genes` is canonical, so two equal blueprints are one candidate."""

    genes: Genes
    shape: Shape
    encoder: EncoderFactory = field(compare=False, repr=False)
    variant: Variant = "hybrid"
    noise: Noise = IDEAL
    simulator: Literal["native", "merlin", "own"] = "native"
    own_circuit: Callable[[], Any] | None = field(default=None, compare=False, repr=False)

    @property
    def key(self) -> str:
        return f"{self.genes.key} {self.variant} {self.noise} {self.simulator}"

    def ideal(self) -> "Blueprint":
        return replace(self, noise=IDEAL)

    def multiply_adds(self) -> int:
        """Roughly, the real multiply-adds of one sample's forward pass. It weighs tasks."""
        genes, sample = self.genes, self.shape.sample
        if self.shape.images:
            pixels, channels = sample[0] * sample[1], genes.conv_channels
            front = (
                pixels * channels * (9 * sample[2] + 30 + 4 * channels * (genes.conv_blocks - 1))
            )
        else:
            front = sample[0] * genes.dense_width
        circuit = 0 if self.variant == "classical" else 6 * genes.circuit.multiply_adds(self.noise)
        return front + circuit + 2 * self.dense_weights()

    def dense_weights(self) -> int:
        """Roughly, the weights of the two MLPs."""
        genes, circuit = self.genes, self.genes.circuit
        pre = genes.pre_width * (2 * circuit.inputs + max(genes.pre_depth - 1, 0) * genes.pre_width)
        head = circuit.outputs + max(genes.clf_depth - 2, 0) * genes.clf_width + self.shape.classes
        return pre + head * genes.clf_width
