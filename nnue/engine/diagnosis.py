"""What a mismatch between an engine and a net looks like, and where its cause usually lies."""

from collections.abc import Iterator

import chess
import numpy as np

from nnue.engine.verify_custom import Answers

_NEARLY_ALL = 0.95
_ROUNDING = 2
_FEWEST = 10  # positions, for a pattern to mean anything


def _mostly(holds: np.ndarray) -> bool:
    return len(holds) > 0 and holds.mean() >= _NEARLY_ALL


def _groups(answers: Answers) -> Iterator[tuple[np.ndarray, str]]:
    """Sets of positions that one mistake would spoil."""
    white = np.array([board.turn for board in answers.boards])
    for chosen, colour in ((~white, "Black"), (white, "White")):
        yield chosen, f"one colour: only with {colour} to move. Check which accumulator comes first"
    files = np.array([[(board.king(colour) or 0) % 8 for colour in chess.COLORS] for board in answers.boards])
    for there, wing in ((files > 3, "e to h"), (files < 4, "a to d")):
        yield there.sum(axis=1) > 0, f"mirroring: only with a king on files {wing}"


def _patterns(answers: Answers, tolerance: float) -> Iterator[str]:
    predicted, printed = answers.predicted.astype(float), answers.printed
    wrong, black = np.abs(printed - predicted) > tolerance, np.array([not board.turn for board in answers.boards])

    def near(expected: np.ndarray, slack: float = 0) -> bool:
        return _mostly(np.abs(printed - expected) <= tolerance + slack)

    if (printed == printed[0]).all():
        yield f"a constant: the engine prints {printed[0]:g} for every position"
    if np.abs(printed - predicted).max() <= tolerance + _ROUNDING:
        where = "negative values alone: a shift rounds down, and / toward zero" if (predicted[wrong] <= 0).all() else ""
        yield f"rounding: no value is more than {np.abs(printed - predicted).max():g} off. " + (
            f"It is in {where}" if where else "Compare the order of the multiplications and divisions"
        )
    if near(-predicted, 1):
        yield "a sign: the engine prints the negative. Check which accumulator comes first"
    if near(np.where(black, -predicted, predicted), 1):
        yield "a sign, for one colour: the engine prints White's view. If it means to, pass --view white"
    factor = predicted @ printed / (predicted @ predicted)
    resolution = 0.01 if (printed % 1).any() else 1
    if factor and _mostly(np.abs(printed - factor * predicted) <= (tolerance + 1) * abs(factor) + resolution):
        yield (
            f"a constant factor: the engine prints {factor:.4g} times the net's value. Check its scales, or if it "
            f"prints other units pass --unit {1 / factor:.4g}"
        )
    if near(predicted + (offset := np.median(printed - predicted)), 1) and abs(offset) > 1:
        yield f"a constant offset: the engine prints {offset:+g} more. Check the last bias, and any tempo bonus"
    spoilt = np.unique(answers.bucket[wrong])
    inside = np.isin(answers.bucket, spoilt)
    if (~inside).sum() >= _FEWEST and wrong[inside].mean() > 0.7:
        which = "one bucket" if len(spoilt) == 1 else "some buckets"
        yield f"{which}: only {', '.join(map(str, spoilt[:20]))}. Check the choice of bucket, and the order of axes"
    for chosen, words in _groups(answers):
        if (~chosen).sum() >= _FEWEST and not wrong[~chosen].any():
            yield words
    if np.corrcoef(predicted, printed)[0, 1] > _NEARLY_ALL:
        yield "close, but not equal: does the engine scale or clamp it, as by material? Print the net's own value"


def diagnose(answers: Answers, tolerance: float) -> str:
    if len(answers.boards) < _FEWEST:
        return "too few positions to tell"
    loading = "" if answers.loaded_by_option else "The engine has no EvalFile option: was it built with this file? "
    return next(_patterns(answers, tolerance), f"no pattern. {loading}Compare the net's test vectors with the engine")
