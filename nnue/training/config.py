"""A run's settings. Each is documented at its field, and checked before any work starts."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from nnue.data.config import DataConfig
from nnue.errors import require, require_unset, require_within
from nnue.model.config import CUSTOM, ExportConfig, ModelConfig
from nnue.training.optimizer_config import MOST_COUNT, OptimizerConfig, ScheduleConfig, check_pieces
from nnue.user_code import NO_FUNCTION, FunctionName

if TYPE_CHECKING:
    from nnue.model.description import Description

MOST_BATCH_SIZE = 1 << 20
MOST_RANKS = 256
_LEAST_KEPT_INTERVAL = 10**9

OPERATIONAL = frozenset(
    {
        "data.threads",
        "data.cache",
        "data.on_error",
        "run.dir",
        "run.device",
        "run.devices",
        "run.checkpoint_seconds",
        "run.checkpoint_positions",
        "run.time_limit_seconds",
        "run.validate_every",
        "export.evaluator",
    }
)
"""Keys that decide how a run is carried out, not what it trains. They may change when it resumes."""


@dataclass(frozen=True, kw_only=True)
class RunConfig:
    """The run as a whole, or one stage of it."""

    dir: str = ""
    """Its folder. The default is runs/<config name>-<hash of the settings>, so the same command resumes."""
    positions: int = 100_000_000
    """Its length, rounded up to whole batches."""
    batch_size: int = 16_384
    """Positions in one optimizer step, however many ranks share it."""
    seed: int = 0
    """Seeds the first weights and the order of the data."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """auto takes an NVIDIA card if there is one."""
    devices: int | None = None
    """Ranks to train on, each with a GPU. By default 1, or as many as torchrun or srun started."""
    kernels: Literal["tuned", "reference"] = "tuned"
    """reference is plain PyTorch: slow, and what the tuned kernels are tested against."""
    checkpoint_seconds: float = 600.0
    """Time between saves of last.ckpt. It is also saved at a stage's end, and on Ctrl-C or SIGTERM."""
    checkpoint_positions: int = 0
    """Positions between the checkpoints that are kept; 0 means a tenth of the stage, but 1e9 or more."""
    time_limit_seconds: float | None = None
    """Save and stop this long after the command started."""
    validate_every: int = 0
    """Positions between validations; 0 means a tenth of the run up to 1e8, but 100 validation sets or more."""
    start_from: str = ""
    """A net, or a checkpoint of ours or of nnue-pytorch, to take the first weights from."""
    keep_optimizer: bool | None = None
    """Go on with the optimizer's state. By default a later stage does where it can, and start_from doesn't."""
    keep_data_position: bool | None = None
    """Go on from the same place in the data. Its default is as that of keep_optimizer."""
    keep_schedule: bool = False
    """Let the schedules go on from where the stage before, or start_from, left them."""

    def __post_init__(self) -> None:
        require_within(self, "run", positions=(1, MOST_COUNT), batch_size=(1, MOST_BATCH_SIZE), seed=(0, MOST_COUNT))
        require_within(self, "run", checkpoint_seconds=(0, MOST_COUNT), validate_every=(0, MOST_COUNT))
        require_within(self, "run", checkpoint_positions=(0, MOST_COUNT), time_limit_seconds=(0, MOST_COUNT))
        require_within(self, "run", devices=(1, MOST_RANKS))

    @property
    def steps(self) -> int:
        return -(-self.positions // self.batch_size)

    @property
    def kept_steps(self) -> int:
        """Between two kept checkpoints."""
        return -(-(self.checkpoint_positions or max(self.positions // 10, _LEAST_KEPT_INTERVAL)) // self.batch_size)


_SIGMOID_EXPONENT = 2.0
_NEEDS = {
    "weight_power": ["weight_boost"],
    "endgame_error": ["endgame_reduction"],
    "lambda_drift_decay": ["lambda_drift"],
    "noise_follows_cycle": ["lambda_jitter", "lambda_drift"],
    "lambda_cycle_warmup": ["lambda_cycle", "noise_follows_cycle"],
    "lambda_steps": ["end_lambda", "lambda_cycle", "noise_follows_cycle"],
}
"""Keys of the loss that only shape what one of these others turns on."""


@dataclass(frozen=True, kw_only=True)
class LossConfig:
    """A power of the difference between two expected results: the net's, and one from the score and the game."""

    name: Literal["win_rate", "sigmoid"] = "win_rate"
    """win_rate is Stockfish's. sigmoid is bullet's, and the default for a custom net."""
    scale: float | None = None
    """For sigmoid: what the data's scores are divided by. By default the net's own scale."""
    wdl: float | None = None
    """The game result's weight in the target: 1 - lambda."""
    function: FunctionName = NO_FUNCTION
    """file.py:function, in PyTorch, to use in place of the power of the difference. It is slower."""
    sparsity: float = 0.0
    """Training also minimizes this times the mean of the activated accumulators."""
    cross_entropy: float = 0.0
    """For a wdl head: add this times its cross-entropy against the game's result."""
    exponent: float = 2.5
    """The power. By default 2 for sigmoid."""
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

        require_within(self, "loss", scale=(1, 100_000), wdl=(0, 1), sparsity=(0, 100), cross_entropy=(0, 100))
        if self.name == "sigmoid":
            own = "in_offset", "in_scaling", "out_offset", "out_scaling", "mate_base", "mate_bonus", "mate_decay"
            require_unset(self, "loss", own, "while loss.name is sigmoid")
        else:
            require_unset(self, "loss", ["scale"], "unless loss.name is sigmoid")
        if self.wdl is not None:
            require_unset(self, "loss", ["start_lambda", "end_lambda"], "with loss.wdl, which is 1 - lambda")
        if self.function:
            replaced = ["asymmetry", "endgame_reduction", "in_offset", "in_scaling"]
            implied = self.name == "sigmoid" and self.exponent == _SIGMOID_EXPONENT
            require_unset(self, "loss", replaced + ["exponent"] * (not implied), "with loss.function")
        for name, needed in _NEEDS.items():
            if all(getattr(self, each) == getattr(LossConfig, each) for each in needed):
                require_unset(self, "loss", [name], f"without {' or '.join(f'loss.{each}' for each in needed)}")


@dataclass(frozen=True, kw_only=True)
class Config:
    """Of one stage."""

    run: RunConfig = field(default_factory=RunConfig)
    model: ModelConfig = field(default_factory=ModelConfig)
    data: DataConfig = field(default_factory=DataConfig)
    loss: LossConfig = field(default_factory=LossConfig)
    optimizer: OptimizerConfig = field(default_factory=OptimizerConfig)
    schedule: ScheduleConfig = field(default_factory=ScheduleConfig)
    export: ExportConfig = field(default_factory=ExportConfig)

    def __post_init__(self) -> None:
        start = self.optimizer.average_from
        require((start or 0) <= self.run.positions, "optimizer.average_from", start, "within run.positions")
        check_pieces("schedule.learning_rate", self.schedule.learning_rate, self.optimizer.learning_rate)
        check_pieces("schedule.wdl", self.schedule.wdl, self.loss.wdl or 0)
        if self.schedule.wdl:
            require_unset(self.loss, "loss", ["start_lambda", "end_lambda"], "with schedule.wdl, which is 1 - lambda")
        for name, section, values in (("learning_rate", "optimizer", self.optimizer), ("wdl", "loss", self.loss)):
            if any(piece.start is not None for piece in getattr(self.schedule, name)[:1]):
                require_unset(values, section, [name], f"with schedule.{name}.1.start")

    @cached_property
    def description(self) -> "Description":
        """Made once, as it runs the user's functions."""
        from nnue.model.custom import describe  # which imports Numba

        return describe(self.model, self.export)


IMPLIED: dict[tuple[str, str], dict[str, object]] = {
    ("model.net", CUSTOM): {"loss.name": "sigmoid"},
    ("loss.name", "sigmoid"): {"loss.exponent": _SIGMOID_EXPONENT},
    ("optimizer.name", "ranger"): {"optimizer.beta1": 0.99, "optimizer.lookahead_steps": 6},
}
"""Defaults that follow from a setting's value."""
