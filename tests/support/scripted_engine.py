"""An engine that looks one move ahead, and misbehaves as its Style says. Any net but zeros adds 1 to its scores."""

import os
import sys
import time
from pathlib import Path

from tests.support.simple_engine import read_position

OPTIONS = "Style", "EvalFile", "Log"


def lead(board):
    return sum(piece.piece_type * (1 if piece.color == board.turn else -1) for piece in board.piece_map().values())


def choose(board, style):
    """The best capture or mate; or as a 'giver', the move that offers most."""

    def gain(move):
        taken = board.piece_type_at(move.to_square) or 0
        board.push(move)
        mates, offered = board.is_checkmate(), board.is_attacked_by(board.turn, move.to_square)
        risk = offered * board.piece_type_at(move.to_square)
        board.pop()
        return risk - taken if style == "giver" else 100 * mates + taken - risk

    return max(board.legal_moves, key=gain)


def main():
    options, searches = dict.fromkeys(OPTIONS, ""), 0
    for line in sys.stdin:
        word, _, rest = line.strip().partition(" ")
        style = options["Style"]
        if options["Log"]:
            with Path(options["Log"]).open("a") as log:
                log.write(f"{os.getpid()} {line}")
        if word == "uci":
            print("id name Scripted", *(f"option name {name} type string default" for name in OPTIONS), sep="\n")
            print("uciok", flush=True)
        elif word == "isready":
            print("readyok", flush=True)
        elif word == "setoption":
            name, _, value = rest.removeprefix("name ").partition(" value ")
            options[name] = value
        elif word == "position":
            board = read_position(rest)
        elif word == "go":
            searches += 1
            trouble = style if searches > 45 else ""
            if trouble == "crash":
                os._exit(7)
            time.sleep({"hang": 1000}.get(trouble, 0.25 * (style == "slow")))
            loaded = options["EvalFile"] and style != "deaf" and any(Path(options["EvalFile"]).read_bytes()[:1000])
            print(f"info depth 1 score cp {100 * lead(board) + bool(loaded)}")
            print("bestmove", {"illegal": "a1h7", "null": "0000"}.get(trouble) or choose(board, style), flush=True)


if __name__ == "__main__":
    main()
