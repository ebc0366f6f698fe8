"""The compile policy of every Numba kernel."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import overload, register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Never "nnan" or "ninf": callees inherit the flags, and checks for NaN would vanish.
_OPTIONS = {"fastmath": {"contract", "nsz"}, "error_model": "numpy", "no_cfunc_wrapper": True}


@cache
def _source_digest(folder: Path) -> str:
    here = Path(__file__)
    sources = sorted({*folder.glob("*.py"), here, here.with_name("simd.py")})
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:10]


def kernel(function: Function, signature: tuple[Any, ...] | None = None) -> Function:
    """Compile `function`: serial, without the GIL, cached on disk.

    It compiles on its first call with each set of types. With a `signature` it compiles at once,
    and arguments are converted to those types.
    """
    # Numba's cache watches only the kernel's own file, not those of its helpers.
    digest = _source_digest(Path(function.__code__.co_filename).parent)
    function.__qualname__ = f"{function.__name__}_{digest}"
    try:
        compiled = numba.njit(signature, nogil=True, cache=True, **_OPTIONS)(function)
    except RuntimeError:  # No folder is writable, so each process compiles for itself.
        compiled = numba.njit(signature, nogil=True, **_OPTIONS)(function)
    return cast(Function, compiled)


def helper(function: Function) -> Function:
    """Let kernels call `function`, which stays an ordinary Python function as well."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """A `helper` that is always merged into its caller, for use in inner loops."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


def by_precision(build: Callable[[Any], Callable[[Any], Any]]) -> Callable[[Any], Any]:
    """An inlined helper of one `Lanes`, made by `build` from the `numpy.finfo` of their type."""

    @overload(build, jit_options={"forceinline": True, **_OPTIONS}, strict=False)  # type: ignore[untyped-decorator]
    def choose(x: Any) -> Any:
        return build(np.finfo(x.dtype.name))

    return build
