"""`nnue match`"""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from nnue.cli.games import add_games, read_games, sigterm_interrupts
from nnue.cli.nets import add_net_flags, wanted_description
from nnue.engine.elo import Tally
from nnue.engine.pairs import DEFAULT_RANDOM_PLIES, MatchRules
from nnue.errors import UserError, require

if TYPE_CHECKING:
    from nnue.engine.player import Seat
    from nnue.engine.seating import Entrant

_MOST_GAMES = 200_000


def _parse(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> argparse.Namespace:
    parser.add_argument("net", help="a net or checkpoint, a run's folder for each of its nets, or built-in")
    parser.add_argument("opponent", nargs="?", default="built-in", help="a net or checkpoint (default: built-in)")
    parser.add_argument("--games", type=int, default=200, metavar="N", help="an even number (default: 200)")
    parser.add_argument("--pgn", type=Path, metavar="FILE", help="add the games to this file")
    add_games(parser, MatchRules)
    parser.add_argument("--opponent-engine", metavar="PATH", help="if it isn't --engine")
    text = "a UCI option for the opponent alone"
    parser.add_argument("--opponent-option", action="append", default=[], metavar="NAME=VALUE", help=text)
    parser.add_argument("--net-option", metavar="NAME", help="the UCI option that loads a net (default: EvalFile)")
    add_net_flags(parser)
    options = parser.parse_intermixed_args(arguments)
    games = options.games
    require(2 <= games <= _MOST_GAMES and games % 2 == 0, "--games", games, f"an even number from 2 to {_MOST_GAMES}")
    return options


def _entrants(options: argparse.Namespace) -> tuple[list["Entrant"], "Entrant"]:
    from nnue.engine.player import parse_options
    from nnue.engine.program import find_engine
    from nnue.engine.seating import BUILT_IN, Entrant
    from nnue.training.saved_nets import saved_nets

    net, opponent = (None if name == BUILT_IN else Path(name).expanduser() for name in (options.net, options.opponent))
    if opponent and opponent.is_dir():
        raise UserError(f"{opponent}: the opponent is one net; name its file")
    nets = saved_nets(net) if net and net.is_dir() else [net]
    shared, program = parse_options("--option", options.options), find_engine(options.engine)
    first = Entrant(net, program, shared, options.net_option, options.release, wanted_description(options))
    second = first._replace(
        net=opponent,
        program=find_engine(options.opponent_engine, "--opponent-engine") if options.opponent_engine else program,
        options=shared | parse_options("--opponent-option", options.opponent_option),
    )
    return [first._replace(net=each) for each in nets], second


def _report(seats: Sequence["Seat"], tally: Tally, pgn: Path, whole: bool) -> None:
    if tally.games:
        print(f"{seats[0].name}: {tally}{'' if whole else '; UNFINISHED'}")
        for seat, forfeits in zip(seats, tally.time_forfeits, strict=True):
            if forfeits:
                print(f"  {seat.name} overstepped its clock in {forfeits} of them")
        print(f"  The games are in {pgn}", flush=True)


def run(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> int:
    options = _parse(parser, arguments)
    rules, book = read_games(options, MatchRules)

    from nnue.engine.match import play_match
    from nnue.engine.openings import distinct_openings
    from nnue.engine.ratings import Rating, series_name
    from nnue.engine.seating import seat_of

    entrants, opponent = _entrants(options)
    openings = list(distinct_openings(book, options.games // 2, rules, DEFAULT_RANDOM_PLIES))
    with sigterm_interrupts(), seat_of(opponent) as second:
        print(f"Against {second.name}, at {rules.limits}", flush=True)
        series = series_name(entrants[0].program, opponent, rules, book)
        for entrant in entrants:
            with seat_of(entrant) as first:
                tally, rating = Tally(), Rating.of(entrant.net, series)
                pgn = options.pgn or (rating.pgn if rating else Path("match.pgn"))
                try:
                    play_match((first, second), openings, rules, options.processes, pgn, tally)
                finally:
                    _report((first, second), tally, pgn, whole=tally.games == options.games)
            if rating:
                rating.record(tally)
                if rating.steps is None:
                    print("  It is not in TensorBoard, as no checkpoint of the run gives its step")
    return 0
