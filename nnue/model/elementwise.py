"""The operations that treat each element alike. In a formula the inputs are x, y and z, and the macros are those of
`kernels/cuda/formulas.h`."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import inf, log
from types import ModuleType
from typing import ClassVar

from nnue.model.operations import Array, Operation, c_float, clamp, divide_toward_zero, shifted

ARGUMENTS = "xyz"


@dataclass(frozen=True, eq=False)
class Elementwise(Operation):
    turning_points: ClassVar[tuple[float, ...]] = ()
    """Between these, it is monotonic in each input."""

    @property
    def formula(self) -> str:
        raise NotImplementedError

    @property
    def slopes(self) -> list[str]:
        """In C: the real form's derivative by each input."""
        raise NotImplementedError

    def bound(self, library: ModuleType, *x: Array) -> Array:
        points = [[*ends, *(library.clip(point, *ends) for point in self.turning_points)] for ends in x]
        corners = library.stack([self.exact(library, *corner) for corner in product(*points)])
        return library.stack([corners.min(axis=0), corners.max(axis=0)])


@dataclass(frozen=True, eq=False)
class Clipped(Elementwise):
    """Of integers or of floats. With no ceiling it is ReLU."""

    source: Operation
    shift: int
    ceiling: float | None = 127

    @property
    def formula(self) -> str:
        x = shifted("x", self.shift)
        return f"MAX({x}, 0)" if self.ceiling is None else f"CLAMP({x}, 0, {self.ceiling})"

    @property
    def slopes(self) -> list[str]:
        below = "" if self.ceiling is None else f" && {shifted('x', self.shift)} < {self.ceiling}"
        return [f"x > 0{below} ? {c_float(1 / (1 << self.shift))} : 0"]

    def exact(self, library: ModuleType, *x: Array) -> Array:
        return (x[0] >> self.shift if self.shift else x[0]).clip(0, self.ceiling)

    def real(self, library: ModuleType, *x: Array) -> Array:
        return clamp(x[0] / (1 << self.shift), self.ceiling or inf)


@dataclass(frozen=True, eq=False)
class Squared(Elementwise):
    """The square, shifted and then clamped, so a negative input gives a positive result."""

    source: Operation
    shift: int
    ceiling: float = 127
    turning_points = (0,)

    @property
    def _square(self) -> str:
        return "x * x" if self.is_float else shifted("(long long)x * x", self.shift)

    @property
    def formula(self) -> str:
        return f"MIN({self._square}, {self.ceiling})"

    @property
    def slopes(self) -> list[str]:
        return [f"{self._square} < {self.ceiling} ? x * {c_float(2 / (1 << self.shift))} : 0"]

    def exact(self, library: ModuleType, *x: Array) -> Array:
        return (x[0] * x[0] >> self.shift if self.shift else x[0] * x[0]).clip(0, self.ceiling)

    def real(self, library: ModuleType, *x: Array) -> Array:
        return clamp(x[0] * x[0] / (1 << self.shift), self.ceiling)


@dataclass(frozen=True, eq=False)
class Shifted(Elementwise):
    source: Operation
    shift: int

    @property
    def formula(self) -> str:
        return shifted("x", self.shift)

    @property
    def slopes(self) -> list[str]:
        return [c_float(1 / (1 << self.shift))]

    def exact(self, library: ModuleType, *x: Array) -> Array:
        return x[0] >> self.shift

    def real(self, library: ModuleType, *x: Array) -> Array:
        return x[0] / (1 << self.shift)


@dataclass(frozen=True, eq=False)
class Rescaled(Elementwise):
    """Of integers."""

    source: Operation
    numerator: int
    denominator: int

    @property
    def formula(self) -> str:
        return f"(long long)x * {self.numerator} / {self.denominator}"

    @property
    def slopes(self) -> list[str]:
        return [c_float(self.numerator / self.denominator)]

    def exact(self, library: ModuleType, *x: Array) -> Array:
        return divide_toward_zero(x[0] * self.numerator, self.denominator)

    def real(self, library: ModuleType, *x: Array) -> Array:
        return x[0] * (self.numerator / self.denominator)


