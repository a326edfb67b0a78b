"""Checking that a real Stockfish loads a net, and evaluates it as we predict."""

import tempfile
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import chess

from nnue.board.fen import board_records
from nnue.engine.printing import Printing, Raw, find_printing
from nnue.engine.uci import SECONDS_BY_POSITION, START_SECONDS, handshake, load_command, position_command, talk
from nnue.errors import UserError
from nnue.netfile.convert import copy_for_engine, save_net
from nnue.netfile.integer_net import IntegerNet

_CONTROL_POSITIONS = 20
_CONTROL_SHIFT = 2000  # added to the output layer's bias: about a third of a pawn
_MOST_TRIED_BY_WANTED = 20


class Comparison(NamedTuple):
    """Numbers are as printed, without the decimal point."""

    fen: str
    predicted: int
    printed: int


def _predictions(
    net: IntegerNet, printing: Printing, boards: Iterable[chess.Board]
) -> Iterator[tuple[chess.Board, int]]:
    """For those boards on which the engine shows this net."""
    remaining = (board for board in boards if not board.is_check())
    while some := list(islice(remaining, 256)):
        for board, *raw in zip(some, *(each.tolist() for each in net.evaluate(board_records(some))), strict=True):
            if (predicted := printing.predict(Raw(*raw), board)) is not None:
                yield board, predicted


def _compare(
    program: Path, file: Path, printing: Printing, predictions: list[tuple[chess.Board, int]]
) -> list[Comparison]:
    commands = [load_command(printing.net, file.name)]
    for board, _ in predictions:
        commands += [position_command(board), "eval"]
    output = talk(program, commands, str(file.parent), START_SECONDS + SECONDS_BY_POSITION * len(predictions))
    printed = [int(number.replace(".", "")) for number in printing.line.findall(output)]
    if len(printed) != len(predictions):
        raise UserError(f"{program}: printed {len(printed)} evaluations for {len(predictions)} positions, then stopped")
    return [Comparison(board.fen(), number, shown) for (board, number), shown in zip(predictions, printed, strict=True)]


def _prove_loading(program: Path, folder: Path, net: IntegerNet, printing: Printing, boards: list[chess.Board]) -> None:
    """An engine that ignored the file could agree too, with its own net or with zeros. It can't follow a change."""
    bias = net.description.layers[-1].bias
    control = IntegerNet(net.description, net.tensors | {bias: net.tensors[bias] + _CONTROL_SHIFT})
    save_net(control, folder / "control.nnue")
    predictions = list(islice(_predictions(control, printing, boards), _CONTROL_POSITIONS))
    if not predictions or any(
        each.predicted != each.printed for each in _compare(program, folder / "control.nnue", printing, predictions)
    ):
        raise UserError(f"{program}: agrees, but doesn't follow a change to the file, so it may not be loading it")


def verify(
    net: IntegerNet, path: Path, program: Path, boards: Iterable[chess.Board], count: int
) -> tuple[str, list[Comparison]]:
    """The engine's name, and what it printed beside what we predict, for up to `count` of the boards that show the net.

    `net` is what `path` holds.
    """
    with tempfile.TemporaryDirectory() as folder:
        name, file = handshake(program, folder)[0], Path(folder, "checked.nnue")
        printing = find_printing(program, name, net.description.name)
        tried = islice(boards, _MOST_TRIED_BY_WANTED * count)
        predictions = list(islice(_predictions(net, printing, tried), count))
        if not predictions:
            raise UserError(
                f"{path}: {name} shows this net on none of the positions: they are in check, or for its other net"
            )
        copy_for_engine(net, path, file)
        comparisons = _compare(program, file, printing, predictions)
        if all(each.predicted == each.printed for each in comparisons):
            _prove_loading(program, Path(folder), net, printing, [board for board, _ in predictions[:256]])
    return name, comparisons
