"""The arguments of the commands that let engines play."""

import argparse
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import TypeVar, get_args

from docstring_parser import parse_from_object

from nnue.engine.game import Rules
from nnue.engine.openings import read_book
from nnue.errors import require
from nnue.threads import usable_cores

Kind = TypeVar("Kind", bound=Rules)

_MOST_PROCESSES = 1024


def add_games(parser: argparse.ArgumentParser, kind: type[Rules]) -> None:
    """Each field of `kind` becomes a flag, with its docstring as help."""
    parser.add_argument("--engine", required=True, metavar="PATH", help="a UCI engine")
    parser.add_argument(
        "--processes", type=int, default=usable_cores(), metavar="N", help="games at once (default: one a core)"
    )
    parser.add_argument("--book", type=Path, metavar="FILE", help="openings: one FEN or EPD a line, or PGN")
    parser.add_argument(
        "--option",
        dest="options",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a UCI option; may be repeated",
    )
    texts = {each.arg_name: each.description for own in (Rules, kind) for each in parse_from_object(own).params}
    for field in fields(kind):
        flag, text = "--" + field.name.replace("_", "-"), texts[field.name]
        if field.type is bool:
            parser.add_argument(flag, action="store_true", help=text)
        elif field.name != "options":
            text = f"{text} (default: {field.default})" if field.default else text
            value = (get_args(field.type) or [field.type])[0]
            parser.add_argument(
                flag, type=value, default=field.default, metavar="TEXT" if value is str else "N", help=text
            )


def read_games(options: argparse.Namespace, kind: type[Kind]) -> tuple[Kind, list[str]]:
    """The rules, and the book's positions."""
    require(1 <= options.processes <= _MOST_PROCESSES, "--processes", options.processes, f"from 1 to {_MOST_PROCESSES}")
    given = {field.name: getattr(options, field.name) for field in fields(kind)}
    given["options"] = tuple(options.options)
    rules = kind(**given)
    return rules, read_book(options.book, rules.chess960) if options.book else []


@contextmanager
def sigterm_interrupts() -> Iterator[None]:
    former = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, former)
