"""From a source's names, folders and globs to its open files."""

import glob
import logging
from collections.abc import Iterator
from pathlib import Path

from nnue.data.compression import EXTENSIONS
from nnue.data.config import DataConfig, SourceConfig
from nnue.data.formats.base import DataFile
from nnue.data.formats.detect import NotData, open_data
from nnue.errors import UserError
from nnue.files import SHIPPED

log = logging.getLogger(__name__)

SHIPPED_PREFIX = "shipped:"
SAMPLE = SHIPPED_PREFIX + "sample.binpack"
_DATA_ONLY = {".binpack", ".vf", ".viri", ".viriformat", ".bf", ".bullet", ".plain", ".epd", ".pgn"}
_GENERAL = {".bin", ".data", ".book", ".txt", ".csv", ".jsonl"}


def _unpacked_name(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in EXTENSIONS else path


def _inside(folder: Path) -> list[Path]:
    """At any depth. Hidden files are left out: macOS puts a `._` twin beside each file on a foreign disk."""
    found = {path for path in folder.rglob("[!.]*") if _unpacked_name(path).suffix.lower() in _DATA_ONLY | _GENERAL}
    return sorted(
        path for path in found if path.is_file() and (_unpacked_name(path) == path or _unpacked_name(path) not in found)
    )


def find_files(name: str) -> list[Path]:
    """The files and folders that a name or glob stands for, in a fixed order."""
    if name.startswith(SHIPPED_PREFIX):
        name = str(SHIPPED / "data" / name.removeprefix(SHIPPED_PREFIX))
    path = Path(name).expanduser()
    matches = [path] if name and path.exists() else sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    if not name or not matches:
        raise UserError(f"{name!r}: no such file or folder")
    return matches


def _open_folder(folder: Path, source: SourceConfig, config: DataConfig) -> Iterator[DataFile]:
    for path in _inside(folder):
        try:
            yield open_data(path, source, config)
        except NotData as error:
            if _unpacked_name(path).suffix.lower() in _DATA_ONLY:
                raise
            log.warning("Left out: %s", error)


def open_source(source: SourceConfig, config: DataConfig) -> list[DataFile]:
    if not source.files:
        raise UserError("data.train names no file; pass --data.train games.binpack")
    files = []
    for match in [match for name in source.files for match in find_files(name)]:
        inside = list(_open_folder(match, source, config)) if match.is_dir() else [open_data(match, source, config)]
        if not inside:
            raise UserError(f"{match}: the folder holds no data file")
        files += inside
    return files
