"""The arguments of every command that opens a net."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nnue.model.description import Description
    from nnue.netfile.integer_net import IntegerNet


def add_net(parser: argparse.ArgumentParser, name: str = "net") -> None:
    """`name` is what the help calls it: an argument, or a flag."""
    text = "an engine's file, or a checkpoint of ours or nnue-pytorch's"
    if name.startswith("--"):
        parser.add_argument(name, dest="net", required=True, type=Path, help=text)
    else:
        parser.add_argument("net", metavar=name, type=Path, help=text)
    add_net_flags(parser)


def add_net_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config",
        metavar="FILE",
        help="describes a file from elsewhere, or gives a net other scales or another layout",
    )
    parser.add_argument("--release", help="15 or 15.1, for the rare file whose content fits both")


def wanted_description(options: argparse.Namespace) -> "Description | None":
    if not options.config:
        return None
    from nnue.training.stages import read_config

    return read_config(options.config).description


def open_net(options: argparse.Namespace) -> "IntegerNet":
    from nnue.netfile.convert import load_net

    return load_net(options.net, options.release, wanted_description(options))
