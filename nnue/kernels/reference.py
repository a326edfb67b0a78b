"""Plain PyTorch forms of the kernels: for any device, and what the fast ones are tested against."""

import torch
import torch.nn.functional as F
from torch import Tensor

from nnue.kernels.shapes import RANGER_LITE, SCHEDULE_FREE, SGD, Buckets, Part, Rule, StepSettings, Trained


def sum_rows(table: Tensor, indices: Tensor, values: Tensor | None, bias: Tensor | None) -> Tensor:
    """For each sample, the bias plus its rows of `table` times their values. Autograd gives the backward pass."""
    present = indices >= 0
    factors = present.to(table.dtype) if values is None else values.where(present, 0)
    sums = F.embedding_bag(indices.clamp(min=0), table, mode="sum", per_sample_weights=factors)
    return sums if bias is None else sums + bias


def table_gradient(indices: Tensor, values: Tensor | None, rows: int, gradient: Tensor, deterministic: bool) -> Tensor:
    """That of `sum_rows`. Narrow types are added up in float32."""
    sums = gradient.new_zeros(rows + 1, gradient.shape[1], dtype=torch.promote_types(gradient.dtype, torch.float32))
    for slot, column in enumerate(indices.T):
        added = gradient.to(sums.dtype) if values is None else gradient.to(sums.dtype) * values[:, slot, None]
        sums.index_put_((column,), added, accumulate=True)  # padding goes to the last row
    return sums[:rows].to(gradient.dtype)


def group_by_bucket(bucket: Tensor, buckets: int) -> Buckets:
    keys, order = bucket.sort(stable=True)
    return Buckets(bucket, order, torch.searchsorted(keys, torch.arange(buckets + 1).to(keys), out_int32=True))


def _move(part: Part, gradient: Tensor, rule: Rule, step: StepSettings, low: Tensor, high: Tensor) -> Tensor:
    """Step a parameter. Returns the weights that were kept within the limits: the fast ones, before any blending."""
    weight, state, gradient = part.weight, part.state, gradient * step.gradient_scale
    if rule.kind == SGD:
        return weight.sub_(step.learning_rate * (gradient + part.decay * weight)).clamp_(low, high)
    state[1].lerp_(gradient.square(), 1 - rule.beta2)
    deviation = (state[1] * step.second_correction).sqrt() + rule.epsilon
    decay = part.decay * step.decay_scale * weight
    if rule.kind == SCHEDULE_FREE:
        z = state[0].sub_(step.learning_rate * (gradient / deviation + decay)).clamp_(low, high)
        weight.copy_(z.lerp(state[2].lerp_(z, step.blend), rule.beta1))
        return z
    if rule.kind == RANGER_LITE:
        current, other = (state[2], state[0]) if step.even else (state[0], state[2])
        mean = (2 * current.lerp_(gradient, 1 - rule.beta1**2) - other) / 5**0.5
    else:
        mean = state[0].lerp_(gradient, 1 - rule.beta1)
    fast = (weight - step.learning_rate * (mean * step.first_correction / deviation + decay)).clamp_(low, high)
    weight.copy_(state[-1].lerp_(fast, step.blend) if step.blend else fast)
    return fast


@torch.no_grad()
def update(
    tensor: Trained,
    own_gradient: Tensor,
    shared_gradient: Tensor,
    rule: Rule,
    settings: Tensor,
    present: Tensor | None = None,
) -> None:
    """One step, given the gradients with respect to the two float parameters. With `present`, only those rows move."""
    step, low, high = (
        StepSettings(*settings.tolist()),
        settings.new_tensor(tensor.low),
        settings.new_tensor(tensor.high),
    )
    shared = _move(tensor.shared, shared_gradient, rule, step, low, high)
    offsets = F.pad(shared, (0, 0, 0, 1))[tensor.shared_rows]
    own = tensor.own
    if present is None:
        _move(own, own_gradient, rule, step, low - offsets, high - offsets)
        return
    moved = Part(own.weight[present], own.state[:, present], own.decay)
    _move(moved, own_gradient[present], rule, step, low - offsets[present], high - offsets[present])
    own.weight[present], own.state[:, present] = moved[:2]
    own.weight.clamp_(low - offsets, high - offsets)
