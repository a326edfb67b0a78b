"""Asking an engine about a net of ours. python-chess's client has no way to send `eval`."""

import re
import subprocess
import threading
from concurrent.futures import Future
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

import chess

from nnue.errors import UserError

START_SECONDS = 30
SECONDS_BY_POSITION = 0.2


def _converse(engine: subprocess.Popen[str], commands: list[str], answer: Future[str]) -> None:
    """Each command waits for the one before it, so no pipe fills, and an engine behind an adapter keeps up."""
    assert engine.stdin and engine.stdout
    lines: list[str] = []
    with suppress(OSError), engine:  # if it ends early, what it printed says why
        for command in ["uci", *commands]:
            print(command, "isready", sep="\n", file=engine.stdin, flush=True)
            lines += takewhile(lambda line: line.strip() != "readyok", engine.stdout)
        print("quit", file=engine.stdin, flush=True)
        engine.stdin.close()
        lines += engine.stdout  # some engines answer isready at once, before the command that came first
    answer.set_result("".join(lines))


def talk(program: Path, commands: list[str], folder: str, seconds: float) -> str:
    """All that the engine prints for these commands.

    It runs in `folder`, so that commands can name a net there by a name of ours, and hold no text of the user's.
    """
    pipe, answer = subprocess.PIPE, Future[str]()
    engine = subprocess.Popen(
        [program], cwd=folder, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, text=True, errors="replace"
    )
    threading.Thread(target=_converse, args=(engine, commands, answer), daemon=True).start()
    try:
        output = answer.result(seconds)
    except TimeoutError as error:
        raise UserError(f"{program}: no answer within {seconds:.0f} s; is it a UCI engine?") from error
    finally:
        engine.kill()
    refusals = re.findall(r"ERROR: (.*\S)", output)
    if refusals:
        raise UserError(f"{program}: the engine refused to evaluate: {' '.join(refusals[:2])}")
    return output


def handshake(program: Path, folder: str) -> tuple[str, list[str]]:
    """The engine's name, and those of its options."""
    output = talk(program, [], folder, START_SECONDS)
    found = re.search(r"^id name (.*\S)", output, re.MULTILINE)
    if not found:
        raise UserError(f"{program}: not a UCI engine: it doesn't answer 'uci' with its name")
    return found[1], re.findall(r"^option name (.*?) type ", output, re.MULTILINE)


def position_command(board: chess.Board) -> str:
    """No net reads castling rights or the clocks, by which some engines scale their evaluation."""
    return f"position fen {board.board_fen()} {'w' if board.turn else 'b'} - - 0 1"


def usual_option(net_name: str) -> str:
    """The UCI option that loads such a net."""
    return "EvalFileSmall" if net_name == "stockfish-small" else "EvalFile"


def find_option(name: str, options: list[str]) -> str | None:
    """As the engine spells it."""
    return next((each for each in options if each.lower() == name.strip().lower()), None)


def load_command(net_name: str, file_name: str) -> str:
    return f"setoption name {usual_option(net_name)} value {file_name}"
