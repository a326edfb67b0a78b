"""Text files as people save them."""

import re

import chess
import numpy as np
import pytest
import torch

from nnue.board.record import DOUBTFUL, NO_PLY
from nnue.errors import UserError
from nnue.features.batch import as_boards, labels
from tests.support.formats import TEXT, encode, games
from tests.support.games import open_file, read_file

GAMES = games(40)
TURNS = [turn for game in GAMES for turn in game]
WHITE, BLACK = chess.STARTING_FEN, "rnbqkbnr/pppppppp/8/8/4P3/8/PPPP1PPP/RNBQKBNR b KQkq - 0 1"


@pytest.fixture
def read(tmp_path):
    def read(text, **settings):
        (tmp_path / "data").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_file(tmp_path / "data", **settings)

    return read


def shown(records):
    """Scores and results, with None for what is missing."""
    return [
        tuple(None if np.isnan(value) else round(value, 3) for value in pair)
        for pair in torch.stack(labels(as_boards(records)), 1).tolist()
    ]


@pytest.mark.parametrize("name", TEXT)
def test_any_text_format_as_an_editor_saves_it(read, name):
    text = encode(name, GAMES[:6]).decode()
    clean = read(text)
    for saved in [
        "\ufeff" + text.replace("\n", "\r\n"),
        text.replace("\n", "\r"),
        "My positions of 3/4/2026\n\n" + text.replace("\n", "  \n\n"),
        text.replace(" ", "\xa0").rstrip(),
        text.replace(" ", "  "),
    ]:
        assert np.array_equal(read(saved), clean), saved[:80]
    assert np.array_equal(read(text + "\ufeff" + text), np.tile(clean, 2))


def table(row, top="", turns=TURNS):
    def fields(board, move, score, result):
        sign = 1 if board.turn else -1
        halves = (sign * result + 1) / 2
        sides = {
            "s": sign * score,
            "r": sign * result,
            "half": halves,
            "points": sign * result + 1,
            "pawns": sign * score / 100,
        }
        words = {"outcome": ["0-1", "1/2-1/2", "1-0"][int(2 * halves)], "comma": f"{halves:g}".replace(".", ",")}
        return {
            "fen": board.fen(),
            "short": board.epd(),
            "own": score,
            "own_points": result + 1,
            "n": board.ply(),
            **sides,
            **words,
        }

    return top + "".join(row.format(**fields(*turn)) + "\n" for turn in turns)


@pytest.mark.parametrize(
    ("row", "top"),
    [
        ("{fen}|{s}|{half:g}", ""),
        ("{short} | {s}.0 | [{half}]", "fen | score | result\n"),
        ("{fen} | {s:+} | {outcome}", "# made by me\n"),
        ("{fen} | {s} | {r}", ""),
        ("{fen} | {s} | {points}", ""),
        ("{fen} | {own} | {half}", ""),
        ("{fen} | {own} | {own_points}", ""),
        ("{fen} | {half} | {s}", ""),
        ("{fen},{s},{half}", "FEN,Evaluation,Result\n"),
        ("{fen},{own},{own_points}", ""),
        ("{fen};{s};{comma}", "sep=;\nFen;SCORE;Game Result\n"),
        ("{fen}\t{s}\t{outcome}\t\t\n\t\t\t\t", "Positions of May\t\t\t\t\n\t\t\t\t\nfen\teval\tresult\t\t\n"),
        ('"{fen}", "{s}", "{half}"', '"fen", "score (cp)", "result"\n'),
        ('{n},{outcome},"Carlsen, ""M""",{s},{short},', ",Result,Player,Evaluation,FEN,\n"),
        ("{n},{fen},{s},{half}", ""),
        ("{half},{s},{fen}", ""),
        ("{fen},{s},{half}", "start_fen,sf17_eval,white_result\n"),
        ("{fen},{s:.18e},{half:.18e}", ""),
        ("{short} ce {own}; c9 {outcome}; 24 more", ""),
        ("{fen},{s},{half}\nFEN,Score,Result", "FEN,Score,Result\n"),
        ("{short} [{outcome}] {s}", ""),
        ("{fen}; [{half}] {s}", ""),
        ("{fen} {s} {half}", ""),
        ('{short} c9 "{outcome}"; CE {own};', ""),
        ("{short} ce {s}; c9 {outcome}", ""),
    ],
)
def test_other_spellings_give_the_same_labels(read, row, top):
    assert shown(read(table(row, top))) == [(score, (result + 1) / 2) for _, _, score, result in TURNS]


