"""The `kernel` decorator: a function that Numba compiles, with Numba loaded only when one is first called."""

from collections.abc import Callable
from functools import cached_property, partial, update_wrapper
from typing import Any, TypeVar, overload

Function = TypeVar("Function", bound=Callable[..., Any])


class _Kernel:
    """Stands in for a compiled function, to Python and to other kernels."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        update_wrapper(self, function)
        self.py_func = function
        self._options = {"cache": True, "nogil": True, **options}

    @cached_property
    def _compiled(self) -> Any:
        from numba import njit

        try:
            return njit(**self._options)(self.py_func)
        except RuntimeError:  # Numba can write no cache here, so each process compiles for itself.
            return njit(**{**self._options, "cache": False})(self.py_func)

    @property
    def _numba_type_(self) -> Any:
        """What Numba asks of an object that a kernel refers to."""
        return self._compiled._numba_type_

    def __call__(self, *arguments: Any) -> Any:
        return self._compiled(*arguments)


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(**options: Any) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, **options: Any) -> Any:
    """Compile a function on its first call. It releases the GIL, and is cached on disk where that is allowed.

    Write `@kernel`, or `@kernel(fastmath=True)` with options of `numba.njit`. Arguments go by position.
    """
    if function is None:
        return partial(kernel, **options)
    return _Kernel(function, options)
