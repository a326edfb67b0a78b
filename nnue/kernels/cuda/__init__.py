"""CUDA kernels, compiled at run time through CuPy. Every result is the same from run to run."""

from nnue.kernels.cuda.first_layer import first_layer_backward, first_layer_forward
from nnue.kernels.cuda.group_by_bucket import group_by_bucket
from nnue.kernels.cuda.launch import empty
from nnue.kernels.cuda.sum_by_row import gradient_type, sort_entries, sum_by_row
from nnue.kernels.cuda.sum_rows import accumulate, sum_rows
from nnue.kernels.cuda.table_gradient import table_gradient
from nnue.kernels.cuda.update import gradient_squares, update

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
