"""The `data` section of a config."""

from dataclasses import dataclass, field

from nnue.errors import require


@dataclass(frozen=True, kw_only=True)
class FilterConfig:
    """Which positions are dropped. Those without a score always are."""

    placeholder_zero: bool = True
    """Drop a score of 0 in a decided game right after a score beyond 100: it stands in for a missing one."""
    capture: bool = True
    """Drop a position whose move takes a piece (en passant is kept)."""
    check: bool = True
    """Drop a position whose side to move is in check."""
    min_ply: int = 0
    """Drop positions before this ply."""
    random_skip: float = 0.0
    """Drop this share of positions at random, anew in each pass."""

    def __post_init__(self) -> None:
        require(0 <= self.min_ply < 1 << 16, "data.filters.min_ply", self.min_ply, "from 0 to 65535")
        require(0 <= self.random_skip <= 0.99, "data.filters.random_skip", self.random_skip, "from 0 to 0.99")


@dataclass(frozen=True, kw_only=True)
class DataConfig:
    """What to train on."""

    train: list[str] = field(default_factory=list)
    """Binpack files, folders or globs."""
    filters: FilterConfig = field(default_factory=FilterConfig)
    validation_share: float = 0.01
    """The share of games that is held out and never trained on."""
    validation_positions: int = 262_144
    """The most held-out positions that a validation evaluates."""
    shuffle_positions: int = 8_000_000
    """Positions shuffled together. Each takes 80 bytes of memory."""
    threads: int = 0
    """Threads that decode; 0 means one a core, up to 12. The result doesn't depend on it."""

    def __post_init__(self) -> None:
        require(0 <= self.validation_share <= 0.5, "data.validation_share", self.validation_share, "from 0 to 0.5")
        for key in ("validation_positions", "shuffle_positions"):
            require(1 <= getattr(self, key) <= 10**9, f"data.{key}", getattr(self, key), "from 1 to 1e9")
        require(0 <= self.threads <= 256, "data.threads", self.threads, "from 0 to 256")
