"""A match: pairs of games in several processes, with their tally and their PGN."""

from codecs import BOM_UTF8
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import BinaryIO

import chess

from nnue.data.progress import with_progress
from nnue.engine.elo import Tally
from nnue.engine.pairs import MatchRules, pair_player
from nnue.engine.player import Seat
from nnue.engine.workers import in_processes
from nnue.errors import UserError


def _appending(pgn: Path) -> BinaryIO:
    """Any other file, such as a net that was named by mistake, would be spoiled."""
    if pgn.is_file():
        with pgn.open("rb") as file:
            if file.read(4096).removeprefix(BOM_UTF8).lstrip()[:1] not in b"[":
                raise UserError(f"{pgn}: exists, and is not PGN; give another --pgn")
    return pgn.open("ab")


def play_match(
    seats: Sequence[Seat], openings: Sequence[chess.Board], rules: MatchRules, processes: int, pgn: Path, tally: Tally
) -> None:
    """Each finished pair is added to `pgn` and `tally`, so both hold after a failure or an interrupt too."""
    played = in_processes(partial(pair_player, seats, rules), enumerate(openings, 1), processes)
    with _appending(pgn) as file, closing(played):
        shares = ((pair, done / len(openings)) for done, (_, pair) in enumerate(played, 1))
        for pair in with_progress("Playing", shares):
            file.write(pair.pgn.encode())
            file.flush()
            tally.add(pair.results, pair.time_forfeits)
