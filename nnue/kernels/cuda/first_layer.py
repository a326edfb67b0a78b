"""Launchers for `first_layer.cu`."""

from collections.abc import Callable

import torch
from torch import Tensor

from nnue.kernels.cuda.launch import C_TYPES, FOLDER, Kernel, divide_up, kernel
from nnue.kernels.cuda.tiles import TileSums
from nnue.kernels.shapes import Activation, Buckets

_LANES = 8


def _tile(width: int) -> int:
    """Positions, and threads, to a block of the backward pass. A narrow net needs small ones to fill an H100."""
    return 128 if width >= 1024 else 64


def _columns(outputs: int) -> int:
    """Inputs to a thread: their weights and gradients take 128 registers."""
    return 4 if outputs <= 16 else 2


def _kernel(name: str, clamped: Tensor, weight: Tensor, activation: Activation, gradient_type: torch.dtype) -> Kernel:
    width, outputs = clamped.shape[1], weight.shape[1]
    assert width % 32 == 0 and outputs % 4 == 0 and clamped.is_contiguous() and weight.is_contiguous()
    return kernel(
        FOLDER / "first_layer.cu",
        name,
        WIDTH=width,
        OUTPUTS=outputs,
        CEILING=activation.ceiling,
        PAIRWISE=activation.pairwise,
        SHIFT=activation.shift,
        GRADIENT=C_TYPES[gradient_type],
        TILE=_tile(width),
        COLUMNS=_columns(outputs),
    )


def first_layer_forward(clamped: Tensor, weight: Tensor, buckets: Buckets, activation: Activation) -> Tensor:
    """int32 [positions, outputs], with no bias, from uint8 [samples, width] and int8 [buckets, outputs, inputs]."""
    positions = len(buckets.order)
    products = clamped.new_empty(positions, weight.shape[1], dtype=torch.int32)
    forward = _kernel("first_layer_forward", clamped, weight, activation, torch.bfloat16)
    forward.over(positions * _LANES, clamped, weight, buckets.of_position, buckets.order, products, positions)
    return products


def first_layer_backward(
    clamped: Tensor, weight: Tensor, buckets: Buckets, activation: Activation, upstream: Tensor, gradient: Tensor
) -> Callable[[], Tensor]:
    """Write the accumulators' `gradient`, [2 * positions, width or more], given the products'.

    Returns a function that gives the weights' gradient, [buckets, outputs * inputs]; it may run on another stream.
    """
    stacks, outputs, inputs = weight.shape
    tile, columns = _tile(clamped.shape[1]), _columns(outputs)
    sums = TileSums.empty(buckets, tile, outputs * inputs)
    _kernel("first_layer_backward", clamped, weight, activation, gradient.dtype)(
        (len(sums.partials), divide_up(inputs, columns * tile)),
        (tile,),
        *(clamped, weight, upstream, buckets.order, buckets.starts, gradient, sums.partials),
        *(len(buckets.order), stacks, gradient.stride(0) // columns),
    )
    return sums.by_bucket
