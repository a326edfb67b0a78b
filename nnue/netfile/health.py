"""Signs of a net's health, from its weights and from its activations on the shipped positions."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from nnue.netfile.hazards import checked_positions, value_ranges
from nnue.netfile.integer_net import IntegerNet
from nnue.netfile.releases import release_of

Accumulators = Iterable[tuple[np.ndarray, np.ndarray]]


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
    """Inputs that were zero on every position."""
    saturated: int
    """Those that always were at the ceiling."""


def tensor_health(net: IntegerNet) -> list[TensorHealth]:
    def of(name: str, tensor: np.ndarray) -> TensorHealth:
        limit = (np.finfo if tensor.dtype.kind == "f" else np.iinfo)(tensor.dtype).max
        at_limit = np.count_nonzero(tensor >= limit) + np.count_nonzero(tensor <= -limit)
        return TensorHealth(name, tensor.min().item(), tensor.max().item(), at_limit / tensor.size)

    return [of(*item) for item in net.tensors.items()]


def layer_inputs(net: IntegerNet, accumulators: Accumulators = ()) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Each dense layer's name, and bool [positions, inputs] for those that are zero and those at the ceiling.

    Given `accumulators` with their buckets, the net needs only its dense layers.
    """
    narrowing, ranges = release_of(net.description).narrowing, value_ranges(net)
    parts = [net.exact.head(*each, narrowing) for each in accumulators or net.accumulators(checked_positions())]
    for layer in net.description.layers:
        x = np.concatenate([values[layer.source] for values in parts])
        yield layer.name, x == 0, (x >= ranges[layer.source][1].max()) & (x > 0)


def input_health(net: IntegerNet, accumulators: Accumulators = ()) -> list[InputHealth]:
    return [
        InputHealth(name, zero.mean(), top.mean(), zero.all(axis=0).sum(), top.all(axis=0).sum())
        for name, zero, top in layer_inputs(net, accumulators)
    ]
