"""Where games start: in a book's positions or the usual one, and then with a few random moves."""

import io
import random
import re
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

import chess
import chess.pgn

from nnue.engine.game import Rules
from nnue.errors import UserError
from nnue.files import read_text

MOST_BOOK_BYTES = 1 << 30
_CHESS960_STARTS = 960
_MOST_TRIES = 1000


def _pgn_positions(path: Path, text: str) -> list[tuple[str, str]]:
    file, found = io.StringIO(text), list[tuple[str, str]]()
    try:
        while (board := chess.pgn.read_game(file, Visitor=chess.pgn.BoardBuilder)) is not None:
            found.append((f"game {len(found) + 1}", board.fen()))
    except ValueError as error:
        raise UserError(f"{path}, game {len(found) + 1}: {error}") from error
    return found


def read_book(path: Path, chess960: bool) -> list[str]:
    """The FEN of each line, or of each game's end."""
    if path.stat().st_size > MOST_BOOK_BYTES:
        raise UserError(f"{path}: the book is larger than {MOST_BOOK_BYTES:,} bytes")
    text = read_text(path)
    if re.search(r'^\s*(\[\w+\s+"|1\.)', text[:10_000], re.MULTILINE):
        entries = _pgn_positions(path, text)
    else:
        lines = ((number, line.strip()) for number, line in enumerate(text.split("\n"), 1))
        entries = [(f"line {number}", line) for number, line in lines if line and not line.startswith("#")]
    book = []
    for place, entry in entries:
        found = re.match(r'"?((?:\w{1,8}/){7}\w{1,8}\s+[wb]\s+([\w-]{1,4})\s+(?:-|\w\d)(?:\s+\d+\s+\d+\b)?)', entry)
        if not found:
            raise UserError(f"{path}, {place}: {entry[:100]!r} is not a FEN")
        if not chess960 and found[2].strip("KQkq-"):
            raise UserError(f"{path}, {place}: the position is of Chess960; pass --chess960")
        book.append(" ".join(found[1].split()))
    if not book:
        raise UserError(f"{path}: the book has no positions")
    return book


def _double_chess960(generator: random.Random) -> chess.Board:
    white, black = (chess.Board.from_chess960_pos(generator.randrange(_CHESS960_STARTS)).board_fen() for _ in range(2))
    return chess.Board("/".join(black.split("/")[:4] + white.split("/")[4:]) + " w KQkq - 0 1", chess960=True)


def _from_book(fen: str, chess960: bool) -> chess.Board:
    try:
        board = chess.Board(fen, chess960=chess960)
    except ValueError as error:
        raise UserError(f"--book: {error}") from error
    if board.status() == chess.Status.INVALID_CASTLING_RIGHTS and not chess960:
        raise UserError(f"--book: {fen!r} has castling rights that only Chess960 allows; pass --chess960")
    if not board.is_valid() or board.is_game_over():
        raise UserError(f"--book: no game can start from {fen!r}")
    return board


def _opening(fen: str | None, plies: int, chess960: bool, generator: random.Random) -> chess.Board:
    """A position in which the game goes on. Without a FEN, Chess960 gives each side its own first rank."""
    start = _from_book(fen, chess960) if fen else _double_chess960(generator) if chess960 else chess.Board()
    for _ in range(_MOST_TRIES):
        board = start.copy()
        while len(board.move_stack) < plies and not board.is_game_over():
            board.push(generator.choice(list(board.legal_moves)))
        if not board.is_game_over():
            return board.copy(stack=False)
    return start


def numbered_opening(number: int, fen: str | None, rules: Rules, default_plies: int) -> chess.Board:
    """It depends on the seed and the number alone. By default a book's position gets no random moves."""
    generator = random.Random(f"{rules.seed} {number}")
    plies = (0 if fen else default_plies) if rules.random_plies is None else rules.random_plies
    return _opening(fen, plies + generator.randrange(2) * (plies > 0), rules.chess960, generator)


def distinct_openings(book: Sequence[str], wanted: int, rules: Rules, default_plies: int) -> Iterator[chess.Board]:
    """An engine would repeat its games from a repeated one, and they would count as evidence."""
    order, seen, repeats = random.Random(rules.seed).sample(book, len(book)), set[str](), 0
    for number in count():
        board = numbered_opening(number, order[number % len(order)] if order else None, rules, default_plies)
        repeats = repeats + 1 if (position := board.epd()) in seen else 0
        if repeats > len(book) + _MOST_TRIES:
            raise UserError(
                f"--games: {2 * wanted} games need {wanted} different openings, and there are {len(seen)}; "
                "give a larger --book, or more --random-plies"
            )
        if not repeats:
            seen.add(position)
            yield board
        if len(seen) == wanted:
            return
