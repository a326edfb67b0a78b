"""The net in plain PyTorch. Everything is in the engine's integer units, held as floats."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn

from nnue.features.batch import Features
from nnue.kernels import reference
from nnue.kernels.shapes import Buckets
from nnue.model.columns import Columns
from nnue.model.description import ACCUMULATOR_BIAS, Description
from nnue.model.elementwise import Sum
from nnue.model.operations import Concatenation, Dense, Operation, Slice, evaluate
from nnue.model.quantization import QuantizationManager, straight_through

SumRows = Callable[[Tensor, Tensor, Tensor | None, Tensor | None], Tensor]

_TILE = 64


class RawOutputs(NamedTuple):
    """[positions] each, for the side to move."""

    psqt: Tensor
    positional: Tensor
    logits: Tensor | None = None
    """[positions, 3] of a loss, a draw and a win, for a head that has them."""


class _Tiles(NamedTuple):
    """Positions laid out so that each tile has one bucket. Their number doesn't depend on the batch's buckets."""

    place: Tensor  # [positions]
    bucket: Tensor  # [tiles]

    @classmethod
    def of(cls, buckets: Buckets) -> "_Tiles":
        starts, order = buckets.starts.long()[:-1], buckets.order
        firsts = starts // _TILE + torch.arange(len(starts), device=order.device)  # each bucket's first tile
        ranks = torch.empty_like(order).scatter_(0, order, torch.arange(len(order), device=order.device))
        tiles = torch.arange(len(order) // _TILE + len(starts), device=order.device)
        place = ranks + (_TILE * firsts - starts)[buckets.of_position]
        return cls(place, torch.searchsorted(firsts, tiles, right=True) - 1)


class Arithmetic:
    """Evaluates the parts of a net for one batch.

    If `rounded`, values are the engine's exactly, held as float64, and gradients are those of the unrounded forms.
    """

    def __init__(self, tensors: Mapping[str, Tensor], buckets: Buckets, rounded: bool) -> None:
        self.tensors = tensors
        self.bucket = buckets.of_position
        self.rounded = rounded
        self._tiles = _Tiles.of(buckets)

    def __call__(self, node: Operation, *x: Tensor) -> Tensor:
        return self.add_bias(node, self.products(node, *x)) if isinstance(node, Dense) else self._apply(node, *x)

    def products(self, layer: Dense, x: Tensor) -> Tensor:
        (place, bucket), weight = self._tiles, self.tensors[layer.weight].to(x.dtype)
        if len(weight) == 1:
            return x @ weight[0].T
        tiled = x.new_zeros(len(bucket) * _TILE, layer.source.size).index_copy(0, place, x)
        products = tiled.unflatten(0, (-1, _TILE)) @ weight[bucket].mT  # [tiles, _TILE, outputs]
        return products.flatten(0, 1).index_select(0, place)

    def add_bias(self, layer: Dense, products: Tensor) -> Tensor:
        bias, (place, bucket) = self.tensors[layer.bias].to(products.dtype), self._tiles
        if len(bias) > 1:  # by way of the tiles, whose few sums add up in a fixed order on any device
            bias = bias[bucket, None].expand(-1, _TILE, -1).flatten(0, 1).index_select(0, place)
        return self._apply(layer, products, bias)

    def outputs(self, description: Description, known: dict[Operation, Tensor], psqt_sums: Tensor | None) -> RawOutputs:
        """From the `known` start of the head, and the two sides' [2 * positions, buckets] sums."""
        positional, outcome = evaluate(description.head, known, self)[:, 0], description.outcome
        logits = torch.cat([known[source] for source in outcome.inputs], dim=1) if outcome else None
        if psqt_sums is None:
            return RawOutputs(torch.zeros_like(positional), positional, logits)
        ours, theirs = psqt_sums.gather(1, self.bucket.repeat(2)[:, None])[:, 0].to(positional.dtype).chunk(2)
        half = (ours - theirs) / 2
        return RawOutputs(straight_through(half.detach().trunc(), half) if self.rounded else half, positional, logits)

    def _apply(self, node: Operation, *x: Tensor) -> Tensor:
        real = node.real(torch, *x)
        if node.is_float or not self.rounded or isinstance(node, Slice | Concatenation | Sum):
            return real
        of_floats = any(source.is_float for source in node.inputs)
        return straight_through(node.exact(torch, *(each.detach() if of_floats else each.long() for each in x)), real)


class Network(nn.Module):
    """The reference for every faster path. All of them train these parameters.

    Made from `Columns`, it is one rank's share of a net.
    """

    def __init__(
        self,
        description: Description | Columns,
        factorized: bool = True,
        quantization_aware: bool = True,
        clips: Mapping[str, float] | None = None,
    ) -> None:
        super().__init__()
        self.columns = description if isinstance(description, Columns) else Columns(description)
        self.description = self.columns.own
        self.factorized = factorized
        self.quantization_aware = quantization_aware
        self.quantization = QuantizationManager(self.description, factorized, clips or {})

    @torch.no_grad()
    def described_as(self, description: Description) -> "Network":
        """The same floats, for a description with the same tensors. A shared part that it lacks is merged."""
        if not description.layout:
            return self
        other = Network(description, self.factorized)
        wanted = dict(other.quantization.weights())
        for name, ours in self.quantization.weights():
            theirs = wanted[name]
            kept = torch.equal(ours.shared_rows, theirs.shared_rows)
            theirs.own.copy_(ours.own if kept else ours.own + ours.offsets())
            if kept:
                theirs.shared.copy_(ours.shared)
        return other

    def forward(self, features: Features, sum_rows: SumRows = reference.sum_rows) -> tuple[RawOutputs, Tensor]:
        """Also gives its part of the mean of the first layer's inputs, as a float."""
        description, rounded = self.description, self.quantization_aware or not self.training
        tensors, transformer = self.quantization.in_integer_units(rounded), description.transformer
        arithmetic = Arithmetic(
            tensors, reference.group_by_bucket(features.bucket, description.inputs.buckets), rounded
        )
        indices = features.indices.flatten(0, 1)
        indices = indices[:, : max(int((indices >= 0).any(dim=0).sum()), 1)]  # most slots for threats stay empty

        def both_sides(names: list[str], bias: Tensor | None) -> Tensor:
            return sum_rows(torch.cat([tensors[name] for name in names]), indices, None, bias)

        sums = both_sides(description.weight_names, tensors[ACCUMULATOR_BIAS][0])  # [2 * positions, width]
        transformed = arithmetic(transformer, *(sums.double() if rounded else sums).chunk(2))  # [positions, inputs]
        psqt_sums = both_sides(description.psqt_names, None) if description.psqt_names else None
        first = description.layers[0]
        products = arithmetic.products(first, transformed)
        products = straight_through(self.columns.add_up(products.detach().clone()), products)
        outputs = arithmetic.outputs(description, {first: arithmetic.add_bias(first, products)}, psqt_sums)
        return outputs, transformed.mean() * self.columns.fraction / transformer.output_scale
