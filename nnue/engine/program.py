"""Finding an engine's program."""

import os
import shutil
from pathlib import Path

from nnue.errors import UserError

_DEBIAN_GAMES = "/usr/games"  # where Debian installs engines; root's PATH lacks it


def find_engine(name: str, flag: str = "--engine") -> Path:
    """An absolute path for a file, or for a program on PATH."""
    path = Path(name).expanduser()
    search = os.pathsep.join([os.environ.get("PATH", os.defpath), _DEBIAN_GAMES])
    found = shutil.which(str(path.absolute()) if path.is_file() else name, path=search)
    if found is None:
        cause = "the file is not executable" if path.is_file() else "no such program"
        raise UserError(f"{name}: {cause}; give {flag} the path of a UCI engine")
    return Path(found).absolute()
