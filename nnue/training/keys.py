"""A config's keys, and the typed value of each from its text.

A *collection* holds any number of items with the same keys: by name, as in `model.layers.l1.outputs`, or numbered from
1, as in `schedule.wdl.2.end`. A key's *pattern* has `NAME` or `N` in that place. A stage's keys are these after
`stages.` and its number.
"""

import argparse
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import fields, is_dataclass
from decimal import Decimal
from functools import cache
from typing import Any, Literal, get_args, get_origin

import jsonargparse

from nnue.errors import UserError, suggestion
from nnue.training.config import Config
from nnue.user_code import FunctionName

NAMED, NUMBERED = "NAME", "N"
STAGES = "stages"
_EXPECTED = {
    int: "a whole number",
    bool: "true or false",
    str: "text",
    FunctionName: "a file and a function in it, as in my_net.py:index",
    list[float]: "a list of numbers, such as [0, 0.5]",
    list[int]: "a list of whole numbers, such as [0, 1]",
}


def item_type(kind: Any) -> Any:
    """The dataclass of a collection's items, or None for any other type."""
    return get_args(kind)[-1] if get_origin(kind) in (dict, list) and is_dataclass(get_args(kind)[-1]) else None


def _walk(kind: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for field in fields(kind):
        key = prefix + field.name
        yield key, field.type
        if item := item_type(field.type):
            key = f"{key}.{NAMED if get_origin(field.type) is dict else NUMBERED}"
            yield key, item
        if item or is_dataclass(field.type):
            yield from _walk(item or field.type, key + ".")


TYPES = dict(_walk(Config))
COLLECTIONS = {key: NAMED if get_origin(kind) is dict else NUMBERED for key, kind in TYPES.items() if item_type(kind)}
SECTIONS = {key for key, kind in TYPES.items() if is_dataclass(kind)} | set(COLLECTIONS)
KEYS = {key: kind for key, kind in TYPES.items() if key not in SECTIONS}
"""By pattern."""


def split_item(key: str) -> tuple[str, str, str]:
    """The collection that a key is in, its item, and the rest with its dot. All are empty if it is in none."""
    for collection in COLLECTIONS:
        if key.startswith(collection + "."):
            item, dot, rest = key.removeprefix(collection + ".").partition(".")
            return collection, item, dot + rest
    return "", "", ""


def split_stage(name: str) -> tuple[str, str]:
    """Its start, as in `stages.2.`, if it has one, and the rest."""
    found = re.fullmatch(rf"({STAGES}\.[1-9]\d{{0,2}}\.)(.+)", name.strip(), re.IGNORECASE)
    return (found[1].lower(), found[2]) if found else ("", name)


def pattern(key: str) -> str:
    collection, _, rest = split_item(key)
    return f"{collection}.{COLLECTIONS[collection]}{rest}" if collection else key


@cache
def config_parser() -> jsonargparse.ArgumentParser:
    """Has a typed flag for each pattern, with its field's docstring as help."""
    jsonargparse.set_parsing_settings(docstring_parse_attribute_docstrings=True)
    parser = jsonargparse.ArgumentParser(exit_on_error=False, add_help=False, usage="")
    for section, kind in TYPES.items():
        if is_dataclass(kind):
            inner: set[str | int] = {field.name for field in fields(kind) if f"{section}.{field.name}" in SECTIONS}
            parser.add_class_arguments(kind, section, skip=inner, sub_configs=False)  # type: ignore[arg-type]
    for action in parser._actions:
        if action.dest not in KEYS:  # its flags for reading a section from a file, which we don't offer
            action.help = argparse.SUPPRESS
    return parser


def known_key(name: str, where: str) -> str:
    """Letter case, and hyphens for underscores, don't matter."""
    key = name.strip().lower().replace("-", "_")
    collection, item, rest = split_item(key)
    if key.partition(".")[0] == STAGES:
        raise UserError(f"{where}{STAGES} is a list of sections; one's key is as in {STAGES}.2.run.positions")
    if COLLECTIONS.get(collection) == NUMBERED and not re.fullmatch(r"[1-9]\d{0,5}", item):
        raise UserError(f"{where}{collection} is a list: start each item with '- ', or in a flag give its number")
    if pattern(key) in TYPES:
        return key
    if collection:
        inside = [split_item(known)[2][1:] for known in KEYS if known.startswith(collection + ".")]
        raise UserError(f"{where}unknown key {name}; {suggestion(rest[1:], inside)}")
    same_ending = [known for known in KEYS if known.endswith("." + key.rsplit(".", 1)[-1])]
    hint = (
        f"did you mean {min(same_ending, key=len)}?" if same_ending else suggestion(key, [*TYPES, STAGES], "see --help")
    )
    raise UserError(f"{where}unknown key {name}; {hint}")


def _plain_number(text: str) -> str:
    """`1e8`, `100_000` and `16,384` are whole numbers too."""
    if re.fullmatch(r"\d{1,3}(,\d{3})+", text):
        return text.replace(",", "")
    if re.fullmatch(r"[+-]?\d[\d_]{0,30}\.?\d{0,30}([eE]\+?\d\d?)?", text) and Decimal(text) == int(Decimal(text)):
        return str(int(Decimal(text)))
    return text


def _parse(key: str, text: str) -> Any:
    """jsonargparse's reading of a value. Raises `ValueError` for a wrong type, or a number that isn't finite."""
    try:
        typed = config_parser().parse_args([f"--{key}={text}"], defaults=False)[key]
    except jsonargparse.ArgumentError as error:
        raise ValueError(text) from error
    items = typed if isinstance(typed, list) else [typed]
    if any(isinstance(item, float) and not math.isfinite(item) for item in items):
        raise ValueError(text)
    return typed


def _letters(text: str) -> str:
    return re.sub(r"[-_ ]", "", text.lower())


def typed(key: str, value: str | list[str], where: str) -> Any:
    """A setting's value from its text."""
    flag = pattern(key)
    if flag not in KEYS:
        inside = next(known for known in KEYS if known.startswith(flag + "."))
        raise UserError(f"{where}{key} is a section, not a value; set the keys in it, such as {inside}")
    kind = get_args(KEYS[flag])[0] if type(None) in get_args(KEYS[flag]) else KEYS[flag]
    with suppress(ValueError, KeyError):
        if get_origin(kind) is list:
            items = [value] if isinstance(value, str) else value
            if kind == list[int]:  # a board's buckets are often typed as rows
                items = [_plain_number(number) for item in items for number in item.replace(",", " ").split()]
            return items if kind == list[str] else _parse(flag, f"[{', '.join(items)}]")
        if isinstance(value, str) and get_origin(kind) is Literal:
            return {_letters(choice): choice for choice in get_args(kind)}[_letters(value)]
        if isinstance(value, str):
            text = _plain_number(value.strip()) if kind is int else value.strip().lower()
            return value if kind in (str, FunctionName) else _parse(flag, text)
    expected = f"one of {', '.join(get_args(kind))}" if get_origin(kind) is Literal else _EXPECTED.get(kind, "a number")
    raise UserError(f"{where}{key} is {value!r:.200}; it must be {expected}")
