"""Mistakes that a user can mend."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from difflib import get_close_matches
from typing import Any


class UserError(Exception):
    """Bad input. The message names the file or key, the cause and the way out; commands show no traceback."""


class NoEffect(UserError):
    def __init__(self, key: str, reason: str) -> None:
        super().__init__(f"{key} has no effect {reason}; remove it")
        self.key = key


def cause_of(error: BaseException) -> str:
    """In one line."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, MemoryError):
        return "out of memory; lower data.shuffle_positions or run.batch_size"
    return str(error) if isinstance(error, UserError | OSError) else repr(error)


@contextmanager
def blamed(culprit: object) -> Iterator[None]:
    """Start the message of any mistake inside with a file, key or function."""
    try:
        yield
    except UserError as error:
        if str(error).startswith(str(culprit)):
            raise
        raise UserError(f"{culprit}: {error}") from error


def require(holds: bool, key: str, value: object, expected: str) -> None:
    """Refuse a setting whose value is out of range."""
    if not holds:
        raise UserError(f"{key} is {value!r}; it must be {expected}")


def require_within(section: object, prefix: str, **limits: tuple[float, float]) -> None:
    """Refuse those of a section's settings that are outside their limits. None is within any."""
    for name, (low, high) in limits.items():
        value = getattr(section, name)
        require(value is None or low <= value <= high, f"{prefix}.{name}", value, f"from {low:.10g} to {high:.10g}")


def require_unset(section: Any, prefix: str, names: Iterable[str], reason: str) -> None:
    """Refuse those of a dataclass's settings that would have no effect, if they aren't at their defaults."""
    defaults = {field.name: field for field in fields(section)}
    for name in names:
        factory = defaults[name].default_factory
        if getattr(section, name) != (factory() if callable(factory) else defaults[name].default):
            raise NoEffect(f"{prefix}.{name}", reason)


def suggestion(name: str, known: Iterable[str], otherwise: str = "") -> str:
    """The end of a message about an unknown name: the nearest known one, else `otherwise`, else all of them."""
    known = list(known)
    nearest = get_close_matches(name.lower(), known, n=1)
    return f"did you mean {nearest[0]}?" if nearest else otherwise or f"choose from {', '.join(known)}"
