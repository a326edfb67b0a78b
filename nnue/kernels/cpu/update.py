"""The optimizer, the clip, the factorizer's merge and the rounding, in one pass over a tensor."""

import numpy as np
import torch
from torch import Tensor

from nnue.jit import inline, jit
from nnue.kernels.cpu.launch import flat, launch
from nnue.kernels.shapes import ABSENT, AdamW, RowSums, Trained

_NEGLIGIBLE = np.float32(1e-30)  # an absent row's moments are zeroed here, as denormal numbers are many times slower


@inline
def _adamw(
    weight: np.ndarray, state: np.ndarray, row: int, gradient: np.ndarray, offset: np.ndarray, constants: np.ndarray
) -> None:
    """Move one row, keeping weight + offset within the limits."""
    scale, low, high, beta1, beta2, epsilon, weight_decay, learning_rate, first, second = constants[:10]
    weights, means, squares, zero, one = weight[row], state[0, row], state[1, row], np.float32(0), np.float32(1)
    for column in range(len(weights)):
        slope = gradient[column] * scale
        mean = means[column] + (one - beta1) * (slope - means[column])
        square = squares[column] + (one - beta2) * (slope * slope - squares[column])
        means[column] = mean if abs(mean) > _NEGLIGIBLE else zero
        squares[column] = square if square > _NEGLIGIBLE else zero
        move = mean * first / (np.sqrt(square * second) + epsilon)
        moved = weights[column] - learning_rate * (move + weight_decay * weights[column])
        weights[column] = min(max(moved, low - offset[column]), high - offset[column])


@jit
def _update(
    start: int,
    stop: int,
    own: np.ndarray,
    own_state: np.ndarray,
    shared: np.ndarray,
    shared_state: np.ndarray,
    members: np.ndarray,
    group_starts: np.ndarray,
    gradients: np.ndarray,
    stride: int,
    location: np.ndarray,
    constants: np.ndarray,
    integers: np.ndarray,
) -> None:
    width, scale = own.shape[1], constants[0]
    zeros, total = np.zeros(width, np.float32), np.empty(width, np.float32)
    for group in range(start, stop):
        rows, offset = members[group_starts[group] : group_starts[group + 1]], zeros
        if group < len(shared):  # the shared row's gradient is the sum of its members'
            total[:] = 0
            for row in rows:
                if location[row] != ABSENT:
                    gradient = gradients[location[row] * stride :]
                    for column in range(width):
                        total[column] += gradient[column]
            _adamw(shared, shared_state, group, total, zeros, constants)
            offset = shared[group]
        for row in rows:
            gradient = zeros if location[row] == ABSENT else gradients[location[row] * stride :]
            _adamw(own, own_state, row, gradient, offset, constants)
            weights, rounded = own[row], integers[row]
            for column in range(width):
                rounded[column] = np.int32(np.rint((weights[column] + offset[column]) * scale))


def update(tensor: Trained, gradient: RowSums | Tensor, rule: AdamW, settings: Tensor, integers: Tensor) -> None:
    """Take one step, given the gradient with respect to the tensor's integers, and write the new ones."""
    own = tensor.own
    sums, location = (
        gradient if isinstance(gradient, RowSums) else (gradient, torch.arange(len(own), dtype=torch.int32))
    )
    constants = np.array([tensor.scale, tensor.low, tensor.high, *rule, *settings.tolist()], np.float32)
    launch(
        _update,
        len(tensor.groups.starts) - 1,
        own.numel(),
        *(own, tensor.own_state, tensor.shared, tensor.shared_state, *tensor.groups),
        *(flat(sums), sums.stride(0), location, constants, integers.view(own.shape)),
    )
