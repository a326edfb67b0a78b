"""The arguments of every command that opens a net."""

import argparse
from pathlib import Path


def add_net(parser: argparse.ArgumentParser, name: str = "net") -> None:
    parser.add_argument(name, type=Path, help="a .nnue file, or a checkpoint of ours or of nnue-pytorch")
    parser.add_argument("--release", help="15 or 15.1, for the rare file whose content fits both")
