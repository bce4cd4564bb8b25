"""The genes that the paper's model understands, and the values that each may take."""

from typing import Annotated, Any, Literal

from pydantic import Field

from photonas.engines.genes import (
    Augment,
    BatchSize,
    CheckedGenes,
    Decay,
    Positive,
    Schedule,
    Share,
    Shots,
)
from photonas.errors import InputError, Mismatch
from photonas.optics.mesh import MAX_MODES, MeshCircuit

Activation = Literal["relu", "silu", "gelu", "tanh"]
Width = Annotated[int, Field(ge=1, le=8192)]

CONVOLUTIONS = "conv_blocks", "conv_depth", "conv_channels", "pool_size"
DENSE = "dense_width", "dense_depth", "dense_activation", "dense_dropout"
FEATURES = "feature_scales", "waves", "frequency"
GROUPS_BEYOND_THE_PAPER = {
    "front": (*CONVOLUTIONS, *DENSE, "pca"),
    "features": FEATURES,
    "regularisation": ("augment", "swap_noise", "label_smoothing"),
    "quantum": ("inputs", "q_bn", "middle_activation"),
    "circuit": ("modes", "photons", "mesh_depth", "uploads"),
    "readout": ("grouping", "shots"),
}


class HybridGenes(CheckedGenes):
    """A checked genome. The paper's 19 genes come first; the others have the paper's values."""

    batch_size: BatchSize
    pre_depth: int = Field(ge=0, le=32)
    pre_width: Width
    pre_activation: Activation
    pre_bn: bool
    pre_dropout: Share
    phase_activation: str
    phase_scale_init: float
    phase_bias: bool
    q_output_size: Annotated[int, Field(ge=1)] | None
    clf_depth: int = Field(ge=1, le=32)
    clf_width: Width
    clf_activation: Activation
    clf_bn: bool
    clf_dropout: Share
    lr: Positive
    lr_schedule: Schedule
    weight_decay: Decay
    grad_clip: Positive | None

    conv_blocks: int = Field(2, ge=1, le=5)
    conv_depth: int = Field(1, ge=1, le=4)
    conv_channels: int = Field(16, ge=1, le=256)
    pool_size: int = Field(1, ge=1)
    dense_width: Width = 64
    dense_depth: int = Field(1, ge=0, le=32)
    dense_activation: Literal["relu", "silu", "gelu", "tanh", "sine"] = "silu"
    dense_dropout: Share = 0.0
    pca: bool = True
    feature_scales: Literal["trained", "relevance"] | None = None
    waves: int = Field(0, ge=0, le=256)
    frequency: Positive = 1.0
    augment: Augment = 0.0
    swap_noise: Share = 0.0
    label_smoothing: Share = 0.0
    inputs: Annotated[int, Field(ge=1, lt=MAX_MODES)] | None = None
    q_bn: bool = False
    modes: Annotated[int, Field(ge=2, le=MAX_MODES)] | None = None
    photons: Annotated[int, Field(ge=1)] | None = None
    mesh_depth: int = Field(1, ge=1, le=16)
    uploads: int = Field(1, ge=1, le=16)
    grouping: Literal["mod", "lex"] = "mod"
    shots: Shots = None
    middle_activation: Literal["silu", "sine"] = "silu"

    @property
    def phases(self) -> int:
        return self.inputs or (self.modes or 9) - 1

    @property
    def circuit(self) -> MeshCircuit:
        inputs = self.phases
        options: dict[str, Any] = {
            "modes": self.modes,
            "photons": self.photons,
            "depth": self.mesh_depth,
            "uploads": self.uploads,
            "grouping": self.grouping,
        }
        try:
            outcomes = MeshCircuit.of(inputs, **options).outcomes
        except InputError as error:
            raise Mismatch(str(error)) from None
        return MeshCircuit.of(inputs, min(self.q_output_size or inputs, outcomes), **options)

    def canonical(self, sample: tuple[int, ...]) -> HybridGenes:
        """The same for all genomes that build the same classical parts for this shape of sample."""
        same: dict[str, Any] = {}
        if self.pre_depth == 0:
            same |= {"pre_width": 1, "pre_activation": "relu", "pre_bn": False, "pre_dropout": 0.0}
        if self.clf_depth == 1:
            same |= {"clf_width": 1, "clf_activation": "relu", "clf_bn": False, "clf_dropout": 0.0}
        if self.dense_depth == 0:
            same |= _absent("dense_width", "dense_activation", "dense_dropout")
        if self.waves == 0:
            same |= _absent("frequency")
        if len(sample) == 1:
            same |= _absent(*CONVOLUTIONS)
        else:
            blocks = min(self.conv_blocks, min(sample[:2]).bit_length() - 1)
            pool_size = min(self.pool_size, max(sample[:2]) >> blocks)
            same |= _absent(*DENSE, *FEATURES) | {"conv_blocks": blocks, "pool_size": pool_size}
            if blocks == 1:
                same |= _absent("conv_depth")
        return self.model_copy(update=same)

    @property
    def key(self) -> str:
        """Defaults are left out, so that a new gene changes no old genome's seed."""
        return self.model_dump_json(exclude_defaults=True)


def _absent(*names: str) -> dict[str, Any]:
    return {name: HybridGenes.model_fields[name].default for name in names}
