"""How a text file is to be read, and what its values show of that. What they can't decide is refused."""

import re
from typing import Any, NamedTuple

import numpy as np

from nnue.data.config import SourceConfig
from nnue.data.formats.text.scan import HALVES, POINTS, SIGNED
from nnue.errors import UserError

LEAST_UNITS = 10
"""Scores with fewer to the pawn are read in hundredths."""
BOARD = re.compile(r"(?:[^/\s,;|\"]{0,9}/){4}")  # loosely, so that a damaged first row isn't taken for a title
NUMBER = re.compile(r"[-+]?\d*[.,]?\d+([eE][-+]?\d\d?)?")
_CODINGS = {"halves": HALVES, "signed": SIGNED, "points": POINTS}


class Dialect(NamedTuple):
    format: str
    reading: Any
    """What its parser takes."""
    title_lines: int
    header: str = ""
    notes: tuple[str, ...] = ()


def numbers_among(values: list[str]) -> np.ndarray:
    bare = (value.strip("[] ") for value in values)
    return np.array([float(value.replace(",", ".")) for value in bare if NUMBER.fullmatch(value)])


def result_coding(values: list[str], source: SourceConfig) -> int:
    if source.results != "auto":
        return _CODINGS[source.results]
    numbers = numbers_among(values)
    counts = {code: np.sum(numbers == value) for code, value in ((SIGNED, -1), (POINTS, 2))}
    halves = np.count_nonzero(numbers % 1) + sum(bool(re.search(r"/|\d-", value)) for value in values)
    if max(counts.values()) > halves:
        return max(counts, key=counts.__getitem__)
    if len(numbers) and not halves and all(value.isdigit() for value in values):
        raise UserError(
            "its first results are all 0 or 1, so a 1 could be a win or a draw; pass --data.results with halves (0, "
            "0.5, 1), signed (-1, 0, 1) or points (0, 1, 2)"
        )
    return HALVES


def score_factor(values: list[str], source: SourceConfig) -> float:
    if source.units_per_pawn is not None:
        return 100.0 if source.units_per_pawn < LEAST_UNITS else 1.0
    numbers = numbers_among(values)
    if not (fractions := [value for value in values if NUMBER.fullmatch(value) and numbers_among([value])[0] % 1]):
        return 1.0
    if np.quantile(np.abs(numbers), 0.9) < 25 and 2 * len(fractions) >= len(numbers):
        cause = "look like pawns; pass --data.units_per_pawn 1 if they are, or 100 for centipawns"
    elif all(re.search(r"[1-9]\d*[.,]\d{3}$", value) for value in fractions):
        cause = "may have a separator for thousands; remove it, or pass --data.units_per_pawn 100 if they are decimals"
    else:
        return 1.0
    raise UserError(f"scores such as {fractions[0]} {cause}")
