"""A run's folder: its name, its files, and the rule for resuming in it."""

import hashlib
import json
import logging
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock
import yaml

from nnue.errors import UserError
from nnue.files import remove_partial_files, write_atomically
from nnue.training.config import OPERATIONAL, Config
from nnue.training.keys import KEYS, STAGES, pattern
from nnue.training.reading import read_settings
from nnue.training.settings import Settings, settings_of
from nnue.training.stages import as_sections, build_stage, build_stages, of_whole_run, stage_settings

log = logging.getLogger(__name__)

_CONFIG_HEADER = b"# The resolved settings of the run in this folder.\n"
_MOST_SHOWN = 5


def _decisive(settings: Settings) -> Settings:
    return {key: value for key, value in settings.items() if key not in OPERATIONAL}


def _differences(saved: Settings, new: Settings, stage: str) -> Iterator[str]:
    for key, value in _decisive(new).items():
        name = key if key in of_whole_run({key: value}) else stage + key
        if key not in saved:
            yield f"there is no {name}"
        elif value != saved[key] and pattern(key) in KEYS:
            yield f"{name} is {saved[key]!r}, not {value!r}"
        elif value != saved[key]:
            yield f"{name} has another place in the order"


def net_beside(checkpoint: Path, config: Config) -> Path:
    return checkpoint.with_suffix(".bin" if config.model.is_custom else ".nnue")


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def of(cls, name: str, settings: Settings) -> "RunFolder":
        """The hash covers only what the user set, so a default that a later release adds doesn't move the run.

        A run whose stages are the config's first ones keeps its folder, so that appending a stage continues it.
        """
        if settings.get("run.dir"):
            return cls(Path(settings["run.dir"]).expanduser())
        stages, folders = [_decisive(each) for each in stage_settings(settings)], []
        for count in range(len(stages), 0, -1):
            text = json.dumps(stages[:count] if count > 1 else stages[0], sort_keys=True)
            folders.append(folder := cls(Path(f"runs/{name}-{hashlib.sha256(text.encode()).hexdigest()[:8]}")))
            if folder._holds_run:
                appended = folder._saved_stages()[count:]
                wanted = (_decisive(settings_of(each)) for each in build_stages(settings)[count:]) if appended else ()
                if all(saved == new for saved, new in zip(appended, wanted, strict=False)):
                    return folder
        return folders[0]

    @property
    def config(self) -> Path:
        return self.path / "config.yaml"

    @property
    def checkpoint(self) -> Path:
        return self.path / "last.ckpt"

    @property
    def summary(self) -> Path:
        return self.path / "summary.json"

    @property
    def kept(self) -> Path:
        return self.path / "checkpoints"

    @property
    def matches(self) -> Path:
        return self.path / "matches"

    def read_summary(self) -> dict[str, Any]:
        """Empty until the run is finished."""
        return json.loads(self.summary.read_bytes()) if self.summary.exists() else {}

    def net(self, config: Config) -> Path:
        return net_beside(self.path / "final", config)

    def best(self, stage: int, count: int) -> Path:
        """Each stage has its own, as their losses don't compare."""
        return self.path / "best.ckpt" if count == 1 else self.kept / f"stage-{stage}-best.ckpt"

    def after_stage(self, stage: int) -> Path:
        return self.kept / f"stage-{stage}.ckpt"

    def after_positions(self, positions: int) -> Path:
        return self.kept / f"positions-{positions}.ckpt"

    def resolve(self, settings: Settings) -> list[Config]:
        """The run's stages. Those that the folder's run has begun supply the defaults, and can't be contradicted."""
        settings = settings | {"run.dir": str(self.path)}
        if not self._holds_run:
            return build_stages(settings)
        stages, saved = stage_settings(settings), self._saved_stages()
        begun = saved[: self._stages_begun()] if len(saved) > 1 else saved
        if len(stages) < len(begun):
            raise UserError(
                f"{self.path}: holds a run that has gone on to stage {len(begun)}, and the config has {len(stages)}; "
                f"the nets of its earlier stages are in {self.kept}"
            )
        prefixes = [f"{STAGES}.{number}." * (len(stages) > 1) for number in range(1, len(stages) + 1)]
        changed = [each for stage in zip(begun, stages, prefixes, strict=False) for each in _differences(*stage)]
        if changed:
            raise UserError(
                f"{self.path}: holds a run in which {', and '.join(list(dict.fromkeys(changed))[:_MOST_SHOWN])}; "
                "choose another run.dir, or append a stage"
            )
        self._say_what_is_left_out(begun, stages)
        defaults = begun + [of_whole_run(begun[0])] * (len(stages) - len(begun))
        return [build_stage(old | new, n) for n, (old, new) in enumerate(zip(defaults, stages, strict=True), 1)]

    def saved_stage_count(self) -> int:
        return len(self._saved_stages())

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Create the folder, and keep other runs out of it. A new one that stays empty is removed."""
        is_new, lock_file = not self.path.exists(), self.path / ".lock"
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(lock_file).acquire(blocking=False)
        except filelock.Timeout as error:
            raise UserError(f"{self.path}: another run is using this folder") from error
        try:
            with lock:
                remove_partial_files(self.path)
                remove_partial_files(self.kept)
                yield
        finally:
            if is_new and self.path.exists() and set(self.path.iterdir()) <= {lock_file}:
                shutil.rmtree(self.path)

    def write_config(self, stages: Sequence[Config]) -> None:
        if self.config.exists() and not self.has_our_config:
            raise UserError(f"{self.config}: the run would replace this file of yours; choose another run.dir")
        with write_atomically(self.config) as file:
            file.write(_CONFIG_HEADER)
            yaml.safe_dump(as_sections(stages), file, encoding="utf-8", sort_keys=False, allow_unicode=True)

    @property
    def has_our_config(self) -> bool:
        return self.config.is_file() and self.config.read_bytes().startswith(_CONFIG_HEADER)

    @property
    def _holds_run(self) -> bool:
        """Or any file that a run would replace."""
        names = [name + ending for name in ("last", "best", "final") for ending in (".ckpt", ".nnue", ".bin")]
        kept = (path for start in ("stage", "positions") for path in self.kept.glob(f"{start}-*"))
        return any((self.path / name).exists() for name in names) or any(kept)

    def _saved_stages(self) -> list[Settings]:
        if not self.config.exists():
            raise UserError(f"{self.path}: holds a checkpoint or net but no config.yaml; choose another run.dir")
        return [_decisive(settings_of(each)) for each in build_stages(read_settings(self.config))]

    def _stages_begun(self) -> int | None:
        """None for all, where no checkpoint tells."""
        from nnue.training.saved import read_run

        return read_run(self.checkpoint).progress.stage if self.checkpoint.exists() else None

    def _say_what_is_left_out(self, begun: list[Settings], stages: list[Settings]) -> None:
        with suppress(UserError):
            for number, (saved, new) in enumerate(zip(begun, stages, strict=False), 1):
                alone = settings_of(build_stage(new, number))
                if taken := [key for key in saved if saved[key] != alone.get(key, ...) and pattern(key) in KEYS]:
                    log.info("As %s has them: %s", self.config, ", ".join(f"{key} {saved[key]!r}" for key in taken))
