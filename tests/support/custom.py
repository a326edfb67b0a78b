"""Custom nets: the shipped ones, and small ones in `configs` that have every feature between them."""

from functools import cache
from pathlib import Path

import torch

from nnue.model.initialization import initialize
from nnue.model.network import Network
from nnue.netfile.checkpoint import export_network
from nnue.training.clips import clips
from nnue.training.reading import find_config, read_settings
from nnue.training.settings import build_config
from tests.support.games import ROOT

FOLDER = Path(__file__).with_name("configs")
ODD = sorted(path.stem for path in FOLDER.glob("*.yaml"))
LADDER = ["simple-256", "simple-1024", "output-buckets-1024", "king-buckets-1024", "buckets-1024", "threats-1024"]
EXAMPLES = sorted(f"examples/{path.stem}" for path in (ROOT / "configs" / "examples").glob("*.yaml"))


def path_of(name):
    return FOLDER / f"{name}.yaml" if name in ODD else find_config(name)[1]


@cache
def config_of(name, **keys):
    return build_config(read_settings(path_of(name)) | keys)


def lively_network(config):
    """Its first weights, shaken so that buckets and rows differ and both sides of every clamp are reached."""
    network, generator = Network(config.description, clips=clips(config)), torch.Generator().manual_seed(1)
    initialize(network.quantization, network.description, seed=0)
    for name, weights in network.quantization.weights():
        shape = weights.spec.shape
        spread = 2 / shape[2] ** 0.5 if len(shape) == 3 else 0.3 if name.endswith("bias") else 0.04
        weights.own.data += spread * torch.randn(weights.own.shape, generator=generator)
    network.quantization.clip()
    return network


def lively_net(config):
    return export_network(lively_network(config), b"")
