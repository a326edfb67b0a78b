"""Working out a text file's format and dialect from its start. What the values can't decide is refused."""

import csv
import re
from typing import Any, NamedTuple

import numpy as np

from nnue.data.config import SourceConfig
from nnue.data.formats.text.columns import MISSING, Columns
from nnue.data.formats.text.epd import Epd
from nnue.data.formats.text.jsonl import Json
from nnue.data.formats.text.pgn import Pgn
from nnue.data.formats.text.scan import HALVES, POINTS, SIGNED
from nnue.errors import UserError

MOST_TITLE_LINES = 50
LEAST_UNITS = 10
"""Scores with fewer to the pawn are read in hundredths."""

_BOARD = re.compile(r"(?:[^/\s,;|\"]{0,9}/){4}")  # loosely, so that a damaged first row isn't taken for a title
_FEN = re.compile(r"(?:\w{1,8}/){7}\w{1,8}\s+\w\s+[\w-]{1,4}\s+(?:-|\w\d)(?: +\d+ +\d+\b(?![./-]))?")
_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+([eE][-+]?\d\d?)?")
_MATE = re.compile(r"[-+]?[#Mm][-+]?\d+")
_OUTCOME = re.compile(r"\[?(1-0|0-1|1/2(-1/2)?)\]?|\[[-\d.,]+\]")
_MOVE = re.compile(r"([KQRBN]?[a-h]?[1-8]?x?[a-h][1-8]=?[qrbnQRBN]?|O-O(-O)?)[+#]?( .*)?")
_ROLES = {
    "fen": "fen|fens|epd|position|board",
    "score": "(stockfish|sf|engine)?(score|eval|evaluation|cp|centipawns|value)s?(cp|centipawns)?",
    "mate": "mate|matein",
    "result": "(game)?(result|outcome|wdl)s?",
    "move": "(best)?move|bm|line|pv|uci",
}
_CODINGS = {"halves": HALVES, "signed": SIGNED, "points": POINTS}


class Dialect(NamedTuple):
    format: str
    reading: Any
    """What its parser takes."""
    title_lines: int
    header: str = ""


def _numbers(values: list[str]) -> np.ndarray:
    bare = (value.strip("[] ") for value in values)
    return np.array([float(value.replace(",", ".")) for value in bare if _NUMBER.fullmatch(value)])


def _coding(values: list[str], source: SourceConfig) -> int:
    if source.results != "auto":
        return _CODINGS[source.results]
    numbers = _numbers(values)
    counts = {code: np.sum(numbers == value) for code, value in ((SIGNED, -1), (POINTS, 2))}
    halves = np.count_nonzero(numbers % 1) + sum(bool(re.search(r"/|\d-", value)) for value in values)
    if max(counts.values()) > halves:
        return max(counts, key=counts.__getitem__)
    if len(numbers) and not halves and all(value.isdigit() for value in values):
        raise UserError(
            "its first results are all 0 or 1, so a 1 could be a win or a draw; pass --data.results with halves (0, "
            "0.5, 1), signed (-1, 0, 1) or points (0, 1, 2)"
        )
    return HALVES


def _factor(values: list[str], source: SourceConfig) -> float:
    if source.units_per_pawn is not None:
        return 100.0 if source.units_per_pawn < LEAST_UNITS else 1.0
    numbers = _numbers(values)
    if not (fractions := [value for value in values if _NUMBER.fullmatch(value) and _numbers([value])[0] % 1]):
        return 1.0
    if np.quantile(np.abs(numbers), 0.9) < 25 and 2 * len(fractions) >= len(numbers):
        cause = "look like pawns; pass --data.units_per_pawn 1 if they are, or 100 for centipawns"
    elif all(re.search(r"[1-9]\d*[.,]\d{3}$", value) for value in fractions):
        cause = "may have a separator for thousands; remove it, or pass --data.units_per_pawn 100 if they are decimals"
    else:
        return 1.0
    raise UserError(f"scores such as {fractions[0]} {cause}")


def _named_roles(header: list[str]) -> dict[str, int]:
    names, roles = [re.sub(r"[^a-z]", "", name.lower()) for name in header], dict[str, int]()
    for role, pattern in _ROLES.items():
        found = [column for column, name in enumerate(names) if re.fullmatch(pattern, name)]
        if len(found) > 1 and role in ("score", "result"):
            raise UserError(
                f"its columns {header[found[0]]!r} and {header[found[1]]!r} could both be the {role}; rename one"
            )
        roles |= {role: found[0]} if found else {}
    return roles


def _are_row_numbers(values: list[str]) -> bool:
    """They rise, but may start again in a file that was joined."""
    steps = np.diff(_numbers(values))
    return all(map(str.isdigit, values)) and (not len(steps) or float(np.mean(steps > 0)) > 0.9)


