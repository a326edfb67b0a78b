"""Launchers for `update.cu`. Gradients are with respect to a tensor's integers."""

from typing import NamedTuple

from torch import Tensor

from nnue.kernels.cuda.launch import BLOCK, C_TYPES, FOLDER, WARP, Argument, divide_up, kernel, vector_size
from nnue.kernels.shapes import (
    ADAMW,
    NEAREST,
    TOWARD_ZERO,
    UNROUNDED,
    Postponed,
    RowSums,
    Rule,
    Trained,
)

_ROUND = {NEAREST: "__float2int_rn", TOWARD_ZERO: "int", UNROUNDED: "float"}


class _Layout(NamedTuple):
    vector: int
    grid: tuple[int, int]
    block: tuple[int, int]
    arguments: tuple[Argument, ...]  # those that both kernels start with


def _layout(tensor: Trained, gradient: RowSums | Tensor) -> _Layout:
    sums, location = gradient if isinstance(gradient, RowSums) else (gradient, None)
    assert sums.shape[1] == tensor.own.weight.shape[1]
    vector = vector_size(tensor.own.weight, sums)
    columns = sums.shape[1] // vector
    lanes = min(WARP, 1 << (columns - 1).bit_length())
    grid, block = (divide_up(columns, lanes), len(tensor.groups.starts) - 1), (lanes, min(BLOCK // lanes, WARP))
    sizes = len(tensor.shared.weight), columns, sums.stride(0) // vector
    return _Layout(vector, grid, block, (*tensor.groups, sums, location, *sizes, float(tensor.scale)))


def update(
    tensor: Trained,
    gradient: RowSums | Tensor,
    rule: Rule,
    settings: Tensor,
    integers: Tensor,
    lazy: bool = False,
    postponed: Postponed | None = None,
) -> None:
    """Take one step, and write the tensor's new integers. If `lazy`, a table's absent rows don't move."""
    assert integers.numel() == tensor.own.weight.numel() and integers.is_contiguous()
    assert postponed is None or (rule.kind == ADAMW and not lazy)
    vector, grid, block, arguments = _layout(tensor, gradient)
    parts = [each for part in (tensor.own, tensor.shared) for each in (part.weight, part.state, float(part.decay))]
    late = (postponed.steps, postponed.settings[-1], postponed.settings.stride(0)) if postponed else (None, None, 0)
    constants = map(float, (rule.beta1, rule.beta2, rule.epsilon, tensor.low, tensor.high))
    launch = kernel(
        FOLDER / "update.cu",
        "update",
        RULE=rule.kind,
        ROWS="DUE_ROWS" if postponed else "PRESENT_ROWS" if lazy else "ALL_ROWS",
        STORED=C_TYPES[integers.dtype],
        ROUND=_ROUND[tensor.rounding],
        VECTOR=vector,
    )
    launch(grid, block, *arguments, *parts, settings, integers, *late, len(tensor.own.weight), *constants)


def gradient_squares(tensor: Trained, gradient: RowSums | Tensor) -> Tensor:
    """Numbers whose sum is the squared norm of the gradient with respect to the tensor's two float parameters."""
    vector, grid, block, arguments = _layout(tensor, gradient)
    squares = tensor.own.weight.new_empty(grid[0] * grid[1])
    kernel(
        FOLDER / "update.cu",
        "gradient_squares",
        RULE=ADAMW,
        ROWS="ALL_ROWS",
        STORED="int",
        ROUND=_ROUND[NEAREST],
        VECTOR=vector,
    )(grid, block, *arguments, squares)
    return squares
