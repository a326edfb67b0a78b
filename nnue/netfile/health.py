"""Signs of a net's health, from its weights and from its activations on the shipped positions."""

from typing import NamedTuple

import numpy as np

from nnue.netfile.hazards import checked_positions, value_ranges
from nnue.netfile.integer_net import IntegerNet


class TensorHealth(NamedTuple):
    name: str
    least: float
    most: float
    at_limit: float
    """The share at either end of the type's range."""


class InputHealth(NamedTuple):
    """Of what a dense layer receives."""

    layer: str
    zero: float
    at_ceiling: float
    dead: int
    """Inputs that had one value on every position."""


def tensor_health(net: IntegerNet) -> list[TensorHealth]:
    def of(name: str, tensor: np.ndarray) -> TensorHealth:
        limit = (np.finfo if tensor.dtype.kind == "f" else np.iinfo)(tensor.dtype).max
        at_limit = np.count_nonzero(tensor >= limit) + np.count_nonzero(tensor <= -limit)
        return TensorHealth(name, tensor.min().item(), tensor.max().item(), at_limit / tensor.size)

    return [of(*item) for item in net.tensors.items()]


def input_health(net: IntegerNet) -> list[InputHealth]:
    parts, health = [values for _, values in net.layers(checked_positions())], []
    ranges = value_ranges(net)
    for layer in net.description.layers:
        x = np.concatenate([values[layer.source] for values in parts])
        dead = int((x == x[0]).all(axis=0).sum())
        health.append(InputHealth(layer.name, (x == 0).mean(), (x >= ranges[layer.source][1].max()).mean(), dead))
    return health
