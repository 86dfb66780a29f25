"""Has the waits for a trace's GPUs worked out, by the same analysis that the commands use."""

from __future__ import annotations

import os
import subprocess
import tempfile
import warnings
from pathlib import Path
from typing import Any

from ._damage import TraceError
from ._library import find_command

WITH_DEVICES = (2, 4)
"""The format version of a trace that holds only what was measured on its GPUs."""


def open_derived(path: str | os.PathLike[str]) -> Any:
    """The derived trace as an open h5py file that has no name, or None without the commands."""
    import h5py  # type: ignore[import-untyped]

    command = find_command()
    if not command:
        warnings.warn(
            f"{path} is read as it was measured, without NCCL's calls and waits: "
            "deriving those needs mpyprof-export, which is not installed",
            stacklevel=4,
        )
        return None
    with tempfile.TemporaryDirectory(prefix="mpyprof.derived-") as folder:
        derived = Path(folder, "trace.h5")
        export = [command.with_name("mpyprof-export"), "--to=derived", "-o", derived, "--", path]
        done = subprocess.run(
            list(map(str, export)), capture_output=True, text=True, errors="replace", check=False
        )
        if done.returncode:
            raise TraceError(done.stderr.strip().removeprefix("mpyprof: "))
        return h5py.File(derived, "r")
