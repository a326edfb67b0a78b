"""Nets with random integers that reach both sides of every clamp."""

from dataclasses import replace
from functools import cache

import numpy as np

from nnue.model.description import ACCUMULATOR_BIAS
from nnue.model.initialization import initialize
from nnue.model.network import Network
from nnue.model.presets import PRESETS, preset
from nnue.netfile.checkpoint import export_network
from nnue.netfile.integer_net import IntegerNet


@cache
def narrowed(name, width=64):
    """A preset with a narrow transformer, for tests that need no engine."""
    description = preset(name)
    _, first, head, *_ = PRESETS[description.name]
    return replace(description, head=head(replace(first, source=replace(first.source, width=width))))


def random_net(description, seed=0):
    generator, tensors = np.random.default_rng(seed), {}
    first = description.layers[0]
    limits = {"int16": description.transformer.ceiling // 5, "int32": 4000, "int8": 60}
    for name, spec in description.tensors.items():
        limit = max(2, int(120 / first.source.size**0.5)) if name == first.weight else limits[spec.dtype]
        limit = limits["int16"] // 3 if name in description.weight_names[:-1] else limit  # threats are many
        tensors[name] = generator.integers(-limit, limit + 1, spec.shape, dtype=spec.dtype)
    tensors[ACCUMULATOR_BIAS] += description.transformer.ceiling // 2
    return IntegerNet(description, tensors)


def material_net(description):
    """Piece values and nothing else."""
    network = Network(description)
    initialize(network.quantization, description, seed=0)
    tensors = export_network(network, b"").tensors
    return IntegerNet(description, {name: each * (name in description.psqt_names) for name, each in tensors.items()})


def saturating_net(description, limit=127):
    """Large inputs meet large weights in both hidden layers."""
    net, generator = random_net(description), np.random.default_rng(1)
    net.tensors[ACCUMULATOR_BIAS] += 100
    for layer in description.layers[:2]:
        shape = net.tensors[layer.weight].shape
        signs = generator.permuted(np.broadcast_to([-1, 1], (*shape[:2], shape[2] // 2 + 1, 2)), axis=3)
        net.tensors[layer.weight][:] = limit * signs.reshape(*shape[:2], -1).repeat(2, axis=2)[:, :, : shape[2]]
    return net


def network_of(net, **options):
    network = Network(net.description, **options)
    network.quantization.load_integers(net.tensors)
    return network
