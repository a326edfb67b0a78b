"""`nnue.train`"""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from nnue.files import PathName
from nnue.training.folder import RunFolder
from nnue.training.reading import find_config, parse_flags, read_settings
from nnue.training.start import Ending, start


class Run(NamedTuple):
    folder: Path
    net: Path | None
    """The engine's file, or None if the run stopped at its time limit."""
    summary: dict[str, Any]
    """What `summary.json` holds; empty until the run is finished."""


def _flags(settings: Mapping[Any, Any], prefix: str = "") -> Iterator[str]:
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flags(value, f"{prefix}{key}.")
        elif isinstance(value, list | tuple) and value and all(isinstance(each, Mapping) for each in value):
            yield from _flags(dict(enumerate(value, 1)), f"{prefix}{key}.")
        elif isinstance(value, list | tuple):
            yield f"--{prefix}{key}={json.dumps(value, ensure_ascii=False, default=str)}"
        elif value is not None:
            yield f"--{prefix}{key}={value}"


def train(config: PathName, settings: Mapping[str, Any] | None = None) -> Run:
    """Train or resume, as `nnue train --config` does. Ctrl-C saves the run, and then raises `KeyboardInterrupt`.

    `settings` override the config as flags do: `{"run.positions": 1e8}`, or `{"run": {"positions": 1e8}}`.
    """
    (name, path), flags = find_config(str(config)), list(_flags(settings or {}))
    merged = read_settings(path) | parse_flags(flags)
    folder = RunFolder.of(name, merged)
    ending = start(folder, merged, [f"--config={path}", *flags])
    if ending is Ending.INTERRUPTED:
        raise KeyboardInterrupt
    if ending is Ending.OUT_OF_TIME:
        return Run(folder.path, None, {})
    return Run(folder.path, folder.net(folder.resolve(merged)[0]), folder.read_summary())
