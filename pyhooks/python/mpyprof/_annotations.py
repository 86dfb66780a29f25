"""Regions, marks, pauses and the decorators."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import TYPE_CHECKING, Any, TypeVar, cast

from . import _library
from ._library import active, native

Marked = TypeVar("Marked")

_waiting: list[tuple[FunctionType, bool, str | None]] | None = None
"""In a notebook, what has been decorated since the last profiled cell."""


class Region(str):
    """A region by its name: a context manager, and a decorator."""

    __slots__ = ()

    def __enter__(self) -> Region:
        return self

    def __exit__(self, *exception: object) -> None:
        return None

    def __call__(self, function: Marked) -> Marked:
        return _choose(function, by_line=False, name=str(self))

    if active and not TYPE_CHECKING:
        __enter__, __exit__ = native.enter_region, native.exit_region


class _Regions(dict[str, Region]):
    """The fastest cache there is; a region is made once."""

    def __missing__(self, name: str) -> Region:
        if len(self) >= 4096:
            self.clear()
        return self.setdefault(name, Region(name))


region: Callable[[str], Region] = _Regions().__getitem__
"""`with mpyprof.region("solve"):` times the block."""


def push(name: str) -> None:
    """Open a region on this thread."""


def pop(name: str | None = None) -> None:
    """Close a region; without a name, the innermost."""


def mark(name: str) -> None:
    """Put a named moment on the timeline."""


if active and not TYPE_CHECKING:
    push, pop, mark = native.push, native.pop, native.mark


def pause() -> None:
    """Stop recording, on all threads of this process."""
    if _library.active:
        _library.native.set_paused(True)


def resume() -> None:
    """Go on recording."""
    if _library.active:
        _library.native.set_paused(False)


def trace(function: Marked) -> Marked:
    """Make each call a region, whatever the mode and the filters. Of a class, each method."""
    return _choose(function, by_line=False)


def lines(function: Marked) -> Marked:
    """Time the function line by line. Of a class, each method."""
    return _choose(function, by_line=True)


def _functions_in(target: object, by_line: bool) -> list[FunctionType]:
    if isinstance(target, type):
        fields = [field for field in vars(target).values() if not isinstance(field, type)]
        return [function for field in fields for function in _functions_in(field, by_line)]
    if isinstance(target, (staticmethod, classmethod, MethodType)):
        return _functions_in(target.__func__, by_line)
    if isinstance(target, property):
        parts = (target.fget, target.fset, target.fdel)
        return [function for part in parts for function in _functions_in(part, by_line)]
    # The lines that are wanted are those under the other decorators.
    if by_line and hasattr(target, "__wrapped__"):
        return _functions_in(target.__wrapped__, by_line)
    return [target] if isinstance(target, FunctionType) else []


def _mark_function(function: FunctionType, by_line: bool, name: str | None) -> None:
    # The closures of one definition share their code, and the others are not to be marked.
    original = function.__code__
    function.__code__ = original.replace()
    _library.native.choose(function, original, by_line, name)


def _choose(target: Marked, by_line: bool, name: str | None = None) -> Marked:
    if not _library.active and _waiting is None:
        return target
    functions = _functions_in(target, by_line)
    for function in functions:
        if _waiting is not None and not _library.active:
            _waiting.append((function, by_line, name))
        else:
            _mark_function(function, by_line, name)
    if functions or by_line or isinstance(target, type) or not callable(target):
        return target
    return cast(Marked, _Traced(target, name))


class _Traced:
    """Stands for a callable that has no Python code of its own to mark."""

    def __init__(self, function: Callable[..., Any], name: str | None) -> None:
        self.__wrapped__ = function
        self._region = Region(name or getattr(function, "__qualname__", type(function).__name__))
        functools.update_wrapper(self, function, updated=())

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        with self._region:
            return self.__wrapped__(*arguments, **keywords)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        binds = instance is not None and hasattr(type(self.__wrapped__), "__get__")
        return MethodType(self, instance) if binds else self

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__dict__.get("__wrapped__"), name)

    def __reduce__(self) -> Any:
        return getattr(self, "__qualname__", None) or (trace, (self.__wrapped__,))


def expect_episodes() -> None:
    """From now on, a decorator that is used between two profiled cells waits for the next."""
    global _waiting
    if _waiting is None:
        _waiting = []


def set_active(module: Any, is_active: bool) -> None:
    """A notebook's cell begins or ends to be recorded by this module of the library."""
    package = sys.modules[__package__]
    _library.native = module
    _library.active = is_active
    vars(package).update(active=is_active, push=module.push, pop=module.pop, mark=module.mark)
    region_class: Any = Region
    region_class.__enter__ = module.enter_region
    region_class.__exit__ = module.exit_region
    while is_active and _waiting:
        _mark_function(*_waiting.pop(0))