def test_a_view_that_breaks_the_habit_is_noted_and_can_be_set(read, tmp_path):
    text = table("{fen} | {own} | {half}")
    found = read(text)
    assert "its scores aren't in the view" in open_file(tmp_path / "data").notes[0]
    assert np.array_equal(
        read(text, view="white")["score"], np.where(found["flags"] & 1, -found["score"], found["score"])
    )


@pytest.mark.parametrize(
    ("text", "message", "setting"),
    [
        (table("{fen},{pawns},{half}"), "look like pawns", {"units_per_pawn": 1}),
        (
            table("{fen} | {s} | {half:g}", turns=[turn for turn in TURNS if turn[3]]),
            "a 1 could be a win or a draw",
            {"results": "halves"},
        ),
    ],
    ids=["pawns", "results"],
)
def test_what_is_ambiguous_needs_a_setting(read, tmp_path, text, message, setting):
    with pytest.raises(UserError, match=f"{message}.*--data.{next(iter(setting))}"):
        read(text)
    assert set(shown(read(text, **setting))) <= {(score, (result + 1) / 2) for _, _, score, result in TURNS}
    assert open_file(tmp_path / "data", **setting).units_per_pawn == 100


GOOD = f"{WHITE} | 5 | 0.5\n" * 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f'[\n  {{\n    "fen": "{WHITE}"\n  }}\n]', "one JSON document"),
        (f"{WHITE},1,2,3\n", "several columns of numbers and no header"),
        (f"fen,score,eval\n{WHITE},1,2\n", "'score' and 'eval' could both be the score"),
        (f"fen,rating\n{WHITE},1500\n", "none of its columns is called score"),
        (f"fen;score\n{WHITE};1,234\n{WHITE};500\n", "1,234 may have a separator for thousands"),
        (f"Title\n\n{GOOD}{WHITE} | 4", "line 6: the line has other columns"),
        (f"{GOOD}{WHITE} | 4 | 0.", "line 4: the line has a result that is no"),
        (f"{GOOD}{WHITE} | 4 | 1.0 | 7", "line 4: the line has other columns"),
        (f"{GOOD}{WHITE} | four | 1.0", "line 4: the line has a score that can't"),
        (f"{WHITE[3:]} | 4 | 1.0\n{GOOD}", "line 1: the line has a FEN that can't be read: 'qkbnr/"),
        (f"{GOOD}{WHITE.replace('K', 'Q', 1)} | 4 | 1.0", "line 4: .*one king a side"),
        (f"{GOOD}Total | 15 | 1.5", "line 4: the line has a FEN"),
        (f"fen,score,move\n{WHITE},3,e2e5\n", "line 2: the line holds an illegal move"),
        (f"{WHITE} [0.5]\n{WHITE} [0.", "line 2: the line can't be read"),
        (f'{WHITE} ce 5;\n{WHITE} c9 "1-', "line 2: the line can't be read"),
        (f'{{"fen": "{WHITE}", "evals": [{{"pvs": [{{"cp": 3', "line 1: the line can't be read"),
        (f"fen {WHITE}\nscore 3\ne\nfen {WHITE}\nscore 1", "line 4: the record is cut off"),
        ('[Event "?"]\n\n1. e4 {+0.10/3} e5\n2. Ke3 *', "line 4: the game holds an illegal move"),
        ('[Event "?"]\n\n1. e4 {+0.10/3} e5 {-0.1', "line 3: the game is cut off"),
        ('[Event "?"]\n\n1. e4 {+0.10/3\n[Event "?"]\n\n1. d4 {+0.10/3} *', "line 3: the game is cut off"),
        ('[FEN "4k3/8/8/8/8/8/8/N1N1K3 w - - 0 1"]\n1. Nb3 *', "line 2: the game holds an illegal move"),
    ],
    ids=range(21),
)
def test_a_mistake_is_named(read, text, message):
    with pytest.raises(UserError, match=f"data: .*{message}"):
        read(text)


