"""From a config to what a custom net reads: its feature sets and its bucket."""

from dataclasses import replace

import numpy as np

from nnue.board.position import MOST_MEN
from nnue.errors import UserError, blamed, require, require_unset, require_within
from nnue.features.counts import COUNTS, CountTable, by_men, count_table
from nnue.features.feature_set import NO_ROW, FeatureSet
from nnue.features.inputs import Inputs
from nnue.features.king_buckets import block_rows, king_buckets
from nnue.features.pairs import (
    PairFeatures,
    flipped,
    king_on_the_left,
    pawn_pair_features,
    tabulate_view,
    threat_features,
)
from nnue.features.pieces import piece_features
from nnue.features.stockfish import feature_set
from nnue.model.config import InputConfig, ModelConfig
from nnue.model.head import require_name
from nnue.user_code import UserFunction

MOST_INPUTS, MOST_CLASSES, MOST_ROWS, MOST_SHARED_ROWS = 16, 16, 500_000, 32_768


def _count_table(key: str, name: str, size: int, limit: str) -> CountTable:
    """As large as the function's values need."""
    function = UserFunction(key, name)
    counts, index = function.parameters(COUNTS), function.as_index(size, limit, optional=False)
    require(len(counts) > 0, key, name, "a function of one count or more, such as men")
    with blamed(function.label):
        return count_table(counts, index)


def _bucket_table(config: ModelConfig) -> CountTable:
    buckets, table = config.buckets, config.bucket_table
    limit = f"model.buckets is {buckets}"
    if config.bucket_function:
        require_unset(config, "model", ["bucket_table"], "with model.bucket_function")
        return replace(_count_table("model.bucket_function", config.bucket_function, buckets, limit), size=buckets)
    if not table:
        require(buckets <= MOST_MEN, "model.buckets", buckets, "at most 32, unless model.bucket_function chooses them")
        return by_men(lambda men: (men - 2) // -(-MOST_MEN // buckets), buckets)
    if len(table) not in (MOST_MEN - 1, MOST_MEN + 1):
        raise UserError(f"model.bucket_table has {len(table)} numbers; give 31, for 2 to 32 men, or 33, for 0 to 32")
    fitting = 0 <= min(table) <= max(table) < buckets
    require(fitting, "model.bucket_table", table, f"from 0 to {buckets - 1}, as {limit}")
    return by_men(lambda men: table[men - MOST_MEN - 1], buckets)


def _king_layout(key: str, config: InputConfig) -> list[int]:
    """For all 64 squares."""
    layout, key = config.king_buckets or [0] * 64, f"{key}.king_buckets"
    if len(layout) != 64 and not (len(layout) == 32 and config.mirror):
        raise UserError(f"{key} has {len(layout)} numbers; give 64, or with mirror: true 32, for files a to d")
    require(0 <= min(layout) <= max(layout) < 64, key, layout, "from 0 to 63")
    ranks = np.reshape(layout, (8, -1))
    mirrored = np.hstack([ranks[:, :4], ranks[:, 3::-1]]).ravel().tolist()
    if config.mirror and len(layout) == 64 and mirrored != layout:
        raise UserError(f"{key} differs on files e to h, which mirror never reads; give 32 numbers, for files a to d")
    return mirrored if config.mirror else layout


def _summary(order: str, config: InputConfig) -> str:
    mirror = ", with the board mirrored where the perspective's king is on files e to h" * config.mirror
    return f"The order is that of {order}{mirror}.\nThe C evaluator has it as a table."


def _features(key: str, name: str, config: InputConfig) -> FeatureSet:
    """Without a factorizer of the config's."""
    kind, view, material = config.kind, king_on_the_left if config.mirror else flipped, None
    if kind != "pieces":
        require_unset(config, key, ["king_buckets", "merge_kings", "material"], f"for {kind}")
    if kind not in ("pieces", "threats", "pawn_pairs"):
        require_unset(config, key, ["function", *["mirror"] * (kind != "threats18")], f"for {kind}")
    if config.material:
        limit = f"there may be {MOST_CLASSES} classes"
        material = _count_table(f"{key}.material", config.material, MOST_CLASSES, limit)
    if not config.function:
        require_unset(config, key, ["rows"], "without function")
        if kind == "pieces":
            return king_buckets(name, _king_layout(key, config), config.mirror, config.merge_kings, material)
        stockfish = "threats19" if kind == "threats" else kind
        features = replace(feature_set(stockfish), summary=_summary(f"Stockfish's {stockfish}", config))
        return replace(features, views=tabulate_view(view)) if isinstance(features, PairFeatures) else features

    require(1 <= config.rows <= MOST_ROWS, f"{key}.rows", config.rows, f"the function's rows, from 1 to {MOST_ROWS}")
    function = UserFunction(f"{key}.function", config.function)
    index, summary = (
        function.as_index(config.rows, f"{key}.rows is {config.rows}"),
        _summary(function.name, config),
    )
    if kind == "pieces":
        require_unset(config, key, ["king_buckets", "mirror", "merge_kings"], "with function")
        return replace(piece_features(name, config.rows, index, material=material), summary=summary)
    tabulate = threat_features if kind == "threats" else pawn_pair_features
    return replace(tabulate(name, config.rows, config.type, view, index), summary=summary)


def _shared_rows(key: str, config: InputConfig, features: FeatureSet) -> np.ndarray:
    if config.factorizer_function:
        function = UserFunction(f"{key}.factorizer_function", config.factorizer_function)
        shared = map(function.as_index(MOST_SHARED_ROWS, "that is the limit"), range(features.rows))
        return np.array([NO_ROW if row is None else row for row in shared], np.int32)
    if not config.factorizer:
        return np.full(features.rows, NO_ROW, np.int32)
    if features.shared_rows.max() != NO_ROW:
        return features.shared_rows
    block = block_rows(config.merge_kings)
    if config.kind != "pieces" or features.rows % block:
        raise UserError(
            f"{key}.factorizer needs pieces in blocks of {block} rows; for others give a factorizer_function"
        )
    return np.arange(features.rows, dtype=np.int32) % block


def _block(name: str, config: InputConfig) -> FeatureSet:
    key = f"model.inputs.{name}"
    require_name(name, f"{key}: an input")
    require_within(config, key, clip=(1e-6, 1e6))
    features = _features(key, name, config)
    if not features.used_rows.any():
        raise UserError(f"{key}.function: {config.function} gives None for every feature")
    return replace(features, name=name, weight_type=config.type, shared_rows=_shared_rows(key, config, features))


def custom_inputs(config: ModelConfig) -> Inputs:
    if not 1 <= len(config.inputs) <= MOST_INPUTS:
        raise UserError(f"model.inputs has {len(config.inputs)} blocks; a custom net needs from 1 to {MOST_INPUTS}")
    return Inputs(tuple(_block(*item) for item in config.inputs.items()), _bucket_table(config))
