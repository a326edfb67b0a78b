"""Building a head from operations. A config's layers and a user's Python function both go through `Vector`."""

import re
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from math import floor, isclose, log2
from typing import get_args

from nnue.errors import UserError, require, suggestion
from nnue.model.config import Activation, Gate, Type
from nnue.model.elementwise import (
    Clipped,
    HardSwish,
    LossDrawWin,
    Product,
    Rescaled,
    Scaled,
    Shifted,
    Sigmoid,
    Squared,
    Sum,
    Tanh,
)
from nnue.model.operations import FLOAT, Concatenation, Dense, Operation, Slice, Transformer

MOST_OUTPUTS = 4096
_LARGEST_SCALE = 1 << 30
_SAME_SCALE = 0.02  # 127 and 128 count as one, as they do in engines
_DEFAULT_WEIGHT_SCALE, _DEFAULT_INPUT_SCALE = 64, 127


def require_name(name: object, what: str) -> None:
    """Names become part of tensors' names, and of C and CUDA code."""
    if not (isinstance(name, str) and re.fullmatch(r"[a-z][a-z0-9_]{0,31}", name)) or name == "accumulator":
        raise UserError(
            f"{what} can't be called {name!r}; use up to 32 small letters, digits and _, but not accumulator"
        )


def _require_count(key: str, value: object, low: int, high: int) -> None:
    require(isinstance(value, int) and low <= value <= high, key, value, f"a whole number from {low} to {high}")


def _require_choice(key: str, value: object, choices: object) -> None:
    if value not in get_args(choices):
        raise UserError(f"there is no {key} called {value!r}; {suggestion(str(value), get_args(choices))}")


