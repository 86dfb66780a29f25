"""python -m mpyprof [OPTIONS] app.py: runs a script under the profiler, on this Python."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from ._library import find_command


def own_flags() -> list[str]:
    """Those that came before `-m mpyprof`, such as -u."""
    before = getattr(sys, "orig_argv", [])[1 : -len(sys.argv)]
    return before[:-1] if before[-1:] == ["-m"] else []


def main() -> None:
    command = find_command()
    if not command:
        note = Path(__file__).with_name("missing.txt")
        why = note.read_text().strip() if note.exists() else "mpyprof-run is not on PATH"
        sys.exit(f"mpyprof: only the annotations are installed: {why}")
    python = [f"--python={word}" for word in (sys.executable, *own_flags())]
    os.execv(command, [str(command), *python, *sys.argv[1:]])


if __name__ == "__main__":
    main()
