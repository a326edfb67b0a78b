"""Launchers for the sparse layer's backward pass: `sort_entries.cu`, then `sum_by_row.cu`."""

from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from nnue.kernels.cuda.launch import BLOCK, C_TYPES, FOLDER, WARP, divide_up, kernel, round_up, vector_size
from nnue.kernels.shapes import RowSums

_TALLY_INTS = BLOCK + 4
_SEGMENT_SAMPLES = 2048
_TILE_COLUMNS = 16  # in vectors
_HOT_SLOTS = {torch.bfloat16: 512, torch.float32: 128}  # fewer without tensor cores


class Entries(NamedTuple):
    matrix: Tensor  # [samples, hot slots]
    runs: Tensor
    tally: Tensor
    run_samples: Tensor
    run_values: Tensor | None
    location: Tensor


def gradient_type(device: torch.device) -> torch.dtype:
    """The type of the accumulators' gradients. Cards before Ampere have no bfloat16."""
    return torch.bfloat16 if torch.cuda.get_device_capability(device) >= (8, 0) else torch.float32


def sort_entries(indices: Tensor, values: Tensor | None, rows: int, dtype: torch.dtype) -> Entries:
    """All that `sum_by_row` needs to know of a batch, for gradients of type `dtype`."""
    assert indices.is_contiguous() and indices.dtype == torch.int32
    (samples, slots), entries = indices.shape, indices.numel()
    hot_slots = min(_HOT_SLOTS[dtype], round_up(rows + 1, 8))
    segments = max(1, min(samples // _SEGMENT_SAMPLES, 4 * entries // rows))  # cells cost no more than entries
    segment_entries = divide_up(samples, segments) * slots

    tally, cells = indices.new_zeros(_TALLY_INTS + (segments + 1) * rows).tensor_split([_TALLY_INTS])
    arrivals, unordered, run_samples = (indices.new_empty(entries) for _ in range(3))
    run_values = None if values is None else torch.empty_like(values)
    location, runs = indices.new_empty(rows + 1), indices.new_empty(min(rows, entries), 4)
    matrix = indices.new_empty(samples, hot_slots, dtype=dtype)

    step = partial(kernel, FOLDER / "sort_entries.cu", GRADIENT=C_TYPES[dtype], HAS_VALUES=values is not None)
    sizes = slots, segment_entries, rows, hot_slots
    step("count_entries").over(entries, indices, cells, arrivals, entries, segment_entries, rows)
    step("place_runs").over(rows, cells, tally, location, segments, rows)
    step("order_rows").over(rows, cells, tally, location, runs, segments, rows, hot_slots)
    step("place_hot_rows").over(hot_slots * WARP, runs, tally, location, rows)
    step("scatter_entries").over(
        samples * WARP,
        *(indices, values, cells, arrivals, location, matrix, unordered, samples, *sizes),
        shared_bytes=4 * hot_slots * BLOCK // WARP,
    )
    step("order_entries").over(
        entries, indices, values, cells, location, unordered, run_samples, run_values, entries, *sizes
    )
    return Entries(matrix, runs, tally, run_samples, run_values, location)


def sum_hot_rows(matrix: Tensor, gradient: Tensor, sums: Tensor) -> None:
    if gradient.dtype == torch.float32:
        torch.mm(matrix.T, gradient, out=sums)
    else:
        torch.mm(matrix.T, gradient, out_dtype=torch.float32, out=sums)


def sum_by_row(entries: Entries, gradient: Tensor) -> RowSums:
    """For each row, the sum of the [samples, width] `gradient` over its entries, times their values."""
    assert gradient.stride(1) == 1 and gradient.dtype == entries.matrix.dtype
    hot_slots, width = entries.matrix.shape[1], gradient.shape[1]
    sums = gradient.new_empty(hot_slots + len(entries.runs) + 1, width, dtype=torch.float32)
    sum_hot_rows(entries.matrix, gradient, sums[:hot_slots])
    vector = vector_size(gradient, sums)
    columns, has_values = width // vector, entries.run_values is not None
    tile_columns = min(columns, _TILE_COLUMNS * (1 if vector > 1 else 4))
    kernel(
        FOLDER / "sum_by_row.cu", "sum_by_row", GRADIENT=C_TYPES[gradient.dtype], VECTOR=vector, HAS_VALUES=has_values
    )(
        (divide_up(len(entries.runs) * tile_columns, BLOCK), divide_up(columns, tile_columns)),
        (BLOCK,),
        *(gradient, entries.runs, entries.tally, entries.run_samples, entries.run_values, sums[hot_slots:]),
        *(columns, tile_columns, gradient.stride(0) // vector, columns),
    )
    return RowSums(sums, entries.location)
