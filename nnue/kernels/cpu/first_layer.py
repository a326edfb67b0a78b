"""The first dense layer, fused with the activation before it. Gradients are with respect to the integers."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from nnue.jit import inline, jit_sums
from nnue.kernels.cpu.launch import flat, launch
from nnue.kernels.shapes import Activation, Buckets


@inline
def _activate(inputs: np.ndarray, clamped: np.ndarray, partner: int, activation: Activation) -> None:
    """Fill `inputs` from the start of `clamped`. Powers of two scale floats exactly."""
    factor, others = np.float32(1 / (1 << activation.shift)), clamped[partner:]
    if activation.pairwise:
        for column in range(len(inputs)):
            inputs[column] = np.floor(np.float32(clamped[column]) * np.float32(others[column]) * factor)
    else:
        for column in range(len(inputs)):
            inputs[column] = clamped[column]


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
    inputs = np.empty(2 * side_inputs, np.int16)
    for position in order[start:stop]:
        for side in range(2):
            part = inputs[side * side_inputs : (side + 1) * side_inputs]
            _activate(part, clamped[side * len(order) + position], side_inputs, activation)
        for output in range(weight.shape[1]):
            weights, total = weight[bucket[position], output], np.int32(0)
            for column in range(len(inputs)):
                total = np.int32(total + np.int32(inputs[column]) * np.int32(weights[column]))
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
            _activate(inputs, lefts, side_inputs, activation)
            below[:] = 0
            for output in range(outputs):
                above = upstream[position, output]
                weights, sums = weight[bucket, output, first:], weight_gradient[bucket, output, first:]
                for column in range(side_inputs):
                    below[column] += above * weights[column]
                    sums[column] += above * inputs[column]
            to_left, to_right = gradient[sample * stride :], gradient[sample * stride + side_inputs :]
            if activation.pairwise:
                for column in range(side_inputs):
                    left, right, scaled = np.float32(lefts[column]), np.float32(rights[column]), below[column] * factor
                    to_left[column] = scaled * right if (left > zero) & (left < top) else zero
                    to_right[column] = scaled * left if (right > zero) & (right < top) else zero
            else:
                for column in range(side_inputs):
                    left, passed = np.float32(lefts[column]), below[column]
                    to_left[column] = passed if (left > zero) & (left < top) else zero


def first_layer_forward(clamped: Tensor, weight: Tensor, buckets: Buckets, activation: Activation) -> Tensor:
    """int32 [positions, outputs], with no bias, from uint8 [samples, width] and int8 [buckets, outputs, inputs]."""
    positions = len(buckets.order)
    products = torch.empty(positions, weight.shape[1], dtype=torch.int32)
    arrays = clamped, weight.short(), buckets.of_position, buckets.order
    launch(_forward, positions, positions * weight[0].numel(), *arrays, activation, products)
    return products


def first_layer_backward(
    clamped: Tensor, weight: Tensor, buckets: Buckets, activation: Activation, upstream: Tensor, gradient: Tensor
) -> Callable[[], Tensor]:
    """Write the accumulators' `gradient`, [2 * positions, width or more], given the products'.

    Returns a function that gives the weights' gradient, [buckets, outputs * inputs].
    """
    sums = torch.zeros(weight.shape)
    arrays = clamped, weight.float(), upstream, buckets.order, buckets.starts
    work = len(buckets.order) * weight[0].numel()
    launch(_backward, 2 * len(weight), work, *arrays, activation, flat(gradient), gradient.stride(0), sums)
    return lambda: sums.flatten(1)
