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
from nnue.model.operations import Array, Dense, Operation, evaluate
from nnue.model.quantization import QuantizationManager, Weights

# As shares of the accumulator's ceiling. A position's features, about 20, then spread each sum by a sixth of it.
_ACCUMULATOR_BIAS = 0.2
_FEATURE_SPREAD = 0.035
# A hidden layer's mean and spread as floats, and the size of a typical integer input: a pair's product, or another.
_HIDDEN_BIAS = 0.25
_HIDDEN_SPREAD = 0.2
_OUTPUT_SPREAD = 0.05
_PRODUCT_INPUT, _OTHER_INPUT = 10, 35


def _material(description: Description, features: PieceFeatures) -> Tensor:
    """For each row, the raw value of its man: positive for the perspective's own."""
    values = np.array([*description.piece_values, 0]) * description.raw_per_unit
    perspective, _, colour, piece, _ = active = np.nonzero(features.table != NO_ROW)
    material = np.zeros(features.rows, np.float32)
    material[features.table[active]] = np.where(colour == perspective, values[piece], -values[piece])
    return torch.from_numpy(material)[:, None]


def _skipping(description: Description) -> Tensor:
    """Which of the first layer's outputs reach the head's output through no other layer."""
    first = description.layers[0]

    def compute(node: Operation, *x: Array) -> Array:
        return np.zeros((first.outputs, node.size), np.int64) if isinstance(node, Dense) else node.integer(np, *x)

    reach = evaluate(description.head, {first: np.eye(first.outputs, dtype=np.int64) << 16}, compute)
    return torch.from_numpy(reach[:, 0] != 0)


def _assign(weights: Weights, integers: Tensor) -> None:
    """Set a tensor whose rows are equal wherever they share a part."""
    values = integers.to(weights.own.device).expand(weights.spec.shape).reshape(weights.own.shape) / weights.spec.scale
    if weights.spec.used_rows is not None:
        values[~torch.from_numpy(weights.spec.used_rows)] = 0
    sharing = weights.shared_rows != NO_ROW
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

    transformer = description.transformer
    _assign(weights[ACCUMULATOR_BIAS], torch.tensor(_ACCUMULATOR_BIAS * transformer.ceiling))
    for features in description.inputs.sets:
        if not isinstance(features, PieceFeatures):
            continue  # the men's own features are enough to tell the columns apart
        table = weights[weight_name(features)]
        rows = noise(_FEATURE_SPREAD * transformer.ceiling, int(features.shared_rows.max()) + 1, transformer.width)
        _assign(table, rows.to(table.own.device)[torch.from_numpy(features.shared_rows)])
        if description.psqt_scale:
            _assign(weights[psqt_name(features)], _material(description, features))

    first, *_, last = description.layers
    for layer in description.layers:
        spread, bias = (_OUTPUT_SPREAD, 0) if layer is last else (_HIDDEN_SPREAD, _HIDDEN_BIAS)
        typical_sum = (
            _PRODUCT_INPUT if layer is first and transformer.pairwise else _OTHER_INPUT
        ) * layer.source.size**0.5
        live = ~_skipping(description) if layer is first else torch.ones(layer.outputs)
        matrix = noise(spread * layer.bias_scale / typical_sum, layer.outputs, layer.source.size)
        _assign(weights[layer.weight], (matrix - matrix.mean(1, keepdim=True)) * live[:, None])
        _assign(weights[layer.bias], bias * layer.bias_scale * live)
