"""From FEN text and python-chess boards to records."""

from collections.abc import Callable, Iterable
from pathlib import Path

import chess
import numpy as np

from nnue.board.position import CASTLING, EN_PASSANT, FLAWS, NORMAL, PROMOTION, SOUND, flaw, make_move
from nnue.board.record import NO_SCORE, RECORD, pack_flags, unpack
from nnue.errors import UserError
from nnue.files import read_text
from nnue.jit import jit


def encode_move(board: chess.Board, move: chess.Move) -> int:
    if board.is_castling(move):
        rook = move.to_square if board.chess960 else move.from_square & 56 | 7 * board.is_kingside_castling(move)
        return make_move(CASTLING, move.from_square, rook, 0)
    if move.promotion:
        return make_move(PROMOTION, move.from_square, move.to_square, move.promotion - chess.KNIGHT)
    return make_move(EN_PASSANT if board.is_en_passant(move) else NORMAL, move.from_square, move.to_square, 0)


def board_record(
    board: chess.Board, move: chess.Move | None = None, score: int = NO_SCORE, result: int = 0
) -> tuple[int, ...]:
    """The fields of `RECORD` for a board. `score` and `result` (-1, 0 or 1) are for the side to move."""
    castling = board.clean_castling_rights()
    en_passant = 1 << board.ep_square if board.ep_square is not None and board.has_legal_en_passant() else 0
    return (
        board.occupied_co[chess.BLACK] | en_passant,
        board.pawns | board.bishops | board.queens | castling,
        board.knights | board.bishops | board.kings | castling,
        board.rooks | board.queens | board.kings,
        score,
        encode_move(board, move) if move else 0,
        min(board.ply(), 0xFFFF),
        min(board.halfmove_clock, 255),
        pack_flags(int(board.turn == chess.BLACK), result),
    )


def board_records(boards: Iterable[chess.Board]) -> np.ndarray:
    return np.array([board_record(board) for board in boards], dtype=RECORD)


@jit
def _first_flaw(records: np.ndarray) -> tuple[int, int]:
    for index in range(len(records)):
        found = flaw(unpack(records[index]))
        if found != SOUND:
            return index, found
    return 0, SOUND


def require_sound(records: np.ndarray, describe: Callable[[int], str]) -> None:
    """Compiled code counts on it. `describe` names a record for the message, by its index."""
    index, found = _first_flaw(records)
    if found != SOUND:
        raise UserError(f"{describe(index)} is an impossible position: {FLAWS[found]}")


def read_fens(path: Path) -> tuple[list[str], np.ndarray]:
    """A file of one FEN a line, as its FENs and their records. Blank lines, comments and a `fen` header are skipped."""
    lines, records = [], []
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        fen = " ".join(line.split()).strip('"')
        if not fen or fen.startswith("#") or fen.lower() == "fen":
            continue
        try:
            if " " not in fen:
                raise ValueError("the side to move must follow the pieces")
            records.append(board_record(chess.Board(fen, chess960=True)))
        except ValueError as error:
            reason = str(error).split(": ")[0]
            raise UserError(f"{path}, line {number}: {fen[:100]!r} is not a FEN: {reason}") from error
        lines.append((number, fen))
    if not lines:
        raise UserError(f"{path}: has no positions; write one FEN a line")
    packed = np.array(records, dtype=RECORD)
    require_sound(packed, lambda index: "{}, line {}: {!r}".format(path, *lines[index]))
    return [fen for _, fen in lines], packed
