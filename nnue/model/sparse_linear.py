"""A linear layer for inputs that are almost all zero."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from nnue.kernels import reference
from nnue.kernels.choice import choose_kernels

_MOST_ENTRIES = 2**31 - 1
_WHOLE_NUMBERS = (torch.int8, torch.int16, torch.int32, torch.int64, torch.uint8)


class _SumRows(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, table: Tensor, indices: Tensor, values: Tensor | None, bias: Tensor | None, kernels: Any
    ) -> Tensor:
        ctx.save_for_backward(table, indices, values)
        ctx.kernels = kernels
        return kernels.sum_rows(table, indices, values, bias)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        table, indices, values = ctx.saved_tensors
        wants_table, _, wants_values, wants_bias, _ = ctx.needs_input_grad
        upstream = upstream.contiguous()
        to_table = to_values = None
        if wants_table:
            entries = ctx.kernels.sort_entries(indices, values, len(table), upstream.dtype)
            to_table = ctx.kernels.sum_by_row(entries, upstream).part(slice(len(table)), slice(None)).dense()
        if wants_values:
            dots = [torch.linalg.vecdot(table[column], upstream) for column in indices.T]
            to_values = torch.stack(dots, dim=1).where(indices >= 0, 0)
        return to_table, None, to_values, upstream.sum(0) if wants_bias else None, None


def sum_rows(table: Tensor, indices: Tensor, values: Tensor | None, bias: Tensor | None) -> Tensor:
    """`nnue.kernels.reference.sum_rows` on the fastest kernels for the tensors. Indices must be in range or -1."""
    kernels = choose_kernels(table.device).module
    if not indices.numel():
        zeros = table[:0].sum(0).expand(len(indices), -1)
        return zeros + (0 if bias is None else bias)
    if kernels is None or table.dtype != torch.float32:
        return reference.sum_rows(table, indices, values, bias)
    values, bias = (None if tensor is None else tensor.contiguous() for tensor in (values, bias))
    with torch.autocast(table.device.type, enabled=False):
        return _SumRows.apply(table.contiguous(), indices.int().contiguous(), values, bias, kernels)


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
    ) -> None:
        super().__init__()
        if num_features < 1 or out_features < 1:
            raise ValueError(f"SparseLinear needs sizes of 1 or more, not {num_features} and {out_features}")
        self.num_features = num_features
        self.out_features = out_features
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
        flat = indices.shape[:-1].numel(), indices.shape[-1]
        indices_flat = indices.reshape(flat) if indices.dtype == torch.int32 else indices.reshape(flat).long()
        values_flat = None if values is None else values.reshape(flat).to(self.weight.dtype)
        return sum_rows(self.weight, indices_flat, values_flat, self.bias).view(*indices.shape[:-1], self.out_features)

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
        if indices.numel():
            least, most = torch.stack(indices.aminmax()).tolist()
            if least < -1 or most >= self.num_features:
                wrong = least if least < -1 else most
                raise IndexError(
                    f"index {wrong} at {(indices == wrong).nonzero()[0].tolist()} is out of range: "
                    f"the layer has features 0 to {self.num_features - 1}, and -1 is padding"
                )
