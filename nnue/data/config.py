"""The `data` section of a config."""

from dataclasses import dataclass, field

from nnue.errors import require, require_within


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
    win_rate: bool = False
    """Keep a position with the chance that Stockfish's win-rate model gives its game's result."""
    min_simple_eval: int = 0
    """Drop positions whose material differs by less than this, with a pawn as 208."""
    soft_plies: list[float] = field(default_factory=list)
    """Keep early positions by chance: soft_ply_keep at these plies, linear between them and level outside."""
    soft_ply_keep: list[float] = field(default_factory=list)
    """The chance at each of soft_plies."""
    piece_count_weights: list[float] = field(default_factory=list)
    """Thin the data toward these relative shares at 0, 8, 16, 24 and 32 men, joined by a spline."""

    def __post_init__(self) -> None:
        require_within(self, "data.filters", min_ply=(0, 65535), random_skip=(0, 0.99), min_simple_eval=(0, 32000))
        plies, keep, weights = self.soft_plies, self.soft_ply_keep, self.piece_count_weights
        rising = plies == sorted(plies) and all(0 <= ply <= 65535 for ply in plies)
        require(rising, "data.filters.soft_plies", plies, "rising, from 0 to 65535")
        chances = len(keep) == len(plies) and all(0 <= chance <= 1 for chance in keep)
        require(chances, "data.filters.soft_ply_keep", keep, "a chance from 0 to 1 for each of soft_plies")
        spline = not weights or (len(weights) == 5 and max(weights) > 0)
        require(spline, "data.filters.piece_count_weights", weights, "five numbers, one or more of them above 0")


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
        sizes = dict.fromkeys(("validation_positions", "shuffle_positions"), (1, 10**9))
        require_within(self, "data", validation_share=(0, 0.5), threads=(0, 256), **sizes)
