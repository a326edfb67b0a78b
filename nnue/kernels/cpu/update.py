"""The optimizer, the clip, the factorizer's merge and the rounding, in one pass over a tensor.

Gradients are with respect to a tensor's integers.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nnue.jit import inline, jit_bare, jit_sums
from nnue.kernels.cpu.launch import Scratch, flat, launch
from nnue.kernels.cpu.rows import add_rows
from nnue.kernels.shapes import (
    ABSENT,
    NEAREST,
    RANGER_LITE,
    SCHEDULE_FREE,
    SGD,
    TOWARD_ZERO,
    RowSums,
    Rule,
    Trained,
)

_ZERO, _ONE = np.float32(0), np.float32(1)
_NEGLIGIBLE = np.float32(1e-30)  # an absent row's moments are zeroed here, as denormal numbers are many times slower


class _Gradient(NamedTuple):
    members: np.ndarray
    group_starts: np.ndarray
    places: np.ndarray  # each member's row of `sums`, or `ABSENT`
    sums: np.ndarray
    flat: np.ndarray  # the same memory, for loops to vectorize over
    stride: int
    zeros: np.ndarray  # one row


@inline
def _running(mean: np.float32, value: np.float32, beta: np.float32) -> np.float32:
    mean += (_ONE - beta) * (value - mean)
    return _ZERO if abs(mean) <= _NEGLIGIBLE else mean  # NaN stays, and stops the run


@inline
def _clip(target: np.ndarray, weights: np.ndarray, offset: np.ndarray, low: np.float32, high: np.float32) -> None:
    """NaN stays."""
    for column in range(len(target)):
        weight, least, most = weights[column], low - offset[column], high - offset[column]
        target[column] = least if weight < least else most if weight > most else weight


@inline
def _move(
    kind: int,
    weights: np.ndarray,
    state: np.ndarray,
    row: int,
    decay: np.float32,
    gradient: np.ndarray,
    offset: np.ndarray,
    constants: np.ndarray,
    fast: np.ndarray,
) -> None:
    """Move one row. `fast` gets its weights before any blending; with `offset`, those are kept within the limits."""
    scale, low, high, beta1, beta2, epsilon = constants[:6]
    gradient_scale, decay_scale, learning_rate, first_correction, second_correction, blend, even = constants[6:13]
    scale, decay, columns = scale * gradient_scale, decay * decay_scale, range(len(weights))
    if kind == SGD:
        for column in columns:
            fast[column] = weights[column] - learning_rate * (gradient[column] * scale + decay * weights[column])
        _clip(weights, fast, offset, low, high)
        _clip(fast, fast, offset, low, high)
        return
    swapped = kind == RANGER_LITE and even > 0
    first, squares, last = state[2 if swapped else 0, row], state[1, row], state[-1, row]
    for column in columns:
        fast[column] = slope = gradient[column] * scale
        squares[column] = _running(squares[column], slope * slope, beta2)
    if kind == RANGER_LITE:
        other = state[0 if swapped else 2, row]
        for column in columns:
            first[column] = mean = _running(first[column], fast[column], beta1 * beta1)
            fast[column] = (mean + mean - other[column]) * np.float32(5**-0.5) * first_correction
    elif kind != SCHEDULE_FREE:
        for column in columns:
            first[column] = mean = _running(first[column], fast[column], beta1)
            fast[column] = mean * first_correction
    start = first if kind == SCHEDULE_FREE else weights
    for column in columns:
        step = fast[column] / (np.sqrt(squares[column] * second_correction) + epsilon) + decay * weights[column]
        fast[column] = min(max(start[column] - learning_rate * step, low - offset[column]), high - offset[column])
    for column in columns:
        start[column] = fast[column]
    if blend > 0:
        kept = beta1 if kind == SCHEDULE_FREE else _ONE
        for column in columns:
            last[column] = slow = last[column] + blend * (fast[column] - last[column])
            weights[column] = slow + (_ONE - kept) * (fast[column] - slow)


@inline
def _store(stored: np.ndarray, weights: np.ndarray, offset: np.ndarray, scale: np.float32, rounding: int) -> None:
    if rounding == NEAREST:
        for column in range(len(weights)):
            stored[column] = np.int32(np.rint((weights[column] + offset[column]) * scale))
    else:
        for column in range(len(weights)):
            scaled = (weights[column] + offset[column]) * scale
            stored[column] = np.trunc(scaled) if rounding == TOWARD_ZERO else scaled


@jit_bare
def _update(
    start: int,
    stop: int,
    gradient: _Gradient,
    own: np.ndarray,
    own_state: np.ndarray,
    own_decay: np.float32,
    shared: np.ndarray,
    shared_state: np.ndarray,
    shared_decay: np.float32,
    kind: int,
    rounding: int,
    lazy: bool,
    constants: np.ndarray,
    integers: np.ndarray,
    scratch: np.ndarray,
) -> None:
    zeros, scale, stride = gradient.zeros, constants[0], gradient.stride
    total, shared_fast, own_fast = scratch[0], scratch[1], scratch[2]
    for group in range(start, stop):
        first, last, offset, fast_offset = gradient.group_starts[group], gradient.group_starts[group + 1], zeros, zeros
        if group < len(shared):
            add_rows(total, None, gradient.sums, gradient.places[first:last], None)  # its members' gradients
            offset, fast_offset = shared[group], shared_fast
            _move(kind, offset, shared_state, group, shared_decay, total, zeros, constants, shared_fast)
        for member in range(first, last):
            row, place = np.int64(gradient.members[member]), gradient.places[member]
            weights, rounded = own[row], integers[row]
            if not lazy or place != ABSENT:
                slopes = zeros if place == ABSENT else gradient.flat[place * stride :]
                _move(kind, weights, own_state, row, own_decay, slopes, fast_offset, constants, own_fast)
            elif group < len(shared):
                _clip(weights, weights, fast_offset, constants[1], constants[2])
            else:
                continue
            _store(rounded, weights, offset, scale, rounding)


@jit_sums
def _squares(
    start: int, stop: int, gradient: _Gradient, shared_rows: int, squares: np.ndarray, scratch: np.ndarray
) -> None:
    total = scratch[0]
    for group in range(start, stop):
        places, found = gradient.places[gradient.group_starts[group] : gradient.group_starts[group + 1]], _ZERO
        add_rows(total, None, gradient.sums, places[: len(places) * (group < shared_rows)], None)
        for column in range(len(total)):
            found += total[column] * total[column]
        for place in places:
            values = gradient.flat[place * gradient.stride :]
            for column in range(len(total) * (place != ABSENT)):
                found += values[column] * values[column]
        squares[group] = found


def _as_arrays(tensor: Trained, gradient: RowSums | Tensor) -> _Gradient:
    rows, width = tensor.own.weight.shape
    sums, location = gradient if isinstance(gradient, RowSums) else (gradient, torch.arange(rows, dtype=torch.int32))
    members, starts = (each.numpy() for each in tensor.groups)
    memory = flat(sums).numpy()
    return _Gradient(
        members, starts, location.numpy()[members], sums.numpy(), memory, sums.stride(0), np.zeros(width, np.float32)
    )


def update(
    tensor: Trained, gradient: RowSums | Tensor, rule: Rule, settings: Tensor, integers: Tensor, lazy: bool = False
) -> None:
    """Take one step, and write the tensor's new integers. If `lazy`, a table's absent rows don't move."""
    own = tensor.own.weight
    parts = [each for part in (tensor.own, tensor.shared) for each in (part.weight, part.state, np.float32(part.decay))]
    constants = np.array([tensor.scale, tensor.low, tensor.high, *rule[1:], *settings.tolist()], np.float32)
    arguments = (
        _as_arrays(tensor, gradient),
        *parts,
        rule.kind,
        tensor.rounding,
        lazy,
        constants,
        integers.view(own.shape),
        Scratch(3, own.shape[1]),
    )
    launch(_update, len(tensor.groups.starts) - 1, own.numel(), *arguments)


def gradient_squares(tensor: Trained, gradient: RowSums | Tensor) -> Tensor:
    """Numbers whose sum is the squared norm of the gradient with respect to the tensor's two float parameters."""
    squares = torch.empty(len(tensor.groups.starts) - 1)
    launch(
        _squares,
        len(squares),
        tensor.own.weight.numel(),
        _as_arrays(tensor, gradient),
        len(tensor.shared.weight),
        squares,
        Scratch(1, tensor.own.weight.shape[1]),
    )
    return squares * tensor.scale**2
