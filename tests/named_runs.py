"""Tells which run of programs/named_run.py a checkpoint belongs to."""

from harness import PROGRAMS

NAMED_RUN = PROGRAMS / "named_run.py"


def recovered_runs(job):
    """For each checkpoint, which run's function it holds, and each rank's calls of it."""
    job.wait_for_keeper()
    runs = []
    for checkpoint in job.checkpoints():
        trace = job.run("mpyprof-recover", checkpoint, "-o", checkpoint.stem + ".h5").stdout.strip()
        summary = job.summary(trace=trace)
        runs += [(name, summary.calls(name)) for name in summary.names() if name.startswith("run_")]
    return sorted(runs)
