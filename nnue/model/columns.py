"""One rank's share of a net: some of the accumulator's columns, with the first dense layer's weights that read them.

A share is itself a net, only narrower. Its first layer's products, added up over the ranks, are the whole net's. All
above them, and the PSQT, is small, and the same on every rank.
"""

from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from math import gcd

import torch
from torch import Tensor

from nnue.errors import require
from nnue.model.description import ACCUMULATOR_BIAS, Description
from nnue.model.operations import Operation, evaluate

_GRAIN = 16  # columns that the kernels load at once


def _narrowed(description: Description, width: int) -> Description:
    def rebuilt(node: Operation, *inputs: Operation) -> Operation:
        names = [each.name for each in fields(node) if isinstance(getattr(node, each.name), Operation)]
        return replace(node, **dict(zip(names, inputs, strict=True)))

    start: dict[Operation, Operation] = {description.transformer: replace(description.transformer, width=width)}
    return replace(description, head=evaluate(description.head, start, rebuilt))


class Columns:
    """`add_up` replaces a tensor with its sum over the ranks.

    The last axis of every tensor that is split consists of stretches of `length`, and a rank has the same part of
    each. So both columns of a pair, and both sides' inputs, stay together.
    """

    def __init__(
        self, whole: Description, rank: int = 0, ranks: int = 1, add_up: Callable[[Tensor], None] = lambda _: None
    ) -> None:
        self.whole, self.rank, self.ranks, self._add_up = whole, rank, ranks, add_up
        width, self._length = whole.transformer.width, whole.transformer.size // 2
        require(ranks <= width // 2, "run.devices", ranks, f"at most {width // 2}, half of the accumulator's width")
        grain = gcd(self._length, _GRAIN)
        while self._length < grain * ranks:
            grain //= 2
        self._starts = [self._length // grain * each // ranks * grain for each in range(ranks + 1)]
        self._own = self.length_of(rank)
        self.fraction = self._own / self._length
        self.own = _narrowed(whole, width * self._own // self._length) if ranks > 1 else whole
        self.split = {*whole.weight_names, ACCUMULATOR_BIAS, whole.layers[0].weight} if ranks > 1 else set()
        """The tensors of which a rank has a part."""

    def length_of(self, rank: int) -> int:
        return self._starts[rank + 1] - self._starts[rank]

    def counts_here(self, name: str) -> bool:
        """For a sum over the ranks that is to have each weight once."""
        return name in self.split or self.rank == 0

    def add_up(self, tensor: Tensor) -> Tensor:
        """In place."""
        if self.ranks > 1:
            self._add_up(tensor)
        return tensor

    def cut(self, whole: Tensor) -> Tensor:
        return self._part(whole).flatten(-2)

    def join(self, parts: Sequence[Tensor]) -> Tensor:
        stretches = [part.unflatten(-1, (-1, self.length_of(rank))) for rank, part in enumerate(parts)]
        return torch.cat(stretches, dim=-1).flatten(-2)

    def spread(self, own: Tensor) -> Tensor:
        """The whole of a small tensor, on every rank."""
        if self.ranks == 1:
            return own
        kind = torch.promote_types(own.dtype, torch.int32)  # collectives have no int16
        whole = own.new_zeros(*own.shape[:-1], own.shape[-1] // self._own * self._length, dtype=kind)
        self._part(whole).copy_(own.unflatten(-1, (-1, self._own)))
        return self.add_up(whole).to(own.dtype)

    def _part(self, whole: Tensor) -> Tensor:
        return whole.unflatten(-1, (-1, self._length))[..., self._starts[self.rank] : self._starts[self.rank + 1]]
