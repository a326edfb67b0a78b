"""Files that ship with the package, and writing that never leaves half a file."""

import codecs
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from nnue.errors import UserError

PathName = str | os.PathLike[str]

_PACKAGE = Path(__file__).parent
SHIPPED = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parent
"""The folder that holds `configs` and `data`: inside the package in a wheel, beside it in a clone."""

_REPLACE_SECONDS = 60 if os.name == "nt" else 0
_LOOK_ALIKES = {
    b"\x28\xb5\x2f\xfd": "it is compressed with zstd; unpack it first",
    b"\x1f\x8b": "it is compressed with gzip; unpack it first",
    b"version https://git-lfs": "it is a Git LFS pointer; download the real file",
    b"<": "it is a web page; download the real file",
}


def look_alike(start: bytes) -> str | None:
    """What a file that starts like this is, if it is a failed or packed download."""
    start = start.removeprefix(codecs.BOM_UTF8).lstrip()
    return next((cause for prefix, cause in _LOOK_ALIKES.items() if start.startswith(prefix)), None)


def _replace(new: Path, path: Path) -> None:
    """Windows refuses while another program, such as a match or a virus scanner, has either file open."""
    deadline = time.monotonic() + _REPLACE_SECONDS
    while time.monotonic() < deadline:
        with suppress(PermissionError):
            new.replace(path)
            return
        time.sleep(0.05)
    new.replace(path)


@contextmanager
def write_atomically(path: Path) -> Iterator[BinaryIO]:
    """Open a file that replaces `path` once it is whole and on disk. On any error `path` stays as it was."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        _replace(partial, path)
    except OSError as error:
        raise UserError(f"{path}: can't be written: {error.strerror}") from error
    finally:
        if partial.exists():
            partial.unlink()


def remove_partial_files(folder: Path) -> None:
    """Delete what `write_atomically` was writing in a folder when its process was killed."""
    for partial in folder.glob(".*.partial"):
        partial.unlink()


def read_text(path: Path) -> str:
    """A text file that a user wrote: UTF-8, with or without a byte-order mark."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise UserError(f"{path}: byte {error.start} is not UTF-8 text; save the file as UTF-8") from error
