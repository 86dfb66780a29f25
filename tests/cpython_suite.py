"""Runs CPython's own tests of files, processes and pools without and with the preload: `LIBRARY`."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

MODULES = ["test_io", "test_os", "test_subprocess", "test_concurrent_futures"]
MODULES += ["test_multiprocessing_fork", "test_threading"]


def outcomes(*prefix):
    with tempfile.TemporaryDirectory() as folder:
        command = ["env", f"TMPDIR={folder}", *prefix, "/usr/bin/python3", "-m", "test"]
        command += ["--junit-xml", f"{folder}/results", "--timeout", "900", *MODULES]
        subprocess.run(command, cwd=folder, capture_output=True, check=False)
        results = (Path(folder) / "results").read_text()
    return set(re.findall(r'<testcase name="([^"]+)"[^>]*>(?:<(skipped|failure|error))?', results))


if __name__ == "__main__":
    plain = outcomes()
    changed = plain ^ outcomes(f"LD_PRELOAD={Path(sys.argv[1]).resolve()}", "MPYPROF_MEMORY=1")
    print(f"{len(plain)} tests; these differ:", sorted(changed))
    sys.exit(bool(changed or not plain))
