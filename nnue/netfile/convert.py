"""Opening and saving a net, whether as an engine's file or as a checkpoint. PyTorch is imported for the latter only."""

import shutil
from pathlib import Path

from nnue.errors import UserError
from nnue.files import write_atomically
from nnue.netfile.integer_net import IntegerNet
from nnue.netfile.stockfish import read_stockfish, write_stockfish


def is_checkpoint(path: Path) -> bool:
    """By content: PyTorch saves a zip archive."""
    with path.open("rb") as file:
        return file.read(4) == b"PK\x03\x04"


def load_net(path: Path) -> IntegerNet:
    if not is_checkpoint(path):
        return read_stockfish(path)
    from nnue.netfile.checkpoint import read_net

    return read_net(path)


def save_net(net: IntegerNet, path: Path) -> None:
    with write_atomically(path) as file:
        write_stockfish(net, file)


def serialize(source: Path, target: Path) -> IntegerNet:
    """Convert to the kind of file that `target`'s extension names."""
    kind = target.suffix.lower()
    if kind not in (".nnue", ".ckpt"):
        raise UserError(f"{target}: the target must end in .nnue or .ckpt")
    if target.is_file() and kind == ".ckpt":
        raise UserError(f"{target}: the file exists, and may hold a run's progress; choose another name or delete it")
    net = load_net(source)
    if is_checkpoint(source) == (kind == ".ckpt"):  # a copy keeps what the integers don't: moments, padding
        with write_atomically(target) as copy, source.open("rb") as original:
            shutil.copyfileobj(original, copy)
    elif kind == ".nnue":
        save_net(net, target)
    else:
        from nnue.netfile.checkpoint import write_net

        write_net(net, target)
    return net
