"""mpyprof-run."""

import re

from counter_probe import HAS_PMU, counts_flops, counts_software_events
from harness import ENV, PROGRAMS, python, said


def test_flags_become_settings_and_the_status_is_the_commands(job):
    flags = ["--output", "named.h5", "--mode=mpi", "--quiet", "--"]
    result = job.run(
        "mpirun.mpich", "-np", 2, "mpyprof-run", *flags, python("py3.11"), PROGRAMS / "imbalance.py"
    )
    assert result.stderr == ""
    assert {f["kind"] for f in job.summary(trace="named.h5")["functions"]} == {"mpi"}
    job.run("mpyprof-run", "sh", "-c", "exit 9", status=9)


def test_wrong_usage(job):
    assert (
        "--min-duration takes a time"
        in said(job.run("mpyprof-run", "--min-duration=x", "true", status=2))[0]
    )
    assert "name a command" in said(job.run("mpyprof-run", status=2))[0]
    assert "cannot run absent" in said(job.run("mpyprof-run", "absent", status=1))[0]


def check(job, name, status, *flags, mpirun="py3.13"):
    path = {"PATH": f"{ENV / mpirun / 'bin'}:{job.env['PATH']}"}
    output = job.run("mpyprof-run", "--check", *flags, python(name), status=status, env=path).stdout
    assert (job.files(), list(job.spool.glob("mpyprof*"))) == ([], [])
    return dict(re.findall(r"^(\S.{8}) (.*(?:\n +fix.*)?)", output, re.M))


def test_check_tells_what_it_found_and_the_fixes(job):
    found = {part.strip(): text for part, text in check(job, "py3.13", 0).items()}
    assert found["Python"].startswith("3.13.")
    assert found["MPI"].startswith("MPICH 4.3")
    assert (found["mpirun"], found["back end"], found["HDF5"]) == ("MPICH's", "found", "parallel")
    counted = found["counters"] == "floating-point operations are counted"
    assert (counted, "fix:" in found["counters"]) == (counts_flops(), not counts_flops())
    if counts_software_events() and not HAS_PMU:
        assert re.search(r"has no hardware counters\n +fix: use a machine", found["counters"])
    assert (
        "fix: its ranks would each be alone"
        in check(job, "py3.13", 0, mpirun="py3.12")["mpirun   "]
    )
    assert "fix: for large jobs" in check(job, "abi", 0)["HDF5     "]
    assert "fix: install mpi4py" in check(job, "py3.9", 1)["MPI      "]
