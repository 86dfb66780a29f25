"""Settings, and the naming of the trace."""

import re
import socket

import h5py
import pytest
from harness import PROGRAMS, TOP, compiled, said
from trace_reader import events, facts

CHATTER = """
    import time
    from mpi4py import MPI
    def brief(): pass
    def lasting(): time.sleep(0.01)
    brief(); lasting()
    for _ in range(20000):
        MPI.COMM_SELF.Sendrecv_replace(bytearray(8), 0)
"""


def names_on_timeline(job):
    return {event.name for event in events(job.trace, 0)}


def test_min_duration(job):
    job.mpirun(1, job.script(CHATTER), MIN_DURATION="5 ms")
    assert names_on_timeline(job) & {"brief", "lasting"} == {"lasting"}
    assert job.summary().calls("brief") == [1]


def test_mpi_mode_records_no_python(job):
    job.mpirun(1, job.script(CHATTER), MODE="MPI")
    summary = job.summary()
    assert summary.names() == {"MPI_Init_thread", "MPI_Sendrecv_replace", "MPI_Finalize"}
    assert summary["per_rank"][0]["timeline_events"] == 20002


def test_timeline_ranks(job):
    job.mpirun(3, job.script(CHATTER), TIMELINE_RANKS="0, 2")
    summary = job.summary()
    assert [rank["timeline_events"] > 20000 for rank in summary["per_rank"]] == [True, False, True]
    assert summary["per_rank"][1]["timeline_events"] == 0
    assert summary.calls("MPI_Sendrecv_replace") == [20000] * 3


@pytest.mark.parametrize(("value", "filter_name"), [("auto", "gzip"), ("No", None)])
def test_compression_is_only_storage(job, value, filter_name):
    script = job.script("""
        from mpi4py import MPI
        for tag in range(150000 * MPI.COMM_WORLD.rank):
            MPI.COMM_SELF.Sendrecv_replace(bytearray(8), 0, tag % 30000)
    """)
    job.mpirun(3, script, COMPRESS=value, MODE="mpi")
    with h5py.File(job.trace) as file:
        assert file["timeline/start_ns"].compression == filter_name
        first_starts = file["timeline/start_ns"][:2].tolist()
        assert list(file["index/timeline"]) == [0, 2, 150004, 450006]
        operations = file["timeline/operations"][150004:]
        envelopes = file["operations/envelope"][file["index/operations"][2] :]
        tags = file["envelopes/tag"][file["index/envelopes"][2] :][envelopes]
    first_operations = operations.cumsum(dtype="i8") - operations
    assert tags[first_operations[1:-1] + 1].tolist() == [tag % 30000 for tag in range(300000)]
    assert "450006" in job.run("h5dump", "-d", "index/timeline", job.trace).stdout
    dumped = job.run("h5dump", "-d", "timeline/start_ns", "-c", 5, job.trace).stdout
    assert "(0): {}, {},".format(*first_starts) in dumped


def test_summary_in_the_job_log(job):
    result = job.mpirun(2, PROGRAMS / "imbalance.py", SUMMARY="True", QUIET="yes")
    assert (result.stdout, result.stderr) == ("", job.text())


def test_bad_settings_warn_once_and_use_the_default(job):
    result = job.mpirun(2, PROGRAMS / "imbalance.py", MIN_DURATION="soon", OUPUT="x", QUIET=1)
    assert sorted(said(result)) == [
        "MPYPROF_MIN_DURATION=soon is not valid: expected a time with its unit, such as 50us, 2ms"
        " or 1s; using 50us",
        "MPYPROF_OUPUT is not a setting; did you mean MPYPROF_OUTPUT?",
    ]
    assert job.files() == ["trace.h5"]


def test_output_patterns_are_rank_zeros_and_start_from_the_first_folder(job):
    script = job.script("""
        import os
        os.chdir("/")
        from mpi4py import MPI
        if MPI.COMM_WORLD.rank == 0: print(os.getpid(), end="")
    """)
    pid = job.mpirun(2, script, OUTPUT="%j-%h-%p-100%%.h5", env={"PBS_JOBID": "77"}).stdout
    job.mpirun(1, script, OUTPUT="at-%t:00.h5")
    first, second = job.files()
    assert first == f"77-{socket.gethostname()}-{pid}-100%.h5"
    assert re.fullmatch(r"at-\d{8}-\d{6}:00\.h5", second)


def test_no_file_is_destroyed(job):
    for number in range(3):
        job.alone("py3.11", "-c", f"{number}")
    commands = [
        facts(job.folder / name)["command"][-1] for name in ("trace.1.h5", "trace.2.h5", "trace.h5")
    ]
    assert commands == ["0", "1", "2"]
    with h5py.File(job.folder / "results.h5", "w") as file:
        file["precious"] = 1
    before = (job.folder / "results.h5").read_bytes()
    result = job.mpirun(2, PROGRAMS / "imbalance.py", OUTPUT="results.h5")
    assert said(result) == [f"wrote {job.folder}/results.1.h5"]
    assert (job.folder / "results.h5").read_bytes() == before


def test_unwritable_output_is_reported_at_the_start_and_nothing_is_lost(job):
    script = job.script("""
        import sys
        from mpi4py import MPI
        if MPI.COMM_WORLD.rank == 0: print("working", file=sys.stderr)
        sys.exit(7)
    """)
    result = job.mpirun(2, script, OUTPUT="absent/trace.h5", status=7)
    first, working, last = result.stderr.splitlines()
    assert f"cannot write {job.folder}/absent/trace.h5: No such file or directory" in first
    assert working == "working"
    assert f"mpyprof-recover {job.spools()[0]}" in last
    job.run("mpyprof-recover", job.spools()[0], "-o", "trace.h5")
    assert job.summary()["complete"]


def test_collect_later(job):
    result = job.mpirun(2, compiled(TOP / "examples/ring.c"), COLLECT="later")
    (checkpoint,) = job.files()
    assert said(result) == [f"to write the trace: mpyprof-recover {job.folder / checkpoint}"]
    assert job.run("mpyprof-recover", job.spool).stdout == f"{job.trace}\n"
    assert job.summary().messages()[1, 0] == (1000, 800_000)
