"""A float32 table's whole gradient, by the fastest way for the batch's size."""

import torch
from torch import Tensor

from nnue.kernels.cuda.launch import BLOCK, FOLDER, divide_up, kernel
from nnue.kernels.cuda.sum_by_row import Entries, sort_entries, sum_into_table

_SOURCE = FOLDER / "table_gradient.cu"
_MOST_SHARES = 256
_MOST_SCANNED_SAMPLES, _MOST_SCANNED_BY_SHARE = 8192, 2000
_MOST_ATOMICS = 4e8

Plan = tuple[Tensor | None, ...]
"""What the backward pass needs of a batch: its sorted `Entries`, or just its indices and values."""


def _shares(rows: int) -> int:
    return min(_MOST_SHARES, 1 << rows.bit_length() - 1)


def by_scanning(indices: Tensor, values: Tensor | None, rows: int, gradient: Tensor) -> Tensor:
    width = gradient.shape[1]
    sums = gradient.new_empty(rows, width)
    kernel(_SOURCE, "scan_entries", HAS_VALUES=values is not None)(
        (_shares(rows), divide_up(width, BLOCK)),
        (BLOCK,),
        *(indices, values, gradient, sums, indices.numel(), indices.shape[1], rows, width),
    )
    return sums


def by_atomics(indices: Tensor, values: Tensor | None, rows: int, gradient: Tensor) -> Tensor:
    sums = gradient.new_zeros(rows, gradient.shape[1])
    launch = kernel(_SOURCE, "add_entries", HAS_VALUES=values is not None)
    launch.over(gradient.numel(), indices, values, gradient, sums, *indices.shape, gradient.shape[1])
    return sums


def _atomics_win(entries: int, width: int, deterministic: bool) -> bool:
    return not deterministic and entries * width <= _MOST_ATOMICS


def plan_gradient(
    indices: Tensor, values: Tensor | None, rows: int, width: int, deterministic: bool, packed: bool = False
) -> Plan:
    scanned = indices.numel() * divide_up(width, BLOCK) / _shares(rows)
    is_small = len(indices) <= _MOST_SCANNED_SAMPLES and scanned <= _MOST_SCANNED_BY_SHARE
    if is_small or _atomics_win(indices.numel(), width, deterministic):
        return indices, values
    return sort_entries(indices, values, rows, torch.float32, packed)


def planned_gradients(plan: Plan, rows: int, gradient: Tensor, deterministic: bool) -> tuple[Tensor, Tensor | None]:
    """The table's, and the bias's if it comes at no cost, from the contiguous [samples, width] one of `sum_rows`."""
    if len(plan) == len(Entries._fields):
        return sum_into_table(Entries._make(plan), gradient)
    indices, values = plan
    assert indices is not None
    way = by_atomics if _atomics_win(indices.numel(), gradient.shape[1], deterministic) else by_scanning
    return way(indices, values, rows, gradient), None


def table_gradient(indices: Tensor, values: Tensor | None, rows: int, gradient: Tensor, deterministic: bool) -> Tensor:
    plan = plan_gradient(indices, values, rows, gradient.shape[1], deterministic)
    return planned_gradients(plan, rows, gradient, deterministic)[0]
