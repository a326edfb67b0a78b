"""The first dense layer, fused with the activation before it. Gradients are with respect to the integers."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from nnue.jit import inline, jit_sums
from nnue.kernels.cpu.launch import flat, launch
from nnue.kernels.shapes import NO_PRODUCT, PAIRS, SQUARE, Activation, Buckets, sum_type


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
) -> None:
    side_inputs = weight.shape[2] // 2
    inputs, as_sum = np.empty(2 * side_inputs, weight.dtype), products.dtype.type
    for position in order[start:stop]:
        for side in range(2):
            part = inputs[side * side_inputs : (side + 1) * side_inputs]
            _activate(part, clamped[side * len(order) + position], activation)
        for output in range(weight.shape[1]):
            weights, total = weight[bucket[position], output], as_sum(0)
            for column in range(len(inputs)):
                total = as_sum(total + as_sum(inputs[column]) * as_sum(weights[column]))
            products[position, output] = total


@jit_sums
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
) -> None:
    """Takes the (side, bucket) pairs `start:stop`, so that no two threads write the same sums."""
    buckets, outputs, side_inputs = weight.shape[0], weight.shape[1], weight.shape[2] // 2
    inputs, below = np.empty(side_inputs, np.float32), np.empty(side_inputs, np.float32)
    zero, top, factor = np.float32(0), np.float32(activation.ceiling), np.float32(1 / (1 << activation.shift))
    for task in range(start, stop):
        side, bucket = divmod(task, buckets)
        first = side * side_inputs
        for position in order[starts[bucket] : starts[bucket + 1]]:
            sample = side * len(order) + position
            lefts, rights = clamped[sample], clamped[sample, side_inputs:]
            _activate(inputs, lefts, activation)
            below[:] = penalty
            for output in range(outputs):
                above = upstream[position, output]
                weights, sums = weight[bucket, output, first:], weight_gradient[bucket, output, first:]
                for column in range(side_inputs):
                    below[column] += above * weights[column]
                    sums[column] += above * inputs[column]
            to_left, to_right = gradient[sample * stride :], gradient[sample * stride + side_inputs :]
            if activation.product == PAIRS:
                for column in range(side_inputs):
                    left, right, scaled = np.float32(lefts[column]), np.float32(rights[column]), below[column] * factor
                    to_left[column] = scaled * right if (left > zero) & (left < top) else zero
                    to_right[column] = scaled * left if (right > zero) & (right < top) else zero
            else:
                for column in range(side_inputs):
                    left = np.float32(lefts[column])
                    passed = below[column] * factor * (left + left if activation.product == SQUARE else np.float32(1))
                    to_left[column] = passed if (left > zero) & (left < top) else zero


def first_layer_forward(clamped: Tensor, weight: Tensor, buckets: Buckets, activation: Activation) -> Tensor:
    """[positions, outputs] of `sum_type`, with no bias, from [samples, width] and [buckets, outputs, inputs]."""
    positions = len(buckets.order)
    products = torch.empty(positions, weight.shape[1], dtype=sum_type(weight))
    largest = activation.ceiling ** (1 if activation.product == NO_PRODUCT else 2) >> activation.shift
    narrow = weight.element_size() <= 2 and largest < 1 << 15  # twice as many multiplications at once
    arrays = clamped, weight.to(torch.int16 if narrow else products.dtype), buckets.of_position, buckets.order
    launch(_forward, positions, positions * weight[0].numel(), *arrays, activation, products)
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
    sums = torch.zeros(weight.shape)
    arrays = clamped, weight.float(), upstream, buckets.order, buckets.starts
    work = len(buckets.order) * weight[0].numel()
    launch(
        _backward,
        2 * len(weight),
        work,
        *arrays,
        activation,
        np.float32(penalty),
        flat(gradient),
        gradient.stride(0),
        sums,
    )
    return lambda: sums.flatten(1)
