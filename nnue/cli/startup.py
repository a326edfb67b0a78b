"""Importing Lightning without the seconds that go to what we never use: more than all the rest of a start."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any
from unittest.mock import patch

_UNUSED = ("matplotlib", "scipy", "torchaudio", "torchvision", "transformers")
_COMPILER = "torch._dynamo"


@contextmanager
def _without_optional_packages() -> Iterator[None]:
    """torchmetrics imports each of its optional packages that is installed, so it is told that they aren't."""
    from lightning_utilities.core.imports import RequirementCache

    def is_wanted(cache: RequirementCache) -> bool:
        return not str(cache.requirement).startswith(_UNUSED) and is_installed(cache)

    is_installed = RequirementCache.__bool__
    with patch.object(RequirementCache, "__bool__", is_wanted):
        yield


class _NoCompiler(ModuleType):
    """Stands in for PyTorch's compiler, of which Lightning needs two names that matter only to compiled models."""

    class OptimizedModule:
        pass

    @staticmethod
    def disable(function: Any = None, *_: object, **__: object) -> Any:
        return function or (lambda function: function)

    def __getattr__(self, name: str) -> Any:
        """Anything else brings in the real one."""
        if name.startswith("__"):
            raise AttributeError(name)
        self.withdraw()
        return getattr(import_module(_COMPILER), name)

    def withdraw(self) -> None:
        if sys.modules.get(_COMPILER) is self:
            del sys.modules[_COMPILER], sys.modules["torch"]._dynamo


def import_lightning() -> None:
    """For the commands only: Lightning would then not recognise a model from `torch.compile`."""
    torch, stand_in = import_module("torch"), _NoCompiler(_COMPILER)
    vars(torch).setdefault("_dynamo", sys.modules.setdefault(_COMPILER, stand_in))
    try:
        with _without_optional_packages():
            import_module("lightning")
    finally:
        stand_in.withdraw()
