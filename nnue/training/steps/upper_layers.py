"""All above the first dense layer's product, with the loss, forward and backward."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from nnue.kernels.cuda.upper_layers import upper_layers
from nnue.kernels.shapes import Buckets
from nnue.model.cuda_head import LOSS, cuda_head, fits_one_kernel
from nnue.model.description import Description
from nnue.model.network import Arithmetic, RawOutputs
from nnue.model.operations import Operation
from nnue.training.loss import Loss


class UpperResult(NamedTuple):
    outputs: RawOutputs
    product_gradient: Tensor
    finish: Callable[[], tuple[Tensor, dict[str, Tensor]]]
    """Gives the loss and each tensor's gradient, with a row a bucket or their sum. It may run on another stream."""


class FusedUpperLayers:
    """One CUDA kernel, generated from the description."""

    def __init__(self, description: Description, loss: Loss, integers: Mapping[str, Tensor]) -> None:
        self.head = cuda_head(description, loss.cuda_constants())
        self.tensors = [integers[name] for name in description.upper_names]

    @staticmethod
    def objection(description: Description, loss: Loss) -> str:
        """Why it can't be used, if so."""
        return "of loss.function" if loss.users else "" if fits_one_kernel(description) else "they are large"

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
    """The reference's own code. On a CPU it costs little; on a GPU it serves large heads and users' losses."""

    def __init__(self, description: Description, loss: Loss, integers: Mapping[str, Tensor]) -> None:
        self.description = description
        self.loss = loss
        self.integers = {name: integers[name] for name in description.upper_names}

    @torch.enable_grad()
    def __call__(
        self, products: Tensor, psqt_sums: Tensor | None, targets: Tensor, buckets: Buckets, psqt_gradient: Tensor
    ) -> UpperResult:
        sums = products.new_zeros(()) if psqt_sums is None else psqt_sums
        leaves = [integers.double().requires_grad_() for integers in (products, sums, *self.integers.values())]
        products, sums, *tensors = leaves
        arithmetic = Arithmetic(dict(zip(self.integers, tensors, strict=True)), buckets, rounded=True)
        first = self.description.layers[0]
        known: dict[Operation, Tensor] = {first: arithmetic.add_bias(first, products)}
        outputs = arithmetic.outputs(self.description, known, None if psqt_sums is None else sums)
        loss = self.loss(outputs, targets)

        found = torch.autograd.grad(loss, leaves, materialize_grads=True)
        to_products, to_psqt, *to_tensors = (each.float().contiguous() for each in found)
        if psqt_sums is not None:
            psqt_gradient.zero_()[:, : to_psqt.shape[1]] = to_psqt
        gradients = {name: each.flatten(1) for name, each in zip(self.integers, to_tensors, strict=True)}
        detached, loss = RawOutputs(outputs.psqt.detach(), outputs.positional.detach()), loss.detach()
        return UpperResult(detached, to_products, lambda: (loss, gradients))
