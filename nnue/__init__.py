"""A fast trainer for the NNUE networks of chess engines."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nnue.api.net import Net, load_net
    from nnue.api.training import Run, train
    from nnue.data.config import DataConfig, FilterConfig, SourceConfig
    from nnue.errors import UserError
    from nnue.features.batch import Batch
    from nnue.features.loader import Loader
    from nnue.model.sparse_linear import SparseLinear

__all__ = [
    "Batch",
    "DataConfig",
    "FilterConfig",
    "Loader",
    "Net",
    "Run",
    "SourceConfig",
    "SparseLinear",
    "UserError",
    "load_net",
    "train",
]

# Imported on first use, so that commands which need no PyTorch start quickly.
_HOMES = {
    "Net": "nnue.api.net",
    "load_net": "nnue.api.net",
    "Run": "nnue.api.training",
    "train": "nnue.api.training",
    "Batch": "nnue.features.batch",
    "DataConfig": "nnue.data.config",
    "FilterConfig": "nnue.data.config",
    "SourceConfig": "nnue.data.config",
    "Loader": "nnue.features.loader",
    "SparseLinear": "nnue.model.sparse_linear",
    "UserError": "nnue.errors",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'nnue' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
