"""The preprocessor as a torch module."""

import math

import torch
from torch import Tensor, nn

from photonas.data.preprocess import Preprocessor
from photonas.errors import InputError, not_a_tensor


class Preparation(nn.Module):
    """Raw samples in; standardised samples and their principal components out.

    Images are (N, H, W, C). A table's text must be features of 0 and 1 already, and its gaps NaN.
    """

    fill: Tensor
    flagged: Tensor
    low: Tensor
    high: Tensor
    centre: Tensor
    width: Tensor
    shift: Tensor
    scale: Tensor
    projection: Tensor
    offset: Tensor

    def __init__(self, preprocessor: Preprocessor) -> None:
        super().__init__()
        self.intake = preprocessor.intake
        for name, array in preprocessor.arrays.items():
            self.register_buffer(name, torch.tensor(array))

    def forward(self, raw: Tensor) -> tuple[Tensor, Tensor]:
        x = self._shaped(raw).to(self.shift.dtype)
        if self.intake.peak:
            self.intake.check_scale(x.detach().cpu().double().numpy(), "The input")
        if self.intake.columns:
            gaps = x.isnan()
            x = torch.cat([torch.where(gaps, self.fill, x), gaps[:, self.flagged]], dim=1)
        x = x.clamp(self.low, self.high)
        bent = self.width > 0
        x = torch.where(bent, torch.asinh((x - self.centre) / torch.where(bent, self.width, 1)), x)
        samples = ((x - self.shift) / self.scale).to(self.projection.dtype)
        return samples, samples.flatten(1) @ self.projection + self.offset

    def _shaped(self, raw: Tensor) -> Tensor:
        if not isinstance(raw, Tensor):
            raise not_a_tensor(raw)
        sample, given = self.intake.sample, tuple(raw.shape[1:])
        if sample not in (given, (*given, 1)) and given != (math.prod(sample),):
            advice = "" if self.intake.columns else ", with channels last"
            raise InputError(
                f"The input has shape {tuple(raw.shape)}, and the model takes "
                f"(N, {', '.join(map(str, sample))}){advice}."
            )
        return raw.reshape(len(raw), *sample)
