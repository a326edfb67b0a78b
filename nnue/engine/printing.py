"""What each Stockfish release's `eval` command prints for a net's integers."""

import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import chess

from nnue.errors import UserError
from nnue.model.operations import divide_toward_zero

_PIECE_VALUES = {chess.KNIGHT: 781, chess.BISHOP: 825, chess.ROOK: 1276, chess.QUEEN: 2538}
_SMALL_NET_ABOVE = 962  # a difference in material
_LARGEST_EVALUATION = 31_506

Pawns = Callable[[int, chess.Board], int]
"""From internal units to the hundredths of a pawn that are printed."""


class Raw(NamedTuple):
    psqt: int
    positional: int
    value: int


class Printing(NamedTuple):
    net: str
    line: re.Pattern[str]
    """Its group is the number, which is compared without its decimal point."""
    predict: Callable[[Raw, chess.Board], int | None]
    """None where the line doesn't show this net."""


def _fixed_pawn(units: int) -> Pawns:
    return lambda value, board: round(100 * float(f"{value / units:.2f}"))


def _pawn_by_material(*coefficients: float) -> Pawns:
    def hundredths(value: int, board: chess.Board) -> int:
        material = sum((0, 1, 3, 3, 5, 9, 0)[piece.piece_type] for piece in board.piece_map().values())
        pawn = 0.0
        for coefficient in coefficients:
            pawn = pawn * (min(max(material, 17), 78) / 58) + coefficient
        return int(math.copysign(math.floor(abs(100 * value / pawn) + 0.5), value))

    return hundredths


def _big_net(net: str, pawns: Pawns) -> Printing:
    line = re.compile(r"^NNUE evaluation:?\s+([-+]?\d+\.\d\d)\b", re.MULTILINE)
    return Printing(net, line, lambda raw, board: pawns(raw.value if board.turn else -raw.value, board))


def _material(board: chess.Board, colour: chess.Color, pawn: int) -> int:
    return sum(value * len(board.pieces(piece, colour)) for piece, value in {chess.PAWN: pawn, **_PIECE_VALUES}.items())


def _small_net(pawns: Pawns, least: int, complexity: int, pawn: int, base: int) -> Printing:
    """The small net shows only in the final evaluation, where the material is lopsided and it sees that too."""

    def predict(raw: Raw, board: chess.Board) -> int | None:
        psqt, positional = divide_toward_zero(raw.psqt, 16), divide_toward_zero(raw.positional, 16)
        value = divide_toward_zero(125 * psqt + 131 * positional, 128)
        if (
            abs(_material(board, chess.WHITE, 208) - _material(board, chess.BLACK, 208)) <= _SMALL_NET_ABOVE
            or abs(value) < least
        ):
            return None
        value -= divide_toward_zero(value * abs(psqt - positional), complexity)
        product = value * (base + sum(_material(board, colour, pawn) for colour in chess.COLORS))
        if abs(product) >= 1 << 31:  # overflows in the engine
            return None
        value = max(-_LARGEST_EVALUATION, min(divide_toward_zero(product, base), _LARGEST_EVALUATION))
        return pawns(value if board.turn else -value, board)

    return Printing("stockfish-small", re.compile(r"^Final evaluation\s+([-+]?\d+\.\d\d)\b", re.MULTILINE), predict)


_PAWN_17 = _pawn_by_material(-37.45051876, 121.19101539, -132.78783573, 420.70576692)
_PAWN_17_1 = _pawn_by_material(-13.50030198, 40.92780883, -36.82753545, 386.83004070)
_PAWN_18 = _pawn_by_material(-72.32565836, 185.93832038, -144.58862193, 416.44950446)
_INTERNAL_UNITS = re.compile(r"^NNUE evaluation\s+([-+]?\d+) \(side to move, internal units\)", re.MULTILINE)

PRINTINGS: dict[str, list[Printing]] = {
    "12": [_big_net("stockfish-12", _fixed_pawn(208))],
    "13": [_big_net("stockfish-12", _fixed_pawn(208))],
    "14": [_big_net("stockfish-14", _fixed_pawn(208))],
    "14.1": [_big_net("stockfish-14.1", _fixed_pawn(208))],
    "15": [_big_net("stockfish-15", _fixed_pawn(208))],
    "15.1": [_big_net("stockfish-15.1", _fixed_pawn(361))],
    "16": [_big_net("stockfish-16", _fixed_pawn(328))],
    "16.1": [_big_net("stockfish-16.1", lambda value, board: divide_toward_zero(100 * value, 356))],
    "17": [_big_net("stockfish-17", _PAWN_17)],
    "17.1": [_big_net("stockfish-17", _PAWN_17_1), _small_net(_PAWN_17_1, 236, 18000, 535, 77777)],
    "18": [_big_net("stockfish-18", _PAWN_18), _small_net(_PAWN_18, 277, 18236, 534, 77871)],
    "19": [Printing("stockfish-19", _INTERNAL_UNITS, lambda raw, board: raw.value)],
}
"""By release."""


def find_printing(program: Path, name: str, net_name: str) -> Printing:
    """A development build names no release, so it is taken for the latest one that has this net."""
    fitting = {release: each for release, printings in PRINTINGS.items() for each in printings if each.net == net_name}
    release = re.match(r"Stockfish (\d\d(?:\.\d)?)\b", name)
    if not name.startswith("Stockfish") or (release and release[1] not in fitting):
        raise UserError(f"{program} is {name}, but a {net_name} net needs Stockfish {' or '.join(fitting)}")
    return fitting[release[1] if release else list(fitting)[-1]]
