"""A run's settings. Each is documented at its field, and checked before any work starts."""

from dataclasses import dataclass, field
from typing import Literal

from nnue.data.config import DataConfig
from nnue.errors import require

MOST_BATCH_SIZE = 1 << 20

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
    """A checkpoint or net to take the first weights from."""

    def __post_init__(self) -> None:
        require(1 <= self.positions <= 10**15, "run.positions", self.positions, "from 1 to 1e15")
        require(
            1 <= self.batch_size <= MOST_BATCH_SIZE, "run.batch_size", self.batch_size, f"from 1 to {MOST_BATCH_SIZE}"
        )
        require(0 <= self.seed < 2**63, "run.seed", self.seed, "from 0 to 2^63 - 1")
        require(self.devices == 1, "run.devices", self.devices, "1: training on several devices is not supported")
        require(self.checkpoint_seconds > 0, "run.checkpoint_seconds", self.checkpoint_seconds, "above 0")
        require(self.validate_every >= 0, "run.validate_every", self.validate_every, "0 or more")

    @property
    def steps(self) -> int:
        return -(-self.positions // self.batch_size)


@dataclass(frozen=True, kw_only=True)
class ModelConfig:
    """The net."""

    net: str = "stockfish-15.1"
    """stockfish-15.1, stockfish-16, stockfish-17 or stockfish-small."""
    factorizer: bool = True
    """Train a part that all king squares share, and one that all buckets of the first dense layer share."""
    quantization_aware: bool = True
    """Train on the engine's exact integers. Without it nothing is rounded until export, and training is much slower."""


@dataclass(frozen=True, kw_only=True)
class LossConfig:
    """Stockfish's loss: a power of the difference between two win rates."""

    start_lambda: float = 1.0
    """The score's weight in the target; the rest is the game's result."""
    end_lambda: float | None = None
    """What lambda moves to, linearly, over the run. By default it stays."""
    exponent: float = 2.5
    """The power."""
    in_offset: float = 270.0
    """The net's output, in internal units, at which it expects to win half of its games."""
    in_scaling: float = 340.0
    """How gently the win rate rises with the net's output."""
    out_offset: float = 270.0
    """As in_offset, for the data's scores."""
    out_scaling: float = 380.0
    """As in_scaling, for the data's scores."""

    def __post_init__(self) -> None:
        require(0 <= self.start_lambda <= 1, "loss.start_lambda", self.start_lambda, "from 0 to 1")
        require(0 <= self.final_lambda <= 1, "loss.end_lambda", self.end_lambda, "from 0 to 1")
        require(1 <= self.exponent <= 10, "loss.exponent", self.exponent, "from 1 to 10")
        for key, least in (("in_offset", 0), ("in_scaling", 1), ("out_offset", 0), ("out_scaling", 1)):
            require(least <= getattr(self, key) <= 32000, f"loss.{key}", getattr(self, key), f"from {least} to 32000")

    @property
    def final_lambda(self) -> float:
        return self.start_lambda if self.end_lambda is None else self.end_lambda


@dataclass(frozen=True, kw_only=True)
class OptimizerConfig:
    """AdamW, with PyTorch's formula."""

    learning_rate: float = 1e-3
    """The schedule's peak."""
    beta1: float = 0.9
    """Decay of the gradient's running mean."""
    beta2: float = 0.999
    """Decay of its running square."""
    epsilon: float = 1e-8
    """Added to the root of the running square."""
    weight_decay: float = 0.0
    """Each step shrinks every weight and bias by this times the learning rate."""

    def __post_init__(self) -> None:
        require(0 <= self.learning_rate <= 1, "optimizer.learning_rate", self.learning_rate, "from 0 to 1")
        for key in ("beta1", "beta2"):
            require(0 <= getattr(self, key) <= 0.99999, f"optimizer.{key}", getattr(self, key), "from 0 to 0.99999")
        require(1e-15 <= self.epsilon <= 1, "optimizer.epsilon", self.epsilon, "from 1e-15 to 1")
        require(0 <= self.weight_decay <= 1, "optimizer.weight_decay", self.weight_decay, "from 0 to 1")


@dataclass(frozen=True, kw_only=True)
class ScheduleConfig:
    """How the learning rate changes."""

    warmup_steps: int = 200
    """Steps over which it rises to its peak, but at most a quarter of the run."""
    decay: Literal["cosine", "step"] = "cosine"
    """How it falls after that."""
    final_factor: float = 0.01
    """For cosine: the share of the peak that is left at the end."""
    step_positions: int = 100_000_000
    """For step: positions between two drops."""
    step_factor: float = 0.992
    """For step: what each drop multiplies it by."""

    def __post_init__(self) -> None:
        require(self.warmup_steps >= 0, "schedule.warmup_steps", self.warmup_steps, "0 or more")
        require(0 <= self.final_factor <= 1, "schedule.final_factor", self.final_factor, "from 0 to 1")
        require(self.step_positions >= 1, "schedule.step_positions", self.step_positions, "1 or more")
        require(0 < self.step_factor <= 1, "schedule.step_factor", self.step_factor, "above 0 and at most 1")


@dataclass(frozen=True, kw_only=True)
class Config:
    run: RunConfig = field(default_factory=RunConfig)
    model: ModelConfig = field(default_factory=ModelConfig)
    data: DataConfig = field(default_factory=DataConfig)
    loss: LossConfig = field(default_factory=LossConfig)
    optimizer: OptimizerConfig = field(default_factory=OptimizerConfig)
    schedule: ScheduleConfig = field(default_factory=ScheduleConfig)
