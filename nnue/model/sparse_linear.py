"""A linear layer for inputs that are almost all zero."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from nnue.kernels import cuda
from nnue.kernels.choice import Need, choose_kernels
from nnue.kernels.cuda.launch import round_up
from nnue.kernels.cuda.sparse_layer import sum_and_plan
from nnue.kernels.cuda.table_gradient import Plan, planned_gradients

_MOST_ENTRIES = 2**31 - 1024
_WHOLE_NUMBERS = (torch.int8, torch.int16, torch.int32, torch.int64, torch.uint8)


def _flat(tensor: Tensor) -> Tensor:
    return (tensor if tensor.dim() == 2 else tensor.reshape(tensor.shape[:-1].numel(), tensor.shape[-1])).contiguous()


def _require_in_range(indices: Tensor, rows: int) -> None:
    for index in map(int, indices.aminmax()):
        if not -1 <= index < rows:
            raise IndexError(
                f"index {index} at {(indices == index).nonzero()[0].tolist()} is out of range: "
                f"the layer has features 0 to {rows - 1}, and -1 is padding"
            )


def _sum_and_plan(
    table: Tensor, indices: Tensor, values: Tensor | None, bias: Tensor | None, plans: bool, deterministic: bool
) -> tuple[Tensor, Plan]:
    """Only the CUDA kernels make a plan for the backward pass."""
    rows, width = table.shape
    if not indices.numel():
        return table.new_zeros(*indices.shape[:-1], width) + (0 if bias is None else bias), ()
    kernels, values = choose_kernels(Need(table.device, table.dtype)), None if values is None else _flat(values)
    if kernels.module is cuda:
        sums, plan, any_out_of_range = sum_and_plan(table, _flat(indices), values, bias, plans, deterministic)
        if any_out_of_range:
            _require_in_range(indices, rows)
    else:
        _require_in_range(indices, rows)
        with nullcontext() if kernels.is_tuned else torch.autocast(table.device.type, enabled=False):
            sums, plan = kernels.module.sum_rows(table, _flat(indices).int(), values, bias), ()
    # Detached, it is no view to autograd, and so may be changed in place.
    return (sums if indices.dim() == 2 else sums.view(*indices.shape[:-1], width)).detach(), plan


def _forward(table: Tensor, indices: Tensor, values: Tensor | None, bias: Tensor | None) -> Tensor:
    return _sum_and_plan(table, indices, values, bias, False, True)[0]


def _to_table(indices: Tensor, values: Tensor | None, rows: int, upstream: Tensor, deterministic: bool) -> Tensor:
    if not indices.numel():
        return upstream.new_zeros(rows, upstream.shape[-1])
    kernels = choose_kernels(Need(upstream.device, upstream.dtype)).module
    flat_values = None if values is None else _flat(values)
    return kernels.table_gradient(_flat(indices).int(), flat_values, rows, _flat(upstream), deterministic)


def _opaque(function: Callable[..., Tensor], shape_of: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """To `torch.compile` it is one operator. Otherwise it is called directly, which is quicker."""
    operator = torch.library.custom_op(f"nnue::{function.__name__.strip('_')}", function, mutates_args=())
    operator.register_fake(shape_of)
    return lambda *arguments: (operator if torch.compiler.is_compiling() else function)(*arguments)


_sums = _opaque(_forward, lambda table, indices, *_: table.new_empty(*indices.shape[:-1], table.shape[1]))
_table_gradient = _opaque(_to_table, lambda _, __, rows, upstream, ___: upstream.new_empty(rows, upstream.shape[-1]))


class _SumRows(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        table: Tensor,
        indices: Tensor,
        values: Tensor | None,
        bias: Tensor | None,
        by_frequency: bool,
        deterministic: bool,
        plans: bool,
    ) -> Tensor:
        inputs = table, indices, values, bias
        sums, plan = _sum_and_plan(*inputs, True, deterministic) if plans else (_sums(*inputs), ())
        ctx.save_for_backward(table, indices, values, *plan)
        ctx.by_frequency, ctx.deterministic = by_frequency, deterministic
        return sums

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        table, indices, values, *plan = ctx.saved_tensors
        wants_table, _, wants_values, wants_bias = ctx.needs_input_grad[:4]
        to_table = to_values = to_bias = None
        if plan:
            to_table, to_bias = planned_gradients(tuple(plan), table.shape[0], _flat(upstream), ctx.deterministic)
        elif wants_table:
            to_table = _table_gradient(indices, values, table.shape[0], upstream, ctx.deterministic)
        if to_table is not None and ctx.by_frequency:
            places = indices.flatten().long() + 1
            counts = places.new_zeros(table.shape[0] + 1).index_add_(0, places, torch.ones_like(places))
            to_table = to_table.div_(counts[1:, None].clamp(min=1))
        if wants_values:
            dots = [torch.linalg.vecdot(table[column.long()], upstream) for column in indices.unbind(-1)]
            to_values = torch.stack(dots, dim=-1).where(indices >= 0, 0) if dots else torch.zeros_like(values)
        if wants_bias and to_bias is None:
            to_bias = _flat(upstream).sum(0)
        return to_table, None, to_values, to_bias if wants_bias else None, None, None, None


def sum_rows(
    table: Tensor,
    indices: Tensor,
    values: Tensor | None,
    bias: Tensor | None,
    by_frequency: bool = False,
    deterministic: bool = True,
) -> Tensor:
    """`nnue.kernels.reference.sum_rows` on the fastest kernels for the tensors."""
    bias = None if bias is None else bias.contiguous()
    plans = table.requires_grad and torch.is_grad_enabled() and not torch.compiler.is_compiling()
    return _SumRows.apply(table.contiguous(), indices, values, bias, by_frequency, deterministic, plans)


class SparseLinear(nn.Module):
    """A linear layer whose input is given as the indices and values of its non-zero elements.

        output[..., :] = bias + sum over k of values[..., k] * weight[indices[..., k], :]

    An index of -1 is padding: it may stand anywhere, and its value is ignored. An index may repeat. Without `values`
    every value is 1, so with one index a row and no bias this is an embedding lookup. Gradients reach `weight`, `bias`
    and `values`, and are the same from run to run.

    float32 layers run on CUDA kernels or on threaded Numba ones; other types and devices run on plain PyTorch.

    Args:
        num_features: the input's length, and so the rows of `weight`.
        out_features: the output's length, and so the columns of `weight`.
        bias: whether to add a learned bias.
        scale_grad_by_freq: divide each row's gradient by how often the row occurs in the batch.
        deterministic: if False, a GPU adds up the gradient by atomics where that is faster, so its rounding varies.

    Example:
        >>> layer = SparseLinear(768, 32)
        >>> layer(torch.tensor([[3, 70, -1], [5, 5, 767]]), torch.ones(2, 3)).shape
        torch.Size([2, 32])
    """

    def __init__(
        self,
        num_features: int,
        out_features: int,
        bias: bool = True,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
        *,
        scale_grad_by_freq: bool = False,
        deterministic: bool = True,
    ) -> None:
        super().__init__()
        if num_features < 1 or out_features < 1:
            raise ValueError(f"SparseLinear needs sizes of 1 or more, not {num_features} and {out_features}")
        self.num_features = num_features
        self.out_features = out_features
        self.scale_grad_by_freq = scale_grad_by_freq
        self.deterministic = deterministic
        self.weight = nn.Parameter(torch.empty(num_features, out_features, device=device, dtype=dtype))
        self.bias = nn.Parameter(torch.empty(out_features, device=device, dtype=dtype)) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Uniform within 1 / sqrt(num_features), as `torch.nn.Linear`."""
        for parameter in self.parameters():
            nn.init.uniform_(parameter, -(self.num_features**-0.5), self.num_features**-0.5)

    def forward(self, indices: Tensor, values: Tensor | None = None) -> Tensor:
        """From `indices` and `values`, both [..., slots], to [..., out_features].

        Raises `IndexError` for an index that is neither -1 nor a row of `weight`.
        """
        self._check(indices, values)
        values = None if values is None else values.to(self.weight.dtype)
        return sum_rows(self.weight, indices, values, self.bias, self.scale_grad_by_freq, self.deterministic)

    def extra_repr(self) -> str:
        return f"num_features={self.num_features}, out_features={self.out_features}, bias={self.bias is not None}"

    def _check(self, indices: Tensor, values: Tensor | None) -> None:
        if indices.dtype not in _WHOLE_NUMBERS:
            raise TypeError(f"indices must be integers, not {indices.dtype}")
        if indices.dim() == 0 or indices.shape[:-1].numel() * round_up(indices.shape[-1], 4) > _MOST_ENTRIES:
            wanted = "[..., slots] with fewer than 2^31 elements, counting slots in fours"
            raise ValueError(f"indices must be {wanted}, not {list(indices.shape)}")
        if values is not None and values.shape != indices.shape:
            raise ValueError(f"values are {list(values.shape)}, but indices are {list(indices.shape)}")
        for name, tensor in (("indices", indices), ("values", values)):
            if tensor is not None and tensor.device != self.weight.device:
                raise ValueError(f"{name} are on {tensor.device}, but the layer is on {self.weight.device}")
