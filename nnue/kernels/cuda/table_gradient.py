"""A float32 table's whole gradient, by the fastest way for the batch's size."""

from collections.abc import Callable

import torch
from torch import Tensor

from nnue.kernels.cuda.launch import BLOCK, FOLDER, divide_up, kernel
from nnue.kernels.cuda.sum_by_row import Entries, sort_entries, sum_into_table

_SOURCE = FOLDER / "table_gradient.cu"
_MOST_SHARES = 256
# On an H100, the sort's launches take 0.3 ms more than a scan's. That is as long as scanning 2,500 entries a share, or
# 4e8 atomics. A row's entries are added one by one, so many samples are slow to scan too.
_MOST_SCANNED, _MOST_SCANNED_SAMPLES, _MOST_ATOMICS = 2500, 8192, 4e8
_SCANNED_DURING_LAUNCHES = 600

Way = Callable[[Tensor, Tensor | None, int, Tensor], Tensor]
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


def _fastest(indices: Tensor, rows: int, width: int, deterministic: bool) -> Way | None:
    """None for sorting."""
    scanned = indices.numel() * divide_up(width, BLOCK) / _shares(rows)
    allows_atomics = not deterministic and indices.numel() * width <= _MOST_ATOMICS
    most_scanned = _SCANNED_DURING_LAUNCHES if allows_atomics else _MOST_SCANNED
    if scanned <= most_scanned and len(indices) <= _MOST_SCANNED_SAMPLES:
        return by_scanning
    return by_atomics if allows_atomics else None


def plan_gradient(
    indices: Tensor, values: Tensor | None, rows: int, width: int, deterministic: bool, packed: bool = False
) -> Plan:
    if _fastest(indices, rows, width, deterministic):
        return indices, values
    return sort_entries(indices, values, rows, torch.float32, packed)


def planned_gradients(plan: Plan, rows: int, gradient: Tensor, deterministic: bool) -> tuple[Tensor, Tensor | None]:
    """The table's, and the bias's if it comes at no cost, from the contiguous [samples, width] one of `sum_rows`."""
    if len(plan) == len(Entries._fields):
        return sum_into_table(Entries._make(plan), gradient)
    indices, values = plan
    assert indices is not None
    way = _fastest(indices, rows, gradient.shape[1], deterministic)
    assert way
    return way(indices, values, rows, gradient), None


def table_gradient(indices: Tensor, values: Tensor | None, rows: int, gradient: Tensor, deterministic: bool) -> Tensor:
    plan = plan_gradient(indices, values, rows, gradient.shape[1], deterministic)
    return planned_gradients(plan, rows, gradient, deterministic)[0]
