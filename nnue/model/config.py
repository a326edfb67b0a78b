"""The `model` and `export` sections of a config."""

from dataclasses import dataclass, field
from typing import Literal

from nnue.errors import require_unset, require_within
from nnue.user_code import NO_FUNCTION, FunctionName

CUSTOM = "custom"

Type = Literal["int8", "int16", "int32", "float32"]
Rounding = Literal["round", "truncate"]
Gate = Literal["hardswish", "sigmoid", "relu", "crelu", "screlu", "tanh"]
Activation = Literal[
    "none", "relu", "crelu", "screlu", "dual", "pairwise", "hardswish", "sigmoid", "tanh", "gated", "wdl"
]


@dataclass(frozen=True, kw_only=True)
class InputConfig:
    """A block of features, under a name of your choice. All blocks are summed into one accumulator."""

    kind: Literal["pieces", "threats", "pawn_pairs", "halfkp", "halfka_v2", "halfka_v2_hm", "threats18"] = "pieces"
    """pieces is bullet's 768; threats and pawn_pairs are Stockfish 19's; the others are Stockfish's of that name."""
    king_buckets: list[int] = field(default_factory=list)
    """For pieces: the bucket for each square of the king, from a1 and b1 on. 64 numbers, or 32 for files a to d."""
    mirror: bool = False
    """Mirror the board where the king is on files e to h."""
    merge_kings: bool = False
    """For pieces: both kings share a plane, which leaves 704 rows a bucket."""
    material: FunctionName = NO_FUNCTION
    """For pieces: file.py:function, from counts of men to a class. Each class has its own rows."""
    function: FunctionName = NO_FUNCTION
    """file.py:function, which gives each feature's row in place of the built-in order."""
    rows: int = 0
    """With function: how many rows there are."""
    factorizer: bool = False
    """For pieces: also train rows that all buckets share."""
    factorizer_function: FunctionName = NO_FUNCTION
    """file.py:function, from a row to the row that it shares with others in training, or None."""
    type: Literal["int8", "int16"] = "int16"
    """Of its weights."""
    clip: float | None = None
    """The largest weight, factorizer included, as a float."""


@dataclass(frozen=True, kw_only=True)
class AccumulatorConfig:
    """The int16 sums of the features, one for each side, and their activation."""

    width: int = 256
    """Any even number."""
    scale: int = 255
    """The integer that stands for 1: QA."""
    activation: Literal["screlu", "crelu", "relu", "pairwise"] = "screlu"
    """pairwise multiplies the clamped first half by the second."""
    ceiling: int | None = None
    """What the sums are clamped to; by default the scale."""
    shift: int = 0
    """The activation is shifted right by this many bits."""

    def __post_init__(self) -> None:
        require_within(self, "model.accumulator", width=(2, 16384), scale=(1, 32767), ceiling=(1, 32767), shift=(0, 22))


@dataclass(frozen=True, kw_only=True)
class LayerConfig:
    """A dense layer and its activation, under a name of your choice. The last layer gives the evaluation."""

    outputs: int = 1
    """Before the activation, which dual doubles, and pairwise and gated halve."""
    type: Type = "float32"
    """Of its weights."""
    scale: float | None = None
    """For integer weights: the integer that stands for 1, QB. By default 64."""
    bias_type: Type | None = None
    """By default int32 for integer weights. With float32 the layer's outputs are floats."""
    divisor: int | None = None
    """Integer sums are divided by this before the bias is added. By default 1, but QA after an unshifted product."""
    input_scale: float | None = None
    """For integer weights after floats: what those are multiplied by, and then truncated. By default 127."""
    activation: Activation = "none"
    """dual is CReLU of x and of x * x; gated multiplies the first half's gate by the second; wdl is a softmax."""
    gate: Gate = "hardswish"
    """For gated."""
    shift: int | None = None
    """Integer outputs are shifted right by this before they are clamped. By default, by the weights' scale."""
    input: list[str] = field(default_factory=list)
    """Earlier layers, whose activations are concatenated. By default the one before."""
    add: list[str] = field(default_factory=list)
    """Earlier layers, whose activations are added to this one's."""
    bucketed: bool = True
    """Whether each output bucket has its own weights."""
    shared: bool = False
    """Also train a part that all buckets share."""


