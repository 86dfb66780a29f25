"""A full timeline is thinned over the whole run, and what is kept still matches and adds up."""

import collections

import pytest
from harness import PROGRAMS, compiled, usually, wait_until
from trace_reader import events, facts, table

BOUND_BYTES = 256 << 10
STEPS, ROUNDS, SIZES = 150, 200, 251


def launch(job, *arguments, ranks=2, **settings):
    program = PROGRAMS / "long_job.py"
    return job.launch(ranks, program, *arguments, MAX_TIMELINE=BOUND_BYTES, **settings)


def assert_numbered_rightly(trace, rank):
    """With the holes' counts, each kept send has the number that its size tells."""
    counts, checked = collections.Counter(), 0
    for event in events(trace, rank):
        for o in event.operations:
            if o.kind == "skipped_sends":
                counts[event.thread] += o.bytes
            elif o.kind == "send":
                assert o.bytes == counts[event.thread] % SIZES
                counts[event.thread] += 1
                checked += 1
    assert checked > 100


def assert_channels_balance(trace):
    """Every message that was sent is received exactly once, on the timeline or in a count."""
    sent = sum(row["count"] for row in table(trace, "messages"))
    sends = receives = 0
    for rank in range(facts(trace)["ranks"]):
        posted = set()
        for o in (o for event in events(trace, rank) for o in event.operations):
            sends += {"send": 1, "skipped_sends": o.bytes}.get(o.kind, 0)
            receives += {"post_receive": 1, "skipped_receives": o.bytes}.get(o.kind, 0)
            if o.kind == "post_receive":
                posted.add(o.request)
            receives += o.kind == "receive" and o.request not in posted
    assert (sends, receives) == (sent, sent)


def blamed_s(summary, name):
    """The mean time for which the other ranks waited for this function of rank 1."""
    causes = [cause for cause in summary["causes"] if (cause["name"], cause["rank"]) == (name, 1)]
    waiters = summary["ranks"] - 1
    return sum(cause["wait_s"] for cause in causes) / waiters


def assert_blamed(summary, name):
    """Rank 0 waits for as long as the function takes, by the exact totals."""
    assert blamed_s(summary, name) == pytest.approx(summary.seconds(name, 1), rel=0.3)
    assert summary["matching"]["clock_corrections"] == 0


EXCHANGES = ["collectives", "halos", "wildcards", "many_tags", "uneven", "halos threads"]
# The ranks of all other exchanges meet 200 times a step. On a busy machine, those waits fill the
# kept stretches, and too few steps remain to estimate the size of the fault from.
WITH_FEW_MEETINGS = ["uneven"]


