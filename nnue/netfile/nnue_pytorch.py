"""The weights in a checkpoint of nnue-pytorch, whose architecture is recognised by their shapes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nnue.errors import UserError
from nnue.features.feature_set import NO_ROW, FeatureSet
from nnue.model.description import ACCUMULATOR_BIAS, Description, psqt_name, weight_name
from nnue.model.network import Network
from nnue.model.presets import PRESETS, preset

_LAYERS = ("l1", "l2", "output")
_KING_PLANES, _MEN = 704, 768  # a king bucket's rows in an engine's file, and with the two kings apart


def _floats(state: Mapping[str, Any]) -> dict[str, Tensor]:
    """Under one naming, whichever of its versions wrote them."""
    renames = {"_orig_mod.": "", "model.": "", "layer_stacks.": "", ".factorized_linear": "_fact", ".linear": ""}
    floats = {}
    for key, value in state.items():
        for old, new in renames.items():
            key = key.replace(old, new)
        if isinstance(value, Tensor):
            floats[key] = value.detach().float()
    return floats


def _fits(name: str, floats: Mapping[str, Tensor], threats: bool) -> bool:
    sets, first, *_, buckets = PRESETS[name]
    return floats["l1.weight"].shape == (buckets * first.outputs, first.source.size) and threats == (len(sets) > 1)


def _tables(floats: Mapping[str, Tensor], sets: tuple[FeatureSet, ...]) -> list[tuple[Tensor, Tensor | None]]:
    """Each set's own rows and its factorizer's, with the PSQT as their last columns."""
    if "input.weight" not in floats:
        prefixes = [f"input.features.{number}." for number in range(len(sets))]
        return [(floats[prefix + "weight"], floats.get(prefix + "virtual_weight")) for prefix in prefixes]
    *own, shared = floats["input.weight"].tensor_split(np.cumsum([each.rows for each in sets]).tolist())
    return [(rows, shared if rows is own[-1] and len(shared) else None) for rows in own]


def _load(network: Network, floats: Mapping[str, Tensor]) -> None:
    description, weights = network.description, dict(network.quantization.weights())
    width = description.transformer.width

    def put(name: str, own: Tensor, shared: Tensor | None) -> None:
        weights[name].own.copy_(own.reshape(weights[name].own.shape))
        if shared is not None:
            weights[name].shared.copy_(shared.reshape(weights[name].shared.shape))

    put(ACCUMULATOR_BIAS, floats["input.bias"][:width], None)
    for features, (own, shared) in zip(description.inputs.sets, _tables(floats, description.inputs.sets), strict=True):
        if len(own) * _KING_PLANES == features.rows * _MEN:  # a row's factorizer row tells which king it is
            rows, men = np.arange(features.rows), features.shared_rows
            own = own[rows // _KING_PLANES * _MEN + np.where(men == NO_ROW, rows % _KING_PLANES, men)]
        for name, columns in ((weight_name(features), slice(width)), (psqt_name(features), slice(width, None))):
            if name in weights:
                put(name, own[:, columns], None if shared is None else shared[:, columns])
    for layer, theirs in zip(description.layers, _LAYERS, strict=True):
        for name, part in ((layer.weight, "weight"), (layer.bias, "bias")):
            put(name, floats[f"{theirs}.{part}"], floats.get(f"{theirs}_fact.{part}"))


def is_nnue_pytorch(checkpoint: Any) -> bool:
    state = checkpoint.get("state_dict") if isinstance(checkpoint, dict) else None
    return isinstance(state, dict) and any(str(key).endswith("input.bias") for key in state)


@torch.no_grad()
def import_network(checkpoint: Mapping[str, Any], path: Path) -> Network:
    """Its floats have the scales of ours. Those that it hasn't clipped yet are clipped."""
    floats = _floats(checkpoint["state_dict"])
    rows = sum(len(tensor) for key, tensor in floats.items() if key.startswith("input.") and tensor.dim() == 2)
    threats = rows > 64 * _MEN + _MEN
    candidates: list[Description] = [
        preset(name) for name in PRESETS if "l1.weight" in floats and _fits(name, floats, threats)
    ]
    for description in candidates:
        network = Network(description)
        try:
            _load(network, floats)
        except (KeyError, RuntimeError, IndexError):  # a tensor is missing, or has another shape
            continue
        network.quantization.clip()
        return network
    shapes = ", ".join(f"{key} {list(tensor.shape)}" for key, tensor in floats.items() if key.endswith(".weight"))
    raise UserError(f"{path}: an nnue-pytorch checkpoint, but not for a released Stockfish: it has {shapes}")
