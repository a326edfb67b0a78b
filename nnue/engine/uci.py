"""Asking Stockfish a list of things at once, about a net of ours."""

import re
import subprocess
from pathlib import Path

from nnue.errors import UserError

START_SECONDS = 60


def talk(program: Path, commands: list[str], folder: str, seconds: float = START_SECONDS) -> str:
    """All that the engine prints for these commands. It runs in `folder`, so that commands can name a net there by a
    name of our choosing, and hold no text of the user's.
    """
    text = "".join(f"{command}\n" for command in ["uci", *commands, "quit"])
    try:
        done = subprocess.run(
            [program],
            input=text,
            cwd=folder,
            timeout=seconds,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            check=False,
        )
    except subprocess.TimeoutExpired as error:
        raise UserError(f"{program}: no answer within {seconds:.0f} s; is it a UCI engine?") from error
    refusals = re.findall(r"ERROR: (.*\S)", done.stdout)
    if refusals:
        raise UserError(f"{program}: the engine refused to evaluate: {' '.join(refusals[:2])}")
    return done.stdout


def engine_name(program: Path, folder: str) -> str:
    found = re.search(r"^id name (.*\S)", talk(program, [], folder), re.MULTILINE)
    if not found:
        raise UserError(f"{program}: not a UCI engine: it doesn't answer 'uci' with its name")
    return found[1]


def load_command(net_name: str, file_name: str) -> str:
    return f"setoption name {'EvalFileSmall' if net_name == 'stockfish-small' else 'EvalFile'} value {file_name}"
