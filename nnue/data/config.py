"""The `data` section of a config."""

from dataclasses import dataclass, field, fields
from typing import Literal

from nnue.errors import require, require_unset, require_within
from nnue.threads import usable_cores

STOCKFISH_PAWN, CENTIPAWNS = 208, 100
_UNITS = 0.1, 10_000
_MOST_DEFAULT_THREADS = 12


@dataclass(frozen=True, kw_only=True)
class FilterConfig:
    """Which positions are dropped. Those with neither a score nor a result always are."""

    no_score: bool = True
    """Drop the score 32002, Stockfish's mark for a position not to train on. Otherwise its result is used."""
    placeholder_zero: bool = True
    """Drop a score of 0 in a decided game right after a score beyond 100: it stands in for a missing one."""
    capture: bool = True
    """Drop a position whose move takes a piece (en passant is kept)."""
    min_exchange: int | None = None
    """But keep a capture whose static exchange is less than this, with a pawn as 100. 0 keeps those that lose."""
    tactical: bool = False
    """Also drop a position whose move is en passant or a promotion."""
    castling: bool = False
    """Drop a position whose move is castling."""
    check: bool = True
    """Drop a position whose side to move is in check."""
    min_ply: int = 0
    """Drop positions before this ply."""
    min_men: int = 0
    """Drop positions with fewer men, kings included."""
    max_score: int | None = None
    """Drop scores of this size or more, as the file stores them."""
    max_score_error: int | None = None
    """Drop a draw's scores beyond this size, and a winner's below its negative."""
    random_skip: float = 0.0
    """Drop this share of positions at random, anew in each pass."""
    win_rate: bool = False
    """Keep a position with the chance that Stockfish's win-rate model gives its game's result."""
    win_rate_by_material: bool = False
    """Likewise with viriformat's model, which goes by the material."""
    skip_by_men: list[float] = field(default_factory=list)
    """The chance of dropping a position, for each number of men from 0 to 32."""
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
        require_within(self, "data.filters", min_men=(0, 32), max_score=(1, 32768), max_score_error=(0, 32768))
        require_within(self, "data.filters", min_exchange=(-10_000, 10_000))
        if not self.capture:
            require_unset(self, "data.filters", ["min_exchange"], "unless capture is true")
        by_men = not self.skip_by_men or (
            len(self.skip_by_men) == 33 and all(0 <= each <= 1 for each in self.skip_by_men)
        )
        require(by_men, "data.filters.skip_by_men", self.skip_by_men, "33 chances from 0 to 1")
        plies, keep, weights = self.soft_plies, self.soft_ply_keep, self.piece_count_weights
        rising = plies == sorted(plies) and all(0 <= ply <= 65535 for ply in plies)
        require(rising, "data.filters.soft_plies", plies, "rising, from 0 to 65535")
        chances = len(keep) == len(plies) and all(0 <= chance <= 1 for chance in keep)
        require(chances, "data.filters.soft_ply_keep", keep, "a chance from 0 to 1 for each of soft_plies")
        spline = not weights or (len(weights) == 5 and max(weights) > 0)
        require(spline, "data.filters.piece_count_weights", weights, "five numbers, one or more of them above 0")


@dataclass(frozen=True, kw_only=True)
class ReadingConfig:
    units_per_pawn: float | None = None
    """What a pawn scores in the files. By default 208 in Stockfish's formats, and 100 in the others."""
    view: Literal["auto", "white", "side"] = "auto"
    """Whose view a text file's scores and results are in. auto is the format's, unless the material shows otherwise."""
    results: Literal["auto", "halves", "signed", "points"] = "auto"
    """A text file's loss, draw and win: 0, 0.5, 1; or -1, 0, 1; or 0, 1, 2. auto goes by its first values."""
    filters: FilterConfig = field(default_factory=FilterConfig)


@dataclass(frozen=True, kw_only=True)
class SourceConfig(ReadingConfig):
    """Files with settings of their own, in a list. In a config, those under data are the defaults."""

    files: list[str] = field(default_factory=list)
    """Files, folders or globs."""
    weight: float | None = None
    """Its relative share of the trained positions. Without any weight, sources mix by size; else the default is 1."""


@dataclass(frozen=True, kw_only=True)
class DataConfig(ReadingConfig):
    """What to train on."""

    train: list[str] = field(default_factory=list)
    """Files, folders or globs, in any format."""
    sources: list[SourceConfig] = field(default_factory=list)
    net_units_per_pawn: float | None = None
    """What scores are converted to. 208 for Stockfish's nets; else the files' unit if they have one, or 100."""
    on_error: Literal["stop", "skip"] = "stop"
    """What to do at damage in a file. skip goes on past it, and counts it."""
    cache: str = ""
    """The folder for parsed text and unpacked files. By default the user's cache folder."""
    validation_share: float = 0.01
    """The share of games that is held out and never trained on."""
    validation_positions: int = 262_144
    """The most held-out positions that a validation evaluates."""
    shuffle_positions: int = 8_000_000
    """Positions shuffled together. Each takes 80 bytes of memory."""
    threads: int = 0
    """Threads that decode, for each rank; 0 means one a core, up to 12. The result doesn't depend on it."""

    def __post_init__(self) -> None:
        sizes = dict.fromkeys(("validation_positions", "shuffle_positions"), (1, 10**9))
        require_within(self, "data", validation_share=(0, 0.5), threads=(0, 256), **sizes)
        require_within(self, "data", units_per_pawn=_UNITS, net_units_per_pawn=(10, _UNITS[1]))
        if not self.validation_share:
            require_unset(self, "data", ["validation_positions"], "while data.validation_share is 0")
        for number, source in enumerate(self.sources, 1):
            require_within(source, f"data.sources.{number}", units_per_pawn=_UNITS, weight=(1e-6, 1e6))
            require(bool(source.files), f"data.sources.{number}.files", source.files, "one file or more")

    @property
    def all_sources(self) -> list[SourceConfig]:
        """`train` is the first, unless it is empty and there are others."""
        shared = {each.name: getattr(self, each.name) for each in fields(ReadingConfig)}
        return [SourceConfig(files=self.train, **shared)] * bool(self.train or not self.sources) + self.sources

    @property
    def resolved_threads(self) -> int:
        return self.threads or min(usable_cores(), _MOST_DEFAULT_THREADS)
