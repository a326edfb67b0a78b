"""A run's settings. Each is documented at its field, and checked before any work starts."""

from dataclasses import dataclass, field
from typing import Literal

from nnue.data.config import DataConfig
from nnue.errors import require, require_within

MOST_BATCH_SIZE = 1 << 20
MOST_COUNT = 10**15

OPERATIONAL = frozenset(
    {"data.threads", "run.dir", "run.device", "run.devices", "run.checkpoint_seconds", "run.validate_every"}
)
"""Keys that decide how a run is carried out, not what it trains. They may change when it resumes."""


@dataclass(frozen=True, kw_only=True)
class RunConfig:
    """The run as a whole."""

    dir: str = ""
    """Its folder. The default is runs/<config name>-<hash of the settings>, so the same command resumes."""
    positions: int = 100_000_000
    """Its length, rounded up to whole batches."""
    batch_size: int = 16_384
    """Positions in one optimizer step."""
    seed: int = 0
    """Seeds the first weights and the order of the data."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """auto takes an NVIDIA card if there is one."""
    devices: int = 1
    """Ranks to train on. Only 1 is supported."""
    kernels: Literal["tuned", "reference"] = "tuned"
    """reference is plain float32 PyTorch: slow, and what the tuned kernels are tested against."""
    checkpoint_seconds: float = 600.0
    """Time between saves of last.ckpt. It is also saved at the end, and on Ctrl-C or SIGTERM."""
    validate_every: int = 0
    """Positions between validations; 0 means a tenth of the run up to 1e8, but 100 validation sets or more."""
    start_from: str = ""
    """A net, or a checkpoint of ours or of nnue-pytorch, to take the first weights from."""

    def __post_init__(self) -> None:
        require_within(self, "run", positions=(1, MOST_COUNT), batch_size=(1, MOST_BATCH_SIZE), seed=(0, MOST_COUNT))
        require_within(self, "run", checkpoint_seconds=(0, MOST_COUNT), validate_every=(0, MOST_COUNT))
        require(self.devices == 1, "run.devices", self.devices, "1: training on several devices is not supported")

    @property
    def steps(self) -> int:
        return -(-self.positions // self.batch_size)


@dataclass(frozen=True, kw_only=True)
class ModelConfig:
    """The net."""

    net: str = "stockfish-15.1"
    """stockfish- and a release from 12 to 19, or stockfish-small."""
    factorizer: bool = True
    """Train a part that all king squares share, and one that all buckets of the first dense layer share."""
    quantization_aware: bool = True
    """Train on the engine's exact integers. Without it nothing is rounded until export, and training is much slower."""
    hidden_limit: int = 128
    """The largest integer weight in the hidden dense layers. Within 64, Stockfish 14 to 15.1 can't saturate."""

    def __post_init__(self) -> None:
        require_within(self, "model", hidden_limit=(1, 128))


