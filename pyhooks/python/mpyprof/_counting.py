"""FLOPs, time and PAPI events for a block."""

from __future__ import annotations

import time
from _thread import get_ident
from typing import Any

from ._library import for_counting

SOURCES = ("emulated", "hardware", "model")  # in order of preference
ANY_PRECISION, DOUBLE, SINGLE = 1, 2, 3


class Count:
    """What all threads of the process did within a `with` block. Unknown is None."""

    def __init__(self, events: tuple[str, ...], source: str | None) -> None:
        if source is not None and source not in SOURCES:
            raise ValueError(f"source must be one of {', '.join(SOURCES)}, not {source!r}")
        self._events, self._wanted = events, source
        self._start: Any = None
        self._start_ns = self._thread = 0
        self.seconds: float | None = None
        """Under the emulator it says nothing about the real machine."""
        self.flops: int | None = None
        self.source: str | None = None
        self.precision: str | None = None
        """Is "double" or "single" if `flops` counts that precision alone."""
        self.flops_double: int | None = None
        self.flops_single: int | None = None
        self.by_source: dict[str, int] = {}
        """The count of each source that had one. They must not be added."""
        self.coverage: float | None = None
        """The time in the kernels that `model` counts, as a share of the block's."""
        self.counters: dict[str, int] = {}
        self.all_threads = True
        """False if `counters` are of this thread alone, as on a machine without a PMU."""
        self.note = ""
        """Why the hardware gave no FLOP count."""

    def __enter__(self) -> Count:
        native = for_counting()
        if native is None and self._events:
            raise RuntimeError("cannot count events: libmpyprof.so was not found")
        refusal = native and native.open_count(",".join(self._events))
        if refusal:
            raise ValueError(refusal)
        self._start_ns, self._thread = time.perf_counter_ns(), get_ident()
        self._start = native and native.read_count()
        return self

    def __exit__(self, *exception: object) -> None:
        native = for_counting()
        end = native and native.read_count()
        self.seconds = (time.perf_counter_ns() - self._start_ns) / 1e9
        if native is None:
            self.note = "libmpyprof.so was not found"
            return
        native.close_count()
        self._take(self._start, end)

    def _take(self, start: Any, end: Any) -> None:
        # Two threads' own totals have no meaningful difference.
        comparable = (start[2] and end[2]) or self._thread == get_ident()
        before = {name: value for name, _, value in start[0] if comparable}
        events = [
            (name, role, value - before[name]) for name, role, value in end[0] if name in before
        ]
        self.counters = {name: value for name, _, value in events}
        emulated, self.all_threads, self.note = end[1], bool(start[2] and end[2]), end[3]
        ticks, model, calls, kernel_ticks = (b - a for a, b in zip(start[4:], end[4:]))
        by_role = {role: value for _, role, value in events if role}
        self.by_source = {"model": model} if calls else {}
        self.coverage = kernel_ticks / max(ticks, 1) if calls else None
        if by_role:
            total = by_role.get(ANY_PRECISION, sum(by_role.values()))
            self.by_source["emulated" if emulated else "hardware"] = total
        found = (
            each for each in SOURCES if each in self.by_source and self._wanted in (None, each)
        )
        self.source = next(found, None)
        self.flops = self.by_source[self.source] if self.source else None
        if self.source not in (None, "model"):
            self.flops_double, self.flops_single = by_role.get(DOUBLE), by_role.get(SINGLE)
            if len(by_role) == 1:
                self.precision = {DOUBLE: "double", SINGLE: "single"}.get(next(iter(by_role)))

    def __repr__(self) -> str:
        only = f" ({self.precision} precision only)" if self.precision else ""
        return f"<Count flops={self.flops}{only} source={self.source} seconds={self.seconds}>"


def count(*events: str, source: str | None = None) -> Count:
    """`with mpyprof.count() as c:` counts the block. `events` are further PAPI events by name."""
    return Count(events, source)
