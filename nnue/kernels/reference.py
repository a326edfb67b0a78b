"""Plain PyTorch forms of the kernels: for any device, and what the fast ones are tested against."""

import torch
import torch.nn.functional as F
from torch import Tensor

from nnue.kernels.shapes import AdamW, Buckets


def sum_rows(table: Tensor, indices: Tensor, values: Tensor | None, bias: Tensor | None) -> Tensor:
    """For each sample, the bias plus its rows of `table` times their values. Autograd gives the backward pass."""
    present = indices >= 0
    factors = present.to(table.dtype) if values is None else values.where(present, 0)
    sums = F.embedding_bag(indices.clamp(min=0), table, mode="sum", per_sample_weights=factors)
    return sums if bias is None else sums + bias


def group_by_bucket(bucket: Tensor, buckets: int) -> Buckets:
    keys, order = bucket.sort(stable=True)
    return Buckets(bucket, order, torch.searchsorted(keys, torch.arange(buckets + 1).to(keys), out_int32=True))


@torch.no_grad()
def adamw(weight: Tensor, state: Tensor, gradient: Tensor, rule: AdamW, settings: Tensor) -> None:
    learning_rate, first_correction, second_correction, _ = settings
    mean, square = state
    mean.lerp_(gradient, 1 - rule.beta1)
    square.lerp_(gradient.square(), 1 - rule.beta2)
    step = mean * first_correction / ((square * second_correction).sqrt() + rule.epsilon)
    weight.mul_(1 - learning_rate * rule.weight_decay).sub_(learning_rate * step)