def _guessed_roles(table: list[list[str]], fen: int) -> dict[str, int]:
    roles, numeric = {"fen": fen}, []
    for column, values in enumerate(each[:1000] for each in table):
        if column == fen or (column < fen and _are_row_numbers(values)):
            continue
        shares = [
            np.mean([bool(kind.fullmatch(value)) for value in values] or [False])
            for kind in (_MOVE, _OUTCOME, _NUMBER, _MATE)
        ]
        if shares[0] > 0.5 or shares[1] > 0.1:
            roles.setdefault("move" if shares[0] > 0.5 else "result", column)
        elif shares[2] + shares[3] > 0.5:
            numeric.append(column)

    def could_be_results(column: int) -> bool:
        numbers = _numbers(table[column])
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


def _columns(lines: list[str], above: list[str], separator: str, source: SourceConfig) -> Dialect:
    def split(line: str) -> list[str]:
        (cells,) = csv.reader([line], delimiter=separator, skipinitialspace=True)
        return [cell.strip(" \t\r'\"") for cell in cells]

    rows = [split(line) for line in lines]
    fen = next(column for column, cell in enumerate(rows[0]) if _BOARD.search(cell))
    total = int(np.median([len(row) for row in rows]))
    table = [
        [row[at] for row in rows if at < len(row) and row[at].lower() not in MISSING]
        for at in range(max(total, fen + 1))
    ]
    headers = [(line, roles) for line in above if len(roles := _named_roles(split(line))) > ("fen" not in roles)]
    header, roles = headers[-1] if headers else ("", {})
    if header:
        shift = fen - roles.get("fen", fen)  # a column of row numbers may have no name
        roles = {role: column + shift for role, column in roles.items() if 0 <= column + shift < total} | {"fen": fen}
    if len(roles) < 2 and header and total > 1:
        raise UserError(f"none of its columns is called score, eval or result: the header is {header.strip()[:200]!r}")
    roles = roles or _guessed_roles(table, fen)
    scores, results = (table[roles[role]] if role in roles else [] for role in ("score", "result"))
    coding, needed = _coding(results, source), 1 + max(column for role, column in roles.items() if role != "move")
    for_white = not (separator != "|" and not header and coding == POINTS)  # as c-chess-cli writes
    places = (roles.get(role, -1) for role in _ROLES)
    total = max(total, len(split(header)) if header else 0)
    reading = Columns(ord(separator), total, needed, *places, coding, _factor(scores, source), for_white, for_white)  # type: ignore[call-arg, arg-type]
    return Dialect("text-pipe" if separator == "|" else "csv", reading, len(above), header.strip())


def _epd(lines: list[str], above: list[str], source: SourceConfig) -> Dialect:
    joined = "\n".join(lines)
    brackets, comments = re.findall(r"\[[^\]\n]{1,9}\]", joined), re.findall(r'(?i)\bc9\s+"?([-\d./]+)', joined)
    scores = re.findall(r"(?i)\bce\s+([-+.\d]+)", joined)
    name = "epd-ce" if scores else "epd-c9" if comments else "epd-bracket" if brackets else "epd"
    return Dialect(
        name, Epd(_coding(brackets + comments, source), _factor(scores, source), False, True, True), len(above)
    )


def sniff(sample: str, source: SourceConfig) -> Dialect | None:
    """`sample` is whole lines. None if they are no format of ours."""
    lines = sample.split("\n")
    for number, line in enumerate(lines[: MOST_TITLE_LINES + 1]):
        line = line.strip()
        if re.match(r'\[\w+\s+"|1\.\s*[a-hN][a-h1-8]', line):
            is_lichess = "[%eval" in sample or not re.search(r"\{\s*[-+]?[M\d.]+/\d", sample)
            return Dialect("pgn-lichess" if is_lichess else "pgn-engine", Pgn(False, True), number)
        if re.match(r'\[?\s*\{$|\[\s*\{\s*"', line):
            raise UserError("it is one JSON document; save it as JSON Lines, with one object a line")
        if re.match(r'\{\s*"', line):
            return Dialect("lichess-jsonl", Json(True), number)
        if re.match(r"(?i)fen\s+\w+/|(move|score|ply|result)\s+\S+$", line) and re.search(
            r"(?im)^[ \t]{0,9}(e[ \t\r]*$|fen[ \t]+\w+/)", sample
        ):
            return Dialect("sf-plain", None, number)
        if _BOARD.search(line) and not line.startswith("#") and "://" not in line:
            rows = [row for row in lines[number:] if len(row) < csv.field_size_limit() and _FEN.search(row)]
            if not rows:
                return Dialect("epd", Epd(HALVES, 1.0, False, True, True), number)
            before, after = (part.strip(" \r\"'") for part in _FEN.split(rows[0], maxsplit=1))
            separator = (
                after[:1] if after[:1] in tuple("|,;\t") else before[-1:] if before[-1:] in tuple("|,;\t") else ""
            )
            is_epd = not before and re.match(
                r"(?i)[;,\t\s]*(\[[^\]]*\][\s;]*(-?\d+)?\s*$|[a-z]\w{1,13}\s+[^\s,;|]|$)", after[:200]
            )
            if separator and (separator == "|" or not is_epd or any("fen" in each.lower() for each in lines[:number])):
                return _columns(
                    [row.replace("\r", "") for row in rows],
                    [each.replace("\r", "")[:5000] for each in lines[:number]],
                    separator,
                    source,
                )
            return _epd(rows, lines[:number], source)
    return None