@dataclass(frozen=True)
class Vector:
    """A value in a head: floats, or integers in which `scale` stands for 1."""

    node: Operation
    scale: float = 1

    def __post_init__(self) -> None:
        if not 1 <= self.scale <= _LARGEST_SCALE:
            way_out = "shift it less" if self.scale < 1 else "shift or divide it, or use smaller scales"
            raise UserError(f"an output of 1 would be the integer {self.scale:.4g}; {way_out}")

    def __len__(self) -> int:
        return self.node.size

    def dense(
        self,
        name: str,
        outputs: int,
        type: Type = "float32",
        scale: float | None = None,
        bias_type: Type | None = None,
        divisor: int | None = None,
        input_scale: float | None = None,
        bucketed: bool = True,
        shared: bool = False,
    ) -> "Vector":
        """The arguments are the keys of a config's layer."""
        require_name(name, "a layer")
        _require_count("outputs", outputs, 1, MOST_OUTPUTS)
        bias_type = bias_type or ("float32" if type == FLOAT else "int32")
        for each in (type, bias_type):
            _require_choice("type", each, Type)
        require(bucketed or not shared, "shared", shared, "false where the layer isn't bucketed")
        require(divisor is None or bias_type != FLOAT, "divisor", divisor, "left out where the bias is a float")
        takes_floats = self.node.is_float and type != FLOAT
        require(input_scale is None or takes_floats, "input_scale", input_scale, "left out unless floats meet integers")
        if type == FLOAT:
            require(scale is None, "scale", scale, "left out for float32 weights; set an integer type")
            require(bias_type == FLOAT, "bias_type", bias_type, "float32, as the weights are")
            return Vector(Dense(self.node, name, outputs, 1, 1, shared, FLOAT, FLOAT, self.scale, bucketed))
        scale = _DEFAULT_WEIGHT_SCALE if scale is None else scale
        require(1 <= scale <= _LARGEST_SCALE, "scale", scale, f"from 1 to {_LARGEST_SCALE}")
        source = self.to_integer(_DEFAULT_INPUT_SCALE if input_scale is None else input_scale) if takes_floats else self
        if bias_type == FLOAT:
            return Vector(
                Dense(source.node, name, outputs, scale, 1, shared, type, FLOAT, source.scale * scale, bucketed)
            )
        if divisor is None:
            node = self.node
            divisor = (
                int(node.scale) if isinstance(node, Transformer) and node.product != "none" and not node.shift else 1
            )
        _require_count("divisor", divisor, 1, _LARGEST_SCALE)
        bias_scale = source.scale * scale / divisor
        layer = Dense(source.node, name, outputs, scale, bias_scale, shared, type, bias_type, divisor, bucketed)
        return Vector(layer, bias_scale)

    def activate(self, activation: Activation, shift: int | None = None, gate: Gate = "hardswish") -> "Vector":
        """By the name that a config's layer gives it."""
        _require_choice("activation", activation, Activation)
        if activation == "gated":
            return self.gated(gate, shift)
        if activation in ("relu", "crelu", "screlu", "dual", "pairwise"):
            return getattr(self, activation)(shift)
        source = self if shift is None else self >> shift
        return source if activation == "none" else getattr(source, activation)()

    def relu(self, shift: int | None = None) -> "Vector":
        shift = self._shift(shift)
        return Vector(Clipped(self.node, shift, None), self.scale / (1 << shift))

    def crelu(self, shift: int | None = None) -> "Vector":
        shift = self._shift(shift)
        return Vector(Clipped(self.node, shift, round(self.scale / (1 << shift))), self.scale / (1 << shift))

    def screlu(self, shift: int | None = None) -> "Vector":
        clipped = self.crelu(shift)
        return clipped * clipped

    def dual(self, shift: int | None = None) -> "Vector":
        """CReLU of x, and then of x * x."""
        clipped = self.crelu(shift)
        bits = round(log2(self.scale**2 / clipped.scale))
        return clipped.concat(Vector(Squared(self.node, bits, round(clipped.scale)), clipped.scale))

    def pairwise(self, shift: int | None = None) -> "Vector":
        first, second = self.crelu(shift).halves()
        return first * second

    def gated(self, gate: Gate = "hardswish", shift: int | None = None) -> "Vector":
        _require_choice("gate", gate, Gate)
        first, second = (self >> self._shift(shift)).halves()
        return first.activate(gate, 0) * second

    def hardswish(self) -> "Vector":
        return Vector(HardSwish(self.to_float().node))

    def sigmoid(self) -> "Vector":
        return Vector(Sigmoid(self.to_float().node))

    def tanh(self) -> "Vector":
        return Vector(Tanh(self.to_float().node))

    def wdl(self) -> "Vector":
        """From the logits of a loss, a draw and a win to one evaluation."""
        require(len(self) == 3, "the number of outputs", len(self), "3 for wdl: a loss, a draw and a win")
        logits = self.to_float()
        return Vector(LossDrawWin(*(logits[each].node for each in range(3))))

    def to_float(self) -> "Vector":
        return self if self.node.is_float else Vector(Scaled(self.node, 1 / self.scale))

    def to_integer(self, scale: float) -> "Vector":
        """Integers in which `scale` stands for 1, truncated toward zero."""
        if self.node.is_float:
            return Vector(Scaled(self.node, scale, truncated=True), scale)
        whole = scale == int(scale) and self.scale == int(self.scale)
        ratio = (
            (int(scale), int(self.scale))
            if whole
            else Fraction(scale / self.scale).limit_denominator(1 << 20).as_integer_ratio()
        )
        return self if scale == self.scale else Vector(Rescaled(self.node, *ratio), scale)

    def halves(self) -> tuple["Vector", "Vector"]:
        require(len(self) % 2 == 0, "the number of outputs", len(self), "even, to be split in halves")
        return self[: len(self) // 2], self[len(self) // 2 :]

    def concat(self, *others: "Vector") -> "Vector":
        def join(first: Vector, second: Vector) -> Vector:
            first, second = first._alike(second)
            return Vector(Concatenation(first.node, second.node), first.scale)

        return reduce(join, others, self)

    def __getitem__(self, index: int | slice) -> "Vector":
        chosen = range(len(self))[index]
        chosen = range(chosen, chosen + 1) if isinstance(chosen, int) else chosen
        require(chosen.step == 1 and len(chosen) > 0, "a slice", index, f"one unbroken part of the {len(self)} outputs")
        return Vector(Slice(self.node, chosen.start, chosen.stop), self.scale)

    def __add__(self, other: "Vector") -> "Vector":
        self._require_size(other, "added")
        first, second = self._alike(other)
        return Vector(Sum(first.node, second.node), first.scale)

    def __neg__(self) -> "Vector":
        return Vector(Scaled(self.node, -1) if self.node.is_float else Rescaled(self.node, -1, 1), self.scale)

    def __sub__(self, other: "Vector") -> "Vector":
        return self + -other

    def __mul__(self, other: "Vector") -> "Vector":
        """Integers are shifted back to about this one's scale."""
        self._require_size(other, "multiplied")
        if self.node.is_float or other.node.is_float:
            return Vector(Product(self.to_float().node, other.to_float().node))
        return self.times(other, round(log2(other.scale)))

    def times(self, other: "Vector", shift: int) -> "Vector":
        """The product of integers, shifted right."""
        self._require_size(other, "multiplied")
        require(not (self.node.is_float or other.node.is_float), "a factor of times", "a float", "an integer")
        return Vector(Product(self.node, other.node, self._shift(shift)), self.scale * other.scale / (1 << shift))

    def __rshift__(self, shift: int) -> "Vector":
        return Vector(Shifted(self.node, shift), self.scale / (1 << shift)) if self._shift(shift) else self

    def _shift(self, shift: int | None) -> int:
        """By default a layer's outputs return to about the scale of its inputs."""
        if shift is None:
            return floor(log2(self.node.weight_scale)) if isinstance(self.node, Dense) and not self.node.is_float else 0
        _require_count("shift", shift, 0, 30)
        require(not (shift and self.node.is_float), "shift", shift, "left out for floats")
        return shift

    def _alike(self, other: "Vector") -> tuple["Vector", "Vector"]:
        """Both as floats if one is, or else at the finer of the two scales."""
        if self.node.is_float or other.node.is_float:
            return self.to_float(), other.to_float()
        if isclose(self.scale, other.scale, rel_tol=_SAME_SCALE):
            return self, other
        scale = max(self.scale, other.scale)
        return self.to_integer(scale), other.to_integer(scale)

    def _require_size(self, other: "Vector", verb: str) -> None:
        if not isinstance(other, Vector):
            raise UserError(f"only two vectors can be {verb}, and not {other!r:.40}")
        if len(self) != len(other):
            raise UserError(
                f"vectors of {len(self)} and {len(other)} values can't be {verb}; their sizes must be equal"
            )
