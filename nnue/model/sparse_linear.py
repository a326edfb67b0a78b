"""A linear layer for inputs that are almost all zero."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from nnue.kernels.choice import Need, choose_kernels

_MOST_ENTRIES = 2**31 - 1024
_WHOLE_NUMBERS = (torch.int8, torch.int16, torch.int32, torch.int64, torch.uint8)


def _flat(tensor: Tensor) -> Tensor:
    return tensor.reshape(tensor.shape[:-1].numel(), tensor.shape[-1]).contiguous()


def _forward(table: Tensor, indices: Tensor, values: Tensor | None, bias: Tensor | None) -> Tensor:
    """The indices' range is looked at last, so that a GPU has work while the host waits for it."""
    rows, width = table.shape
    if not indices.numel():
        return table.new_zeros(*indices.shape[:-1], width) + (0 if bias is None else bias)
    bounds = torch.stack(indices.aminmax()).to("cpu", non_blocking=indices.is_cuda)
    known = torch.cuda.current_stream(indices.device).record_event() if indices.is_cuda else None
    safe, kernels = _flat(indices).int().clamp(-1, rows - 1), choose_kernels(Need(table.device, table.dtype))
    with nullcontext() if kernels.is_tuned else torch.autocast(table.device.type, enabled=False):
        sums = kernels.module.sum_rows(table, safe, None if values is None else _flat(values), bias)
    if known:
        known.synchronize()
    for index in bounds.tolist():
        if not -1 <= index < rows:
            raise IndexError(
                f"index {index} at {(indices == index).nonzero()[0].tolist()} is out of range: "
                f"the layer has features 0 to {rows - 1}, and -1 is padding"
            )
    return sums.view(*indices.shape[:-1], width).detach()  # no view to autograd, so it may be changed in place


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
    ) -> Tensor:
        ctx.save_for_backward(table, indices, values)
        ctx.by_frequency, ctx.deterministic = by_frequency, deterministic
        return _sums(table, indices, values, bias)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        table, indices, values = ctx.saved_tensors
        wants_table, _, wants_values, wants_bias = ctx.needs_input_grad[:4]
        to_table = (
            _table_gradient(indices, values, table.shape[0], upstream, ctx.deterministic) if wants_table else None
        )
        if to_table is not None and ctx.by_frequency:
            places = indices.flatten().long() + 1
            counts = places.new_zeros(table.shape[0] + 1).index_add_(0, places, torch.ones_like(places))
            to_table = to_table.div_(counts[1:, None].clamp(min=1))
        to_values = None
        if wants_values:
            dots = [torch.linalg.vecdot(table[column.long()], upstream) for column in indices.unbind(-1)]
            to_values = torch.stack(dots, dim=-1).where(indices >= 0, 0) if dots else torch.zeros_like(values)
        return (
            to_table,
            None,
            to_values,
            upstream.reshape(-1, table.shape[1]).sum(0) if wants_bias else None,
            None,
            None,
        )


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
    return _SumRows.apply(table.contiguous(), indices, values, bias, by_frequency, deterministic)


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
        if indices.dim() == 0 or indices.numel() > _MOST_ENTRIES:
            raise ValueError(f"indices must be [..., slots] with fewer than 2^31 elements, not {list(indices.shape)}")
        if values is not None and values.shape != indices.shape:
            raise ValueError(f"values are {list(values.shape)}, but indices are {list(indices.shape)}")
        for name, tensor in (("indices", indices), ("values", values)):
            if tensor is not None and tensor.device != self.weight.device:
                raise ValueError(f"{name} are on {tensor.device}, but the layer is on {self.weight.device}")
