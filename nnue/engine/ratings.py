"""The results of a run's nets against one opponent: a folder in the run's, with JSON and TensorBoard's events."""

import hashlib
import json
import math
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

import filelock
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.event_file_writer import EventFileWriter

from nnue.engine.elo import Tally
from nnue.engine.pairs import MatchRules
from nnue.engine.seating import Entrant
from nnue.files import read_text, write_atomically

_TAGS = {"elo": "elo", "low": "elo_low", "high": "elo_high", "score": "score"}
_LONGEST_NAME = 40


def series_name(opponent: Entrant, rules: MatchRules, book: Sequence[str]) -> str:
    """Results share a curve only if all is the same that decides them: the hash covers the rest of that."""
    digest = hashlib.sha256(repr((opponent.options, replace(rules, seed=0, timeout=None), book)).encode())
    with (opponent.net or opponent.program).open("rb") as file:
        hashlib.file_digest(file, lambda: digest)
    words = f"{(opponent.net or opponent.program).stem[:_LONGEST_NAME]} {rules.limits}"
    return f"{re.sub(r'[^A-Za-z0-9+.]+', '-', words).strip('-.')}-{digest.hexdigest()[:6]}"


def record(folder: Path, net: Path, steps: int, tally: Tally) -> None:
    """TensorBoard drops a curve's later points when an earlier one arrives, so the whole curve is written again."""
    path = folder / "results.json"
    numbers = {name: value if math.isfinite(value) else None for name, value in tally.estimate._asdict().items()}
    with filelock.FileLock(folder / ".lock"):
        results = {each["steps"]: each for each in json.loads(read_text(path))} if path.exists() else {}
        results[steps] = {"net": net.name, "steps": steps, **numbers, "score": tally.score, **asdict(tally)}
        ordered = [results[step] for step in sorted(results)]
        with write_atomically(path) as file:
            file.write(json.dumps(ordered, indent=2).encode() + b"\n")
        outdated, writer = list(folder.glob("events.out.tfevents.*")), EventFileWriter(str(folder))
        for result in ordered:
            values = [
                Summary.Value(tag=f"match/{tag}", simple_value=result[key])
                for key, tag in _TAGS.items()
                if result[key] is not None
            ]
            writer.add_event(Event(wall_time=time.time(), step=result["steps"], summary=Summary(value=values)))
        writer.close()
        for events in outdated:
            with suppress(PermissionError):  # on Windows, TensorBoard holds it open
                events.unlink()
