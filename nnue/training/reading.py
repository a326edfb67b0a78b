"""Settings as users write them: in a YAML file, and as flags."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, get_origin

import yaml

from nnue.errors import UserError, suggestion
from nnue.files import SHIPPED, read_text
from nnue.training.keys import (
    COLLECTIONS,
    KEYS,
    NAMED,
    SECTIONS,
    STAGES,
    known_key,
    pattern,
    split_item,
    split_stage,
    typed,
)
from nnue.training.settings import Settings
from nnue.user_code import FunctionName, beside

PRESENT = "present"
"""A key of each stage in a file, so that one with no settings of its own counts."""

_MOST_CONFIG_BYTES = 1 << 20
_MOST_ITEMS = 1000
_MOST_STAGES = 100
_BARE_ITEMS = {"export.fields": ".tensor", "data.sources": ".files"}  # the key that an item's plain value is for
_MOST_VALUES = 10_000  # in a list of lists, which YAML's aliases could make huge
_PASTED_SPACES = re.compile(r"(^|:)[ \xa0]+", re.MULTILINE)  # web pages indent with non-breaking ones
_NULL = "tag:yaml.org,2002:null"


def _where(path: Path, node: yaml.Node) -> str:
    return f"{path}, line {node.start_mark.line + 1}: "


def _name(node: yaml.Node) -> str:
    return node.value if isinstance(node, yaml.ScalarNode) else "?"


def _texts(node: yaml.Node | None) -> str | list[str] | None:
    """A value as it was typed: YAML's own guess at its type would take 1e8 for text and `no` for false."""
    if not isinstance(node, yaml.SequenceNode):
        return node.value if isinstance(node, yaml.ScalarNode) else None
    rows = [item.value if isinstance(item, yaml.SequenceNode) else [item] for item in node.value]
    if sum(map(len, rows)) > len(rows) + _MOST_VALUES:
        return None
    items = [item for row in rows for item in row]
    return [item.value for item in items] if all(isinstance(item, yaml.ScalarNode) for item in items) else None


def _items(collection: str, node: yaml.Node, path: Path) -> Iterator[tuple[str, Any, str]]:
    named = COLLECTIONS[collection] == NAMED
    if isinstance(node, yaml.SequenceNode) and not named:
        items = [(str(number), item, item) for number, item in enumerate(node.value, 1)]
    elif isinstance(node, yaml.MappingNode):
        items = [(str(name.value), name, item) for name, item in node.value]
    else:
        form = "gives each item a name, as in 'first:', with its keys below" if named else "is a list of items"
        raise UserError(f"{_where(path, node)}{collection} {form}")
    if len(items) > _MOST_ITEMS:
        raise UserError(f"{_where(path, node)}{collection} has {len(items)} items, and the limit is {_MOST_ITEMS}")
    for place, (name, start, item) in enumerate(items):
        where = _where(path, start)
        key = known_key(f"{collection}.{name}", where)
        if not split_item(key)[2]:
            yield key, place, where
        if collection in _BARE_ITEMS and isinstance(item, yaml.ScalarNode) and not split_item(key)[2]:
            key += _BARE_ITEMS[collection]
        yield from _settings(key, item, where, path)


def _settings(key: str, node: yaml.Node, where: str, path: Path) -> Iterator[tuple[str, Any, str]]:
    """Each setting at or below a key, with its value and its line."""
    if node.tag == _NULL:
        return
    if key in COLLECTIONS:
        yield from _items(key, node, path)
    elif isinstance(node, yaml.MappingNode) and (not key or pattern(key) in SECTIONS):
        for name, value in node.value:
            inner = f"{key}.{_name(name)}".removeprefix(".")
            yield from _settings(known_key(inner, _where(path, name)), value, _where(path, name), path)
    elif (texts := _texts(node)) is None:
        raise UserError(f"{where}{key} takes a plain value or list, not keys of its own")
    else:
        value = typed(key, texts, where)
        yield key, beside(value, path) if KEYS[pattern(key)] is FunctionName else value, where


