"""The quantization manager: a net's float parameters, and their clipping, rounding, export and import."""

from collections.abc import Iterator, Mapping
from math import inf
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from nnue.errors import UserError
from nnue.features.feature_set import NO_ROW
from nnue.model.description import Description
from nnue.model.operations import FLOAT
from nnue.model.tensors import Parts, Quantized, require_fit


def straight_through(value: Tensor, smooth: Tensor) -> Tensor:
    """Exactly `value`, with the gradient of `smooth`."""
    return value.to(smooth.dtype) + (smooth - smooth.detach())


class Weights(nn.Module):
    """One tensor in training. Its value is `own` plus, where it has a shared part, a row of `shared`."""

    shared_rows: Tensor

    def __init__(self, spec: Quantized, factorized: bool, clip: float = inf) -> None:
        super().__init__()
        self.spec = spec
        self.limits = spec.limits(clip)
        rows, width = spec.matrix_shape
        shared_rows = spec.shared_rows if factorized and spec.shared_rows is not None else np.full(rows, NO_ROW)
        self.own = nn.Parameter(torch.zeros(rows, width))
        self.shared = nn.Parameter(torch.zeros(int(shared_rows.max()) + 1, width))
        self.register_buffer("shared_rows", torch.tensor(shared_rows, dtype=torch.int64), persistent=False)

    def offsets(self) -> Tensor:
        """What the shared part adds to each row."""
        return nn.functional.pad(self.shared, (0, 0, 1, 0)).index_select(0, self.shared_rows + 1)

    def scaled(self) -> Tensor:
        """The value in integer units, not rounded."""
        scaled = self.offsets().add_(self.own).mul_(self.spec.scale) if len(self.shared) else self.own * self.spec.scale
        return scaled.view(self.spec.shape)

    def round(self, scaled: Tensor) -> Tensor:
        """In place."""
        return scaled if self.spec.dtype == FLOAT else scaled.trunc_() if self.spec.truncated else scaled.round_()

    @torch.no_grad()
    def clip(self) -> None:
        low, high = self.limits
        self.shared.clamp_(low, high)
        offsets = self.offsets().neg_() if len(self.shared) else self.own.new_zeros(())
        self.own.clamp_(min=offsets + low).clamp_(max=offsets.add_(high))


class QuantizationManager(nn.ModuleDict):
    """Holds `Weights` for each tensor of a description. `clips` has the largest float of some."""

    def __init__(self, description: Description, factorized: bool, clips: Mapping[str, float]) -> None:
        specs = description.tensors.items()
        super().__init__({name: Weights(spec, factorized, clips.get(name, inf)) for name, spec in specs})

    def weights(self) -> Iterator[tuple[str, Weights]]:
        return ((name, cast(Weights, weights)) for name, weights in self.items())

    def clip(self) -> None:
        for _, weights in self.weights():
            weights.clip()

    def in_integer_units(self, rounded: bool) -> dict[str, Tensor]:
        """What the forward pass computes with. Gradients pass through the rounding as if it weren't there."""
        scaled = [(name, weights, weights.scaled()) for name, weights in self.weights()]
        return {name: straight_through(each.round(x.detach().clone()), x) if rounded else x for name, each, x in scaled}

    @torch.no_grad()
    def export(self) -> dict[str, Tensor]:
        """The tensors in their types. A value that doesn't fit is refused, never clipped."""
        tensors = {}
        for name, weights in self.weights():
            rounded = weights.round(weights.scaled())
            require_fit(name, rounded, weights.spec.dtype)
            tensors[name] = rounded.to(getattr(torch, weights.spec.dtype))
        return tensors

    @torch.no_grad()
    def load_integers(self, tensors: Mapping[str, np.ndarray], parts: Mapping[str, Parts] | None = None) -> None:
        """Take an integer net's values, so that `export` gives them back. `parts` are floats that round to them."""
        for name, weights in self.weights():
            spec, known = weights.spec, (parts or {}).get(name)
            own, shared = spec.floats(tensors[name], known, split=len(weights.shared) > 0)
            weights.own.copy_(torch.from_numpy(own).view(weights.own.shape))
            weights.shared.copy_(torch.from_numpy(shared).view(weights.shared.shape))
            if spec.dtype == "int32" and (weights.round(weights.scaled()).int().cpu().numpy() != tensors[name]).any():
                raise UserError(f"{name} holds values too large for float32 to keep exactly (beyond about 4 million)")