@dataclass(frozen=True, kw_only=True)
class LossConfig:
    """Stockfish's loss: a power of the difference between two win rates."""

    exponent: float = 2.5
    """The power."""
    asymmetry: float = 0.0
    """Errors in which the net is too hopeful count this much more."""
    in_offset: float = 270.0
    """The net's output, in internal units, at which it expects to win half of its games."""
    in_scaling: float = 340.0
    """How gently the win rate rises with the net's output."""
    out_offset: float = 270.0
    """As in_offset, for the data's scores."""
    out_scaling: float = 380.0
    """As in_scaling, for the data's scores."""
    weight_boost: float = 0.0
    """A position whose score has the win rate p weighs 1 + (2^boost - 1) ((p - 0.5)^2 p (1 - p))^power."""
    weight_power: float = 0.5
    """The power in that weight."""
    mate_base: float = 4000.0
    """A mate in n plies counts as the score base + bonus * decay^n."""
    mate_bonus: float = 4000.0
    """See mate_base."""
    mate_decay: float = 0.85
    """See mate_base."""
    endgame_reduction: float = 0.0
    """The power is this much lower with 8 men or fewer, and back to normal at 24."""
    endgame_error: float = 0.12
    """The error whose gradient that reduction leaves as it was."""
    start_lambda: float = 1.0
    """Lambda is the score's weight in the target; the rest is the game's result."""
    end_lambda: float | None = None
    """What lambda moves to, linearly. By default it stays."""
    lambda_steps: int = 0
    """The length of that move and of the cycle; 0 means the run's."""
    lambda_cycle: float = 0.0
    """Added to lambda at the cycle's peak. The cycle rises from nothing and falls back, along half cosines."""
    lambda_cycle_warmup: float = 0.3
    """The share of the cycle before its peak."""
    lambda_jitter: float = 0.0
    """The spread of normal noise on each position's lambda."""
    lambda_drift: float = 0.0
    """The spread of normal noise on each batch's lambda."""
    lambda_drift_decay: float = 0.0
    """How much of that noise carries over to the next batch."""
    noise_follows_cycle: bool = False
    """Scale jitter and drift by the cycle, from 0 to 1."""

    def __post_init__(self) -> None:
        shares = "start_lambda", "end_lambda", "lambda_cycle_warmup", "lambda_jitter", "lambda_drift", "mate_decay"
        require_within(
            self, "loss", **dict.fromkeys(shares, (0, 1)), lambda_cycle=(-1, 1), lambda_drift_decay=(0, 0.999999)
        )
        require_within(
            self, "loss", **dict.fromkeys(("in_offset", "out_offset", "mate_base", "mate_bonus"), (0, 32000))
        )
        require_within(
            self, "loss", in_scaling=(1, 32000), out_scaling=(1, 32000), exponent=(1, 10), asymmetry=(-0.99, 100)
        )
        require_within(self, "loss", weight_boost=(0, 30), weight_power=(0, 10), lambda_steps=(0, MOST_COUNT))
        require_within(self, "loss", endgame_reduction=(-1, self.exponent - 1), endgame_error=(0.001, 1))

    @property
    def final_lambda(self) -> float:
        return self.start_lambda if self.end_lambda is None else self.end_lambda


@dataclass(frozen=True, kw_only=True)
class OptimizerConfig:
    """How the weights move."""

    name: Literal["adamw", "rangerlite", "schedulefree"] = "adamw"
    """adamw is PyTorch's. schedulefree is meant for schedule.decay: constant."""
    learning_rate: float = 1e-3
    """The schedule's peak."""
    beta1: float = 0.9
    """Decay of the gradient's running mean."""
    beta2: float = 0.999
    """Decay of its running square."""
    epsilon: float | None = None
    """Added to the root of the running square. By default 1e-8 for adamw and 1e-7 for the others."""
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
    """For rangerlite: steps between two blends of the fast and slow weights."""
    lookahead_blend: float = 0.5
    """For rangerlite: the fast weights' share in a blend."""
    average_from: int | None = None
    """From this many positions on, validate and export the mean of the weights."""
    average_every: int = 100_000_000
    """Positions between two weights of that mean. The run's last are always among them."""

    def __post_init__(self) -> None:
        shares = "learning_rate", "weight_decay", "transformer_decay", "dense_decay", "shared_dense_decay"
        require_within(self, "optimizer", **dict.fromkeys(shares, (0, 1)), beta1=(0, 0.99999), beta2=(0, 0.99999))
        require_within(self, "optimizer", epsilon=(1e-15, 1), max_gradient_norm=(1e-9, 1e9), lookahead_blend=(0.001, 1))
        require_within(
            self, "optimizer", lookahead_steps=(1, 1000), average_from=(0, MOST_COUNT), average_every=(1, MOST_COUNT)
        )

    @property
    def resolved_epsilon(self) -> float:
        return self.epsilon or (1e-8 if self.name == "adamw" else 1e-7)


@dataclass(frozen=True, kw_only=True)
class ScheduleConfig:
    """How the learning rate changes."""

    decay: Literal["cosine", "step", "constant", "one_cycle"] = "cosine"
    """How it falls after its warm-up."""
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


@dataclass(frozen=True, kw_only=True)
class Config:
    run: RunConfig = field(default_factory=RunConfig)
    model: ModelConfig = field(default_factory=ModelConfig)
    data: DataConfig = field(default_factory=DataConfig)
    loss: LossConfig = field(default_factory=LossConfig)
    optimizer: OptimizerConfig = field(default_factory=OptimizerConfig)
    schedule: ScheduleConfig = field(default_factory=ScheduleConfig)

    def __post_init__(self) -> None:
        start = self.optimizer.average_from
        require((start or 0) <= self.run.positions, "optimizer.average_from", start, "within run.positions")
