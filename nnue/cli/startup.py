"""Importing Lightning without the seconds that go to what we never use."""

from importlib import import_module
from unittest.mock import patch

_UNUSED = ("matplotlib", "scipy", "torchaudio", "torchvision", "transformers")


def import_lightning() -> None:
    """Lightning imports torchmetrics, which imports each of its optional packages that happens to be installed.

    That can take longer than all the rest of a start, so torchmetrics is told that they aren't.
    """
    from lightning_utilities.core.imports import RequirementCache

    def is_wanted(cache: RequirementCache) -> bool:
        return not str(cache.requirement).startswith(_UNUSED) and is_installed(cache)

    is_installed = RequirementCache.__bool__
    with patch.object(RequirementCache, "__bool__", is_wanted):
        import_module("torchmetrics")
    import_module("lightning")
