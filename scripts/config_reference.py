"""Write docs/config.md from the config's types and their docstrings.

python scripts/config_reference.py
"""

from collections.abc import Iterator
from dataclasses import MISSING, Field, fields
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from docstring_parser import parse_from_object

from nnue.training.config import OPERATIONAL
from nnue.training.keys import KEYS, TYPES, item_type
from nnue.user_code import FunctionName

PAGE = Path(__file__).parents[1] / "docs" / "config.md"

_INTRODUCTION = """# Config reference

`python scripts/config_reference.py` writes this page from the types, which `nnue train --help` shows too.

Each key is also a flag, as in `--run.positions 1e9`. `NAME` stands for a name of your choice, and `N` for an item's
number in a list, from 1. Keys marked * don't change the result, and may differ when a run resumes. `stages` is
[a list of these sections](runs.md#stages).
"""
_WORDS = {int: "integer", float: "number", bool: "true or false", str: "text", FunctionName: "file.py:function"}


def _type(kind: Any) -> str:
    if get_origin(kind) is Literal:
        return ", ".join(f"`{choice}`" for choice in get_args(kind))
    if get_origin(kind) is list:
        return f"list of {_type(get_args(kind)[0])}"
    return _WORDS.get(kind) or " or ".join(_type(each) for each in get_args(kind) if each is not type(None))


def _default(field: Field[Any]) -> str:
    value = field.default if field.default_factory is MISSING else field.default_factory()
    if value is None or value in ("", []):
        return ""
    return (
        f"`{str(value).lower()}`"
        if isinstance(value, bool)
        else f"`{value:_}`"
        if value.__class__ is int
        else f"`{value}`"
    )


def _section(name: str, kind: Any) -> Iterator[str]:
    documented = [parse_from_object(each) for each in reversed(kind.__mro__[:-1])]
    texts = {each.arg_name: each.description for own in documented for each in own.params}
    yield f"\n## `{name}`\n\n{kind.__doc__.splitlines()[0]}\n\n| Key | Type | Default | Meaning |\n|---|---|---|---|"
    for field in fields(kind):
        if (key := f"{name}.{field.name}") in KEYS:
            text = " ".join(str(texts[field.name]).split()).translate({ord(each): f"\\{each}" for each in "|<*"})
            yield f"| `{key}`{'*' * (key in OPERATIONAL)} | {_type(field.type)} | {_default(field)} | {text} |"


def reference() -> str:
    sections = {name: kind for name, kind in TYPES.items() if name not in KEYS and not item_type(kind)}
    return "\n".join([_INTRODUCTION.rstrip(), *(line for each in sections.items() for line in _section(*each))]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8", newline="\n")
