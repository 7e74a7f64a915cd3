"""Compiling a function with Numba. Importing this module loads Numba, which takes about half a second."""

from collections.abc import Callable
from typing import Any

from numba import njit


def kernel(function: Callable[..., Any], fastmath: set[str] | bool = False) -> Any:
    """Compile on the first call, release the GIL, and cache the code on disk if any folder allows it."""
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": fastmath}
    try:
        return njit(cache=True, **options)(function)
    except RuntimeError:  # a read-only install, and no home to write to
        return njit(**options)(function)


def reordering_kernel(function: Callable[..., Any]) -> Any:
    """A kernel whose sums may be reordered, so that they vectorise. Their last bits depend on the processor."""
    return kernel(function, fastmath={"reassoc", "contract"})
