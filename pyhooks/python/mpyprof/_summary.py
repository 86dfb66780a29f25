"""Asks mpyprof-summary for what the analysis finds, so that Python repeats none of it."""

from __future__ import annotations

import json
import os
import subprocess
from typing import Any

from ._damage import TraceError
from ._library import find_command

LEDGER_COLUMNS = (
    "rank thread phase function file line class time_s estimated pid weight in_runtime_s".split()
)
POOL_COLUMNS = (
    "library threads rank name file line workers task_count span_s busy_s efficiency bytes "
    "result_bytes"
).split()
TASK_COLUMNS = (
    "pool name file line worker rank pid count submitted_s start_s end_s busy_s bytes result_bytes "
    "unfinished"
).split()
FINDING_COLUMNS = "kind saving_s evidence advice".split()
"""Those that a table without findings has."""


def read(path: str | os.PathLike[str], *options: str) -> dict[str, Any]:
    """The summary's JSON. Raises ValueError with the command's message if the command fails."""
    command = find_command()
    if not command:
        raise FileNotFoundError("this table needs mpyprof-summary, which is not installed")
    words = [
        command.with_name("mpyprof-summary"),
        "--json",
        "--top=1",
        *options,
        "--",
        os.fspath(path),
    ]
    done = subprocess.run(
        list(map(str, words)), capture_output=True, text=True, errors="replace", check=False
    )
    if done.returncode:
        raise TraceError(done.stderr.strip().removeprefix("mpyprof: "))
    summary: dict[str, Any] = json.loads(done.stdout)
    return summary
