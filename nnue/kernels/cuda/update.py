"""Launcher for `update.cu`."""

from torch import Tensor

from nnue.kernels.cuda.launch import BLOCK, C_TYPES, FOLDER, divide_up, kernel, vector_size
from nnue.kernels.shapes import AdamW, RowSums, Trained

_LANES = 32
_MOST_MEMBERS_AT_ONCE = 32


def update(tensor: Trained, gradient: RowSums | Tensor, rule: AdamW, settings: Tensor, integers: Tensor) -> None:
    """Take one step, given the gradient with respect to the tensor's integers, and write the new ones."""
    sums, location = gradient if isinstance(gradient, RowSums) else (gradient, None)
    rows, width = tensor.own.shape
    assert sums.shape[1] == width and integers.numel() == rows * width and integers.is_contiguous()
    vector = vector_size(tensor.own, sums, integers.view(rows, width))
    columns = width // vector
    lanes = min(_LANES, 1 << (columns - 1).bit_length())
    kernel(FOLDER / "update.cu", "update", INTEGER=C_TYPES[integers.dtype], VECTOR=vector)(
        (divide_up(columns, lanes), len(tensor.groups.starts) - 1),
        (lanes, min(BLOCK // lanes, _MOST_MEMBERS_AT_ONCE)),
        *(tensor.own, tensor.own_state, tensor.shared, tensor.shared_state, *tensor.groups),
        *(sums, location, settings, integers, rows, len(tensor.shared), columns, sums.stride(0) // vector),
        *map(float, (tensor.scale, *rule, tensor.low, tensor.high)),
    )
