"""A trained network with the preparation of its samples, as one torch module."""

from torch import Tensor, nn


class Model(nn.Module):
    """Raw samples in; out come logits, or the predicted number in the user's units.

    A table's text columns must be numbers already.
    """

    def __init__(
        self, preparation: nn.Module, network: nn.Module, offset: float, unit: float
    ) -> None:
        super().__init__()
        self.preparation, self.network, self.offset, self.unit = preparation, network, offset, unit

    def forward(self, raw: Tensor) -> Tensor:
        return self.network(*self.preparation(raw)) * self.unit + self.offset
