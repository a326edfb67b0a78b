"""The `optimizer` and `schedule` sections of a config."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from nnue.errors import require, require_unset, require_within

MOST_COUNT = 10**15


@dataclass(frozen=True, kw_only=True)
class TensorConfig:
    """Settings for one tensor, under its name: as in l1_weight, l1_bias or accumulator_bias."""

    clip: float | None = None
    """Its largest value, as a float."""
    decay: float | None = None
    """Its weight decay."""
    shared_decay: float | None = None
    """That of its factorizer or shared part, if it differs."""
    beta1: float | None = None
    """Its own beta1."""
    beta2: float | None = None
    """Its own beta2."""


class Moments(NamedTuple):
    """What the correction for a tensor's moments depends on."""

    beta1: float
    beta2: float
    missed: int  # steps for which it was frozen


@dataclass(frozen=True, kw_only=True)
class OptimizerConfig:
    """How the weights move."""

    name: Literal["adamw", "ranger", "rangerlite", "schedulefree", "lazyadam", "sgd"] = "adamw"
    """adamw is PyTorch's, ranger bullet's and rangerlite nnue-pytorch's. lazyadam and sgd move only a batch's rows."""
    bias_correction: bool = True
    """For adamw and lazyadam: make up for the moments' start at zero. bullet doesn't."""
    clip: float | None = None
    """The largest value of every weight and bias but the PSQT, as a float. By default, what its type holds."""
    tensors: dict[str, TensorConfig] = field(default_factory=dict)
    frozen: list[str] = field(default_factory=list)
    """Tensors that don't move, by the names that nnue inspect lists."""
    learning_rate: float = 1e-3
    """The schedule's peak."""
    beta1: float = 0.9
    """Decay of the gradient's running mean. By default 0.99 for ranger."""
    beta2: float = 0.999
    """Decay of its running square."""
    epsilon: float | None = None
    """Added to the root of the running square. By default 1e-7 for rangerlite and schedulefree, else 1e-8."""
    weight_decay: float = 0.0
    """Each step shrinks every parameter by this times the learning rate, unless one of the next three applies."""
    transformer_decay: float | None = None
    """For the feature transformer's weights and the PSQT."""
    dense_decay: float | None = None
    """For the dense layers' weights."""
    shared_dense_decay: float | None = None
    """For the part of those that all buckets share."""
    max_gradient_norm: float | None = None
    """Scale the whole gradient down to this L2 norm where it is larger."""
    lookahead_steps: int = 5
    """For rangerlite and ranger: steps between two blends of the fast and slow weights. By default 6 for ranger."""
    lookahead_blend: float = 0.5
    """For rangerlite and ranger: the fast weights' share in a blend."""
    average_from: int | None = None
    """From this many positions into the stage, validate and export the mean of the weights."""
    average_every: int = 100_000_000
    """Positions between two weights of that mean. The stage's last are always among them."""

    def __post_init__(self) -> None:
        shares = "learning_rate", "weight_decay", "transformer_decay", "dense_decay", "shared_dense_decay"
        require_within(self, "optimizer", **dict.fromkeys(shares, (0, 1)), beta1=(0, 0.99999), beta2=(0, 0.99999))
        require_within(self, "optimizer", epsilon=(1e-15, 1), max_gradient_norm=(1e-9, 1e9), lookahead_blend=(0.001, 1))
        require_within(
            self, "optimizer", lookahead_steps=(1, 1000), average_from=(0, MOST_COUNT), average_every=(1, MOST_COUNT)
        )
        require_within(self, "optimizer", clip=(1e-6, 1e6))
        if self.name not in ("adamw", "lazyadam"):
            require_unset(self, "optimizer", ["bias_correction"], f"for {self.name}")
        if self.name not in ("ranger", "rangerlite"):
            require_unset(self, "optimizer", ["lookahead_steps", "lookahead_blend"], f"for {self.name}")
        if self.name == "sgd":
            require_unset(self, "optimizer", ["beta1", "beta2", "epsilon"], "for sgd")
            for name, own in self.tensors.items():
                require_unset(own, f"optimizer.tensors.{name}", ["beta1", "beta2"], "for sgd")
        if self.average_from is None:
            require_unset(self, "optimizer", ["average_every"], "without optimizer.average_from")
        for name, own in self.tensors.items():
            limits = dict.fromkeys(("decay", "shared_decay"), (0, 1)) | dict.fromkeys(("beta1", "beta2"), (0, 0.99999))
            require_within(own, f"optimizer.tensors.{name}", clip=(1e-6, 1e6), **limits)

    @property
    def is_lazy(self) -> bool:
        return self.name in ("lazyadam", "sgd")

    @property
    def resolved_epsilon(self) -> float:
        return self.epsilon or (1e-8 if self.name in ("adamw", "lazyadam", "ranger") else 1e-7)

    @cached_property
    def frozen_names(self) -> set[str]:
        return {name.strip().lower() for name in self.frozen}

    def moments(self, tensor: str, missed: Mapping[str, int]) -> Moments:
        own = self.tensors.get(tensor, TensorConfig())
        beta1, beta2 = self.beta1 if own.beta1 is None else own.beta1, self.beta2 if own.beta2 is None else own.beta2
        return Moments(beta1, beta2, missed.get(tensor, 0))

    def distinct_moments(self, missed: Mapping[str, int]) -> list[Moments]:
        """The general ones first. A step has its own `StepSettings` for each."""
        return list(dict.fromkeys(self.moments(tensor, missed) for tensor in ("", *self.tensors, *missed)))


