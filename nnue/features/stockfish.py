"""What Stockfish reads from a board."""

from functools import cache

from nnue.features.halfka_v2_hm import halfka_v2_hm
from nnue.features.inputs import Inputs, bucket_table


@cache
def stockfish_inputs() -> Inputs:
    """HalfKAv2_hm, and eight buckets of four men each."""
    return Inputs((halfka_v2_hm(),), bucket_table(lambda men: (men - 1) // 4))
