"""An option that a release removed is refused like any unknown one."""


def test_less_overhead_is_a_usage_error(job):
    removed = job.run("mpyprof-summary", "--less-overhead", "trace.h5", status=2)
    unknown = job.run("mpyprof-summary", "--unknown", "trace.h5", status=2)
    assert removed.stderr == unknown.stderr.replace("--unknown", "--less-overhead")
