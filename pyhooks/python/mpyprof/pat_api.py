"""CrayPat's Python interface on mpyprof. Under the preload, `import pat_api` finds this last."""

from __future__ import annotations

import mpyprof
from mpyprof import _library

PAT_API_FAIL, PAT_API_OK = 0, 1
PAT_STATE_OFF, PAT_STATE_ON, PAT_STATE_QUERY = 0, 1, 2

PAT_trace = mpyprof.trace
_labels: dict[int, str] = {}


def PAT_region_push(label: str) -> int:
    mpyprof.push(label)
    return PAT_API_OK


def PAT_region_pop(label: str | None = None) -> int:
    mpyprof.pop(label)
    return PAT_API_OK


def PAT_region_begin(id: int, label: str) -> int:
    _labels[id] = label
    return PAT_region_push(label)


def PAT_region_end(id: int) -> int:
    PAT_region_pop(_labels.get(id, f"#{id}"))
    return PAT_API_OK if id in _labels else PAT_API_FAIL


def PAT_record(state: int) -> int:
    """Turn recording on or off, or only ask. Returns the state that it had."""
    if not mpyprof.active:
        return PAT_STATE_OFF
    change = [state == PAT_STATE_OFF] if state in (PAT_STATE_OFF, PAT_STATE_ON) else []
    return PAT_STATE_OFF if _library.native.set_paused(*change) else PAT_STATE_ON
