"""From a YAML file and flags to a `Config`. Between the two, settings are a flat dict with keys such as `run.seed`."""

import argparse
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import fields, is_dataclass
from decimal import Decimal
from functools import cache, reduce
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import jsonargparse
import yaml

from nnue.errors import UserError, suggestion
from nnue.files import SHIPPED, read_text
from nnue.training.config import Config

Settings = dict[str, Any]

_MOST_CONFIG_BYTES = 1 << 20
_PASTED_SPACES = re.compile(r"(^|:)[ \xa0]+", re.MULTILINE)  # web pages indent with non-breaking ones
_NULL = "tag:yaml.org,2002:null"
_EXPECTED = {
    int: "a whole number",
    int | None: "a whole number",
    bool: "true or false",
    str: "text",
    list[float]: "a list of numbers, such as [0, 0.5]",
}


def _key_types(kind: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for field in fields(kind):
        if is_dataclass(field.type):
            yield from _key_types(field.type, f"{prefix}{field.name}.")
        else:
            yield prefix + field.name, field.type


KEYS = dict(_key_types(Config))
_SECTIONS = {key.rsplit(".", 1)[0] for key in KEYS}


@cache
def config_parser() -> jsonargparse.ArgumentParser:
    """Has a typed flag for each key, with its field's docstring as help."""
    jsonargparse.set_parsing_settings(docstring_parse_attribute_docstrings=True)
    parser = jsonargparse.ArgumentParser(exit_on_error=False, add_help=False, usage="")
    for section in fields(Config):
        parser.add_class_arguments(section.type, section.name, sub_configs=False)  # type: ignore[arg-type]
    for action in parser._actions:
        if action.dest not in KEYS:  # its flags for reading a section from a file, which we don't offer
            action.help = argparse.SUPPRESS
    return parser


def _known_key(name: str, where: str) -> str:
    """Letter case, and hyphens for underscores, don't matter."""
    key = name.strip().lower().replace("-", "_")
    if key in KEYS or key in _SECTIONS:
        return key
    same_ending = [known for known in KEYS if known.endswith("." + key.rsplit(".", 1)[-1])]
    hint = (
        f"did you mean {same_ending[0]}?" if same_ending else suggestion(key, [*KEYS, *sorted(_SECTIONS)], "see --help")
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


def _typed(key: str, value: str | list[str], where: str) -> Any:
    """A setting's value from its text."""
    kind = KEYS.get(key)
    if kind is None:
        inside = next(known for known in KEYS if known.startswith(key + "."))
        raise UserError(f"{where}{key} is a section, not a value; set the keys in it, such as {inside}")
    with suppress(ValueError):
        if get_origin(kind) is list:
            items = [value] if isinstance(value, str) else value
            return items if kind == list[str] else _parse(key, f"[{', '.join(items)}]")
        if isinstance(value, str):
            text = _plain_number(value.strip()) if kind in (int, int | None) else value.strip().lower()
            return value if kind is str else _parse(key, text)
    expected = f"one of {', '.join(get_args(kind))}" if get_origin(kind) is Literal else _EXPECTED.get(kind, "a number")
    raise UserError(f"{where}{key} is {value!r}; it must be {expected}")


def _leaves(node: yaml.MappingNode, prefix: str, path: Path) -> Iterator[tuple[str, yaml.Node, str]]:
    for name, value in node.value:
        where = f"{path}, line {name.start_mark.line + 1}: "
        key = _known_key(prefix + (name.value if isinstance(name, yaml.ScalarNode) else "?"), where)
        if key in _SECTIONS and isinstance(value, yaml.MappingNode):
            yield from _leaves(value, key + ".", path)
        elif value.tag != _NULL:
            yield key, value, where


def _texts(node: yaml.Node | None) -> str | list[str] | None:
    """A value as it was typed: YAML's own guess at its type would take 1e8 for text and `no` for false."""
    if isinstance(node, yaml.SequenceNode) and all(isinstance(item, yaml.ScalarNode) for item in node.value):
        return [item.value for item in node.value]
    return node.value if isinstance(node, yaml.ScalarNode) else None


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
    for key, node, where in _leaves(root, "", path):
        if key in settings:
            raise UserError(f"{where}{key} is set twice; keep one")
        texts = _texts(node)
        if texts is None:
            raise UserError(f"{where}{key} takes a plain value or list, not keys of its own")
        settings[key] = _typed(key, texts, where)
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
        key = _known_key(name, "")
        if not values:
            raise UserError(f"--{name} needs a value")
        if get_origin(KEYS.get(key)) is list:
            settings[key] = _typed(key, [item for value in values for item in _list_items(value)], "")
        else:
            settings[key] = _typed(key, values[0] if len(values) == 1 else values, "")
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


def build_config(settings: Mapping[str, Any], kind: Any = Config, prefix: str = "") -> Any:
    arguments = {}
    for field in fields(kind):
        if is_dataclass(field.type):
            arguments[field.name] = build_config(settings, field.type, f"{prefix}{field.name}.")
        elif prefix + field.name in settings:
            arguments[field.name] = settings[prefix + field.name]
    return kind(**arguments)


def settings_of(config: Config) -> Settings:
    return {key: reduce(getattr, key.split("."), config) for key in KEYS}
