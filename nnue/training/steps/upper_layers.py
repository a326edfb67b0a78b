"""All above the first dense layer's product, with the loss, forward and backward."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nnue.kernels.cpu.psqt import psqt_differences, spread_psqt_gradient
from nnue.kernels.cuda.upper_layers import upper_layers
from nnue.kernels.shapes import Buckets
from nnue.model.cpu_head import CpuHead
from nnue.model.cuda_head import LOSS, cuda_head
from nnue.model.description import Description
from nnue.model.network import Arithmetic, RawOutputs
from nnue.model.operations import Operation, divide_toward_zero
from nnue.training.loss import Loss
from nnue.training.steps.streams import between_graphs


class UpperResult(NamedTuple):
    outputs: RawOutputs
    product_gradient: Tensor
    finish: Callable[[], tuple[Tensor, dict[str, Tensor]]]
    """Gives the loss and each tensor's gradient, with a row a bucket or their sum. It may run on another stream."""


def _loss_and_slopes(loss: Loss, outputs: RawOutputs, targets: Tensor) -> tuple[Tensor, list[Tensor]]:
    """By PyTorch: float32 slopes with respect to the whole output, and to the logits if there are any."""
    ends = [each.detach().float() for each in (outputs.psqt + outputs.positional, outputs.logits) if each is not None]
    results, no_psqt = [ends[0].new_empty(()), *map(torch.empty_like, ends)], ends[0].new_zeros(())

    @torch.enable_grad()
    def compute() -> None:
        leaves = [each.detach().requires_grad_() for each in ends]
        value = loss(RawOutputs(no_psqt, *leaves), targets)
        with torch.autograd.set_multithreading_enabled(False):  # waking the device's thread takes longer than the work
            slopes = torch.autograd.grad(value, leaves, materialize_grads=True)
        for result, found in zip(results, (value.detach(), *slopes), strict=True):
            result.copy_(found)

    if loss.users:  # it may do what no graph can hold
        between_graphs(compute)
    else:
        compute()
    return results[0], results[1:]


class FusedUpperLayers:
    """One CUDA kernel, generated from the description. With a user's loss it runs twice: before and after that."""

    def __init__(self, description: Description, loss: Loss, integers: Mapping[str, Tensor]) -> None:
        self.description = description
        self.loss = loss
        self.head = cuda_head(description, loss.cuda_constants())
        self.tensors = [integers[name] for name in description.upper_names]

    def __call__(
        self, products: Tensor, psqt_sums: Tensor | None, targets: Tensor, buckets: Buckets, psqt_gradient: Tensor
    ) -> UpperResult:
        run = partial(
            upper_layers, self.head.program, self.tensors, products, psqt_sums, targets, buckets, psqt_gradient
        )
        logits = targets.new_empty(len(products), 3) if self.loss.users and self.description.outcome else None
        raw, product_gradient, by_bucket = run(logits)
        outputs, users_loss = RawOutputs(raw[:, 0], raw[:, 1], logits), None
        if self.loss.users:
            users_loss, slopes = _loss_and_slopes(self.loss, outputs, targets)
            _, product_gradient, by_bucket = run(None, (slopes[0], None if logits is None else slopes[1]))

        def finish() -> tuple[Tensor, dict[str, Tensor]]:
            sums = by_bucket()
            gradients = {name: sums[:, columns] for name, columns in self.head.columns.items()}
            built_in = gradients.pop(LOSS)
            return built_in.sum() if users_loss is None else users_loss, gradients

        return UpperResult(outputs, product_gradient, finish)


class CpuUpperLayers:
    """Numba's kernels for the head, and PyTorch for the loss."""

    def __init__(self, description: Description, loss: Loss, integers: Mapping[str, Tensor]) -> None:
        self.description = description
        self.loss = loss
        self.integers = {name: integers[name].numpy() for name in description.upper_names}

    def __call__(
        self, products: Tensor, psqt_sums: Tensor | None, targets: Tensor, buckets: Buckets, psqt_gradient: Tensor
    ) -> UpperResult:
        description, order, bucket = self.description, buckets.order.numpy(), buckets.of_position.numpy()
        place = np.empty_like(order)
        place[order] = np.arange(len(order))
        head = CpuHead(description, self.integers, products.numpy().take(order, axis=0), buckets.starts.numpy())
        ends = [description.head, *(description.outcome.inputs if description.outcome else [])]
        positional, *logits = (torch.from_numpy(head.values[node][:, 0].take(place)).double() for node in ends)
        psqt = torch.zeros_like(positional)
        if psqt_sums is not None:
            psqt = torch.from_numpy(divide_toward_zero(psqt_differences(psqt_sums.numpy(), bucket), 2)).double()
        outputs = RawOutputs(psqt, positional, torch.stack(logits, 1) if logits else None)
        loss, by_end = _loss_and_slopes(self.loss, outputs, targets)

        slopes = [by_end[0].numpy(), *(by_end[1].numpy().T if logits else [])]
        if psqt_sums is not None:
            spread_psqt_gradient(slopes[0] / 2, bucket, psqt_gradient.numpy())
        seeds: dict[Operation, np.ndarray] = {}
        for node, slope in zip(ends, slopes, strict=True):
            seeds[node] = slope.take(order)[:, None] + seeds.get(node, 0)
        to_products, found = head.backward(seeds)
        finished = loss, {name: torch.from_numpy(each) for name, each in found.items()}
        return UpperResult(outputs, torch.from_numpy(to_products.take(place, axis=0)), lambda: finished)


class AutogradUpperLayers:
    """The reference's own code, for large heads on a GPU."""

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
        ends = [outputs.psqt + outputs.positional, *([] if outputs.logits is None else [outputs.logits])]
        loss, slopes = _loss_and_slopes(self.loss, outputs, targets)

        found = torch.autograd.grad(ends, leaves, slopes, materialize_grads=True)
        to_products, to_psqt, *to_tensors = (each.float().contiguous() for each in found)
        if psqt_sums is not None:
            psqt_gradient.zero_()[:, : to_psqt.shape[1]] = to_psqt
        gradients = {name: each.flatten(1) for name, each in zip(self.integers, to_tensors, strict=True)}
        detached = RawOutputs(outputs.psqt.detach(), outputs.positional.detach())
        return UpperResult(detached, to_products, lambda: (loss, gradients))
