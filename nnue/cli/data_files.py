"""The arguments of every command that reads data files, and of those that also write one."""

import argparse
import logging
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nnue.data.config import DataConfig
from nnue.errors import require
from nnue.training.keys import KEYS, typed
from nnue.training.reading import find_config, read_settings
from nnue.training.settings import build_config
from nnue.training.stages import stage_settings

if TYPE_CHECKING:
    from nnue.data.convert import Converter
    from nnue.data.formats.base import DataFile
    from nnue.data.target import Target

_READING = ["data.units_per_pawn", "data.view", "data.results", "data.on_error", "data.threads", "data.cache"]
_FILTERS = [key for key in KEYS if key.startswith("data.filters.")]


def count(text: str) -> int:
    """As a config takes it: 1e6 and 1_000_000 too."""
    value = typed("run.positions", text, "") if text[:1].isdigit() else 0
    if value < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return value


def _add_keys(parser: argparse.ArgumentParser, title: str, keys: Sequence[str]) -> None:
    group = parser.add_argument_group(title, "As in a config: `nnue train --help` describes them.")
    for key in keys:
        group.add_argument(*dict.fromkeys([f"--{key}", f"--{key.replace('_', '-')}"]), dest=key, metavar="VALUE")


def add_sources(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sources", nargs="+", metavar="source", help="a data file in any format, a folder or a glob")
    _add_keys(parser, "reading", _READING)


def add_target(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("target", type=Path, help="ends in .binpack, .vf, .bf or .txt, and perhaps then .zst or .gz")
    formats = ["binpack", "viriformat", "bulletformat", "text"]
    parser.add_argument("--format", choices=formats, help="for a target with another extension")


def add_conversion(parser: argparse.ArgumentParser) -> None:
    add_sources(parser)
    add_target(parser)
    keeping = parser.add_mutually_exclusive_group()
    keeping.add_argument(
        "--filter", action="store_true", help="drop what training would, and what the target can't hold"
    )
    keeping.add_argument("--keep-all", action="store_true", help="write filler scores, and draws for missing results")
    parser.add_argument("--first", type=count, metavar="N", help="stop after N positions")
    parser.add_argument("--split", type=count, metavar="N", help="write numbered files of N positions each")
    parser.add_argument("--filters-of", metavar="CONFIG", help="--filter, with that config's data.filters")
    _add_keys(parser, "filters, each of which implies --filter", _FILTERS)


def _given(options: argparse.Namespace, keys: Sequence[str]) -> dict[str, Any]:
    texts = {key: text for key in keys if (text := getattr(options, key, None)) is not None}
    return {
        key: typed(key, text.strip("[]").split(",") if KEYS[key] == list[float] else text, "")
        for key, text in texts.items()
    }


def open_sources(options: argparse.Namespace) -> tuple[list["DataFile"], DataConfig]:
    """Warnings go to standard error from here on, which leaves standard output to the result."""
    from nnue.data.finding import open_source
    from nnue.data.report import log_notes

    logging.getLogger("nnue").handlers = [logging.StreamHandler(sys.stderr)]
    other = getattr(options, "filters_of", None)
    first = stage_settings(read_settings(find_config(other)[1]))[0] if other else {}
    filters = {key: value for key, value in first.items() if key in _FILTERS}
    config = build_config(filters | _given(options, _READING + _FILTERS) | {"data.train": options.sources}).data
    files = open_source(config.all_sources[0], config)
    log_notes(files)
    return files, config


def open_target(options: argparse.Namespace) -> "Target":
    from nnue.data.target import Target

    target = Target(options.target, options.format, getattr(options, "split", None))
    options.filter = options.filter or bool(options.filters_of or _given(options, _FILTERS))
    require(not (options.filter and options.keep_all), "--keep-all", True, "left out with filters")
    target.require_free()
    return target


def run_conversion(converter: "Converter") -> None:
    from nnue.data.report import log_losses

    positions, paths = converter.run()
    log_losses(converter.files)
    if converter.dropped:
        print("Dropped:", ", ".join(f"{reason} {count:,}" for reason, count in converter.dropped.items()))
    names = paths[0] if len(paths) == 1 else f"{paths[0]} to {paths[-1]}"
    print(f"Wrote {names}: {positions:,} positions of {converter.target.format}")
