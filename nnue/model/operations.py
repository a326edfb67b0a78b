"""The operations that a net's head is built from. Values are [positions, size], in the engine's integer units.

Each operation has an `integer` form (the engine's, on int64 NumPy arrays or PyTorch tensors), a `real` form (the same
without rounding, which gives the gradient), a `bound` and a `cuda` form (a type in `kernels/cuda/operations.cuh`).
"""

from collections.abc import Callable
from dataclasses import dataclass, fields
from types import ModuleType
from typing import Any, TypeVar

Array = Any  # of NumPy or PyTorch, which this module doesn't import
Value = TypeVar("Value")

ACTIVATION_CEILING = 127


def divide_toward_zero(numerator: Array, denominator: int) -> Array:
    """C's integer division by a positive number."""
    return (numerator + (numerator < 0) * (denominator - 1)) // denominator


def clamp(x: Array, ceiling: int) -> Array:
    """Clamp a tensor to 0..`ceiling`. Only what lies strictly inside has a gradient, as a clamped byte can tell."""
    return x.where((x > 0) & (x < ceiling), x.detach().clip(0, ceiling))


@dataclass(frozen=True, eq=False)
class Operation:
    """A node of the graph. Its fields that are operations are its inputs."""

    @property
    def inputs(self) -> list["Operation"]:
        return [value for field in fields(self) if isinstance(value := getattr(self, field.name), Operation)]

    @property
    def size(self) -> int:
        return self.inputs[0].size

    @property
    def cuda(self) -> str:
        """The class's name, with its numbers as template arguments."""
        numbers = [str(value) for field in fields(self) if isinstance(value := getattr(self, field.name), int)]
        return type(self).__name__ + (f"<{', '.join(numbers)}>" if numbers else "")

    def integer(self, library: ModuleType, *x: Array) -> Array:
        raise NotImplementedError

    def real(self, library: ModuleType, *x: Array) -> Array:
        """The same as `integer`, for an operation that doesn't round."""
        return self.integer(library, *x)

    def bound(self, library: ModuleType, *x: Array) -> Array:
        """The least and most of each output, [2, size], given those of the inputs. For a monotonic operation."""
        return library.sort(self.integer(library, *x), axis=0)


@dataclass(frozen=True, eq=False)
class Transformer(Operation):
    """Where a head starts: both accumulators, clamped and perhaps multiplied in pairs, the side to move's first."""

    width: int
    scale: float  # of its weights and bias
    ceiling: int
    pairwise: bool
    shift: int  # of the pairs' products

    @property
    def size(self) -> int:
        return self.width if self.pairwise else 2 * self.width

    def integer(self, library: ModuleType, *x: Array) -> Array:
        return library.concat([self._pair(side.clip(0, self.ceiling)) >> self.shift for side in x], axis=1)

    def real(self, library: ModuleType, *x: Array) -> Array:
        return library.concat([self._pair(clamp(side, self.ceiling)) / (1 << self.shift) for side in x], axis=1)

    def _pair(self, clamped: Array) -> Array:
        return clamped[:, : self.width // 2] * clamped[:, self.width // 2 :] if self.pairwise else clamped


@dataclass(frozen=True, eq=False)
class Dense(Operation):
    """int32 bias plus int8 weights times the input, with a set of both for each bucket.

    Whoever holds the weights computes it. `integer = round(float * scale)`.
    """

    source: Operation
    name: str
    outputs: int
    weight_scale: float
    bias_scale: float
    shared: bool = False  # whether training adds a part that all buckets share

    @property
    def size(self) -> int:
        return self.outputs

    @property
    def weight(self) -> str:
        return f"{self.name}_weight"

    @property
    def bias(self) -> str:
        return f"{self.name}_bias"


@dataclass(frozen=True, eq=False)
class Clipped(Operation):
    source: Operation
    shift: int

    def integer(self, library: ModuleType, *x: Array) -> Array:
        return (x[0] >> self.shift).clip(0, ACTIVATION_CEILING)

    def real(self, library: ModuleType, *x: Array) -> Array:
        return clamp(x[0] / (1 << self.shift), ACTIVATION_CEILING)


@dataclass(frozen=True, eq=False)
class Squared(Operation):
    """The square of the unclamped input, so a negative one gives a positive result."""

    source: Operation
    shift: int

    def integer(self, library: ModuleType, *x: Array) -> Array:
        return (x[0] * x[0] >> 2 * self.shift + 7).clip(0, ACTIVATION_CEILING)

    def real(self, library: ModuleType, *x: Array) -> Array:
        return clamp(x[0] * x[0] / (1 << 2 * self.shift + 7), ACTIVATION_CEILING)

    def bound(self, library: ModuleType, *x: Array) -> Array:
        least, most = x[0]
        return self.integer(library, library.stack([least.clip(min=0) - most.clip(max=0), abs(x[0]).max(axis=0)]))


@dataclass(frozen=True, eq=False)
class Rescaled(Operation):
    source: Operation
    numerator: int
    denominator: int

    def integer(self, library: ModuleType, *x: Array) -> Array:
        return divide_toward_zero(x[0] * self.numerator, self.denominator)

    def real(self, library: ModuleType, *x: Array) -> Array:
        return x[0] * (self.numerator / self.denominator)


@dataclass(frozen=True, eq=False)
class Slice(Operation):
    source: Operation
    start: int
    stop: int

    @property
    def size(self) -> int:
        return self.stop - self.start

    def integer(self, library: ModuleType, *x: Array) -> Array:
        return x[0][:, self.start : self.stop]


@dataclass(frozen=True, eq=False)
class Concatenation(Operation):
    first: Operation
    second: Operation

    @property
    def size(self) -> int:
        return self.first.size + self.second.size

    def integer(self, library: ModuleType, *x: Array) -> Array:
        return library.concat(x, axis=1)


@dataclass(frozen=True, eq=False)
class Sum(Operation):
    first: Operation
    second: Operation

    def integer(self, library: ModuleType, *x: Array) -> Array:
        return x[0] + x[1]


def evaluate(node: Operation, known: dict[Operation, Value], compute: Callable[..., Value]) -> Value:
    """The value of `node`, from those that are `known`. Each new one is `compute(node, *inputs)` and joins them."""
    if node not in known:
        known[node] = compute(node, *(evaluate(source, known, compute) for source in node.inputs))
    return known[node]


def in_order(node: Operation) -> list[Operation]:
    """All that `node` depends on and then itself, each after its inputs."""
    seen: dict[Operation, None] = {}
    evaluate(node, seen, lambda *_: None)
    return list(seen)
