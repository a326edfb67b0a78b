"""A net's exact integers, as the rules give them or as an engine's narrow types make them.

This runs on NumPy arrays or PyTorch tensors, and shares no arithmetic with the training kernels that it checks.
"""

from collections.abc import Mapping
from functools import cached_property
from types import ModuleType
from typing import NamedTuple

from nnue.model.description import ACCUMULATOR_BIAS, Description
from nnue.model.elementwise import Rescaled
from nnue.model.operations import FLOAT, Array, Dense, Operation, divide_toward_zero, evaluate

INT16_LIMIT = 1 << 15
_SMALL_LAYER_STRIDE = 4


class Narrowing(NamedTuple):
    """Where an engine's integers are narrower than the rules need. By default, nowhere."""

    accumulator_bits: int = 32
    rescale_bits: int = 64
    """Of the product in `Rescaled`."""
    saturation_stride: int = 0
    """Some builds add the products of two neighbouring inputs, and of the two this far on, in a saturating int16.

    That is in the first dense layer; in later hidden ones the stride is always 4.
    """
    value_bits: int = 64
    """Of every other integer."""


def _wrap(x: Array, bits: int) -> Array:
    half = 1 << bits - 1
    return x if bits >= 8 * x.dtype.itemsize else (x + half & 2 * half - 1) - half


def saturation_sums(library: ModuleType, products: Array, stride: int) -> Array:
    """[..., inputs] to the sums of four that such a build holds in an int16."""
    missing = -products.shape[-1] % (2 * stride)
    padded = library.concat([products, 0 * products[..., :missing]], axis=-1) if missing else products
    grouped = padded.reshape(*products.shape[:-1], -1, 2, stride // 2, 2)
    pairs = grouped[..., 0] + grouped[..., 1]
    return (pairs[..., 0, :] + pairs[..., 1, :]).reshape(*products.shape[:-1], -1)


class ExactNet:
    """`library` is `numpy` or `torch`, whichever holds `tensors` and the features. `head` needs no table."""

    def __init__(self, library: ModuleType, description: Description, tensors: Mapping[str, Array]) -> None:
        self.library = library
        self.description = description
        self.tensors = tensors
        # float64 holds a layer's integer sums exactly.
        self._weights = {
            each: library.asarray(tensors[each.weight], dtype=library.float64) for each in description.layers
        }

    def psqt(self, indices: Array, bucket: Array) -> Array:
        if not self.description.psqt_names:
            return 0 * bucket
        ours, theirs = self._psqt_table[indices, bucket[:, None]].sum(2)
        return divide_toward_zero(ours - theirs, 2)

    def accumulators(self, indices: Array) -> Array:
        """int32 [2, positions, width]."""
        sums = self._int32(self._table[indices[:, :, 0]]) + self.tensors[ACCUMULATOR_BIAS]
        for slot in range(1, int((indices >= 0).sum(2).max())):
            sums += self._table[indices[:, :, slot]]
        return sums

    def head(self, accumulators: Array, bucket: Array, narrowing: Narrowing) -> dict[Operation, Array]:
        """Every operation's [positions, size] values: int64, or float64."""

        def compute(node: Operation, *x: Array) -> Array:
            if isinstance(node, Rescaled):
                value = divide_toward_zero(_wrap(x[0] * node.numerator, narrowing.rescale_bits), node.denominator)
            elif isinstance(node, Dense):
                value = self._dense(node, x[0], bucket * node.bucketed, narrowing)
            else:
                value = node.exact(self.library, *x)
            return value if node.is_float else _wrap(value, narrowing.value_bits)

        transformer = self.description.transformer
        values: dict[Operation, Array] = {
            transformer: transformer.exact(self.library, *_wrap(accumulators, narrowing.accumulator_bits))
        }
        evaluate(self.description.head, values, compute)
        return values

    def positional(self, accumulators: Array, bucket: Array, narrowing: Narrowing) -> Array:
        return self.head(accumulators, bucket, narrowing)[self.description.head][:, 0]

    @cached_property
    def _table(self) -> Array:
        return self._joined(self.description.weight_names, self.library.int16)

    @cached_property
    def _psqt_table(self) -> Array:
        return self._joined(self.description.psqt_names, self.library.int64)

    def _dense(self, layer: Dense, x: Array, bucket: Array, narrowing: Narrowing) -> Array:
        library, layers = self.library, self.description.layers
        if narrowing.saturation_stride and layer is not layers[-1]:
            products = self._int32(
                self.tensors[layer.weight][bucket] * library.asarray(x, dtype=library.int16)[:, None]
            )
            stride = narrowing.saturation_stride if layer is layers[0] else _SMALL_LAYER_STRIDE
            sums = saturation_sums(library, products, stride).clip(-INT16_LIMIT, INT16_LIMIT - 1).sum(2)
        elif str(x.device) != "cpu":  # a loop over buckets would wait for the device each time
            sums = (self._weights[layer][bucket] * x[:, None]).sum(2)
        else:
            x, weights = library.asarray(x, dtype=library.float64), self._weights[layer]
            sums = library.zeros((len(x), layer.outputs), dtype=library.float64, device=x.device)
            for each in library.unique(bucket).tolist():
                sums[bucket == each] = x[bucket == each] @ weights[each].T
        if layer.weight_type != FLOAT:
            sums = _wrap(library.asarray(sums, dtype=library.int64), narrowing.value_bits)
        kind = library.float64 if layer.is_float else library.int64
        return layer.exact(
            library, *(library.asarray(each, dtype=kind) for each in (sums, self.tensors[layer.bias][bucket]))
        )

    def _int32(self, x: Array) -> Array:
        return self.library.asarray(x, dtype=self.library.int32)

    def _joined(self, names: list[str], dtype: object) -> Array:
        """One table, ending in the row of zeros that the padding index, -1, selects."""
        parts = [self.tensors[name] for name in names]
        return self.library.asarray(self.library.concat([*parts, 0 * parts[0][:1]]), dtype=dtype)
