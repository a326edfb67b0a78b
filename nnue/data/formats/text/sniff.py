"""Working out a text file's format from its start."""

import re

from nnue.data.config import SourceConfig
from nnue.data.formats.text.dialect import BOARD, Dialect, result_coding, score_factor
from nnue.data.formats.text.epd import Epd
from nnue.data.formats.text.jsonl import Json
from nnue.data.formats.text.pgn import Pgn
from nnue.data.formats.text.sniff_columns import sniff_columns
from nnue.errors import UserError

MOST_TITLE_LINES = 50

_FEN = re.compile(r"(?:\w{1,8}/){7}\w{1,8}\s+\w\s+[\w-]{1,4}\s+(?:-|\w\d)(?: +\d+ +\d+\b(?![./-]))?")
_SEPARATORS = tuple("|,;\t")
_EPD_AFTER_FEN = re.compile(r"(?i)[;,\s]*(\[[^\]]*\][\s;]*(-?\d+)?\s*$|[a-z]\w{1,13}\s+[^\s,;|]|$)")
_GAME_START = re.compile(r'\[\w+\s+"|1\.\s*[a-hN][a-h1-8]')
_ENGINE_COMMENT = re.compile(r"\{\s*[-+]?[M\d.]+/\d")
_PLAIN_LINE = re.compile(r"(?i)fen\s+\w+/|(move|score|ply|result)\s+\S+$")
_PLAIN_RECORD = re.compile(r"(?im)^[ \t]{0,9}(e[ \t\r]*$|fen[ \t]+\w+/)")


def _epd(lines: list[str], title_lines: int, source: SourceConfig) -> Dialect:
    joined = "\n".join(lines)
    brackets, comments = re.findall(r"\[[^\]\n]{1,9}\]", joined), re.findall(r'(?i)\bc9\s+"?([-\d./]+)', joined)
    scores = re.findall(r"(?i)\bce\s+([-+.\d]+)", joined)
    name = "epd-ce" if scores else "epd-c9" if comments else "epd-bracket" if brackets else "epd"
    coding, factor = result_coding(brackets + comments, source), score_factor(scores, source)
    return Dialect(
        name, Epd(coding, factor, ce_for_white=False, scores_for_white=True, results_for_white=True), title_lines
    )


def _positions(lines: list[str], above: list[str], source: SourceConfig) -> Dialect:
    """Columns or EPD, by what stands beside the first FEN."""
    rows = [line for line in lines if _FEN.search(line)]
    before, after = (part.strip(" \r\"'") for part in (_FEN.split(rows[0], maxsplit=1) if rows else ["", ""]))
    separator = next((each for each in (after[:1], before[-1:]) if each in _SEPARATORS), "")
    is_epd = not before and _EPD_AFTER_FEN.match(after[:200]) and not any("fen" in line.lower() for line in above)
    if separator == "|" or (separator and not is_epd):
        return sniff_columns(rows, above, separator, source)
    return _epd(rows, len(above), source)


def sniff(sample: str, source: SourceConfig) -> Dialect | None:
    """`sample` is whole lines. None if they are no format of ours."""
    lines = sample.split("\n")
    for number, line in enumerate(map(str.strip, lines[: MOST_TITLE_LINES + 1])):
        if _GAME_START.match(line):
            by_engines = "[%eval" not in sample and _ENGINE_COMMENT.search(sample)
            return Dialect(
                "pgn-engine" if by_engines else "pgn-lichess",
                Pgn(comments_for_white=False, evals_for_white=True),
                number,
            )
        if re.match(r'\[?\s*\{$|\[\s*\{\s*"', line):
            raise UserError("it is one JSON document; save it as JSON Lines, with one object a line")
        if re.match(r'\{\s*"', line):
            return Dialect("lichess-jsonl", Json(scores_for_white=True), number)
        if _PLAIN_LINE.match(line) and _PLAIN_RECORD.search(sample):
            return Dialect("sf-plain", None, number)
        if BOARD.search(line) and not line.startswith("#") and "://" not in line:
            return _positions(lines[number:], lines[:number], source)
    return None
