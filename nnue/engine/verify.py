"""Checking that a real Stockfish evaluates a net as we predict."""

import math
import random
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import chess

from nnue.board.fen import board_records
from nnue.errors import UserError
from nnue.netfile.convert import is_checkpoint, load_net, save_net

_NET_NAME = "checked.nnue"  # in the engine's working folder, so that no text of the user's goes into a command
_START_SECONDS = 30
_SECONDS_BY_POSITION = 0.1
_EVALUATION = re.compile(r"^NNUE evaluation\s+([-+]?\d+\.\d\d)\b", re.MULTILINE)

Printer = Callable[[int, chess.Board], int]
"""From internal units, for White, to the hundredths of a pawn that `eval` prints."""


def _fixed_pawn(units: int) -> Printer:
    return lambda value, board: round(100 * float(f"{value / units:.2f}"))


def _pawn_by_material(*coefficients: float) -> Printer:
    def hundredths(value: int, board: chess.Board) -> int:
        material = sum((0, 1, 3, 3, 5, 9, 0)[piece.piece_type] for piece in board.piece_map().values())
        pawn = 0.0
        for coefficient in coefficients:
            pawn = pawn * (min(max(material, 17), 78) / 58) + coefficient
        return int(math.copysign(math.floor(abs(100 * value / pawn) + 0.5), value))

    return hundredths


# release: the net that its `eval` shows, and how
_RELEASES: dict[str, tuple[str, Printer]] = {
    "15.1": ("stockfish-15.1", _fixed_pawn(361)),
    "16": ("stockfish-16", _fixed_pawn(328)),
    "17": ("stockfish-17", _pawn_by_material(-37.45051876, 121.19101539, -132.78783573, 420.70576692)),
    "17.1": ("stockfish-17", _pawn_by_material(-13.50030198, 40.92780883, -36.82753545, 386.83004070)),
}


@dataclass(frozen=True)
class Comparison:
    fen: str
    predicted: int  # hundredths of a pawn, for White
    printed: int


def varied_positions(count: int, seed: int = 0) -> list[chess.Board]:
    """Positions of random games, none in check. Captures are favoured, so that every bucket is reached."""
    generator, board, boards = random.Random(seed), chess.Board(), list[chess.Board]()
    while len(boards) < count:
        moves = list(board.legal_moves)
        if not moves or board.occupied.bit_count() < 3 or board.halfmove_clock > 20:
            board.reset()
            continue
        captures = [move for move in moves if board.is_capture(move)]
        board.push(generator.choice(captures if captures and generator.random() < 0.6 else moves))
        if not board.is_check() and generator.random() < 0.25:
            boards.append(board.copy(stack=False))
    return boards


def _talk(program: Path, commands: list[str], folder: str, seconds: float) -> str:
    text = "".join(f"{command}\n" for command in ["uci", *commands, "quit"])
    try:
        done = subprocess.run(
            [program],
            input=text,
            cwd=folder,
            timeout=seconds,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
    except subprocess.TimeoutExpired as error:
        raise UserError(f"{program}: no answer within {seconds:.0f} s; is it a UCI engine?") from error
    refusals = re.findall(r"ERROR: (.*)", done.stdout)
    if refusals:
        raise UserError(f"{program}: the engine refused to evaluate: {' '.join(refusals[:2])}")
    return done.stdout


def _printer(program: Path, folder: str, net_name: str) -> tuple[str, Printer]:
    found = re.search(r"^id name (.*\S)", _talk(program, [], folder, _START_SECONDS), re.MULTILINE)
    if not found:
        raise UserError(f"{program}: not a UCI engine: it doesn't answer 'uci' with its name")
    fitting = {f"Stockfish {release}": printer for release, (net, printer) in _RELEASES.items() if net == net_name}
    if not fitting:
        raise UserError(f"a {net_name} net can't be verified: no Stockfish prints its evaluation directly")
    if found[1] not in fitting:
        raise UserError(f"{program} is {found[1]}, but a {net_name} net needs {' or '.join(fitting)}")
    return found[1], fitting[found[1]]


def verify(net_path: Path, program: Path, boards: list[chess.Board]) -> tuple[str, list[Comparison]]:
    """The engine's name, and for each position what it printed beside what we predict. None may be in check."""
    net = load_net(net_path)
    with tempfile.TemporaryDirectory() as folder:
        name, printer = _printer(program, folder, net.description.name)
        if is_checkpoint(net_path):
            save_net(net, Path(folder, _NET_NAME))
        else:
            shutil.copyfile(net_path, Path(folder, _NET_NAME))
        commands = [f"setoption name EvalFile value {_NET_NAME}"]
        for board in boards:
            commands += [f"position fen {board.board_fen()} {'w' if board.turn else 'b'} - - 0 1", "eval"]
        output = _talk(program, commands, folder, _START_SECONDS + _SECONDS_BY_POSITION * len(boards))
    printed = [round(100 * float(number)) for number in _EVALUATION.findall(output)]
    if len(printed) != len(boards):
        raise UserError(f"{program}: printed {len(printed)} evaluations for {len(boards)} positions, then stopped")
    values = net.evaluate(board_records(boards)).value.tolist()
    return name, [
        Comparison(board.fen(), printer(value if board.turn else -value, board), shown)
        for board, value, shown in zip(boards, values, printed, strict=True)
    ]
