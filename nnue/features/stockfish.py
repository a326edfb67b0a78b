"""What Stockfish reads from a board."""

from functools import cache

from nnue.errors import UserError, suggestion
from nnue.features.counts import by_men
from nnue.features.feature_set import FeatureSet
from nnue.features.full_threats import pawn_pairs, threats18, threats19
from nnue.features.half_king import halfka_v2, halfka_v2_hm, halfkp
from nnue.features.inputs import Inputs

_SETS = {make.__name__: make for make in (halfkp, halfka_v2, halfka_v2_hm, threats18, threats19, pawn_pairs)}


@cache
def feature_set(name: str) -> FeatureSet:
    if name not in _SETS:
        raise UserError(f"there is no feature set called {name!r}; {suggestion(name, _SETS)}")
    return _SETS[name]()


@cache
def stockfish_inputs(names: tuple[str, ...], buckets: int = 8) -> Inputs:
    """The buckets divide the counts of men evenly."""
    return Inputs(tuple(map(feature_set, names)), by_men(lambda men: (men - 1) * buckets // 32))
