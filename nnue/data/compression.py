"""gzip and zstd. Both may be many members or frames in a row, so blocks are compressed each on their own."""

import gzip
import sys
import zlib
from collections.abc import Generator
from pathlib import Path
from types import ModuleType

from nnue.data.damage import Damage

EXTENSIONS = (".gz", ".zst")
_GZIP, _ZSTD, _ZSTD_SKIPPABLE = b"\x1f\x8b\x08", b"\x28\xb5\x2f\xfd", b"\x2a\x4d\x18"  # pzstd starts with the last
_LARGEST_WINDOW_BITS = 31  # as `zstd --long=31`


def _zstd() -> ModuleType:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return zstd


def compression_of(path: Path) -> str | None:
    """By content."""
    with path.open("rb") as file:
        start = file.read(4)
    return "gzip" if start.startswith(_GZIP) else "zstd" if start == _ZSTD or start[1:] == _ZSTD_SKIPPABLE else None


def compress(data: bytes, extension: str) -> bytes:
    return gzip.compress(data, 6, mtime=0) if extension == ".gz" else _zstd().compress(data)


def read_blocks(path: Path, size: int, damage: Damage) -> Generator[tuple[bytes, float], None, None]:
    """A file's bytes, unpacked if need be, each block with the share of the file that has been read."""
    kind, total = compression_of(path), path.stat().st_size
    errors: tuple[type[Exception], ...] = (EOFError, zlib.error, gzip.BadGzipFile)
    with path.open("rb") as raw:
        file = gzip.open(raw) if kind == "gzip" else raw  # noqa: SIM115
        if kind == "zstd":
            zstd = _zstd()
            file = zstd.open(raw, options={zstd.DecompressionParameter.window_log_max: _LARGEST_WINDOW_BITS})
            errors = (EOFError, zstd.ZstdError)
        block, failure = bytearray(), None
        while True:
            try:
                part = file.read1(size - len(block))  # `read` would lose what it had unpacked before an error
            except errors as error:
                part, failure = b"", "is cut off" if isinstance(error, EOFError) else f"is damaged ({error})"
            if not block and len(part) == size:
                yield part, raw.tell() / total
                continue
            block += part
            if block and (len(block) == size or not part):
                yield bytes(block), raw.tell() / total
                block.clear()
            if not part:
                break
        if failure:
            damage.report(f"the {kind} stream {failure} near byte {raw.tell()}", -1, total - raw.tell())
