"""Launchers for `update.cu`. Gradients are with respect to a tensor's integers."""

from typing import NamedTuple

import torch
from torch import Tensor

from nnue.kernels.cuda.launch import BLOCK, C_TYPES, FOLDER, WARP, Argument, divide_up, kernel, vector_size
from nnue.kernels.shapes import ABSENT_ROWS, ADAMW, ALL_ROWS, NEAREST, TOWARD_ZERO, UNROUNDED, RowSums, Rule, Trained

_ROUND = {NEAREST: "__float2int_rn", TOWARD_ZERO: "int", UNROUNDED: "float"}
_BLOCKS_BY_PROCESSOR = 1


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


def _blocks_beside_other_work(like: Tensor) -> int:
    """Enough to draw on the memory's bandwidth, and few enough to leave each multiprocessor to other kernels too."""
    return _BLOCKS_BY_PROCESSOR * (
        torch.cuda.get_device_properties(like.device).multi_processor_count if like.is_cuda else 2
    )


def update(
    tensor: Trained, gradient: RowSums | Tensor, rule: Rule, settings: Tensor, integers: Tensor, rows: int = ALL_ROWS
) -> None:
    """Take one step, and write the tensor's new integers."""
    assert integers.numel() == tensor.own.weight.numel() and integers.is_contiguous()
    vector, grid, block, arguments = _layout(tensor, gradient)
    parts = [each for part in (tensor.own, tensor.shared) for each in (part.weight, part.state, float(part.decay))]
    constants = map(float, (rule.beta1, rule.beta2, rule.epsilon, tensor.low, tensor.high))
    launch = kernel(
        FOLDER / "update.cu",
        "update",
        RULE=rule.kind,
        ROWS=rows,
        STORED=C_TYPES[integers.dtype],
        ROUND=_ROUND[tensor.rounding],
        VECTOR=vector,
    )
    tiles, groups = grid
    if rows == ABSENT_ROWS:
        grid = tiles, min(groups, divide_up(_blocks_beside_other_work(integers), tiles))
    launch(grid, block, *arguments, *parts, settings, integers, len(tensor.own.weight), groups, *constants)


def gradient_squares(tensor: Trained, gradient: RowSums | Tensor) -> Tensor:
    """Numbers whose sum is the squared norm of the gradient with respect to the tensor's two float parameters."""
    vector, grid, block, arguments = _layout(tensor, gradient)
    squares = tensor.own.weight.new_empty(grid[0] * grid[1])
    kernel(
        FOLDER / "update.cu",
        "gradient_squares",
        RULE=ADAMW,
        ROWS=ALL_ROWS,
        STORED="int",
        ROUND=_ROUND[NEAREST],
        VECTOR=vector,
    )(grid, block, *arguments, squares)
    return squares
