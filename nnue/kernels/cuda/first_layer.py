"""Launchers for `first_layer.cu`."""

from collections.abc import Callable
from math import gcd

import torch
from torch import Tensor

from nnue.kernels.cuda.launch import C_TYPES, FOLDER, WARP, Kernel, divide_up, kernel, round_up
from nnue.kernels.cuda.tiles import TileSums
from nnue.kernels.shapes import Activation, Buckets, sum_type

_LANES = 8
_MOST_THREADS = 128


def _tile(clamped: Tensor, weight: Tensor) -> int:
    """Positions to a block of the backward pass. A narrow net needs few to fill an H100, and so do few outputs."""
    width, outputs = clamped.shape[1], weight.shape[1]
    return 32 if outputs <= 4 or outputs > 128 else 128 if width >= 1024 and outputs <= 64 else 64


def _columns(weight: Tensor) -> int:
    """Inputs to a thread of the backward pass: their weights and gradients take up to 128 registers."""
    _, outputs, inputs = weight.shape
    return gcd(8 if outputs <= 4 else 4 if outputs <= 16 else 2 if outputs <= 32 else 1, inputs // 2)


def _kernel(name: str, clamped: Tensor, weight: Tensor, activation: Activation, gradient_type: torch.dtype) -> Kernel:
    assert clamped.is_contiguous() and weight.is_contiguous()
    return kernel(
        FOLDER / "first_layer.cu",
        name,
        WIDTH=clamped.shape[1],
        OUTPUTS=weight.shape[1],
        CEILING=activation.ceiling,
        PRODUCT=activation.product,
        SHIFT=activation.shift,
        CLAMPED=C_TYPES[clamped.dtype],
        WEIGHT=C_TYPES[weight.dtype],
        SUM=C_TYPES[sum_type(weight)],
        GRADIENT=C_TYPES[gradient_type],
        TILE=_tile(clamped, weight),
        VECTOR=gcd(16 // clamped.element_size(), weight.shape[2] // 2),
        COLUMNS=_columns(weight),
    )


def first_layer_forward(clamped: Tensor, weight: Tensor, buckets: Buckets, activation: Activation) -> Tensor:
    """[positions, outputs] of `sum_type`, with no bias, from [samples, width] and [buckets, outputs, inputs]."""
    positions = len(buckets.order)
    products = clamped.new_empty(positions, weight.shape[1], dtype=sum_type(weight))
    forward = _kernel("first_layer_forward", clamped, weight, activation, torch.bfloat16)
    forward.over(positions * _LANES, clamped, weight, buckets.of_position, buckets.order, products, positions)
    return products


def first_layer_backward(
    clamped: Tensor,
    weight: Tensor,
    buckets: Buckets,
    activation: Activation,
    upstream: Tensor,
    gradient: Tensor,
    penalty: float = 0.0,
) -> Callable[[], Tensor]:
    """Write the accumulators' `gradient`, [2 * positions, width or more], given the products' and each input's own.

    Returns a function that gives the weights' gradient, [buckets, outputs * inputs]; it may run on another stream.
    """
    (stacks, outputs, inputs), columns = weight.shape, _columns(weight)
    assert gradient.stride(0) % columns == 0
    sums = TileSums.empty(buckets, _tile(clamped, weight), outputs * inputs)
    threads = min(round_up(inputs // columns, WARP), _MOST_THREADS)
    _kernel("first_layer_backward", clamped, weight, activation, gradient.dtype)(
        (len(sums.partials), divide_up(inputs, columns * threads)),
        (threads,),
        *(clamped, weight, upstream, buckets.order, buckets.starts, gradient, sums.partials),
        *(len(buckets.order), stacks, gradient.stride(0) // columns, float(penalty)),
    )
    return sums.by_bucket
