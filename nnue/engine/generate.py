"""Training data from engines that play themselves, each in a process of its own.

Games are numbered, and each depends on its number alone, so the result doesn't depend on the processes or on stops.
"""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import asdict
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np

from nnue.data.progress import with_progress
from nnue.data.shuffle import derive_key, shuffled_range
from nnue.data.target import Target
from nnue.engine.journal import Journal, open_journal
from nnue.engine.self_play import SelfPlay, Task, self_player
from nnue.engine.workers import in_processes
from nnue.errors import UserError
from nnue.threads import usable_cores

_MOST_SURPLUS_BY_PROCESS = 50  # games that end while an earlier one goes on


def _fill(journal: Journal, games: Iterator[tuple[Task, np.ndarray]], positions: int) -> Iterator[tuple[int, float]]:
    """Play until the first games have enough positions. Yields their number so far, and the share done."""
    first = done = 0
    while True:
        while first in journal.lengths and done < positions:
            first, done = first + 1, done + journal.lengths[first]
        yield first, min(done / positions, 1)
        if done >= positions:
            return
        (number, _), records = next(games)
        journal.add(number, records)


def generate(
    program: Path, target: Target, settings: SelfPlay, book: Sequence[str], positions: int, processes: int
) -> tuple[int, int, bool]:
    """Write the target, and return its games, its positions and whether that is all.

    After an interrupt or an engine's failure it has the games that were finished, and a journal stays to go on from.
    """
    path = target.path.with_name(target.path.name + ".unfinished")
    if not path.exists():
        target.require_free()
    order = shuffled_range(len(book), derive_key("book", settings.seed)) if book else np.empty(0, int)
    saved = asdict(settings) | {"book": hashlib.sha256("\n".join(book).encode()).hexdigest()[:12] if book else None}
    with open_journal(path, saved) as journal:
        numbers = (number for number in count() if number not in journal.lengths)
        tasks = ((number, book[order[number % len(book)]] if book else None) for number in numbers)
        failure: BaseException | None = None
        try:
            with closing(in_processes(partial(self_player, program, settings), tasks, processes)) as games:
                chosen: Sequence[int] = range(max(with_progress("Playing", _fill(journal, games, positions))))
        except (KeyboardInterrupt, UserError) as error:
            chosen, failure = sorted(journal.lengths), error
        written = target.write(journal.blocks(chosen), usable_cores(), replace=True)[0] if chosen else 0
    surplus = len(journal.lengths) - len(chosen) > _MOST_SURPLUS_BY_PROCESS * processes  # of a run that aimed higher
    if not chosen or not (failure or surplus):
        path.unlink()
    if isinstance(failure, UserError) and chosen:
        raise UserError(
            f"{failure}; the {len(chosen)} games before that are in {target.path}, and the same command continues"
        )
    if failure and not chosen:
        raise failure
    return len(chosen), written, not failure
