"""The bytes that each part of a fused step must read or write at least, which bound its speed."""

from torch import Tensor

from nnue.kernels.shapes import clamped_type
from nnue.training.steps.fused import FusedStep

_FLOAT = _INDEX = 4


def least_bytes(step: FusedStep, boards: Tensor) -> dict[str, int]:
    """For one batch. Each input and output counts once, and of a table only the rows that the batch has."""
    description, indices = step.description, step.expand(boards).indices
    width, positions, first = description.transformer.width, len(boards), description.layers[0]
    present = indices[indices >= 0]
    entries, rows = _INDEX * len(present), len(present.unique())
    clamped = 2 * positions * width * clamped_type(description.transformer.ceiling).itemsize
    gradient, products = 2 * positions * width * step.forward.gradient_type.itemsize, _FLOAT * positions * first.outputs
    first_weight, sums = step.integers()[first.weight], _FLOAT * rows * width
    planes = 1 + len(next(iter(step.trained.values())).own.state)
    dense = sum(each.own.weight.numel() for name, each in step.trained.items() if name not in description.table_spans)
    return {
        "features": boards.nbytes + entries,
        "group_by_bucket": 16 * positions,
        "sort_entries": 2 * entries,
        "sum_rows": entries + _FLOAT * (rows + 2 * positions) * description.inputs.buckets,
        "accumulate": entries + 2 * rows * width + clamped,
        "first_layer_forward": clamped + first_weight.nbytes + products,
        "upper_layers": 2 * products + 7 * _FLOAT * positions,
        "first_layer_backward": clamped + products + first_weight.nbytes + gradient,
        "sum_by_row": entries + gradient + sums,
        "update": (rows * width + dense) * (2 * _FLOAT * planes + _FLOAT + 2),
    }
