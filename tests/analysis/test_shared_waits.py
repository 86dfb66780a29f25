"""Wait analysis under mpirun, which must give what one process gives, to the last digit."""

import json

import pytest
from harness import PROGRAMS, STACKS, Job, resting, said, usually
from made_up import at_every_size, exactly, write_trace
from random_programs import EXCHANGES, communicate
from trace_editor import put_clocks_out

RANKS = 7
STEPS = 500


def in_parallel(job, members, *options, stack="debian", status=0):
    polite = f"LD_PRELOAD={resting()}"
    command = ["env", polite, "mpyprof-summary", *options]
    return job.run(*STACKS[stack].mpirun, "-np", members, *command, status=status)


def assert_the_same(job, *options, teams, trace="trace.h5"):
    alone = job.text("--waits", "--json", *options, trace=trace)
    for members in teams:
        together = in_parallel(job, members, "--waits", "--parallel", "--json", *options, trace)
        assert said(together) == []
        assert together.stdout.splitlines() == alone.splitlines()
    return json.loads(alone)


@pytest.fixture(scope="module")
def tangle(tmp_path_factory):
    job = Job(tmp_path_factory.mktemp("tangle"), ranks_rest=True)
    job.mpirun(RANKS, PROGRAMS / "tangle.py", 1, STEPS)
    return job


@pytest.mark.parametrize("members", usually([2], 3, RANKS, RANKS + 2))
def test_every_kind_of_wait(tangle, members):
    summary = assert_the_same(tangle, teams=[members])
    assert len({wait["kind"] for wait in summary["waits"]}) == 6
    assert summary["matching"]["unmatched_messages"] == 0
    assert summary["matching"]["unmatched_collectives"] == 0
    assert len({step["rank"] for step in summary["critical_path"]}) == RANKS
    rounds = {rounds["region"]: rounds["rounds"] for rounds in summary["imbalance_over_time"]}
    assert rounds["step"] == STEPS


@at_every_size
def test_critical_path_is_as_long_as_the_run(job, size):
    def program(rank):
        for turn, exchange in enumerate(EXCHANGES):
            with rank.function("work", line=30, called_at=1):
                rank.compute(10 + (rank.number + 1) * (turn + 3) * 7919 % 1009 / 10, line=31)
            communicate(rank, size, exchange, turn % size, 2 + 2 * turn)

    write_trace(job.trace, size, program, latency_ms=0.01, call_ms=0.001)
    summary = assert_the_same(job, teams=[3])
    assert summary["matching"]["unmatched_messages"] == 0
    assert sum(step["time_s"] for step in summary["critical_path"]) == exactly(summary["wall_s"])


@pytest.mark.parametrize("options", [("--ranks", "1-4"), ("--region", "step")])
def test_part_of_a_run(tangle, options):
    assert assert_the_same(tangle, *options, teams=[3])["causes"]


@pytest.mark.parametrize("error_ns", [0, 20_000, 300_000])
@pytest.mark.parametrize("members", usually([3], 2, RANKS))
def test_clocks_that_disagree(tangle, members, error_ns):
    offsets_ns = [rank * 137_003 % 400_000 for rank in range(RANKS)]
    put_clocks_out(tangle.trace, tangle.folder / "skewed.h5", offsets_ns, error_ns)
    matching = assert_the_same(tangle, trace="skewed.h5", teams=[members])["matching"]
    assert matching["unmatched_messages"] == 0
    assert bool(matching["clock_corrections"]) == bool(error_ns)


@pytest.mark.long
@pytest.mark.parametrize(
    ("steps", "argument", "settings"),
    [
        (1200, "pause", {}),
        (1200, "", {"TIMELINE_RANKS": "0-2,4-6"}),
        (10_000, "", {"MAX_TIMELINE": "256K"}),
    ],
)
def test_timelines_with_gaps(job, steps, argument, settings):
    job.mpirun(RANKS, PROGRAMS / "tangle.py", 2, steps, argument, **settings)
    assert assert_the_same(job, teams=[3])["efficiency"]["serialisation"] is None
    put_clocks_out(job.trace, job.folder / "skewed.h5", [0, 90_000] * 3 + [0], 100_000)
    assert assert_the_same(job, trace="skewed.h5", teams=[4])["matching"]["messages"]


@pytest.mark.parametrize("stack", usually(["conda", "openmpi4"], "openmpi5"))
def test_other_launchers(tangle, stack):
    together = in_parallel(tangle, 2, "--waits", "trace.h5", stack=stack)
    assert (together.stdout, said(together)) == (tangle.text("--waits"), [])


def test_a_rank_of_another_program_works_alone(tangle):
    script = 'test "$PMI_RANK" = 1 || mpyprof-summary --waits trace.h5; true'
    assert tangle.run("mpirun.mpich", "-np", 2, "sh", "-c", script).stdout == tangle.text("--waits")
    script = "mpyprof-summary --waits --parallel trace.h5; true"
    assert tangle.run("mpirun.mpich", "-np", 2, "sh", "-c", script).stdout == tangle.text("--waits")


def test_a_failure_is_said_once(job):
    result = in_parallel(job, 3, "--waits", "absent.h5", status=1)
    assert said(result) == ["cannot open absent.h5: No such file or directory"]