def test_a_column_that_may_be_a_label_is_not_passed_over_in_silence(read, tmp_path):
    assert shown(read(f"fen,score,winner\n{WHITE},5,white\n")) == [(5, None)]
    assert open_file(tmp_path / "data").notes == ["no column is called result, so it has none; not read: 'winner'"]


def test_a_line_far_into_a_file_has_its_number(read):
    with pytest.raises(UserError, match="line 150003: "):
        read("Title\r\n\r\n" + GOOD * 50_000 + "oops\n" + GOOD)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            f"FEN,Evaluation\n{WHITE},#+3\n{BLACK},#+3\n{BLACK},#-0\n{WHITE},\n",
            [(31995, None), (-31994, None), (32000, None), (None, None)],
        ),
        (f"fen,line,cp,mate\n{BLACK},e7e5 g1f3,30,\n{BLACK},e7e5,,-2\n", [(-30, None), (31997, None)]),
        (f"{BLACK} | - | 1.0\n{BLACK} | 7 | -\n{BLACK} | 7 | 0.6\n", [(None, 0), (-7, None), (-7, 0.4)]),
        (
            f'{BLACK} ce 32756; dm 6;\n{BLACK} ce -M6;\n{BLACK} ce -32755;\n{BLACK} c9 "Nf3 Nc3";',
            [(31989, None), (-31988, None), (-31988, None), (None, None)],
        ),
        (f'{BLACK} c9 "1-0";\n{BLACK} [0.6]\n', [(None, 0), (None, 0.4)]),
        (f'{{"fen": "{BLACK}", "evals": [{{"depth": 5, "pvs": [{{"mate": -2, "line": "e7e5"}}]}}]}}', [(31997, None)]),
        (
            '[Result "0-1"]\n1. e4 {book} e5 {+M5/9} 2. Nf3 {-M4/9 1s} Nc6 {0.00/1} 3. d4 {0.5s} 0-1',
            [(31995, 1), (-31996, 0), (0, 1)],
        ),
        ("1. e4 {[%eval 0.17,20]} 1... e5?! $6 {[%eval #-4]} {+1.00/2} *", [(-17, None), (-31992, None)]),
        (
            '[Event "?"]\n1.e2e4{+0.10/3}e7-e5 ; {+5.00/5}\n2.Ng1-f3 {(Nc6) +0.20/3} -- 3. d4 {+9.00/9} 1/2-1/2',
            [(10, 0.5), (20, 0.5)],
        ),
    ],
    ids=range(9),
)
def test_mates_and_what_is_missing(read, text, expected):
    assert shown(read(text)) == expected


def test_what_is_left_out_is_counted(read, tmp_path):
    game = '[Variant "{}"]\n[Termination "{}"]\n\n1. e4 {{+0.10/3}} {} 1-0\n\n'
    text = (
        game.format("Crazyhouse", "normal", "P@e5")
        + game.format("From Position", "Time forfeit", "")
        + game.format("Standard", "adjudication", "")
    )
    assert (read(text)["flags"] & DOUBTFUL).tolist() == [DOUBTFUL, 0]
    assert open_file(tmp_path / "data").in_ranges("", 1).left_out == {"games of other variants": 1}

    lines = [
        f'{{"fen": "{fen}", "evals": [{{"pvs": [{{"cp": 1}}], "depth": 1}}]}}\n'
        for fen in (WHITE[:-4], re.sub("k", "q", WHITE, count=1))
    ]
    assert read("".join(lines))["flags"].tolist() == [NO_PLY | 6]
    assert open_file(tmp_path / "data").in_ranges("", 1).left_out == {"impossible positions": 1}
