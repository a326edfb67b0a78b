"""Signs of a net's health while it trains, for TensorBoard. All are of the integers that it would export."""

import logging
from math import floor
from typing import NamedTuple

import torch
from torch import Tensor

from nnue.features.batch import as_boards
from nnue.features.pieces import PieceFeatures
from nnue.model.description import psqt_name, weight_name
from nnue.model.operations import FLOAT
from nnue.model.quantization import Weights
from nnue.netfile.arithmetic import ExactNet
from nnue.netfile.hazards import checked_positions, count_differences, describe_differences
from nnue.netfile.health import input_health
from nnue.netfile.integer_net import POSITIONS_AT_ONCE, IntegerNet
from nnue.netfile.pictures import board_rows, piece_squares
from nnue.training.module import NnueModule
from nnue.training.steps.base import Step

log = logging.getLogger(__name__)

_POSITIONS_AT_ONCE_ON_A_GPU = 512
_HISTOGRAM_VALUES, _HISTOGRAM_BINS = 1 << 16, 64
_PICTURED_COLUMNS = 8
_COUNTED_AT_ONCE = 1 << 22  # each takes 9 bytes meanwhile
_PRIME = 1_000_003  # a stride that meets every column


class _Checked(NamedTuple):
    """A net on the positions that ship with the package."""

    integers: dict[str, Tensor]  # this rank's
    dense: dict[str, Tensor]  # the whole net's
    accumulators: list[tuple[Tensor, Tensor]]  # whole too, for some positions at a time, with their buckets


def _checked(step: Step) -> _Checked:
    columns, integers = step.network.columns, step.integers()
    indices, bucket = step.expand(as_boards(checked_positions()))
    own, first = ExactNet(torch, columns.own, integers), columns.own.layers[0].weight
    at_once = _POSITIONS_AT_ONCE_ON_A_GPU if indices.is_cuda else POSITIONS_AT_ONCE
    parts = zip(indices.split(at_once, dim=1), bucket.split(at_once), strict=True)
    dense = {name: integers[name] for name in columns.own.upper_names} | {first: columns.spread(integers[first])}
    return _Checked(integers, dense, [(columns.spread(own.accumulators(part)), each) for part, each in parts])


def note_seen_rows(module: NnueModule) -> None:
    seen = module.optimizer.seen_rows(module.network.description.weight_names)
    module.seen_rows |= module.network.columns.add_up(seen.int()) > 0


def _at_the_clip(weights: Weights, integers: Tensor) -> Tensor:
    spec, (low, high) = weights.spec, weights.limits
    if spec.dtype != FLOAT:
        low, high = (
            sign * floor(sign * limit * spec.scale + (0.01 if spec.truncated else 0.5))
            for sign, limit in ((-1, low), (1, high))
        )
    parts = integers.flatten().split(_COUNTED_AT_ONCE)
    return torch.stack([((part <= low) | (part >= high)).count_nonzero() for part in parts]).sum()


def _scalars(module: NnueModule, checked: _Checked, clipped: list[int]) -> dict[str, float]:
    whole, metrics = module.network.columns.whole, {}
    for (name, spec), count in zip(whole.tensors.items(), clipped, strict=True):
        metrics[f"weights_at_the_clip/{name}"] = count / spec.matrix_shape[0] / spec.matrix_shape[1]
    seen = module.seen_rows.cpu().numpy()
    for features, rows in whole.inputs.spans:
        if weight_name(features) not in module.config.optimizer.frozen_names:
            metrics[f"rows_never_seen/{features.name}"] = 1 - seen[rows][features.used_rows].mean()
    net = IntegerNet(whole, {name: tensor.cpu().numpy() for name, tensor in checked.dense.items()})
    for layer in input_health(
        net, [(sums.cpu().numpy(), bucket.cpu().numpy()) for sums, bucket in checked.accumulators]
    ):
        found = {"dead_neurons": layer.dead, "saturated_neurons": layer.saturated, "sparsity": layer.zero}
        metrics |= {f"{name}/into_{layer.layer}": float(value) for name, value in found.items()}
    return metrics


def _report_overflows(module: NnueModule, checked: _Checked) -> None:
    found = count_differences(ExactNet(torch, module.network.columns.whole, checked.dense), checked.accumulators)
    module.report({"validation/overflowing_positions": max(found.values(), default=0)})
    if found:
        log.warning("Warning: as it is now, the net would not be exported: %s", describe_differences(found))


def report_health(module: NnueModule) -> None:
    """Histograms and pictures show the leader's columns."""
    checked = _checked(module.step)
    columns, integers, steps = module.network.columns, checked.integers, module.progress.steps
    weights = dict(module.network.quantization.weights())
    counts = [_at_the_clip(each, integers[name]) * columns.counts_here(name) for name, each in weights.items()]
    clipped = columns.add_up(torch.stack(counts)).tolist()
    for logger in module.loggers:
        _report_overflows(module, checked)
        module.report(_scalars(module, checked, clipped))
        writer = logger.experiment  # type: ignore[attr-defined]
        for name, each in weights.items():
            values = integers[name].flatten()
            if len(values) > _HISTOGRAM_VALUES:
                values = values[torch.arange(_HISTOGRAM_VALUES, device=values.device) * _PRIME % len(values)]
            writer.add_histogram(f"weights/{name}", values.cpu() / each.spec.scale, steps, _HISTOGRAM_BINS)
        for features in (each for each in columns.own.inputs.sets if isinstance(each, PieceFeatures)):
            rows = board_rows(features)
            for name in integers.keys() & {weight_name(features), psqt_name(features)}:
                picture = piece_squares(integers[name][:, :_PICTURED_COLUMNS].cpu().numpy(), rows)
                writer.add_image(f"piece_squares/{name}", picture, steps, dataformats="HWC")
