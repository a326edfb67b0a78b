"""How the package compiles Python with Numba."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.extending import register_jitable

Function = Callable[..., Any]

# Sums may be reordered so that they vectorize. Infinities and NaN keep their meaning.
_REORDER = {"reassoc", "contract", "nsz"}


@cache
def _fingerprint(subpackage: str) -> str:
    root = Path(__file__).parent
    sources = sorted({*(root / subpackage).rglob("*.py"), *(root / "board").glob("*.py"), Path(__file__)})
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:8]


def jit(function: Function, fastmath: set[str] | bool = False) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk.

    Numba's cache misses an edit to a callee in another file. The cache's file name comes from the function's, so that
    gets a fingerprint of all that it may call: its own subpackage and `board`.
    """
    function.__qualname__ += "_" + _fingerprint(function.__module__.split(".")[1])
    return numba.njit(function, nogil=True, cache=True, error_model="numpy", fastmath=fastmath)


def jit_sums(function: Function) -> Function:
    """As `jit`, for floating-point sums whose order is free."""
    return jit(function, _REORDER)


def inline(function: Function) -> Function:
    """Mark a function that only compiled code calls."""
    return register_jitable(forceinline=True, error_model="numpy")(function)
