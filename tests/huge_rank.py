"""One rank with a column of over 2 GB, written and read back: `huge_rank.py LIBRARY SUMMARY`.

It needs 7 GB of disk, and a few minutes.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np
from harness import TOP

CALLS, SLAB = 280_000_000, 10_000_000
library, summary = (Path(argument).resolve() for argument in sys.argv[1:])
with tempfile.TemporaryDirectory() as folder:

    def run(*command):
        return subprocess.run(
            list(map(str, command)), cwd=folder, check=True, stdout=subprocess.PIPE
        ).stdout

    run("mpicc.mpich", "-O2", TOP / "tests/programs/lopsided.c", "-o", "lopsided")
    settings = ["MPYPROF_COMPRESS=0", "MPYPROF_MAX_TIMELINE=16G", "MPYPROF_CHECKPOINT=0"]
    run("mpirun.mpich", "-np", 2, "env", f"LD_PRELOAD={library}", *settings, "./lopsided", CALLS)
    with h5py.File(f"{folder}/trace.h5") as trace:
        starts, (first, end) = trace["timeline/start_ns"], trace["index/timeline"][1:]
        assert (trace.attrs["writer"], end - first) == (b"parallel", CALLS + 2)
        assert starts.id.get_storage_size() > 2**31
        for row in range(first, end - 1, SLAB):
            assert (np.diff(starts[row : min(row + SLAB + 1, end)]) > 0).all()
    matching = json.loads(run(summary, "--json", "--waits", "trace.h5"))["matching"]
    assert (matching["messages"], matching["unmatched_messages"]) == (CALLS, 0)
    print(f"{CALLS} events, {Path(folder, 'trace.h5').stat().st_size / 1e9:.1f} GB: all read back")
