"""What the user is told about data files: at the start, and once they have been read."""

import logging
from collections import Counter
from collections.abc import Sequence

from nnue.data.formats.base import DataFile

log = logging.getLogger(__name__)


def describe_files(files: Sequence[DataFile]) -> list[str]:
    """A phrase for each format and unit."""
    kinds = Counter((file.format, file.units_per_pawn) for file in files)
    return [f"{count} {name} file{'s' * (count > 1)} with a pawn as {pawn:g}" for (name, pawn), count in kinds.items()]


def log_notes(files: Sequence[DataFile]) -> None:
    for file in files:
        for note in file.notes:
            log.warning("Warning: %s: %s", file.path, note)


def losses(files: Sequence[DataFile]) -> dict[str, int]:
    """What reading has passed over so far."""
    damage = {
        "damaged places": sum(file.damage.places for file in files),
        "damaged bytes": sum(file.damage.size for file in files),
    }
    return dict(sum((file.left_out for file in files), Counter(damage)) + Counter())


def log_losses(files: Sequence[DataFile]) -> None:
    if found := losses(files):
        log.warning("Skipped: %s", ", ".join(f"{count:,} {name}" for name, count in found.items()))
