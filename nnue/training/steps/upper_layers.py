"""All above the first dense layer's product, with the loss, forward and backward."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from nnue.kernels.cuda.upper_layers import upper_layers
from nnue.kernels.shapes import Buckets
from nnue.model.cuda_head import LOSS, cuda_head
from nnue.model.description import Description
from nnue.model.network import Arithmetic, RawOutputs
from nnue.model.operations import Operation, evaluate
from nnue.training.loss import WinRateLoss


class UpperResult(NamedTuple):
    outputs: RawOutputs
    product_gradient: Tensor
    finish: Callable[[], tuple[Tensor, dict[str, Tensor]]]
    """Gives the loss and each tensor's gradient, a row a bucket. It may run on another stream."""


class FusedUpperLayers:
    """One CUDA kernel, generated from the description."""

    def __init__(self, description: Description, loss: WinRateLoss, integers: Mapping[str, Tensor]) -> None:
        self.head = cuda_head(description, loss.cuda_constants())
        self.tensors = [integers[name] for name in self.head.tensors]

    def __call__(
        self, products: Tensor, psqt_sums: Tensor | None, targets: Tensor, buckets: Buckets, psqt_gradient: Tensor
    ) -> UpperResult:
        outputs, product_gradient, by_bucket = upper_layers(
            self.head.program, self.tensors, products, psqt_sums, targets, buckets, psqt_gradient
        )

        def finish() -> tuple[Tensor, dict[str, Tensor]]:
            sums = by_bucket()
            gradients = {name: sums[:, columns] for name, columns in self.head.columns.items()}
            return gradients.pop(LOSS).sum(), gradients

        return UpperResult(RawOutputs(*outputs.T), product_gradient, finish)


class AutogradUpperLayers:
    """The reference's own code: these layers are too small for it to cost much on a CPU."""

    def __init__(self, description: Description, loss: WinRateLoss, integers: Mapping[str, Tensor]) -> None:
        self.description = description
        self.loss = loss
        first, *later = description.layers
        names = [first.bias, *(name for layer in later for name in (layer.weight, layer.bias))]
        self.integers = {name: integers[name] for name in names}

    @torch.enable_grad()
    def __call__(
        self, products: Tensor, psqt_sums: Tensor | None, targets: Tensor, buckets: Buckets, psqt_gradient: Tensor
    ) -> UpperResult:
        sums = torch.zeros(2 * len(products), len(buckets.starts) - 1) if psqt_sums is None else psqt_sums
        leaves = [integers.float().requires_grad_() for integers in (products, sums, *self.integers.values())]
        products, sums, *tensors = leaves
        arithmetic = Arithmetic(dict(zip(self.integers, tensors, strict=True)), buckets.of_position, rounded=True)
        first = self.description.layers[0]
        known: dict[Operation, Tensor] = {first: arithmetic.add_bias(first, products)}
        outputs = RawOutputs(arithmetic.psqt(*sums.chunk(2)), evaluate(self.description.head, known, arithmetic)[:, 0])
        loss = self.loss(outputs, targets)

        to_products, to_psqt, *to_tensors = torch.autograd.grad(loss, leaves)
        if psqt_sums is not None:
            psqt_gradient.zero_()[:, : to_psqt.shape[1]] = to_psqt
        gradients = {name: each.flatten(1).contiguous() for name, each in zip(self.integers, to_tensors, strict=True)}
        detached = RawOutputs(*(output.detach() for output in outputs))
        return UpperResult(detached, to_products.contiguous(), lambda: (loss.detach(), gradients))
