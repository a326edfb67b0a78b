"""Launchers for `sum_rows.cu`."""

import torch
import torch.nn.functional as F
from torch import Tensor

from nnue.kernels.cuda.launch import BLOCK, C_TYPES, FOLDER, divide_up, kernel, vector_size
from nnue.kernels.shapes import clamped_type

_SOURCE = FOLDER / "sum_rows.cu"
# Threads to a sample, of 16 bytes each. On an H100 each is 7% faster than the other for its kind of list.
_LANES_FOR_SHORT_LISTS, _LANES_FOR_LONG_LISTS = 32, 16


def _in_quads(tensor: Tensor, filler: int) -> Tensor:
    """The kernel loads four slots at once."""
    missing = -tensor.shape[1] % 4
    return F.pad(tensor, (0, missing), value=filler) if missing or tensor.data_ptr() % 16 else tensor


def _launch(
    table: Tensor,
    indices: Tensor,
    values: Tensor | None,
    bias: Tensor | None,
    results: Tensor,
    packed: bool,
    ceiling: int,
) -> Tensor:
    assert table.is_contiguous() and indices.is_contiguous() and indices.dtype == torch.int32
    indices, values = _in_quads(indices, -1), None if values is None else _in_quads(values, 0)
    vector = vector_size(table, bias)
    columns = table.shape[1] // vector
    wanted = _LANES_FOR_LONG_LISTS if indices.shape[1] > 64 else _LANES_FOR_SHORT_LISTS
    lanes = min(wanted * (1 if vector > 1 else 2), 1 << (columns - 1).bit_length())
    options: dict[str, int | str] = {
        "WEIGHT": C_TYPES[table.dtype],
        "VECTOR": vector,
        "HAS_VALUES": values is not None,
        "PACKED": packed,
    }
    if ceiling:
        options["CLAMPED"] = C_TYPES[results.dtype]
    kernel(_SOURCE, "sum_rows", "", **options)(
        (divide_up(len(indices), BLOCK // lanes), divide_up(columns, lanes)),
        (lanes, BLOCK // lanes),
        *(table, indices, values, bias, results),
        *(len(indices), indices.shape[1] // 4, columns, ceiling),
    )
    return results


def sum_rows(
    table: Tensor, indices: Tensor, values: Tensor | None, bias: Tensor | None, packed: bool = False
) -> Tensor:
    """[samples, width] sums of a float32 or int32 table.

    Indices are int32 [samples, slots], in range or -1. `packed` promises that no index follows a -1.
    """
    return _launch(table, indices, values, bias, table.new_empty(len(indices), table.shape[1]), packed, 0)


def accumulate(table: Tensor, indices: Tensor, bias: Tensor, ceiling: int) -> Tensor:
    """The sums of an int16 table, clamped to 0..`ceiling`, as `clamped_type`. The indices must be packed."""
    assert table.dtype == torch.int16 and vector_size(table, bias) > 1
    return _launch(
        table,
        indices,
        None,
        bias,
        table.new_empty(len(indices), table.shape[1], dtype=clamped_type(ceiling)),
        True,
        ceiling,
    )
