"""Games in every format, written from the formats' descriptions with python-chess and none of the package's code.

A game is a list of (board, move, score, result), as `random_game` gives.
"""

import json
import struct

import chess
import chess.pgn

from tests.support.games import random_game


def games(count, chess960=False, plies=60):
    """With scores that every format holds, and which go by the material, as real ones do."""
    seeds = [seed for seed in range(2 * count) if seed % 5 != 2 or chess960][:count]  # that start has 12 pawns a side
    played = [random_game(seed, plies, chess960) for seed in seeds]
    return [
        [(board, move, 90 * _lead(board) + score % 101 - 50, result) for board, move, score, result in game]
        for game in played
    ]


def _lead(board):
    return sum(
        (0, 1, 3, 3, 5, 9, 0)[man.piece_type] * (1 if man.color == board.turn else -1)
        for man in board.piece_map().values()
    )


def _white(board, value):
    return value if board.turn else -value


def _outcome(board, result):
    return ["0-1", "1/2-1/2", "1-0"][_white(board, result) + 1]


def _nibbles(board, rights=0):
    codes = [
        (6 if rights >> at & 1 else man.piece_type - 1) + 8 * (not man.color)
        for at, man in sorted(board.piece_map().items())
    ]
    return struct.pack("<Q", board.occupied) + sum(code << 4 * n for n, code in enumerate(codes)).to_bytes(16, "little")


def _marlin(board, score, result):
    state = 128 * (not board.turn) + (64 if board.ep_square is None else board.ep_square)
    counters = board.halfmove_clock, board.fullmove_number
    return _nibbles(board, board.clean_castling_rights()) + struct.pack(
        "<BBHhBx", state, *counters, _white(board, score), _white(board, result) + 1
    )


def _squares(board, move):
    """With castling as the king taking its rook."""
    if board.is_castling(move) and not board.chess960:
        return move.from_square, move.from_square & 56 | 7 * board.is_kingside_castling(move)
    return move.from_square, move.to_square


def _special(board, move, en_passant, castling, promotion):
    kind = (
        castling
        if board.is_castling(move)
        else en_passant * board.is_en_passant(move) + promotion * bool(move.promotion)
    )
    return kind << 14 | ((move.promotion or 2) - 2) << 12


def bulletformat(game):
    data = b""
    for board, _, score, result in game:
        seen = board if board.turn else board.mirror()
        data += _nibbles(seen) + struct.pack(
            "<hBBB3x", score, result + 1, seen.king(chess.WHITE), seen.king(chess.BLACK) ^ 56
        )
    return data


def marlinformat(game):
    return b"".join(_marlin(board, score, result) for board, _, score, result in game)


def viriformat(game):
    data = _marlin(game[0][0], 0, game[0][3])
    for board, move, score, _ in game:
        origin, target = _squares(board, move)
        data += struct.pack("<Hh", origin | target << 6 | _special(board, move, 1, 2, 3), _white(board, score))
    return data + bytes(4)


def sf_bin(game):
    data = b""
    for board, move, score, result in game:
        fields = [(not board.turn, 1), (board.king(chess.WHITE), 6), (board.king(chess.BLACK), 6)]
        for man in (board.piece_at(place ^ 56) for place in range(64)):
            if man is None or man.piece_type != chess.KING:
                fields.append((1 | man.piece_type - 1 << 1 | (not man.color) << 4, 5) if man else (0, 1))
        fields += [(board.clean_castling_rights() >> corner & 1, 1) for corner in (7, 0, 63, 56)]
        fields += [(1, 1), (board.ep_square, 6)] if board.has_legal_en_passant() else [(0, 1)]
        fields += [(board.halfmove_clock & 63, 6), (board.fullmove_number, 16), (board.halfmove_clock >> 6, 1)]
        bits = 0
        for value, width in reversed(fields):
            bits = bits << width | value
        origin, target = _squares(board, move)
        code = target | origin << 6 | _special(board, move, 2, 3, 1)
        data += bits.to_bytes(32, "little") + struct.pack("<hHHbx", score, code, board.ply(), result)
    return data


def _lines(line):
    return lambda game: "".join(line(*turn) + "\n" for turn in game).encode()


def _epd(board, move, score, result):
    counters = f"hmvc {board.halfmove_clock}; fmvn {board.fullmove_number};"
    return f'{board.epd()} bm {board.san(move)}; ce {score}; c0 "a; [1.0]"; c9 "{_outcome(board, result)}"; {counters}'


def _lichess(board, move, score, _):
    shallow = {"pvs": [{"mate": 1, "line": "a1a1"}], "knodes": 1, "depth": 9}
    deep = {
        "pvs": [
            {"cp": _white(board, score), "line": f"{board.uci(move, chess960=True)} a1a1"},
            {"cp": 7, "line": "h1h1"},
        ],
        "depth": 30,
    }
    return json.dumps({"fen": board.epd(), "evals": [shallow, deep, shallow]})


def _pgn(comment):
    def write(game):
        root = node = chess.pgn.Game.from_board(game[0][0])
        root.headers["Result"] = _outcome(game[0][0], game[0][3])
        for board, move, score, _ in game:
            node = comment(node, board, move, score)
        return (root.accept(chess.pgn.StringExporter()) + "\n\n").encode()

    return write


def _engines(node, board, move, score):
    child = node.add_main_variation(move, comment=f"{score / 100:+.2f}/12 0.3s")
    if (other := next(iter(board.legal_moves))) != move and board.ply() % 7 == 0:
        node.add_variation(other, comment="+9.99/9 (worse)", nags=[2])
    return child


def _evals(node, board, move, score):
    node.comments = [f"[%clk 0:01:00] [%eval {_white(board, score) / 100}]", "Worth 0.5 or so"]
    return node.add_main_variation(move)


WRITERS = {
    "bulletformat": bulletformat,
    "marlinformat": marlinformat,
    "viriformat": viriformat,
    "sf-bin": sf_bin,
    "sf-plain": _lines(lambda b, m, s, r: f"fen {b.fen()}\nmove {m}\nscore {s}\nply {b.ply()}\nresult {r}\ne"),
    "text-pipe": _lines(lambda b, m, s, r: f"{b.shredder_fen()} | {_white(b, s)} | {(_white(b, r) + 1) / 2}"),
    "csv": _lines(lambda b, m, s, r: f"{b.fen(en_passant='fen')},{_white(b, s):+},{b.san(m)},{_outcome(b, r)}"),
    "epd-ce": _lines(_epd),
    "epd-bracket": _lines(lambda b, m, s, r: f"{b.fen()} [{(_white(b, r) + 1) / 2}] {_white(b, s)}"),
    "lichess-jsonl": _lines(_lichess),
    "pgn-engine": _pgn(_engines),
    "pgn-lichess": _pgn(_evals),
}
BINARY = ["bulletformat", "marlinformat", "viriformat", "sf-bin"]
TEXT = [name for name in WRITERS if name not in BINARY]
WITHOUT_MOVES = ["bulletformat", "marlinformat", "text-pipe", "epd-ce", "epd-bracket"]


def encode(name, played):
    return b"".join(map(WRITERS[name], played))
