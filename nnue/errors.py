"""The one exception for mistakes that a user can mend."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """Bad input. The message names the file or key, the cause and the way out; commands show no traceback."""


def require(holds: bool, key: str, value: object, expected: str) -> None:
    """Refuse a setting whose value is out of range."""
    if not holds:
        raise UserError(f"{key} is {value!r}; it must be {expected}")


def require_within(section: object, prefix: str, **limits: tuple[float, float]) -> None:
    """Refuse those of a section's settings that are outside their limits. None is within any."""
    for name, (low, high) in limits.items():
        value = getattr(section, name)
        require(value is None or low <= value <= high, f"{prefix}.{name}", value, f"from {low:.10g} to {high:.10g}")


def suggestion(name: str, known: Iterable[str], otherwise: str = "") -> str:
    """The end of a message about an unknown name: the nearest known one, else `otherwise`, else all of them."""
    known = list(known)
    nearest = get_close_matches(name.lower(), known, n=1)
    return f"did you mean {nearest[0]}?" if nearest else otherwise or f"choose from {', '.join(known)}"
