"""The net in plain PyTorch. Everything is in the engine's integer units, held as floats."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

import torch
from torch import Tensor, nn

from nnue.features.batch import Features
from nnue.kernels import reference
from nnue.model.description import ACCUMULATOR_BIAS, Description
from nnue.model.operations import Dense, Operation, divide_toward_zero, evaluate
from nnue.model.quantization import QuantizationManager, straight_through

SumRows = Callable[[Tensor, Tensor, Tensor | None, Tensor | None], Tensor]


class RawOutputs(NamedTuple):
    """[positions] each, for the side to move."""

    psqt: Tensor
    positional: Tensor


@dataclass(frozen=True)
class Arithmetic:
    """Evaluates the parts of a net for one batch."""

    tensors: Mapping[str, Tensor]
    bucket: Tensor
    rounded: bool
    """If so, values are the engine's exactly, and gradients those of the unrounded forms."""

    def __call__(self, node: Operation, *x: Tensor) -> Tensor:
        if isinstance(node, Dense):
            every_stack = x[0] @ self.tensors[node.weight].flatten(0, 1).T  # [positions, buckets * outputs]
            return self.add_bias(node, self.own_bucket(every_stack.unflatten(1, (-1, node.outputs))))
        real = node.real(torch, *x)
        return straight_through(node.integer(torch, *(each.long() for each in x)), real) if self.rounded else real

    def add_bias(self, layer: Dense, products: Tensor) -> Tensor:
        return products + self.own_bucket(self.tensors[layer.bias].expand(len(products), -1, -1))

    def own_bucket(self, x: Tensor) -> Tensor:
        """[positions, buckets, size] to [positions, size]."""
        return x.gather(1, self.bucket[:, None, None].expand(-1, 1, x.shape[2]))[:, 0]

    def psqt(self, ours: Tensor, theirs: Tensor) -> Tensor:
        """Half the difference of the two sides' [positions, buckets] sums."""
        difference = self.own_bucket((ours - theirs)[:, :, None])[:, 0]
        half = difference / 2
        return straight_through(divide_toward_zero(difference.long(), 2), half) if self.rounded else half


class Network(nn.Module):
    """The reference for every faster path. All of them train these parameters."""

    def __init__(
        self,
        description: Description,
        factorized: bool = True,
        quantization_aware: bool = True,
        hidden_limit: float = inf,
    ) -> None:
        super().__init__()
        self.description = description
        self.factorized = factorized
        self.quantization_aware = quantization_aware
        self.quantization = QuantizationManager(description, factorized, hidden_limit)

    def forward(self, features: Features, sum_rows: SumRows = reference.sum_rows) -> RawOutputs:
        description, rounded = self.description, self.quantization_aware or not self.training
        tensors = self.quantization.in_integer_units(rounded)
        arithmetic = Arithmetic(tensors, features.bucket, rounded)
        indices = features.indices.flatten(0, 1)
        indices = indices[:, : int((indices >= 0).any(dim=0).sum())]  # most slots for threats are never filled

        def both_sides(names: list[str], bias: Tensor | None) -> tuple[Tensor, ...]:
            return sum_rows(torch.cat([tensors[name] for name in names]), indices, None, bias).chunk(2)

        ours, theirs = both_sides(description.weight_names, tensors[ACCUMULATOR_BIAS][0])  # [positions, width]
        transformed = arithmetic(description.transformer, ours, theirs)  # [positions, first layer's inputs]
        positional = evaluate(description.head, {description.transformer: transformed}, arithmetic)[:, 0]
        if not description.psqt_names:
            return RawOutputs(torch.zeros_like(positional), positional)
        return RawOutputs(arithmetic.psqt(*both_sides(description.psqt_names, None)), positional)
