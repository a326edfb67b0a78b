"""Launchers for the sparse layer's backward pass: `sort_entries.cu`, then `sum_by_row.cu`."""

from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from nnue.kernels.cuda.launch import BLOCK, C_TYPES, FOLDER, WARP, divide_up, kernel, round_up, vector_size
from nnue.kernels.shapes import RowSums

_SORT_SOURCE, _SUM_SOURCE = FOLDER / "sort_entries.cu", FOLDER / "sum_by_row.cu"
_TALLY_INTS = BLOCK + 4
_SEGMENT_SAMPLES = 2048
_TILE_COLUMNS = 16  # in vectors
# On an H100, 256 to 1,024 are within 5% of each other, with threats too. float32 has no tensor cores.
_HOT_SLOTS = {torch.bfloat16: 512, torch.float32: 128}
_MOST_HOT_SLOTS = {torch.bfloat16: 1024, torch.float32: 128}  # where that is enough for all rows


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


def sort_entries(
    indices: Tensor, values: Tensor | None, rows: int, dtype: torch.dtype, packed: bool = False, lazy: bool = False
) -> Entries:
    """All that `sum_by_row` needs to know of a batch, for gradients of type `dtype`. See `sum_rows` for `packed`.

    Unless `lazy`, a small table's absent rows may have a location too.
    """
    assert indices.is_contiguous() and indices.dtype == torch.int32
    (samples, slots), entries = indices.shape, indices.numel()
    hot_slots = round_up(rows + 1, 8) if rows < _MOST_HOT_SLOTS[dtype] else _HOT_SLOTS[dtype]
    matrix, staging = indices.new_empty(samples, hot_slots, dtype=dtype), 4 * hot_slots * BLOCK // WARP
    step = partial(kernel, _SORT_SOURCE, GRADIENT=C_TYPES[dtype], HAS_VALUES=values is not None, PACKED=packed)
    if rows < hot_slots and not lazy:  # every row is hot, so there is nothing to sort
        location, nothing = torch.arange(1, rows + 2, dtype=torch.int32, device=indices.device), indices[:0]
        location[-1:].zero_()
        arguments = indices, values, None, location, matrix, None, samples, slots, samples, rows, hot_slots
        step("scatter_entries").over(samples * WARP, *arguments, shared_bytes=staging)
        return Entries(matrix, nothing, nothing, nothing, None, location)

    segments = max(1, min(samples // _SEGMENT_SAMPLES, 4 * entries // rows))  # cells cost no more than entries

    tally, cells = indices.new_zeros(_TALLY_INTS + (segments + 1) * rows).tensor_split([_TALLY_INTS])
    unordered, run_samples = indices.new_empty(entries), indices.new_empty(entries)
    run_values = None if values is None else torch.empty_like(values)
    location, runs_by_row, runs = (indices.new_empty(shape) for shape in (rows + 1, (rows, 4), (min(rows, entries), 4)))

    warps, sizes = samples * WARP, (samples, slots, divide_up(samples, segments), rows)
    step("count_entries").over(warps, indices, cells, *sizes)
    step("place_runs").over(rows, cells, tally, runs_by_row, segments, rows)
    step("order_rows").over(rows, runs_by_row, tally, location, runs, rows, hot_slots)
    step("place_hot_rows").over(hot_slots * WARP, runs, tally, location, rows)
    lists = indices, values, cells, location
    step("scatter_entries").over(warps, *lists, matrix, unordered, *sizes, hot_slots, shared_bytes=staging)
    step("order_entries").over(warps, *lists, unordered, run_samples, run_values, *sizes, hot_slots)
    return Entries(matrix, runs, tally, run_samples, run_values, location)


def sum_hot_rows(matrix: Tensor, gradient: Tensor, sums: Tensor) -> None:
    if gradient.dtype == torch.float32:
        torch.mm(matrix.T, gradient, out=sums)
    else:
        torch.mm(matrix.T, gradient, out_dtype=torch.float32, out=sums)


def _sum_runs(entries: Entries, gradient: Tensor, sums: Tensor, hot_sums: Tensor | None) -> None:
    """Given `hot_sums`, `sums` is a whole table."""
    vector = vector_size(gradient, sums)
    columns = gradient.shape[1] // vector
    tile_columns = min(columns, _TILE_COLUMNS * (1 if vector > 1 else 4))
    options = {"HAS_VALUES": entries.run_values is not None, "INTO_TABLE": hot_sums is not None}
    kernel(_SUM_SOURCE, "sum_by_row", "", GRADIENT=C_TYPES[gradient.dtype], VECTOR=vector, **options)(
        (divide_up(len(entries.runs) * tile_columns, BLOCK), divide_up(columns, tile_columns)),
        (BLOCK,),
        *(gradient, entries.runs, entries.tally, entries.run_samples, entries.run_values),
        *(sums, hot_sums, entries.location, columns, tile_columns, gradient.stride(0) // vector, columns),
    )


def sum_by_row(entries: Entries, gradient: Tensor) -> RowSums:
    """For each row, the sum of the [samples, width] `gradient` over its entries, times their values."""
    assert gradient[0].is_contiguous() and gradient.dtype == entries.matrix.dtype
    hot_slots = entries.matrix.shape[1]
    sums = gradient.new_empty(hot_slots + len(entries.runs) + 1, gradient.shape[1], dtype=torch.float32)
    sum_hot_rows(entries.matrix, gradient, sums[:hot_slots])
    _sum_runs(entries, gradient, sums[hot_slots:], None)
    return RowSums(sums, entries.location)


def sum_into_table(entries: Entries, gradient: Tensor) -> tuple[Tensor, Tensor]:
    """The same sums of a float32 gradient as a whole [rows, width] table, and the bias's."""
    rows, width = entries.location.shape[0] - 1, gradient.shape[1]
    table = gradient.new_zeros(rows, width)  # first: cuBLAS warns if it is the first to launch on autograd's thread
    hot_sums = gradient.new_empty(entries.matrix.shape[1], width)
    sum_hot_rows(entries.matrix, gradient, hot_sums)
    if not len(entries.runs):
        return hot_sums[1 : rows + 1], hot_sums[0]
    _sum_runs(entries, gradient, table, hot_sums)
    return table, hot_sums[0]
