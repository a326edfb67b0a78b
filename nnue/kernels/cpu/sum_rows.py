"""The sparse layer's forward pass."""

import numpy as np
import torch
from torch import Tensor

from nnue.jit import inline, jit
from nnue.kernels.cpu.launch import launch
from nnue.kernels.shapes import clamped_type


@inline
def _add_rows(
    sums: np.ndarray, table: np.ndarray, indices: np.ndarray, values: np.ndarray | None, sample: int, packed: bool
) -> None:
    for slot in range(indices.shape[1]):
        if packed and indices[sample, slot] < 0:
            break
        if indices[sample, slot] >= 0:
            row = table[indices[sample, slot]]
            if values is None:
                for column in range(len(sums)):
                    sums[column] += row[column]
            else:
                value = values[sample, slot]
                for column in range(len(sums)):
                    sums[column] += value * row[column]


@jit
def _sum_rows(
    start: int,
    stop: int,
    table: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray | None,
    packed: bool,
    sums: np.ndarray,
) -> None:
    for sample in range(start, stop):
        _add_rows(sums[sample], table, indices, values, sample, packed)


@jit
def _accumulate(
    start: int, stop: int, table: np.ndarray, indices: np.ndarray, bias: np.ndarray, ceiling: int, clamped: np.ndarray
) -> None:
    sums, top = np.empty(len(bias), np.int16), np.int16(ceiling)
    for sample in range(start, stop):
        for column in range(len(sums)):
            sums[column] = bias[column]
        _add_rows(sums, table, indices, None, sample, True)
        row = clamped[sample]
        for column in range(len(sums)):
            row[column] = min(max(sums[column], np.int16(0)), top)


def sum_rows(
    table: Tensor, indices: Tensor, values: Tensor | None, bias: Tensor | None, packed: bool = False
) -> Tensor:
    """[samples, width] sums of a float32 or int32 table.

    Indices are int32 [samples, slots], in range or -1. `packed` promises that no index follows a -1.
    """
    sums = table.new_zeros(len(indices), table.shape[1]) if bias is None else bias.repeat(len(indices), 1)
    launch(_sum_rows, len(indices), indices.numel() * table.shape[1], table, indices, values, packed, sums)
    return sums


def accumulate(table: Tensor, indices: Tensor, bias: Tensor, ceiling: int) -> Tensor:
    """The sums of an int16 table, clamped to 0..`ceiling`, as `clamped_type`. The indices must be packed."""
    clamped = torch.empty(len(indices), table.shape[1], dtype=clamped_type(ceiling))
    launch(_accumulate, len(indices), indices.numel() * table.shape[1], table, indices, bias, ceiling, clamped)
    return clamped
