"""Weights drawn as chess boards."""

import numpy as np

from nnue.board.position import WHITE
from nnue.features.feature_set import NO_ROW
from nnue.features.pieces import PieceFeatures

_E1 = 4
_SQUARE_PIXELS = 8
_POSITIVE, _NEGATIVE, _UNUSED, _BORDER = (178, 24, 43), (33, 102, 172), 190, 60


def board_rows(features: PieceFeatures) -> np.ndarray:
    """[12, 8, 8] as White sees them with its king on e1: its own pawn to king, then Black's, with rank 8 on top."""
    return features.table[0, WHITE, _E1].reshape(12, 8, 8)[:, ::-1]


def piece_squares(table: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """uint8 [height, width, 3]: a line of boards for each of the table's columns, on a scale of its own."""
    values = np.moveaxis(np.where(rows[..., None] == NO_ROW, 0, table[rows].astype(np.float32)), -1, 0)
    shares = (values / np.abs(values).max(axis=(1, 2, 3), keepdims=True).clip(min=1e-9))[..., None]
    colours = 255 + np.abs(shares) * (np.where(shares > 0, _POSITIVE, _NEGATIVE) - 255)
    colours[:, rows == NO_ROW] = _UNUSED
    boards = colours.astype(np.uint8).repeat(_SQUARE_PIXELS, axis=2).repeat(_SQUARE_PIXELS, axis=3)
    framed = np.pad(boards, ((0, 0), (0, 0), (1, 1), (1, 1), (0, 0)), constant_values=_BORDER)
    return np.vstack([np.hstack(list(line)) for line in framed])