@dataclass(frozen=True, kw_only=True)
class PieceConfig:
    """One piece of a schedule, in a list. After the last, its end is held."""

    positions: int = 0
    """Its length. In the last piece, 0 means the rest of the run."""
    start: float | None = None
    """By default where the piece before ended, or for the first optimizer.learning_rate or loss.wdl."""
    end: float | None = None
    """By default its start."""
    shape: Literal["linear", "cosine", "exponential"] = "linear"
    """How it moves from the one to the other."""


def check_pieces(key: str, pieces: list[PieceConfig], value: float) -> None:
    for number, piece in enumerate(pieces, 1):
        least = int(number < len(pieces))
        require_within(piece, f"{key}.{number}", positions=(least, MOST_COUNT), start=(0, 1), end=(0, 1))
        start = value if piece.start is None else piece.start
        value = start if piece.end is None else piece.end
        possible = piece.shape != "exponential" or min(start, value) > 0
        require(possible, f"{key}.{number}.shape", piece.shape, "linear or cosine, to start or end at 0")


_KEYS_BY_DECAY = {
    "cosine": {"warmup_steps", "final_factor"},
    "step": {"warmup_steps", "step_positions", "step_factor"},
    "constant": {"warmup_steps"},
    "one_cycle": {"cycle_steps", "cycle_warmup", "start_divisor", "final_divisor"},
}


@dataclass(frozen=True, kw_only=True)
class ScheduleConfig:
    """How the learning rate changes, and the result's weight in the target."""

    learning_rate: list[PieceConfig] = field(default_factory=list)
    wdl: list[PieceConfig] = field(default_factory=list)
    decay: Literal["cosine", "step", "constant", "one_cycle"] = "cosine"
    """How the learning rate falls after its warm-up, unless it is given in pieces."""
    warmup_steps: int = 200
    """Except for one_cycle: steps over which it rises to its peak, but at most a quarter of the run."""
    final_factor: float = 0.01
    """For cosine: the share of the peak that is left at the end."""
    step_positions: int = 100_000_000
    """For step: positions between two drops."""
    step_factor: float = 0.992
    """For step: what each drop multiplies it by."""
    cycle_steps: int = 0
    """For one_cycle: its length, after which the rate is held; 0 means the run's."""
    cycle_warmup: float = 0.2
    """For one_cycle: the share of it before the peak."""
    start_divisor: float = 25.0
    """For one_cycle: it starts at the peak divided by this."""
    final_divisor: float = 50.0
    """For one_cycle: it ends at its start divided by this."""

    def __post_init__(self) -> None:
        require_within(
            self, "schedule", warmup_steps=(0, MOST_COUNT), cycle_steps=(0, MOST_COUNT), step_positions=(1, MOST_COUNT)
        )
        require_within(self, "schedule", final_factor=(0, 1), step_factor=(1e-9, 1), cycle_warmup=(0, 1))
        require_within(self, "schedule", start_divisor=(1, 1e9), final_divisor=(1, 1e9))
        if self.learning_rate:
            others = vars(self).keys() - {"learning_rate", "wdl", "warmup_steps"}
            require_unset(self, "schedule", sorted(others), "with schedule.learning_rate")
        unused = set().union(*_KEYS_BY_DECAY.values()) - _KEYS_BY_DECAY[self.decay]
        require_unset(self, "schedule", sorted(unused), f"while schedule.decay is {self.decay}")
