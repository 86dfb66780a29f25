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


def run(name: str, *arguments: str, folder: str | None = None) -> str:
    """What a command prints. Raises ValueError with the command's message if the command fails."""
    command = find_command()
    if not command:
        raise FileNotFoundError(f"this needs {name}, which is not installed")
    done = subprocess.run(
        [str(command.with_name(name)), *arguments],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    if done.returncode:
        raise TraceError(done.stderr.strip().removeprefix("mpyprof: "))
    return done.stdout


def read(path: str | os.PathLike[str], *options: str) -> dict[str, Any]:
    """The summary's JSON."""
    text = run("mpyprof-summary", "--json", "--top=1", *options, "--", os.fspath(path))
    summary: dict[str, Any] = json.loads(text)
    return summary
