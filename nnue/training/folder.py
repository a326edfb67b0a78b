"""A run's folder: its name, its files, and the rule for resuming in it."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

import filelock
import yaml

from nnue.errors import UserError
from nnue.files import remove_partial_files, write_atomically
from nnue.training.config import OPERATIONAL, Config
from nnue.training.keys import KEYS, pattern
from nnue.training.settings import Settings, build_config, read_settings, settings_of

_CONFIG_HEADER = b"# The resolved settings of the run in this folder.\n"
_MOST_SHOWN = 5


def _decisive(settings: Settings) -> Settings:
    return {key: value for key, value in settings.items() if key not in OPERATIONAL}


def _difference(key: str, saved: Settings, new: object) -> str:
    if key not in saved:
        return f"there is no {key}"
    return f"{key} is {saved[key]!r}, not {new!r}" if pattern(key) in KEYS else f"{key} has another place in the order"


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def of(cls, name: str, settings: Settings) -> "RunFolder":
        """The hash covers only what the user set, so a default that a later release adds doesn't move the run."""
        digest = hashlib.sha256(json.dumps(_decisive(settings), sort_keys=True).encode()).hexdigest()[:8]
        return cls(Path(settings.get("run.dir") or f"runs/{name}-{digest}").expanduser())

    @property
    def config(self) -> Path:
        return self.path / "config.yaml"

    @property
    def checkpoint(self) -> Path:
        return self.path / "last.ckpt"

    def net(self, custom: bool) -> Path:
        return self.path / ("final.bin" if custom else "final.nnue")

    @property
    def summary(self) -> Path:
        return self.path / "summary.json"

    def resolve(self, settings: Settings) -> Config:
        """The run's config. If the folder holds a run, that supplies the defaults and must not be contradicted."""
        settings = settings | {"run.dir": str(self.path)}
        if not (self.checkpoint.exists() or self.net(True).exists() or self.net(False).exists()):
            return build_config(settings)
        if not self.config.exists():
            raise UserError(f"{self.path}: holds a checkpoint or net but no config.yaml; choose another run.dir")
        saved = settings_of(build_config(read_settings(self.config)))
        changed = [
            _difference(key, saved, new) for key, new in _decisive(settings).items() if new != saved.get(key, ...)
        ]
        if changed:
            raise UserError(
                f"{self.path}: holds a run in which {', and '.join(changed[:_MOST_SHOWN])}; choose another run.dir"
            )
        return build_config(_decisive(saved) | settings)

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Create the folder, and keep other runs out of it."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(self.path / ".lock").acquire(blocking=False)
        except filelock.Timeout as error:
            raise UserError(f"{self.path}: another run is using this folder") from error
        with lock:
            remove_partial_files(self.path)
            yield

    def write_config(self, config: Config) -> None:
        if self.config.exists() and not self.config.read_bytes().startswith(_CONFIG_HEADER):
            raise UserError(f"{self.config}: the run would replace this file of yours; choose another run.dir")
        with write_atomically(self.config) as file:
            file.write(_CONFIG_HEADER)
            yaml.safe_dump(asdict(config), file, encoding="utf-8", sort_keys=False, allow_unicode=True)
