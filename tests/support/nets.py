"""Nets with random integers that reach both sides of every clamp."""

import numpy as np

from nnue.model.description import ACCUMULATOR_BIAS
from nnue.model.network import Network
from nnue.netfile.integer_net import IntegerNet


def random_net(description, seed=0):
    generator, tensors = np.random.default_rng(seed), {}
    first = description.layers[0]
    limits = {"int16": description.transformer.ceiling // 5, "int32": 4000, "int8": 60}
    for name, spec in description.tensors.items():
        limit = max(2, int(120 / first.source.size**0.5)) if name == first.weight else limits[spec.dtype]
        tensors[name] = generator.integers(-limit, limit + 1, spec.shape, dtype=spec.dtype)
    tensors[ACCUMULATOR_BIAS] += description.transformer.ceiling // 2
    return IntegerNet(description, tensors)


def network_of(net, **options):
    network = Network(net.description, **options)
    network.quantization.load_integers(net.tensors)
    return network
