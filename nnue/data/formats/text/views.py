"""Whose view a text file's scores and results are in. Each format has its habit, and home-made files break it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from nnue.board.record import EXPECTED, NO_RESULT, NO_SCORE
from nnue.data.formats.text.dialect import Dialect

_CERTAIN = 4  # standard errors
_SCORE_FIELDS = ("scores_for_white", "ce_for_white", "comments_for_white", "evals_for_white")
_RESULT_FIELDS = ("results_for_white",)


def _material(records: np.ndarray) -> np.ndarray:
    """For the side to move."""
    type0, type1, type2, black = (records[plane] for plane in ("type0", "type1", "type2", "black"))
    rooks = type2 & ~(type0 ^ type1)
    kinds = [(1, type0 & ~(type1 | type2)), (3, type1 & ~type2), (5, rooks), (9, type0 & type2 & ~type1)]
    balance = sum(
        value * (np.bitwise_count(men).astype(int) - 2 * np.bitwise_count(men & black)) for value, men in kinds
    )
    return np.where(records["flags"] & 1, -balance, balance)


def _agreement(records: np.ndarray, of_scores: bool) -> list[float]:
    """With White to move and with Black: how surely the side with more material has the better label."""
    results = (records["flags"] >> 1 & 3).astype(int) - 1
    scores = np.where(np.abs(records["score"]) == NO_SCORE, 0, records["score"])
    labels = scores if of_scores else np.where((results == NO_RESULT) | (records["flags"] & EXPECTED > 0), 0, results)
    material = _material(records)
    votes = np.sign(labels) * np.sign(material) * (np.abs(material) >= 2)
    sides = (votes[records["flags"] & 1 == turn] for turn in range(2))
    return [float(side.mean() * np.count_nonzero(side) ** -0.5 * len(side)) if side.any() else 0 for side in sides]


def _flipped(reading: Any, fields: tuple[str, ...]) -> Any:
    return reading._replace(**{name: not getattr(reading, name) for name in fields if name in reading._fields})


def settle_views(dialect: Dialect, view: str, parse: Callable[[Any], np.ndarray]) -> tuple[Dialect, list[str]]:
    """As `view` says, or else as the sample shows beyond doubt. Returns the dialect's notes too."""
    reading, notes = dialect.reading, list(dialect.notes)
    if reading is None:
        return dialect, notes
    if view != "auto":
        chosen = {name: view == "white" for name in _SCORE_FIELDS + _RESULT_FIELDS if name in reading._fields}
        return dialect._replace(reading=reading._replace(**chosen)), notes
    for labels, fields in (("scores", _SCORE_FIELDS), ("results", _RESULT_FIELDS)):
        white, black = _agreement(parse(reading), labels == "scores")
        other = _flipped(reading, fields)
        if white > _CERTAIN and black < -_CERTAIN and _agreement(parse(other), labels == "scores")[1] > _CERTAIN:
            reading = other
            notes.append(
                f"its {labels} aren't in the view that {dialect.format} usually has: with Black to move they would be "
                "opposed to the material. They are read in the other view; data.view overrides that"
            )
    return dialect._replace(reading=reading), notes
