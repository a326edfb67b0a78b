"""Where an engine's narrow integers could change a net's evaluations: in the worst case, and on real positions."""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import numpy as np

from nnue.board.position import MOST_MEN
from nnue.data.sources import sample_positions
from nnue.errors import UserError
from nnue.features.feature_set import FeatureSet
from nnue.features.pieces import PieceFeatures
from nnue.model.description import ACCUMULATOR_BIAS, Description, weight_name
from nnue.model.elementwise import Rescaled
from nnue.model.operations import FLOAT, Array, Dense, Operation, evaluate
from nnue.netfile.arithmetic import INT16_LIMIT, ExactNet, Narrowing, saturation_sums
from nnue.netfile.integer_net import IntegerNet
from nnue.netfile.releases import release_of

CHECKED_POSITIONS = 1024
_COLUMNS_AT_ONCE = 64
_INT32_LIMIT = 1 << 31


class Overflows(UserError):
    pass


class Bound(NamedTuple):
    """No position takes a value beyond `worst`, in size. The engine's type holds less than `limit`."""

    name: str
    worst: int
    limit: int

    @property
    def is_safe(self) -> bool:
        return self.worst < self.limit


@cache
def checked_positions() -> np.ndarray:
    return sample_positions(CHECKED_POSITIONS)


def _variants(description: Description) -> dict[str, Narrowing]:
    """Each hazard on its own, under words that say what happens and what helps."""
    release, remedy = release_of(description), "train with more optimizer.weight_decay"
    variants = {f"the accumulators wrap ({remedy})": Narrowing(accumulator_bits=release.narrowing.accumulator_bits)}
    if release.narrowing.rescale_bits < 64:
        variants[f"the skip's product wraps ({remedy})"] = Narrowing(rescale_bits=release.narrowing.rescale_bits)
    if release.narrowing.value_bits < 64:
        words = "32-bit sums wrap (train with a lower optimizer.clip, or smaller scales)"
        variants[words] = Narrowing(value_bits=release.narrowing.value_bits)
    for builds, stride in release.saturating_builds.items():
        words = f"{builds} builds saturate in the dense layers (train on with --model.hidden_limit 64)"
        variants[words] = Narrowing(saturation_stride=stride)
    return variants


def count_differences(net: ExactNet, parts: Iterable[tuple[Array, Array]]) -> dict[str, int]:
    """The hazards that change some evaluations, and how many, given some positions' accumulators and buckets."""
    variants = _variants(net.description)
    counts = dict.fromkeys(variants, 0)
    for part in parts:
        exact = net.positional(*part, Narrowing())
        for words, narrowing in variants.items():
            counts[words] += (net.positional(*part, narrowing) != exact).sum()
    return {words: int(count) for words, count in counts.items() if count}


def describe_differences(differences: dict[str, int]) -> str:
    return "; ".join(f"on {count} of {CHECKED_POSITIONS} positions {words}" for words, count in differences.items())


def find_differences(net: IntegerNet) -> dict[str, int]:
    return count_differences(net.exact, net.accumulators(checked_positions()))


def refuse_if_the_engine_differs(net: IntegerNet, source: object) -> None:
    if differences := find_differences(net):
        raise Overflows(
            f"{source}: not exported, as the engine would evaluate it otherwise than training did: "
            f"{describe_differences(differences)}"
        )


def _largest_sum(features: FeatureSet, weights: np.ndarray) -> np.ndarray:
    """For each row of [columns, features' rows + 1], which isn't negative, a bound on the sum over a position."""

    def top(values: np.ndarray, count: int) -> np.ndarray:
        return np.sort(values)[:, -count:].sum(axis=1)

    if not isinstance(features, PieceFeatures):
        return top(weights[:, :-1].compress(features.used_rows, axis=1), features.most_active)
    kings = np.unique(np.sort(features.table.reshape(-1, 12, 64), axis=1), axis=0)
    return np.max([top(weights.take(table, axis=1).max(axis=1), MOST_MEN) for table in kings], axis=0)  # a man a square


