"""A net's first weights.

They are chosen in integer units: at the usual 1 / sqrt(rows), every pairwise product would round to zero. Rows that
share a part start equal, so that what is never seen in training holds no noise.
"""

import numpy as np
import torch
from torch import Tensor

from nnue.features.feature_set import NO_ROW
from nnue.features.pieces import PieceFeatures
from nnue.model.description import ACCUMULATOR_BIAS, Description, psqt_name, weight_name
from nnue.model.elementwise import Rescaled, Scaled, Shifted, Sum
from nnue.model.operations import FLOAT, Array, Concatenation, Operation, Slice, evaluate
from nnue.model.quantization import QuantizationManager, Weights

# As shares of the accumulator's ceiling. A position's features, about 20, then spread each sum by a sixth of it.
_ACCUMULATOR_BIAS = 0.2
_FEATURE_SPREAD = 0.035
# A hidden layer's mean and spread as floats, and the size of a typical input: a product of accumulators, or another.
_HIDDEN_BIAS = 0.25
_HIDDEN_SPREAD = 0.2
_OUTPUT_SPREAD = 0.05
_PRODUCT_INPUT, _OTHER_INPUT = 10 / 127, 35 / 127
_LEAST_SPREAD = 1  # of integer weights: less would round most of them to zero


def _material(description: Description, features: PieceFeatures) -> Tensor:
    """For each row, the raw value of its man: positive for the perspective's own."""
    values = np.array([*description.piece_values, 0]) * description.raw_per_unit
    _, perspective, _, colour, piece, _ = active = np.nonzero(features.table != NO_ROW)
    material = np.zeros(features.rows, np.float32)
    material[features.table[active]] = np.where(colour == perspective, values[piece], -values[piece])
    return torch.from_numpy(material)[:, None]


def _skipping(description: Description) -> Tensor:
    """Which of the first layer's outputs are simply added to those of later layers."""
    first = description.layers[0]

    def compute(node: Operation, *x: Array) -> Array:
        linear = isinstance(node, Slice | Concatenation | Sum | Rescaled | Shifted | Scaled)
        return node.real(np, *x) if linear else np.zeros((first.outputs, node.size))

    reach = evaluate(description.head, {first: np.eye(first.outputs)}, compute)
    return torch.from_numpy(reach[:, 0] != 0) & (len(description.layers) > 1)


def _assign(weights: Weights, integers: Tensor) -> None:
    """Set a tensor whose rows are equal wherever they share a part."""
    values = integers.to(weights.own.device).expand(weights.spec.shape).reshape(weights.own.shape) / weights.spec.scale
    used = weights.spec.used_rows
    reached = torch.from_numpy(np.ones(len(values), bool) if used is None else used).to(values.device)
    values[~reached] = 0
    sharing = reached & (weights.shared_rows != NO_ROW)
    weights.shared[weights.shared_rows[sharing]] = values[sharing]
    values[sharing] = 0
    weights.own.copy_(values)


@torch.no_grad()
def initialize(manager: QuantizationManager, description: Description, seed: int) -> None:
    """The net starts as its piece values, plus a little noise from layers that are all live."""
    generator = torch.Generator().manual_seed(seed)
    weights = dict(manager.weights())

    def noise(spread: float, *shape: int) -> Tensor:
        return (torch.rand(shape, generator=generator) - 0.5) * (12**0.5 * spread)

    transformer, sets = description.transformer, description.inputs.sets
    one = min(transformer.ceiling, transformer.scale * 2**transformer.shift)
    _assign(weights[ACCUMULATOR_BIAS], torch.tensor(_ACCUMULATOR_BIAS * one))
    # The men's own features are enough to tell the columns apart.
    for features in [each for each in sets if isinstance(each, PieceFeatures)] or sets:
        table, shared = weights[weight_name(features)], features.shared_rows
        alone = (shared == NO_ROW) & features.used_rows
        source = np.where(alone, shared.max() + np.cumsum(alone), shared)
        rows = noise(_FEATURE_SPREAD * one, int(source.max()) + 1, transformer.width)
        _assign(table, rows.to(table.own.device)[torch.from_numpy(source)])
        if description.psqt_scale and isinstance(features, PieceFeatures):
            _assign(weights[psqt_name(features)], _material(description, features))

    first, last = description.layers[0], description.layers[-1]
    for layer in description.layers:
        spread, bias = (_OUTPUT_SPREAD, 0) if layer is last else (_HIDDEN_SPREAD, _HIDDEN_BIAS)
        typical = _PRODUCT_INPUT if layer is first and transformer.product != "none" else _OTHER_INPUT
        spread *= layer.weight_scale / (typical * layer.source.size**0.5)
        live = ~_skipping(description) if layer is first else torch.ones(layer.outputs)
        matrix = noise(max(spread, _LEAST_SPREAD * (layer.weight_type != FLOAT)), layer.outputs, layer.source.size)
        centred = matrix - matrix.mean(1, keepdim=True) if layer.source.size > 1 else matrix
        _assign(weights[layer.weight], centred * live[:, None])
        _assign(weights[layer.bias], bias * layer.bias_scale * live)
