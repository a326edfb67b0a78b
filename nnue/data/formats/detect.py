"""Opening a data file. Its content decides the format, as several share an extension."""

import codecs
from contextlib import closing, suppress
from pathlib import Path

from nnue.data.cache import cache_folder, cached
from nnue.data.compression import compression_of, read_blocks
from nnue.data.config import DataConfig, SourceConfig
from nnue.data.damage import Damage
from nnue.data.formats.base import DataFile
from nnue.data.formats.binpack.chain import MAGIC
from nnue.data.formats.binpack.reader import BinpackFile
from nnue.data.formats.fixed import FIXED_FORMATS, FixedFile, sound_share
from nnue.data.formats.text.file import TextFile, cleaned
from nnue.data.formats.text.scan import MOST_BYTES
from nnue.data.formats.text.sniff import MOST_TITLE_LINES, sniff
from nnue.data.formats.viriformat import ViriFile, sound_games
from nnue.errors import UserError, blamed
from nnue.files import look_alike

_TEXT_SAMPLE, _BINARY_SAMPLE, _UNPACKED_BLOCK = 1 << 18, 1 << 14, 8 << 20
_OTHER_PACKING = {b"\xfd7zXZ\x00": "xz", b"BZh9": "bzip2", b"PK\x03\x04": "zip", b"7z\xbc\xaf": "7z"}


class NotData(UserError):
    """The file is in no format that we read."""


def _binary_format(sample: bytes) -> str | None:
    if sample.startswith(MAGIC):
        return "binpack"
    start = sample[:_BINARY_SAMPLE]
    shares = {name: sound_share(start, kind) for name, kind in FIXED_FORMATS.items()}
    best = max(shares, key=shares.__getitem__)
    if shares[best] > 0.9 and len(start) > 1000:
        return best
    games = sound_games(start, is_whole=len(start) == len(sample))
    return "viriformat" if games and games >= shares[best] else best if shares[best] >= 0.5 else None


def _foreign(path: Path, sample: bytes) -> NotData:
    packing = next((name for start, name in _OTHER_PACKING.items() if sample.startswith(start)), None)
    if packing or sample[257:262] == b"ustar":
        cause = f"it is a {packing or 'tar'} archive; unpack it first"
    elif sample.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or (
        sample[1:16:2] == bytes(8) and all(sample[:16:2])
    ):
        cause = "it is UTF-16 text; save it as UTF-8"
    elif b"\0" not in sample:
        cause = look_alike(sample) or f"none of its first {MOST_TITLE_LINES} lines has a FEN or starts a game"
    else:
        cause = look_alike(sample) or "it is no binpack, viriformat, bulletformat, marlinformat or Stockfish bin"
    return NotData(f"{path}: not training data: {cause}")


def _sample(path: Path) -> tuple[bytes, bool]:
    """A file's start, and whether that is all. It goes on past a long first line."""
    with closing(read_blocks(path, _TEXT_SAMPLE, Damage(path, skip=False))) as blocks:
        sample = next(blocks, (b"", 0))[0]
        with suppress(UserError):
            while sample.count(b"\n") + sample.count(b"\r") < 2 and b"\0" not in sample and len(sample) <= MOST_BYTES:
                if not (more := next(blocks, (b"", 0))[0]):
                    break
                sample += more
    return sample, len(sample) % _TEXT_SAMPLE > 0


def _open_text(sample: bytes, is_whole: bool, damage: Damage, source: SourceConfig) -> TextFile | None:
    lines = cleaned(sample)
    with blamed(damage.path):
        dialect = sniff((lines if is_whole else lines.rpartition(b"\n")[0] or lines).decode(errors="replace"), source)
    return dialect and TextFile(damage, dialect, sample, source)


def open_data(path: Path, source: SourceConfig, config: DataConfig) -> DataFile:
    if not path.is_file():
        raise UserError(f"{path}: not a regular file; data is read more than once, so save it to a file first")
    damage, (sample, is_whole) = Damage(path, config.on_error == "skip"), _sample(path)
    if not cleaned(sample).strip():
        raise NotData(f"{path}: the file is empty; is the download complete?")
    is_text = b"\0" not in sample[:256] and not sample.startswith(MAGIC)
    if is_text and not look_alike(sample) and (text := _open_text(sample, is_whole, damage, source)):
        return text
    if is_text or (name := _binary_format(sample)) is None:
        raise _foreign(path, sample)
    stored = path
    if compression_of(path):
        blocks = read_blocks(path, _UNPACKED_BLOCK, damage)
        stored, _ = cached(path, cache_folder(config.cache), damage.skip, blocks, dict)
    file: DataFile
    if name in FIXED_FORMATS:
        file = FixedFile(stored, damage, name, FIXED_FORMATS[name])
    else:
        file = BinpackFile(stored, damage) if name == "binpack" else ViriFile(stored, damage)
    file.units_per_pawn = source.units_per_pawn or file.units_per_pawn
    return file