def _accumulator_bound(net: IntegerNet) -> int:
    worst, bias = 0, net.tensors[ACCUMULATOR_BIAS][0].astype(np.int64)
    for start in range(0, len(bias), _COLUMNS_AT_ONCE):
        columns = slice(start, start + _COLUMNS_AT_ONCE)
        highest, lowest = bias[columns].copy(), bias[columns].copy()
        for features in net.description.inputs.sets:
            part = np.pad(net.tensors[weight_name(features)][:, columns], ((0, 1), (0, 0)))  # a row for `NO_ROW`
            weights = part.T.astype(np.int32, order="C")
            highest += _largest_sum(features, weights.clip(min=0))
            lowest -= _largest_sum(features, -weights.clip(max=0))
        worst = max(worst, int(highest.max()), int(-lowest.min()))
    return worst


def _ranges(layer: Dense, net: IntegerNet, source: np.ndarray) -> np.ndarray:
    """The least and the most of each product: [2, buckets, outputs, inputs]."""
    weights = net.tensors[layer.weight]
    return np.sort(
        weights.astype(np.float64 if layer.weight_type == FLOAT else np.int64) * source[:, None, None], axis=0
    )


def value_ranges(net: IntegerNet) -> dict[Operation, np.ndarray]:
    """Each operation's [least and most, size]."""

    def compute(node: Operation, *x: np.ndarray) -> np.ndarray:
        if isinstance(node, Dense):
            sums = node.exact(np, _ranges(node, net, x[0]).sum(axis=3), net.tensors[node.bias])
            ends = np.stack([sums[0].min(axis=0), sums[1].max(axis=0)])
        else:
            ends = node.bound(np, *x)
        return ends.clip(-_INT32_LIMIT, _INT32_LIMIT)  # beyond that it is unsafe anyway, and products would wrap

    transformer = net.description.transformer
    ranges: dict[Operation, np.ndarray] = {
        transformer: np.array([[0], [transformer.largest]]).repeat(transformer.size, axis=1)
    }
    evaluate(net.description.head, ranges, compute)
    return ranges


def worst_cases(net: IntegerNet) -> list[Bound]:
    """These take every input at its worst at once, so most real nets exceed some, and still never overflow."""
    description, release = net.description, release_of(net.description)
    bounds = [Bound("accumulator", _accumulator_bound(net), 1 << release.narrowing.accumulator_bits - 1)]
    if description.psqt_names:
        largest = [np.abs(net.tensors[name].astype(np.int64)).max() for name in description.psqt_names]
        most_active = [features.most_active for features in description.inputs.sets]
        bounds.append(Bound("psqt", 2 * int(np.dot(largest, most_active)), _INT32_LIMIT))
    ranges, layers = value_ranges(net), description.layers
    for node in description.operations:
        if isinstance(node, Rescaled) and release.narrowing.rescale_bits < 64:
            bounds.append(Bound("skip product", int(np.abs(ranges[node.source] * node.numerator).max()), _INT32_LIMIT))
        if isinstance(node, Dense) and node.weight_type != FLOAT:
            ends = _ranges(node, net, ranges[node.source])
            if release.saturating_builds and node is not layers[-1]:
                strides = release.saturating_builds.values() if node is layers[0] else [4]
                worst = max(int(np.abs(saturation_sums(np, ends, stride)).max()) for stride in strides)
                bounds.append(Bound(f"{node.name}, four products", worst, INT16_LIMIT))
            sums = ends.sum(axis=3) + (net.tensors[node.bias] if node.divisor == 1 else 0)
            bounds.append(Bound(node.name, int(np.abs(sums).max()), _INT32_LIMIT))
    if release.narrowing.value_bits < 64:
        worst = max(int(np.abs(ends).max()) for node, ends in ranges.items() if not node.is_float)
        bounds.append(Bound("any other integer", worst, _INT32_LIMIT))
    return bounds
