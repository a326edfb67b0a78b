"""The results of a run's nets against one opponent: a folder in the run's, with JSON and TensorBoard's events."""

import hashlib
import json
import math
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import filelock
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.event_file_writer import EventFileWriter

from nnue.engine.elo import Tally
from nnue.engine.pairs import MatchRules
from nnue.engine.seating import Entrant
from nnue.files import read_text, write_atomically
from nnue.training.saved_nets import run_of, steps_of

_TAGS = {"elo": "elo", "low": "elo_low", "high": "elo_high", "score": "score"}
_LONGEST_NAME = 40


def series_name(program: Path, opponent: Entrant, rules: MatchRules, book: Sequence[str]) -> str:
    """Results share a curve only if all is the same that decides them, which the hash covers."""
    digest = hashlib.sha256(repr((opponent.options, replace(rules, seed=0, timeout=None), book)).encode())
    for path in filter(None, dict.fromkeys((program, opponent.program, opponent.net))):
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    words = f"{(opponent.net or opponent.program).stem[:_LONGEST_NAME]} {rules.limits}"
    return f"{re.sub(r'[^A-Za-z0-9+.]+', '-', words).strip('-.')}-{digest.hexdigest()[:6]}"


def _write_curves(folder: Path, results: list[dict[str, Any]]) -> None:
    """Each step shows its longest match. TensorBoard drops later points when an earlier one comes, so all is new."""
    longest = {each["steps"]: each for each in sorted(results, key=lambda each: sum(each["pairs"]))}
    outdated, writer = list(folder.glob("events.out.tfevents.*")), EventFileWriter(str(folder))
    for step in sorted(longest.keys() - {None}):
        numbers = {f"match/{tag}": longest[step][key] for key, tag in _TAGS.items()}
        values = [Summary.Value(tag=tag, simple_value=value) for tag, value in numbers.items() if value is not None]
        writer.add_event(Event(wall_time=time.time(), step=step, summary=Summary(value=values)))
    writer.close()
    for events in outdated:
        with suppress(PermissionError):  # on Windows, TensorBoard holds it open
            events.unlink()


@dataclass(frozen=True)
class Rating:
    """Where the match of one of a run's nets goes."""

    folder: Path
    net: Path
    steps: int | None

    @classmethod
    def of(cls, net: Path | None, series: str) -> "Rating | None":
        """None for a net that is in no run's folder."""
        if net is None or (run := run_of(net)) is None:
            return None
        (run.matches / series).mkdir(parents=True, exist_ok=True)
        return cls(run.matches / series, net, steps_of(net))

    @property
    def pgn(self) -> Path:
        return self.folder / f"{self.net.stem}.pgn"

    def record(self, tally: Tally) -> None:
        path = self.folder / "results.json"
        numbers = {name: value if math.isfinite(value) else None for name, value in tally.estimate._asdict().items()}
        with filelock.FileLock(self.folder / ".lock"):
            results = json.loads(read_text(path)) if path.exists() else []
            results.append(
                {"net": self.net.name, "steps": self.steps, **numbers, "score": tally.score, **asdict(tally)}
            )
            with write_atomically(path) as file:
                file.write(json.dumps(results, indent=2).encode() + b"\n")
            _write_curves(self.folder, results)