@pytest.mark.parametrize(
    "arguments", usually([each for each in EXCHANGES if each != "halos"], "halos")
)
def test_a_late_fault_is_found(job, arguments):
    job.run(*launch(job, *arguments.split()))
    summary = job.summary("--waits")
    assert facts(job.trace)["format_version"] == 3
    assert summary.calls("refine") == [0, STEPS // 3]
    assert blamed_s(summary, "refine") > 0
    assert summary["matching"]["clock_corrections"] == 0
    # On a busy machine, a slow step at either end counts as set-up or exit.
    assert job.summary()["phases"][1]["steps"] == pytest.approx(STEPS, abs=3)
    if arguments != "collectives":
        assert_channels_balance(job.trace)
        assert_numbered_rightly(job.trace, 1)


def test_sub_communicators_and_a_single_stall(job):
    job.run(*launch(job, "collectives", "once", ranks=4))
    assert [event.name for event in events(job.trace, 1)].count("stall") == 1
    assert_blamed(job.summary("--waits"), "stall")


def test_what_is_left_out_is_counted_and_shown(job):
    job.run(*launch(job, "halos", MODE="mpi"))
    summary = job.summary()
    for rank, row in enumerate(table(job.trace, "ranks")):
        kept = events(job.trace, rank)
        calls = sum(function["calls"][rank] for function in summary["functions"])
        assert sum(event.calls for event in kept) + row["dropped_events"] == calls
        start, length = row["span_start_ns"], row["span_end_ns"] - row["span_start_ns"]
        assert {min(4 * (e.end - start) // length, 3) for e in kept} >= {0, 1, 2, 3}
    assert "The timeline was thinned to" in job.text()
    exported = job.run("mpyprof-export", "--to", "perfetto", "-o", "out.pftrace", "trace.h5")
    assert "the timeline was thinned" in exported.stderr
    assert b"<most calls left out>" in (job.folder / "out.pftrace").read_bytes()
    job.run("mpyprof-report", "-o", "report.html", "trace.h5")
    assert '"holes":' in (job.folder / "report.html").read_text()


@pytest.mark.parametrize("arguments", usually(WITH_FEW_MEETINGS, *EXCHANGES))
def test_a_late_fault_has_its_whole_size(job, arguments):
    job.run(*launch(job, *arguments.split()))
    assert_blamed(job.summary("--waits"), "refine")


@pytest.mark.parametrize("arguments", usually(WITH_FEW_MEETINGS, "halos"))
def test_what_if_covers_the_whole_run(job, arguments):
    job.run(*launch(job, arguments))
    summary = job.summary("--what-if", "refine=0")
    assert summary["what_if"]["declined"] is None
    assert summary["what_if"]["saving_s"] == pytest.approx(summary.seconds("refine", 1), rel=0.3)


def test_a_running_job_is_recovered_from_its_spool_and_its_checkpoint(job):
    with job.start(*launch(job, "halos", "hang", CHECKPOINT="0.1s")):
        wait_until(lambda: len(list(job.folder.glob("done-*"))) == 2)
        assert all(path.stat().st_size <= BOUND_BYTES for path in job.spool.glob("*/*.events"))

        def has_all_steps(source):
            job.run("mpyprof-recover", source, "-o", "trace.h5", status=(0, 1))
            return job.trace.exists() and job.summary().calls("MPI_Barrier") == [STEPS] * 2

        wait_until(job.checkpoints)
        for source in (job.spool, job.checkpoints()[0]):
            job.trace.unlink(missing_ok=True)
            wait_until(lambda source=source: has_all_steps(source), step=0.2)
            assert_numbered_rightly(job.trace, 0)
            assert_channels_balance(job.trace)


@pytest.mark.long
@pytest.mark.parametrize(("millions", "bound"), [(100, "auto"), (500, "1M")])
def test_a_day_of_events_stays_within_the_bounds(job, millions, bound):
    """Twenty times the second bound and count are the default, and 115,000 calls a second for a day."""
    most_bytes = 25_000_000 if bound == "auto" else 1_250_000
    words = job.launch(2, compiled("many_events.c"), millions, MAX_TIMELINE=bound, CHECKPOINT="1s")
    spooled = checkpointed = 0

    def largest(folder, pattern):
        try:
            return max((path.stat().st_size for path in folder.glob(pattern)), default=0)
        except FileNotFoundError:
            return 0

    with job.start(*words) as process:

        def has_ended():
            nonlocal spooled, checkpointed
            spooled = max(spooled, largest(job.spool, "*/*.events"))
            checkpointed = max(checkpointed, largest(job.folder, "*.checkpoint/*.checkpoint"))
            return process.poll() is not None

        wait_until(has_ended, seconds=1800, step=0.05)
    assert process.returncode == 0
    assert 0 < spooled <= most_bytes
    assert 0 < checkpointed <= 3 * 2 * most_bytes + (8 << 20)
    assert job.trace.stat().st_size <= 2 * most_bytes
    summary = job.summary("--waits", "--per-rank")
    assert summary.calls("MPI_Barrier") == [millions * 1_000_000] * 2
    stalls = table(job.trace, "stalls", 0)
    assert max(row["end_ns"] - row["start_ns"] for row in stalls) > 1.5e9
    assert sum(wait["time_s"][0] for wait in summary["waits"]) > 1.5


def test_training_steps_cover_the_whole_run(job):
    script = job.script("""
        import time, torch
        class Model(torch.nn.Linear):
            def forward(self, batch):
                time.sleep(0.002)
                return super().forward(batch)
        model = Model(4, 4)
        optimizer = torch.optim.SGD(model.parameters(), 0.01)
        def save():
            time.sleep(1)
        for step in range(1000):
            optimizer.zero_grad()
            model(torch.ones(4)).sum().backward()
            optimizer.step()
            if step in (400, 800):
                save()
    """)
    # The first call on each of the import's paths is always kept, and those take most of 1 MB.
    job.alone("torch", script, MAX_TIMELINE="2M", MIN_DURATION=0, TIMING="all")
    summary = job.summary("--per-rank")
    training = summary["training"]
    assert facts(job.trace)["format_version"] == 3
    assert training["steps"] + training["warm_up_steps"] == 1000
    slow = summary.finding(kind="slow_steps")
    assert (slow["name"], slow["saving_s"]) == (
        "save",
        pytest.approx(summary.seconds("save"), rel=0.05),
    )
    assert training["forward_s"][0] == pytest.approx(
        summary.seconds("Model.forward") / 1000, rel=0.3
    )
