"""A float32 table's whole gradient, by the fastest way for the batch's size."""

from torch import Tensor

from nnue.kernels.cuda.launch import BLOCK, FOLDER, WARP, divide_up, kernel, vector_size
from nnue.kernels.cuda.sum_by_row import sort_entries, sum_by_row

_SOURCE = FOLDER / "table_gradient.cu"
_PARTS = 4
# On an H100, sorting takes 0.45 ms to launch. Scanning takes 0.7 ms for 1e9 comparisons, and atomics 0.9 ms for 1e9.
_MOST_SCANNED_SAMPLES, _MOST_COMPARISONS = 1024, 5e8
_MOST_ATOMICS = 4e8


def by_sorting(indices: Tensor, values: Tensor | None, rows: int, gradient: Tensor) -> Tensor:
    return sum_by_row(sort_entries(indices, values, rows, gradient.dtype), gradient).dense()[:rows]


def by_scanning(indices: Tensor, values: Tensor | None, rows: int, gradient: Tensor) -> Tensor:
    sums, vector = gradient.new_empty(rows, gradient.shape[1]), vector_size(gradient)
    columns = gradient.shape[1] // vector
    kernel(_SOURCE, "scan_entries", VECTOR=vector, HAS_VALUES=values is not None)(
        (divide_up(rows * WARP, BLOCK), divide_up(columns, _PARTS * WARP)),
        (BLOCK,),
        *(indices, values, gradient, sums, indices.numel(), indices.shape[1], rows, columns),
    )
    return sums


def by_atomics(indices: Tensor, values: Tensor | None, rows: int, gradient: Tensor) -> Tensor:
    sums = gradient.new_zeros(rows, gradient.shape[1])
    launch = kernel(_SOURCE, "add_entries", VECTOR=1, HAS_VALUES=values is not None)
    launch.over(gradient.numel(), indices, values, gradient, sums, *indices.shape, gradient.shape[1])
    return sums


def table_gradient(indices: Tensor, values: Tensor | None, rows: int, gradient: Tensor, deterministic: bool) -> Tensor:
    """[rows, width], from the contiguous [samples, width] gradient of `sum_rows`."""
    entries, width = indices.numel(), gradient.shape[1]
    if not deterministic and entries * width <= _MOST_ATOMICS:
        return by_atomics(indices, values, rows, gradient)
    is_small = len(indices) <= _MOST_SCANNED_SAMPLES and rows * entries * divide_up(width, 512) <= _MOST_COMPARISONS
    return (by_scanning if is_small else by_sorting)(indices, values, rows, gradient)
