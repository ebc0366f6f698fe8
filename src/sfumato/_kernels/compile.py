"""The compile policy of every Numba kernel."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Never "nnan" or "ninf": callees inherit the flags, and checks for NaN would vanish.
_OPTIONS = {"fastmath": {"contract", "nsz"}, "error_model": "numpy", "no_cfunc_wrapper": True}


@cache
def _source_digest() -> str:
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:10]


def kernel(function: Function) -> Function:
    """Compile `function` on its first call: serial, without the GIL, cached on disk."""
    # Numba's cache watches only the kernel's own file, not those of its helpers.
    function.__qualname__ += f"_{_source_digest()}"
    try:
        compiled = numba.njit(nogil=True, cache=True, **_OPTIONS)(function)
    except RuntimeError:  # No folder is writable, so each process compiles for itself.
        compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    return cast(Function, compiled)


def helper(function: Function) -> Function:
    """Let kernels call `function`, which stays an ordinary Python function as well."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """A `helper` that is always merged into its caller, for use in inner loops."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))
