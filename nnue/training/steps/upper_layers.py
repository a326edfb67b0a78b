"""All above the first dense layer's product, with the loss, forward and backward."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nnue.kernels.cpu.psqt import psqt_differences, spread_psqt_gradient
from nnue.kernels.cuda.upper_layers import upper_layers
from nnue.kernels.shapes import Buckets
from nnue.model.cpu_head import CpuHead
from nnue.model.cuda_head import LOSS, cuda_head, fits_one_kernel
from nnue.model.description import Description
from nnue.model.network import Arithmetic, RawOutputs
from nnue.model.operations import Operation, divide_toward_zero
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


class CpuUpperLayers:
    """Numba's kernels for the head, and PyTorch for the loss."""

    def __init__(self, description: Description, loss: Loss, integers: Mapping[str, Tensor]) -> None:
        self.description = description
        self.loss = loss
        self.integers = {name: integers[name].numpy() for name in description.upper_names}

    @torch.enable_grad()
    def __call__(
        self, products: Tensor, psqt_sums: Tensor | None, targets: Tensor, buckets: Buckets, psqt_gradient: Tensor
    ) -> UpperResult:
        description, order, bucket = self.description, buckets.order.numpy(), buckets.of_position.numpy()
        place = np.empty_like(order)
        place[order] = np.arange(len(order))
        head = CpuHead(description, self.integers, products.numpy().take(order, axis=0), buckets.starts.numpy())
        ends = [description.head, *(description.outcome.inputs if description.outcome else [])]
        leaves = [torch.from_numpy(head.values[node][:, 0].take(place)).double().requires_grad_() for node in ends]
        psqt = torch.zeros_like(leaves[0])
        if psqt_sums is not None:
            psqt = torch.from_numpy(divide_toward_zero(psqt_differences(psqt_sums.numpy(), bucket), 2)).double()
        loss = self.loss(RawOutputs(psqt, leaves[0], torch.stack(leaves[1:], 1) if leaves[1:] else None), targets)

        slopes = [each.float().numpy() for each in torch.autograd.grad(loss, leaves, materialize_grads=True)]
        if psqt_sums is not None:
            spread_psqt_gradient(slopes[0] / 2, bucket, psqt_gradient.numpy())
        seeds: dict[Operation, np.ndarray] = {}
        for node, slope in zip(ends, slopes, strict=True):
            seeds[node] = slope.take(order)[:, None] + seeds.get(node, 0)
        to_products, found = head.backward(seeds)
        finished = loss.detach(), {name: torch.from_numpy(each) for name, each in found.items()}
        outputs = RawOutputs(psqt, leaves[0].detach())
        return UpperResult(outputs, torch.from_numpy(to_products.take(place, axis=0)), lambda: finished)


class AutogradUpperLayers:
    """The reference's own code, for large heads and users' losses on a GPU."""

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
