"""How the package compiles Python with Numba."""

import hashlib
import warnings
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


@cache
def _warn_of_no_cache() -> None:
    cause = "neither the package's folder nor the user's cache can be written"
    warnings.warn(f"each start compiles anew, as {cause}; set NUMBA_CACHE_DIR", stacklevel=1)


def jit(function: Function, **options: Any) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk.

    Numba's cache misses an edit to a callee in another file. The cache's file name comes from the function's, so that
    gets a fingerprint of all that it may call: its own subpackage and `board`.
    """
    function.__qualname__ += "_" + _fingerprint(function.__module__.split(".")[1])
    compiled = numba.njit(function, nogil=True, error_model="numpy", **options)
    try:
        compiled.enable_caching()
    except RuntimeError:  # as in a container whose user has no home
        _warn_of_no_cache()
    return compiled


def jit_sums(function: Function) -> Function:
    """As `jit_bare`, for floating-point sums whose order is free."""
    return jit(function, _nrt=False, fastmath=_REORDER)


def jit_bare(function: Function) -> Function:
    """As `jit`, for code that allocates nothing. It counts no references, which take much of a parser's time."""
    return jit(function, _nrt=False)


def helper(function: Function) -> Function:
    """Mark a function that only compiled code calls, and that is too large to be copied into each caller."""
    return register_jitable(error_model="numpy")(function)


def inline(function: Function) -> Function:
    """Mark a function that only compiled code calls."""
    return register_jitable(forceinline=True, error_model="numpy")(function)
