"""Files that are made once from a data file: its unpacked bytes, or its parsed records."""

import hashlib
import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import filelock

from nnue.data.progress import with_progress
from nnue.files import write_atomically

_VERSION = 1  # raise it when a parser's results change


def cache_folder(setting: str) -> Path:
    from platformdirs import user_cache_path

    return Path(setting).expanduser() if setting else user_cache_path("nnue", appauthor=False)


def _identity(source: Path) -> list[Any]:
    status = source.stat()
    return [str(source), status.st_size, status.st_mtime_ns, _VERSION]


def _read_entry(path: Path) -> dict[str, Any]:
    try:
        entry = json.loads(path.read_bytes())
        return entry if entry["identity"] == _identity(Path(entry["identity"][0])) else {}
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def _prune(folder: Path) -> None:
    """Delete what was made from files that have since changed or gone."""
    for entry in folder.glob("nnue-*.json"):
        if not _read_entry(entry):
            entry.with_suffix(".cached").unlink(missing_ok=True)
            entry.unlink(missing_ok=True)


def cached(
    source: Path,
    folder: Path,
    settings: object,
    blocks: Iterable[tuple[Any, float]],
    findings: Callable[[], dict[str, int]],
) -> tuple[Path, dict[str, int]]:
    """The file that `blocks` make up, and what `findings` gave when it was made. Blocks come with the share done."""
    identity = _identity(source.resolve())
    path = folder / f"nnue-{hashlib.sha256(repr((identity, settings)).encode()).hexdigest()[:24]}.cached"
    folder.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(path.with_suffix(".lock")):  # another run may be making the same
        entry = _read_entry(path.with_suffix(".json"))
        if not (entry and path.is_file() and path.stat().st_size == entry["size"]):
            _prune(folder)
            for left in folder.glob(f".{path.name}.*.partial"):
                left.unlink()
            with write_atomically(path) as file:
                file.writelines(with_progress(f"Reading {source.name} into {folder}, once", blocks))
            entry = {"identity": identity, "size": path.stat().st_size, "findings": findings()}
            with write_atomically(path.with_suffix(".json")) as file:
                file.write(json.dumps(entry).encode())
    return path, entry["findings"]
