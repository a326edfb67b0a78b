"""What filters estimate of a position: its material, and how likely its score makes a result."""

import math

import numpy as np

from nnue.board.bits import popcount
from nnue.board.moves import PIECE_VALUES, of_type
from nnue.board.position import KING, PAWN, Position
from nnue.jit import inline

_STOCKFISH_VALUES = np.array([0, 208, 781, 825, 1276, 2538])
_LAST_MODELLED_PLY = 240
_LEAST_MATERIAL, _MOST_MATERIAL = 17, 78

# Each model gives the score that wins half of its games, and how gently that rises.
_MOMENTS = np.arange(_LAST_MODELLED_PLY + 1) / 64
_EVEN_BY_PLY = np.polyval([-3.68389304, 30.07065921, -60.52878723, 149.53378557], _MOMENTS)
_SPREAD_BY_PLY = 1.5 * np.polyval([-2.0181857, 15.85685038, -29.83452023, 47.59078827], _MOMENTS)
_MATERIALS = np.arange(_MOST_MATERIAL + 1).clip(min=_LEAST_MATERIAL) / 58
_EVEN_BY_MATERIAL = np.polyval([6.87155862, -39.65226391, 90.68460352, 170.66996364], _MATERIALS)
_SPREAD_BY_MATERIAL = 1.5 * np.polyval([-7.19890710, 56.13947185, -139.91091183, 182.81007427], _MATERIALS)


@inline
def simple_eval(position: Position) -> int:
    """Stockfish's count of material, for White."""
    balance = 0
    for piece in range(PAWN, KING):
        men = of_type(position, piece)
        balance += _STOCKFISH_VALUES[piece] * (popcount(men) - 2 * popcount(men & position.black))
    return balance


@inline
def _chance(score: float, even: float, spread: float, result: int) -> float:
    if result:
        return 1 / (1 + math.exp((even - result * score) / spread))
    return 1 - 1 / (1 + math.exp((even - score) / spread)) - 1 / (1 + math.exp((even + score) / spread))


@inline
def chance_by_ply(centipawns: float, ply: int, result: int) -> float:
    """Stockfish's model, as nnue-pytorch has it."""
    moment = min(ply, _LAST_MODELLED_PLY)
    return _chance(min(max(centipawns, -2000), 2000), _EVEN_BY_PLY[moment], _SPREAD_BY_PLY[moment], result)


@inline
def chance_by_material(score: float, position: Position, result: int) -> float:
    """viriformat's model."""
    material = 0
    for piece in range(PAWN, KING):
        material += PIECE_VALUES[piece] // 100 * popcount(of_type(position, piece))
    material = min(material, _MOST_MATERIAL)
    return _chance(score, _EVEN_BY_MATERIAL[material], _SPREAD_BY_MATERIAL[material], result)
