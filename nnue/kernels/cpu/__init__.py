"""Numba kernels, vectorized and threaded. No result depends on the number of threads."""

from nnue.kernels.cpu.first_layer import first_layer_backward, first_layer_forward
from nnue.kernels.cpu.launch import empty
from nnue.kernels.cpu.sum_by_row import gradient_type, group_by_bucket, sort_entries, sum_by_row, table_gradient
from nnue.kernels.cpu.sum_rows import accumulate, sum_rows
from nnue.kernels.cpu.update import gradient_squares, update

__all__ = [
    "accumulate",
    "empty",
    "first_layer_backward",
    "first_layer_forward",
    "gradient_squares",
    "gradient_type",
    "group_by_bucket",
    "sort_entries",
    "sum_by_row",
    "sum_rows",
    "table_gradient",
    "update",
]
