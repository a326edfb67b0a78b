"""Which column of a table holds what: by its header, or else by its values."""

import csv
import re

import numpy as np

from nnue.data.config import SourceConfig
from nnue.data.formats.text.columns import MISSING, Columns
from nnue.data.formats.text.dialect import BOARD, NUMBER, Dialect, numbers_among, result_coding, score_factor
from nnue.data.formats.text.scan import POINTS
from nnue.errors import UserError

_MATE = re.compile(r"[-+]?[#Mm][-+]?\d+")
_OUTCOME = re.compile(r"\[?(1-0|0-1|1/2(-1/2)?)\]?|\[[-\d.,]+\]")
_MOVE = re.compile(r"([KQRBN]?[a-h]?[1-8]?x?[a-h][1-8]=?[qrbnQRBN]?|O-O(-O)?)[+#]?( .*)?")
_NAMES = {  # in small letters, without other characters: the usual ones, and then any that come near
    "fen": ("fens?|epd|position|board", ".*fen.*"),
    "score": ("(score|eval|evaluation|cp|centipawn|value)s?", ".*(score|eval|centipawn).*|.*cp"),
    "mate": ("mate|matein",),
    "result": ("(result|outcome|wdl)s?", ".*(result|outcome|wdl).*"),
    "move": ("(best)?move|bm|line|pv|uci",),
}


def _named_roles(header: list[str]) -> dict[str, int]:
    names, roles = [re.sub(r"[^a-z]", "", name.lower()) for name in header], dict[str, int]()
    for role, patterns in _NAMES.items():
        matches = ([at for at, name in enumerate(names) if re.fullmatch(each, name)] for each in patterns)
        found = next(filter(None, matches), [])
        if len(found) > 1 and role in ("score", "result"):
            first, second = (header[at] for at in found[:2])
            raise UserError(f"its columns {first!r} and {second!r} could both be the {role}; rename one")
        roles |= {role: found[0]} if found and found[0] not in roles.values() else {}
    return roles


def _are_row_numbers(values: list[str]) -> bool:
    """They rise, but may start again in a file that was joined."""
    steps = np.diff(numbers_among(values))
    return all(map(str.isdigit, values)) and (not len(steps) or float(np.mean(steps > 0)) > 0.9)


def _guessed_roles(table: list[list[str]], fen: int) -> dict[str, int]:
    roles, numeric = {"fen": fen}, []
    for column, values in enumerate(each[:1000] for each in table):
        if column == fen or (column < fen and _are_row_numbers(values)):
            continue
        shares = [
            np.mean([bool(kind.fullmatch(value)) for value in values] or [False])
            for kind in (_MOVE, _OUTCOME, NUMBER, _MATE)
        ]
        if shares[0] > 0.5 or shares[1] > 0.1:
            roles.setdefault("move" if shares[0] > 0.5 else "result", column)
        elif shares[2] + shares[3] > 0.5:
            numeric.append(column)

    def could_be_results(column: int) -> bool:
        numbers = numbers_among(table[column])
        return len(numbers) > 0 and float(np.mean((numbers >= -1) & (numbers <= 2))) > 0.9

    if len(numeric) + ("result" in roles) > 2:
        raise UserError("it has several columns of numbers and no header; add one, such as: fen,score,result")
    if len(numeric) == 2:
        score, result = numeric[::-1] if could_be_results(numeric[0]) and not could_be_results(numeric[1]) else numeric
        return roles | {"score": score, "result": result}
    for column in numeric:
        values = table[column]
        is_result = "result" not in roles and could_be_results(column) and (len(values) > 20 or "." in "".join(values))
        roles["result" if is_result else "score"] = column
    return roles


def _header_roles(header: list[str], fen: int, total: int) -> tuple[dict[str, int], tuple[str, ...]]:
    """Also a note, if a label is missing while a column goes unread."""
    named = _named_roles(header)
    shift = fen - named.get("fen", fen)  # a column of row numbers may have no name
    roles = {role: column + shift for role, column in named.items() if 0 <= column + shift < total} | {"fen": fen}
    unread = ", ".join(repr(name) for at, name in enumerate(header) if name and at not in named.values())
    if unread and not roles.keys() & {"score", "mate", "result"}:
        raise UserError(f"none of its columns is called score, eval or result: they are {unread:.200}")
    missing = [role for role in ("score", "result") if role not in roles and unread]
    return roles, tuple(f"no column is called {role}, so it has none; not read: {unread:.200}" for role in missing)


def sniff_columns(lines: list[str], above: list[str], separator: str, source: SourceConfig) -> Dialect:
    """`lines` each have a FEN, and `above` are those before the first."""

    def split(line: str) -> list[str]:
        (cells,) = csv.reader(
            [line[: csv.field_size_limit()].replace("\r", "")], delimiter=separator, skipinitialspace=True
        )
        return [cell.strip(" \t'\"") for cell in cells]

    rows = [split(line) for line in lines]
    fen = next((column for column, cell in enumerate(rows[0]) if BOARD.search(cell)), 0)
    total = max(int(np.median([len(row) for row in rows])), fen + 1)
    table = [[row[at] for row in rows if at < len(row) and row[at].lower() not in MISSING] for at in range(total)]
    headers = (line for line in reversed(above) if len(split(line)) > 1 and _named_roles(split(line)))
    header = next(headers, "")
    roles, notes = _header_roles(split(header), fen, total) if header else (_guessed_roles(table, fen), ())
    scores, results = (table[roles[role]] if role in roles else [] for role in ("score", "result"))
    coding = result_coding(results, source)
    for_white = separator == "|" or bool(header) or coding != POINTS  # unlike what c-chess-cli writes
    reading = Columns(
        separator=ord(separator),
        total=max(total, len(split(header))),
        needed=1 + max(column for role, column in roles.items() if role != "move"),
        **{role: roles.get(role, -1) for role in _NAMES},
        coding=coding,
        factor=score_factor(scores, source),
        scores_for_white=for_white,
        results_for_white=for_white,
    )
    return Dialect("text-pipe" if separator == "|" else "csv", reading, len(above), header.strip(), notes)
