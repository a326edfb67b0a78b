"""The first dense layer, fused with the activation before it. Gradients are with respect to the integers."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from nnue.jit import inline, jit_bare, jit_sums
from nnue.kernels.cpu.launch import Scratch, flat, launch
from nnue.kernels.cpu.rows import add_rows, prefetch
from nnue.kernels.shapes import NO_PRODUCT, PAIRS, SQUARE, Activation, Buckets, sum_type

_TILE = 16  # positions whose inputs stay in the first cache while each output passes over them
_AHEAD, _PREFETCHED = 4, 256  # positions and columns; the processor itself follows a longer row


@inline
def _activate(inputs: np.ndarray, clamped: np.ndarray, activation: Activation) -> None:
    """Fill `inputs` from the start of `clamped`. Powers of two scale floats exactly."""
    factor, others = np.float32(1 / (1 << activation.shift)), clamped[len(inputs) * (activation.product == PAIRS) :]
    if activation.product != NO_PRODUCT:
        for column in range(len(inputs)):
            inputs[column] = np.floor(np.float32(clamped[column]) * np.float32(others[column]) * factor)
    else:
        for column in range(len(inputs)):
            inputs[column] = np.floor(np.float32(clamped[column]) * factor)


@jit_sums
def _forward(
    start: int,
    stop: int,
    clamped: np.ndarray,
    weight: np.ndarray,
    bucket: np.ndarray,
    order: np.ndarray,
    activation: Activation,
    products: np.ndarray,
    scratch: np.ndarray,
) -> None:
    side_inputs, outputs, inputs, as_sum = weight.shape[2] // 2, weight.shape[1], scratch[0], products.dtype.type
    for position in order[start:stop]:
        for side in range(2):
            part = inputs[side * side_inputs : (side + 1) * side_inputs]
            _activate(part, clamped[side * len(order) + position], activation)
        matrix = weight[bucket[position]]
        for output in range(0, outputs - 3, 4):  # four share each load of the inputs
            a = b = c = d = as_sum(0)
            for column in range(len(inputs)):
                x = as_sum(inputs[column])
                a = as_sum(a + x * as_sum(matrix[np.uint64(output), column]))
                b = as_sum(b + x * as_sum(matrix[np.uint64(output + 1), column]))
                c = as_sum(c + x * as_sum(matrix[np.uint64(output + 2), column]))
                d = as_sum(d + x * as_sum(matrix[np.uint64(output + 3), column]))
            products[position, output], products[position, output + 1] = a, b
            products[position, output + 2], products[position, output + 3] = c, d
        for output in range(outputs - outputs % 4, outputs):
            weights, total = matrix[output], as_sum(0)
            for column in range(len(inputs)):
                total = as_sum(total + as_sum(inputs[column]) * as_sum(weights[column]))
            products[position, output] = total


@inline
def _pass_back(
    to_left: np.ndarray, lefts: np.ndarray, below: np.ndarray, penalty: np.float32, activation: Activation
) -> None:
    """From the gradient of one side's inputs, `below`, to that of its accumulator."""
    zero, top, factor = np.float32(0), np.float32(activation.ceiling), np.float32(1 / (1 << activation.shift))
    if activation.product == PAIRS:
        rights, to_right = lefts[len(below) :], to_left[len(below) :]
        for column in range(len(below)):
            left, right, scaled = (
                np.float32(lefts[column]),
                np.float32(rights[column]),
                (below[column] + penalty) * factor,
            )
            to_left[column] = scaled * right if (left > zero) & (left < top) else zero
            to_right[column] = scaled * left if (right > zero) & (right < top) else zero
    else:
        for column in range(len(below)):
            left = np.float32(lefts[column])
            slope = factor * (left + left if activation.product == SQUARE else np.float32(1))
            to_left[column] = (below[column] + penalty) * slope if (left > zero) & (left < top) else zero


@jit_bare
def _backward(
    start: int,
    stop: int,
    clamped: np.ndarray,
    weight: np.ndarray,
    upstream: np.ndarray,
    order: np.ndarray,
    starts: np.ndarray,
    activation: Activation,
    penalty: np.float32,
    gradient: np.ndarray,
    stride: int,
    weight_gradient: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Takes the (side, bucket) pairs `start:stop`, so that no two threads write the same sums.

    `upstream` is in `order`, and the weights are [2, buckets, outputs, a side's inputs].
    """
    inputs, below = scratch[1:], scratch[0]
    for task in range(start, stop):
        side, bucket = divmod(task, weight.shape[1])
        for first in range(starts[bucket], starts[bucket + 1], _TILE):
            last = min(first + _TILE, starts[bucket + 1])
            for place in range(first, last):
                _activate(inputs[place - first], clamped[side * len(order) + order[place]], activation)
            for place in range(first, last):
                sample = side * len(order) + order[place]
                later = side * len(order) + order[min(place + _AHEAD, len(order) - 1)]
                prefetch(gradient[later * stride : later * stride + min(clamped.shape[1], _PREFETCHED)])
                prefetch(clamped[side * len(order) + order[min(place + _TILE, len(order) - 1)], :_PREFETCHED])
                add_rows(below, None, weight[side, bucket], None, upstream[place])
                _pass_back(gradient[sample * stride :], clamped[sample], below, penalty, activation)
            for output in range(weight.shape[2]):
                sums = weight_gradient[side, bucket, output]
                add_rows(sums, sums, inputs, None, upstream[first:last, output])


def first_layer_forward(clamped: Tensor, weight: Tensor, buckets: Buckets, activation: Activation) -> Tensor:
    """[positions, outputs] of `sum_type`, with no bias, from [samples, width] and [buckets, outputs, inputs]."""
    positions = len(buckets.order)
    products = torch.empty(positions, weight.shape[1], dtype=sum_type(weight))
    largest = activation.ceiling ** (1 if activation.product == NO_PRODUCT else 2) >> activation.shift
    narrow = weight.element_size() <= 2 and largest < 1 << 15  # twice as many multiplications at once
    arrays = clamped, weight.to(torch.int16 if narrow else products.dtype), buckets.of_position, buckets.order
    scratch = Scratch(1, weight.shape[2], arrays[1].dtype)
    launch(_forward, positions, positions * weight[0].numel(), *arrays, activation, products, scratch)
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

    Returns a function that gives the weights' gradient, [buckets, outputs * inputs].
    """
    by_side = weight.unflatten(2, (2, -1)).movedim(2, 0).contiguous().float()
    sums, work = torch.zeros_like(by_side), len(buckets.order) * weight[0].numel()
    arrays = clamped, by_side, upstream.numpy().take(buckets.order, axis=0), buckets.order, buckets.starts
    results = flat(gradient), gradient.stride(0), sums, Scratch(_TILE + 1, sums.shape[3])
    launch(_backward, 2 * len(weight), work, *arrays, activation, np.float32(penalty), *results)
    return lambda: sums.movedim(0, 2).flatten(1)
