"""An engine for the simplest nets, which shares no code with the trainer. It makes the mistake that it is told to.

python simple_engine.py WIDTH BUCKETS MISTAKE
"""

import math
import sys
from pathlib import Path

import chess
import numpy as np


class SimpleNet:
    def __init__(self, data, width, buckets, mistake=""):
        numbers = np.frombuffer(data, "<i2").astype(np.int64)
        ends = np.cumsum([768 * width, width, buckets * 2 * width, buckets])
        table, self.bias, weights, self.output_bias, _ = np.split(numbers, ends)
        self.table, self.weights, self.mistake = table.reshape(768, -1), weights.reshape(buckets, -1), mistake

    def rows(self, board, colour):
        seen = board if colour == chess.WHITE else board.mirror()
        if self.mistake == "mirror" and chess.square_file(seen.king(chess.WHITE)) > 3:
            seen = seen.transform(chess.flip_horizontal)
        return [64 * "PNBRQKpnbrqk".index(piece.symbol()) + square for square, piece in seen.piece_map().items()]

    def accumulator(self, board, colour):
        return self.bias + self.table[self.rows(board, colour)].sum(axis=0)

    def evaluate(self, board):
        first = chess.WHITE if self.mistake == "order" else board.turn
        inputs = np.concatenate([self.accumulator(board, colour) for colour in (first, not first)]).clip(0, 255) ** 2
        bucket = (len(board.piece_map()) - 2) // math.ceil(32 / len(self.weights))
        bucket -= self.mistake == "bucket" and bucket == 5
        whole = math.floor if self.mistake == "floor" else math.trunc
        return whole((whole(inputs @ self.weights[bucket] / 255) + self.output_bias[bucket]) * 400 / (255 * 64))


def shown(value, board, mistake):
    return {
        "sign": -value,
        "white": value if board.turn else -value,
        "factor": int(value * 0.6),
        "pawns": f"{value / 100:+.2f}",
        "tempo": value + 28,
        "material": value * (70 + len(board.piece_map())) // 100,
        "unrelated": board.occupied % 401,
        "zero": 0,
    }.get(mistake, value)


def read_position(text):
    start, _, moves = text.partition(" moves ")
    board = chess.Board() if start == "startpos" else chess.Board(start.removeprefix("fen "))
    for move in moves.split():
        board.push_uci(move)
    return board


def after(board, move):
    board = board.copy(stack=False)
    board.push(move)
    return board


def main(width, buckets, mistake):
    net = SimpleNet(bytes(1 << 22), int(width), int(buckets))
    for line in sys.stdin:
        word, _, rest = line.strip().partition(" ")
        if word == "uci":
            print("id name Simple 1.0\noption name EvalFile type string default none\nuciok", flush=True)
        elif word == "setoption":
            net = SimpleNet(Path(rest.partition(" value ")[2]).read_bytes(), int(width), int(buckets), mistake)
        elif word == "position":
            board = read_position(rest)
        elif word == "go":
            move = min(board.legal_moves, key=lambda move: net.evaluate(after(board, move)))
            print(f"info depth 1 score cp {-net.evaluate(after(board, move))}\nbestmove {move}", flush=True)
        elif word == ("score" if mistake == "command" else "eval"):
            print(
                f"{len(board.piece_map())} men\nstatic eval: {shown(net.evaluate(board), board, mistake)}cp (depth 0)"
            )
        elif word == "isready":
            print("readyok", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
