"""Finds the subcommand, and turns a user's mistake into one line and an exit status."""

import argparse
import io
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from nnue.errors import UserError, cause_of, suggestion

COMMANDS = {
    "train": "Train a net, or resume a run.",
    "serialize": "Convert between a checkpoint and an engine's net file.",
    "eval": "Print a net's exact integers for positions.",
    "verify": "Check that a real engine evaluates a net as predicted.",
    "match": "Play two nets, or each of a run's, against each other in real engines.",
    "inspect": "Show a net's architecture, health and overflow bounds.",
    "bench": "Measure how fast a config trains, and where the time goes.",
    "data stats": "Show what data files hold.",
    "data convert": "Write data in another format, filtered, shuffled, interleaved or split.",
    "data generate": "Let a UCI engine play itself, and write the games.",
    "data relabel": "Replace the scores in data with a net's evaluations.",
}
INTERRUPTED = 130


class Parser(argparse.ArgumentParser):
    def __init__(self, command: str) -> None:
        super().__init__(prog=f"nnue {command}", description=COMMANDS[command], allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}; see {self.prog} --help")


class _Printer(logging.Handler):
    """Logs to whatever standard output is at the time: a progress bar redirects it, to print above itself."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), flush=True)


def _usage() -> str:
    lines = [f"  {name:15}{summary}" for name, summary in COMMANDS.items()]
    return "\n".join(["usage: nnue COMMAND ...", "", *lines, "", "Each command has its own --help."])


def _dispatch(arguments: Sequence[str]) -> int:
    for command in COMMANDS:
        words = command.split()
        if list(arguments[: len(words)]) == words:
            module = import_module(f"nnue.cli.{'_'.join(words)}")
            return module.run(Parser(command), arguments[len(words) :])
    if not arguments or arguments[-1] in ("-h", "--help"):
        print(_usage())
        return 0 if arguments else 2
    name = " ".join(arguments[: 1 + (arguments[0] == "data")])
    raise UserError(f"there is no command {name!r}; {suggestion(name, COMMANDS)}")


def main(arguments: Sequence[str] | None = None) -> int:
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")  # PyTorch's idle threads would spin on our kernels' cores
    if isinstance(sys.stdout, io.TextIOWrapper):  # Windows redirects in a code page that may lack a path's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    log = logging.getLogger("nnue")
    log.handlers, log.propagate = [_Printer()], False
    log.setLevel(logging.INFO)
    try:
        return _dispatch(sys.argv[1:] if arguments is None else arguments)
    except BrokenPipeError:  # as in `nnue eval ... | head`; the flush at exit must not fail again
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except KeyboardInterrupt:
        return INTERRUPTED
    except (UserError, OSError, MemoryError) as error:
        print(f"error: {cause_of(error)}", file=sys.stderr)
        return 1
