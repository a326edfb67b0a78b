"""The graph that a net's head is: its start, its dense layers and its wiring. `elementwise` has the other operations.

Values are [positions, size], and are the engine's: integers in its units, or floats. Each operation has an `exact` form
(on int64 or float64 NumPy arrays or PyTorch tensors), a `real` form (the same without rounding, which gives the
gradient) and a `bound`. One that computes also has a `formula` in C, for the CUDA kernel and the exported evaluator.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from types import ModuleType
from typing import Any, Literal, TypeVar

Array = Any  # of NumPy or PyTorch, which this module doesn't import
Value = TypeVar("Value")

FLOAT = "float32"


def divide_toward_zero(numerator: Array, denominator: int) -> Array:
    """C's integer division by a positive number."""
    return (numerator + (numerator < 0) * (denominator - 1)) // denominator


def clamp(x: Array, ceiling: float) -> Array:
    """Clamp a tensor to 0..`ceiling`. Only what lies strictly inside has a gradient, as a clamped byte can tell."""
    return x.where((x > 0) & (x < ceiling), x.detach().clip(0, ceiling))


def c_float(number: float) -> str:
    return f"{float(number)!r}f"


def shifted(expression: str, shift: int) -> str:
    return f"{expression} >> {shift}" if shift else expression


@dataclass(frozen=True, eq=False)
class Operation:
    """A node of the graph. Its fields that are operations are its inputs."""

    @property
    def inputs(self) -> list["Operation"]:
        return [value for field in fields(self) if isinstance(value := getattr(self, field.name), Operation)]

    @cached_property
    def size(self) -> int:
        return self.inputs[0].size

    @cached_property
    def is_float(self) -> bool:
        return any(source.is_float for source in self.inputs)

    def exact(self, library: ModuleType, *x: Array) -> Array:
        raise NotImplementedError

    def real(self, library: ModuleType, *x: Array) -> Array:
        """The same as `exact`, for an operation that doesn't round."""
        return self.exact(library, *x)

    def bound(self, library: ModuleType, *x: Array) -> Array:
        """The least and most of each output, [2, size], given those of the inputs."""
        return self.exact(library, *x)


@dataclass(frozen=True, eq=False)
class Transformer(Operation):
    """Where a head starts: both accumulators, the side to move's first, clamped and perhaps multiplied."""

    width: int
    scale: float  # of its weights and bias
    ceiling: int
    product: Literal["none", "square", "pairs"]  # a pair is column j and column j + width / 2
    shift: int

    @cached_property
    def size(self) -> int:
        return self.width if self.product == "pairs" else 2 * self.width

    @property
    def output_scale(self) -> float:
        return self.scale ** (1 if self.product == "none" else 2) / (1 << self.shift)

    @property
    def largest(self) -> int:
        return self.ceiling ** (1 if self.product == "none" else 2) >> self.shift

    @property
    def formula(self) -> str:
        """Of a column, x, and its partner in a pair, y."""
        x, y = (f"CLAMP({name}, 0, {self.ceiling})" for name in "xy")
        return shifted({"none": x, "square": f"{x} * {x}", "pairs": f"{x} * {y}"}[self.product], self.shift)

    def exact(self, library: ModuleType, *x: Array) -> Array:
        return library.concat([self._multiply(side.clip(0, self.ceiling)) >> self.shift for side in x], axis=1)

    def real(self, library: ModuleType, *x: Array) -> Array:
        return library.concat([self._multiply(clamp(side, self.ceiling)) / (1 << self.shift) for side in x], axis=1)

    def _multiply(self, clamped: Array) -> Array:
        if self.product == "pairs":
            return clamped[:, : self.width // 2] * clamped[:, self.width // 2 :]
        return clamped * clamped if self.product == "square" else clamped


@dataclass(frozen=True, eq=False)
class Dense(Operation):
    """Weights times the input, plus a bias, with a set of both for each bucket. `stored = float * scale`.

    Whoever holds the weights computes their product with the input, x. The forms here then add the bias, y.
    """

    source: Operation
    name: str
    outputs: int
    weight_scale: float
    bias_scale: float
    shared: bool = False  # whether training adds a part that all buckets share
    weight_type: str = "int8"
    bias_type: str = "int32"
    divisor: float = 1  # of the product; a whole number unless the bias is a float
    bucketed: bool = True

    @cached_property
    def size(self) -> int:
        return self.outputs

    @cached_property
    def is_float(self) -> bool:
        return self.bias_type == FLOAT

    @property
    def weight(self) -> str:
        return f"{self.name}_weight"

    @property
    def bias(self) -> str:
        return f"{self.name}_bias"

    @property
    def input_scale(self) -> float:
        return self.bias_scale * self.divisor / self.weight_scale

    @property
    def formula(self) -> str:
        if self.divisor == 1:
            return "x + y"
        return f"x * {c_float(1 / self.divisor)} + y" if self.is_float else f"x / {int(self.divisor)} + y"

    def exact(self, library: ModuleType, *x: Array) -> Array:
        return self.real(library, *x) if self.is_float else divide_toward_zero(x[0], int(self.divisor)) + x[1]

    def real(self, library: ModuleType, *x: Array) -> Array:
        return x[0] / self.divisor + x[1]


@dataclass(frozen=True, eq=False)
class Slice(Operation):
    source: Operation
    start: int
    stop: int

    @cached_property
    def size(self) -> int:
        return self.stop - self.start

    def exact(self, library: ModuleType, *x: Array) -> Array:
        return x[0][:, self.start : self.stop]


@dataclass(frozen=True, eq=False)
class Concatenation(Operation):
    first: Operation
    second: Operation

    @cached_property
    def size(self) -> int:
        return self.first.size + self.second.size

    def exact(self, library: ModuleType, *x: Array) -> Array:
        return library.concat(x, axis=1)


def evaluate(node: Operation, known: dict[Operation, Value], compute: Callable[..., Value]) -> Value:
    """The value of `node`, from those that are `known`. Each new one is `compute(node, *inputs)` and joins them."""
    wanted = [node]
    while wanted:  # not by recursion, which would limit a head's depth
        missing = [] if wanted[-1] in known else [source for source in wanted[-1].inputs if source not in known]
        if missing:
            wanted.append(missing[0])
        elif (ready := wanted.pop()) not in known:
            known[ready] = compute(ready, *(known[source] for source in ready.inputs))
    return known[node]


def in_order(node: Operation) -> list[Operation]:
    """All that `node` depends on and then itself, each after its inputs."""
    seen: dict[Operation, None] = {}
    evaluate(node, seen, lambda *_: None)
    return list(seen)