@dataclass(frozen=True, eq=False)
class Scaled(Elementwise):
    """From integers or floats to floats, or to integers by truncation."""

    source: Operation
    factor: float
    truncated: bool = False

    @cached_property
    def is_float(self) -> bool:
        return not self.truncated

    @property
    def formula(self) -> str:
        return f"(int)(x * {c_float(self.factor)})" if self.truncated else f"x * {c_float(self.factor)}"

    @property
    def slopes(self) -> list[str]:
        return [c_float(self.factor)]

    def exact(self, library: ModuleType, *x: Array) -> Array:
        scaled = library.asarray(x[0], dtype=library.float64) * self.factor
        return library.asarray(scaled, dtype=library.int64) if self.truncated else scaled

    def real(self, library: ModuleType, *x: Array) -> Array:
        return x[0] * self.factor


@dataclass(frozen=True, eq=False)
class Sum(Elementwise):
    first: Operation
    second: Operation

    @property
    def formula(self) -> str:
        return "x + y"

    @property
    def slopes(self) -> list[str]:
        return ["1", "1"]

    def exact(self, library: ModuleType, *x: Array) -> Array:
        return x[0] + x[1]


@dataclass(frozen=True, eq=False)
class Product(Elementwise):
    first: Operation
    second: Operation
    shift: int = 0

    @property
    def formula(self) -> str:
        return "x * y" if self.is_float else shifted("(long long)x * y", self.shift)

    @property
    def slopes(self) -> list[str]:
        return [f"{other} * {c_float(1 / (1 << self.shift))}" for other in "yx"]

    def exact(self, library: ModuleType, *x: Array) -> Array:
        return x[0] * x[1] >> self.shift if self.shift else x[0] * x[1]

    def real(self, library: ModuleType, *x: Array) -> Array:
        return x[0] * x[1] / (1 << self.shift)


# The rest are of floats.


@dataclass(frozen=True, eq=False)
class HardSwish(Elementwise):
    source: Operation
    turning_points = (-1.5,)

    @property
    def formula(self) -> str:
        return "x * CLAMP(x + 3, 0, 6) / 6"

    @property
    def slopes(self) -> list[str]:
        return ["x < -3 ? 0 : x > 3 ? 1 : x / 3 + 0.5f"]

    def exact(self, library: ModuleType, *x: Array) -> Array:
        return x[0] * (x[0] + 3).clip(0, 6) / 6


@dataclass(frozen=True, eq=False)
class Sigmoid(Elementwise):
    source: Operation

    @property
    def formula(self) -> str:
        return "SIGMOID(x)"

    @property
    def slopes(self) -> list[str]:
        return ["SIGMOID(x) * SIGMOID(-x)"]

    def exact(self, library: ModuleType, *x: Array) -> Array:
        return (1 + library.tanh(x[0] / 2)) / 2


@dataclass(frozen=True, eq=False)
class Tanh(Elementwise):
    source: Operation

    @property
    def formula(self) -> str:
        return "tanhf(x)"

    @property
    def slopes(self) -> list[str]:
        return ["1 - tanhf(x) * tanhf(x)"]

    def exact(self, library: ModuleType, *x: Array) -> Array:
        return library.tanh(x[0])


@dataclass(frozen=True, eq=False)
class LossDrawWin(Elementwise):
    """From a softmax's three logits to the logit of the expected result, which is the win plus half the draw."""

    loss: Operation
    draw: Operation
    win: Operation

    @property
    def formula(self) -> str:
        return "SOFTPLUS(z - y + LOG_2) - SOFTPLUS(x - y + LOG_2)"

    @property
    def slopes(self) -> list[str]:
        losing, winning = (f"SIGMOID({name} - y + LOG_2)" for name in "xz")
        return [f"-{losing}", f"{losing} - {winning}", winning]

    def exact(self, library: ModuleType, *x: Array) -> Array:
        return library.logaddexp(x[2], x[1] - log(2)) - library.logaddexp(x[0], x[1] - log(2))
