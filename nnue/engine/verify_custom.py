"""Comparing a custom net with any UCI engine that prints a static evaluation."""

import re
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import chess
import numpy as np

from nnue.board.fen import board_records
from nnue.engine.uci import (
    SECONDS_BY_POSITION,
    START_SECONDS,
    find_option,
    handshake,
    position_command,
    talk,
    usual_option,
)
from nnue.errors import UserError, require
from nnue.features.walk import walk
from nnue.netfile.convert import copy_for_engine
from nnue.netfile.integer_net import IntegerNet

_NUMBER = re.compile(r"[-+]?\d{1,12}(?:\.\d{1,12})?")
_FILE = "checked.nnue"
_LONGEST_LINE = 500


@dataclass(frozen=True)
class Dialect:
    """How to ask an engine, and how to read its answer."""

    command: str = "eval"
    option: str | None = None
    """The UCI option that loads a net. By default EvalFile, if the engine has it."""
    label: str = ""
    """Only a number after this text counts."""
    white_view: bool = False
    unit: float = 1
    """What a printed 1 is in the net's units."""

    def __post_init__(self) -> None:
        for flag, text in (("--command", self.command), ("--option", self.option or "none")):
            require(text.isprintable() and bool(text.strip()), flag, text, "one line of text")
        require(" value " not in f" {self.option} ", "--option", self.option, "an option's name alone")
        require(0 < self.unit < 1e9, "--unit", self.unit, "above 0")


class Answers(NamedTuple):
    """Each array has a number for each board, in the net's units and for the side to move."""

    engine: str
    label: str
    """What the engine prints before the number that was compared."""
    loaded_by_option: bool
    boards: list[chess.Board]
    bucket: np.ndarray
    predicted: np.ndarray
    printed: np.ndarray


def _columns(output: str, count: int) -> list[tuple[str, np.ndarray]]:
    """The numbers that the engine prints once for each position, each with the words before it."""
    found = defaultdict(list)
    for line in output.splitlines():
        for number in _NUMBER.finditer(line[:_LONGEST_LINE]):
            found[" ".join(_NUMBER.sub("#", line[: number.start()]).split())].append(float(number[0]))
    whole = {label: np.reshape(numbers, (count, -1)) for label, numbers in found.items() if len(numbers) % count == 0}
    return [(label, column) for label, table in whole.items() for column in table.T]


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    first, second = first - first.mean(), second - second.mean()
    return abs(first @ second) / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-9)


def _likeness(predicted: np.ndarray, printed: np.ndarray) -> float:
    """The share that agrees, plus how alike they vary, with their signs or without."""
    alike = max(_correlation(predicted, printed), _correlation(np.abs(predicted), np.abs(printed)))
    return float(np.mean(np.abs(predicted - printed) <= 1)) + alike


def ask(net: IntegerNet, path: Path, program: Path, boards: list[chess.Board], dialect: Dialect) -> Answers:
    """Of all the numbers that the engine prints, the one that is most like the net's evaluation."""
    records = board_records(boards)
    predicted = net.evaluate(records).value
    if len(boards) > 1 and len(set(predicted)) == 1:
        raise UserError(f"{path}: the net gives {predicted[0]} for every position, so agreeing would prove nothing")
    name, options = handshake(program, ".")
    option = find_option(dialect.option or usual_option(net.description.name), options)
    if dialect.option and not option:
        raise UserError(f"--option: {name} has no option {dialect.option!r}; it has {', '.join(options) or 'none'}")
    commands = [line for board in boards for line in (position_command(board), dialect.command)]
    with tempfile.TemporaryDirectory() as folder:
        if option:
            commands.insert(0, f"setoption name {option} value {_FILE}")
            copy_for_engine(net, path, Path(folder, _FILE))
        output = talk(program, commands, folder if option else ".", START_SECONDS + SECONDS_BY_POSITION * len(boards))

    factor = dialect.unit * np.array([-1 if dialect.white_view and not board.turn else 1 for board in boards])
    answers = output.partition("uciok")[2]
    columns = [
        (label, factor * each)
        for label, each in _columns(answers, len(boards))
        if dialect.label.lower() in label.lower()
    ]
    if not columns:
        after, last = f" after {dialect.label!r}" * bool(dialect.label), answers.strip().rpartition("\n")[2]
        raise UserError(
            f"{program}: {dialect.command!r} didn't print a number{after} for each of {len(boards)} positions; its "
            f"last line was {last[:200]!r}. Give --command if the engine has another word for it"
        )
    label, printed = max(columns, key=lambda column: _likeness(predicted, column[1]))
    return Answers(name, label, bool(option), boards, walk(records, net.description.inputs)[1], predicted, printed)