def _root_settings(root: yaml.MappingNode, path: Path) -> Iterator[tuple[str, Any, str]]:
    """Those of a stage are read as a whole config's are."""
    for name, node in root.value:
        text, where = _name(name), _where(path, name)
        stage, rest = split_stage(text)
        if text.strip().lower() != STAGES:
            parts = [(stage, known_key(rest, where), node)]
        elif isinstance(node, yaml.SequenceNode) or node.tag == _NULL:
            if len(node.value) > _MOST_STAGES and node.tag != _NULL:
                raise UserError(f"{where}there are {len(node.value)} {STAGES}, and the limit is {_MOST_STAGES}")
            parts = [
                (f"{STAGES}.{number}.", "", item) for number, item in enumerate(node.value, 1) if node.tag != _NULL
            ]
        else:
            raise UserError(f"{where}{STAGES} is a list: start each stage with '- '")
        for stage, key, part in parts:
            if not key and not (isinstance(part, yaml.MappingNode) or part.tag == _NULL):
                raise UserError(f"{_where(path, part)}a stage holds sections such as 'run:', or is {{}}")
            if not key:
                yield stage + PRESENT, True, where
            yield from ((stage + inner, *found) for inner, *found in _settings(key, part, where, path))  # type: ignore[misc]


def read_settings(path: Path) -> Settings:
    if path.stat().st_size > _MOST_CONFIG_BYTES:
        raise UserError(f"{path}: not a config: it is larger than {_MOST_CONFIG_BYTES} bytes")
    text = _PASTED_SPACES.sub(lambda found: found[0].replace("\xa0", " "), read_text(path))
    try:
        root = yaml.compose(text, yaml.SafeLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", "it holds what YAML can't")
        where = f"{path}, line {mark.line + 1}" if mark else path
        hint = "; indent with spaces, not tabs" if "'\\t'" in problem else ""
        raise UserError(f"{where}: not valid YAML: {problem}{hint}") from error
    if not isinstance(root, yaml.MappingNode):
        problem = "not a config" if root else "the config is empty"
        raise UserError(f"{path}: {problem}: expected sections such as 'run:'")
    settings = {}
    for key, value, where in _root_settings(root, path):
        if key in settings:
            raise UserError(f"{where}{key} is set twice; keep one")
        settings[key] = value
    return settings


def _list_items(text: str) -> list[str]:
    if not (text.startswith("[") and text.endswith("]")):
        return [text]
    try:
        items = _texts(yaml.compose(text, yaml.SafeLoader))
    except yaml.YAMLError:  # as for [*.binpack]
        items = None
    return items if isinstance(items, list) else [item.strip(" '\"") for item in text[1:-1].split(",")]


def parse_flags(arguments: Sequence[str]) -> Settings:
    """`--key value` or `--key=value`. A list is `[a, b]`, or several words, as a shell makes of a glob."""
    flags: list[list[str]] = []
    for argument in arguments:
        if argument.startswith("--"):
            flags.append(argument[2:].split("=", 1))
        elif flags:
            flags[-1].append(argument)
        else:
            raise UserError(f"{argument!r} belongs to no flag; name a config with --config")
    settings = {}
    for name, *values in flags:
        stage, rest = split_stage(name)
        key = known_key(rest, "")
        if not values:
            raise UserError(f"--{name} needs a value")
        if get_origin(KEYS.get(pattern(key))) is list:
            settings[stage + key] = typed(key, [item for value in values for item in _list_items(value)], "")
        else:
            settings[stage + key] = typed(key, values[0] if len(values) == 1 else values, "")
    return settings


def find_config(name: str) -> tuple[str, Path]:
    """The short name and the file for a path, or for a shipped config's bare name, as in `recipes/stockfish-19`."""
    folder = SHIPPED / "configs"
    shipped = {
        path.relative_to(folder).as_posix().removesuffix(".yaml"): path for path in sorted(folder.rglob("*.yaml"))
    }
    path, bare = Path(name).expanduser(), name.lower().removesuffix(".yaml")
    if not path.is_file():
        if bare not in shipped:
            raise UserError(f"--config: {name} is neither a file nor a shipped config; {suggestion(bare, shipped)}")
        path = shipped[bare]
    return path.stem if path.suffix.lower() in (".yaml", ".yml") else path.name, path
