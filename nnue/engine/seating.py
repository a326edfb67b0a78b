"""Giving an engine a net to play with, and proving that it does."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import chess.engine
import numpy as np

from nnue.engine.player import Seat, seated
from nnue.engine.positions import varied_positions
from nnue.engine.printing import find_printing
from nnue.engine.uci import START_SECONDS, find_option, handshake, usual_option
from nnue.errors import UserError
from nnue.model.description import Description
from nnue.netfile.convert import copy_for_engine, load_net, save_net
from nnue.netfile.integer_net import IntegerNet

BUILT_IN = "built-in"
_PROBES = 40  # enough to have some that are lopsided, where Stockfish uses its small net, and some that aren't
_NET, _CONTROL = "net.nnue", "control.nnue"


class Entrant(NamedTuple):
    net: Path | None
    """None for the one in the engine."""
    program: Path
    options: dict[str, str]
    net_option: str | None = None
    """The UCI option that loads a net, if it isn't the usual one."""
    release: str | None = None
    description: Description | None = None
    """With `release`, as `load_net` takes them."""

    @property
    def name(self) -> str:
        return f"{self.net or BUILT_IN} in {self.program.name}"


def _replies(seat: Seat) -> list[object]:
    boards = islice((board for board in varied_positions() if not board.is_game_over()), _PROBES)
    with seated(seat) as player:
        return [player.move(board, chess.engine.Limit(depth=1), None, START_SECONDS)[:2] for board in boards]


def _prove_loading(seat: Seat, option: str, net: IntegerNet, folder: Path) -> None:
    """An engine that ignores the file would draw the match with itself. It must play otherwise with a net of zeros."""
    zeros = {name: np.zeros(tensor.shape, tensor.dtype) for name, tensor in net.tensors.items()}
    save_net(IntegerNet(net.description, zeros), folder / _CONTROL)
    if _replies(seat) == _replies(seat._replace(options=seat.options | {option: _CONTROL})):
        raise UserError(
            f"{seat.name}: it plays the same with a net of zeros, so {option} doesn't load this net; "
            "check it with nnue verify"
        )
    (folder / _CONTROL).unlink()


@contextmanager
def seat_of(entrant: Entrant) -> Iterator[Seat]:
    """The engine runs in a folder with a copy of the net: a run may replace the file, and its name stays out of UCI."""
    program, path = entrant.program, entrant.net
    if path is None:
        yield Seat(entrant.name, program, entrant.options)
        return
    net = load_net(path, entrant.release, entrant.description)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        engine, options = handshake(program, folder)
        if engine.startswith("Stockfish") and not net.description.layout:
            find_printing(program, engine, net.description.name)
        wanted = entrant.net_option or usual_option(net.description.name)
        if not (option := find_option(wanted, options)):
            raise UserError(
                f"{program}: {engine} has no option {wanted!r}; name the one that loads a net with --net-option, "
                f"or build the net into the engine and write {BUILT_IN} in its place"
            )
        if find_option(option, list(entrant.options)):
            raise UserError(f"--option: {option} is set by the match, to {path}; remove it")
        copy_for_engine(net, path, Path(folder, _NET))
        seat = Seat(entrant.name, program, entrant.options | {option: _NET}, Path(folder))
        _prove_loading(seat, option, net, Path(folder))
        del net
        yield seat
