"""The quantization manager: a net's float parameters, and their clipping, rounding, export and import."""

from collections.abc import Iterator, Mapping
from math import inf
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from nnue.errors import UserError
from nnue.features.feature_set import NO_ROW
from nnue.model.description import Description, Quantized

_FLOAT_MARGIN = 2**10  # int32's limits aren't floats: keep a few float32 steps inside them


def straight_through(value: Tensor, smooth: Tensor) -> Tensor:
    """Exactly `value`, with the gradient of `smooth`."""
    return value.to(smooth.dtype) + (smooth - smooth.detach())


class Weights(nn.Module):
    """One tensor in training. Its value is `own` plus, where it has a shared part, a row of `shared`."""

    shared_rows: Tensor

    def __init__(self, spec: Quantized, factorized: bool, largest: float = inf) -> None:
        super().__init__()
        self.spec = spec
        self.largest = largest
        rows, width = spec.matrix_shape
        shared_rows = spec.shared_rows if factorized and spec.shared_rows is not None else np.full(rows, NO_ROW)
        self.own = nn.Parameter(torch.zeros(rows, width))
        self.shared = nn.Parameter(torch.zeros(int(shared_rows.max()) + 1, width))
        self.register_buffer("shared_rows", torch.tensor(shared_rows, dtype=torch.int64), persistent=False)

    @property
    def limits(self) -> tuple[float, float]:
        """The floats that round into the integer type's range: all of it, unless `largest` is less."""
        limits, margin = np.iinfo(self.spec.dtype), _FLOAT_MARGIN * (self.spec.dtype == "int32")
        low, high = max(limits.min + margin, -self.largest), min(limits.max - margin, self.largest)
        return low / self.spec.scale, high / self.spec.scale

    def offsets(self) -> Tensor:
        """What the shared part adds to each row."""
        return nn.functional.pad(self.shared, (0, 0, 1, 0)).index_select(0, self.shared_rows + 1)

    def scaled(self) -> Tensor:
        """The value in integer units, not rounded."""
        scaled = self.offsets().add_(self.own).mul_(self.spec.scale) if len(self.shared) else self.own * self.spec.scale
        return scaled.view(self.spec.shape)

    @torch.no_grad()
    def clip(self) -> None:
        low, high = self.limits
        self.shared.clamp_(low, high)
        offsets = self.offsets().neg_() if len(self.shared) else self.own.new_zeros(())
        self.own.clamp_(min=offsets + low).clamp_(max=offsets.add_(high))


class QuantizationManager(nn.ModuleDict):
    """Holds `Weights` for each tensor of a description."""

    def __init__(self, description: Description, factorized: bool, hidden_limit: float = inf) -> None:
        largest = {layer.weight: hidden_limit for layer in description.layers[:-1]}
        specs = description.tensors.items()
        super().__init__({name: Weights(spec, factorized, largest.get(name, inf)) for name, spec in specs})

    def weights(self) -> Iterator[tuple[str, Weights]]:
        return ((name, cast(Weights, weights)) for name, weights in self.items())

    def clip(self) -> None:
        for _, weights in self.weights():
            weights.clip()

    def in_integer_units(self, rounded: bool) -> dict[str, Tensor]:
        """What the forward pass computes with. Gradients pass through the rounding as if it weren't there."""
        scaled = {name: weights.scaled() for name, weights in self.weights()}
        return {name: straight_through(x.detach().round(), x) if rounded else x for name, x in scaled.items()}

    @torch.no_grad()
    def export(self) -> dict[str, Tensor]:
        """The integers. A value that doesn't fit its type is refused, never clipped."""
        tensors = {}
        for name, weights in self.weights():
            rounded, limits = weights.scaled().round_(), np.iinfo(weights.spec.dtype)
            least, most = (bound.item() for bound in rounded.aminmax())
            if not limits.min <= least <= most <= limits.max:
                outside = int((~((rounded >= limits.min) & (rounded < limits.max + 1.0))).sum())
                raise UserError(
                    f"{name} can't be exported: {outside} of its values don't fit {weights.spec.dtype} "
                    f"({limits.min} to {limits.max}); they run from {least:.0f} to {most:.0f}"
                )
            tensors[name] = rounded.to(getattr(torch, weights.spec.dtype))
        return tensors

    @torch.no_grad()
    def load_integers(self, tensors: Mapping[str, np.ndarray]) -> None:
        """Take an integer net's values, so that `export` gives them back."""
        for name, weights in self.weights():
            integers = torch.tensor(tensors[name], device=weights.own.device)
            weights.shared.zero_()
            weights.own.copy_(integers.view(weights.own.shape)).div_(weights.spec.scale)
            if integers.dtype == torch.int32 and not torch.equal(
                weights.scaled().round_().to(integers.dtype), integers
            ):
                raise UserError(f"{name} holds values too large for float32 to keep exactly (beyond about 4 million)")