@dataclass(frozen=True, kw_only=True)
class ModelConfig:
    """The net: one of Stockfish's, or one that inputs, accumulator and layers describe."""

    net: str = "stockfish-15.1"
    """stockfish- and a release from 12 to 19, or stockfish-small. With inputs it is custom."""
    inputs: dict[str, InputConfig] = field(default_factory=dict)
    accumulator: AccumulatorConfig = field(default_factory=AccumulatorConfig)
    layers: dict[str, LayerConfig] = field(default_factory=dict)
    head: FunctionName = NO_FUNCTION
    """file.py:function, which builds the layers in Python."""
    buckets: int = 1
    """Output buckets, up to 256. By default a position's is (men - 2) / ceil(32 / buckets), as in bullet."""
    bucket_table: list[int] = field(default_factory=list)
    """Or the bucket for each number of men: from 2 to 32, or from 0."""
    bucket_function: FunctionName = NO_FUNCTION
    """Or file.py:function, from counts of men to the bucket."""
    psqt: bool = False
    """Add a direct score for each feature and bucket, as Stockfish does."""
    eval_scale: int = 400
    """The engine's units that an output of 1 stands for."""
    factorizer: bool = True
    """Train the parts that rows or buckets share. Stockfish's nets have them for the men and the first dense layer."""
    quantization_aware: bool = True
    """Train on the engine's exact integers. Without it nothing is rounded until export, and training is much slower."""
    hidden_limit: int = 128
    """The largest int8 weight in the hidden dense layers. Within 64, Stockfish 14 to 15.1 can't saturate."""

    def __post_init__(self) -> None:
        require_within(self, "model", hidden_limit=(1, 128), buckets=(1, 256), eval_scale=(1, 100_000))
        if not self.is_custom:
            described = "inputs", "accumulator", "layers", "head", "buckets", "bucket_table", "bucket_function", "psqt"
            require_unset(self, "model", [*described, "eval_scale"], f"while model.net is {self.net}, not {CUSTOM}")

    @property
    def is_custom(self) -> bool:
        return self.net.strip().lower() == CUSTOM


@dataclass(frozen=True, kw_only=True)
class FieldConfig:
    """One tensor of the file, in a list. A bare name stands for the tensor as the net computes with it."""

    tensor: str = ""
    """An input's name and _weight or _psqt, accumulator_bias, or a layer's name and _weight or _bias."""
    part: Literal["merged", "own", "shared"] = "merged"
    """own and shared are the two floats that training adds up."""
    type: Type | None = None
    """By default the tensor's."""
    scale: float | None = None
    """stored = float * scale. By default the tensor's for an integer type, and 1 for float32."""
    rounding: Rounding | None = None
    """By default export.rounding. Training rounds the same way."""
    axes: list[str] = field(default_factory=list)
    """Their order, the slowest first. By default [row, column] or [bucket, output, input]."""
    align: int = 1
    """It starts at a multiple of this many bytes."""


@dataclass(frozen=True, kw_only=True)
class ExportConfig:
    """The file of a custom net."""

    layout: Literal["quantised", "raw"] = "quantised"
    """bullet's quantised.bin or raw.bin, unless there are fields."""
    fields: list[FieldConfig] = field(default_factory=list)
    rounding: Rounding = "round"
    """To the nearest, or toward zero. Training rounds the same way."""
    header: str = ""
    """Bytes before the first tensor, in hexadecimal."""
    align: int | None = None
    """Pad the file to a multiple of this many bytes. By default 64 for quantised, and otherwise 1."""
    evaluator: bool = False
    """Also write a reference evaluator in C."""

    def __post_init__(self) -> None:
        require_within(self, "export", align=(1, 1 << 20))
        if self.fields:
            require_unset(self, "export", ["layout"], "with export.fields")
