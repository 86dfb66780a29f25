"""The finding `gil` and the efficiency of Python threads, on made-up traces."""

import pytest
from made_up import ASLEEP, BLOCKED, PACKAGES, exactly, summarise

STDLIB = "/made/up/lib/python3.11"
HOLDS, WAITS, JOINS = 11, 21, 3


def take_turns(thread, threads, rounds=10):
    """Holds the GIL for 10 ms in each round, and waits for it on an innocent line."""
    with thread.function("task", line=5):
        for _ in range(rounds):
            with thread.function("count", line=10, called_at=6):
                thread.hold_gil(10, line=HOLDS)
            with thread.function("norm", line=20, called_at=6):
                thread.await_gil(10 * (threads - 1), line=WAITS)


def run_threads(rank, *bodies):
    threads = [rank.thread() for _ in bodies]
    for thread, body in zip(threads, bodies):
        body(thread)
    for thread in threads:
        rank.join(thread, line=JOINS)


def summary_of(job, program, cores=8, size=1):
    def on_cores(rank):
        rank.see_activity()
        rank.set(cpu_count=cores)
        program(rank)

    return summarise(job, size, on_cores)


def kinds(summary):
    return [finding["kind"] for finding in summary["findings"]]


def works(ms, sleeps_ms=0, waits_ms=0):
    def body(thread):
        with thread.function("work", line=30):
            thread.compute(ms, line=31)
            thread.sleep(sleeps_ms, line=32)
            thread.await_gil(waits_ms, line=32)

    return body


def four_threads(rank):
    run_threads(rank, *[lambda thread: take_turns(thread, 4)] * 4)


@pytest.mark.parametrize(("cores", "saving_s"), [(8, 0.3), (4, 0.3), (2, 0.2)])
def test_the_holder_is_named_and_the_cores_limit_the_saving(job, cores, saving_s):
    summary = summary_of(job, four_threads, cores)
    (finding,) = summary["findings"]
    assert (finding["kind"], finding["name"]) == ("gil", "count")
    assert finding["user_line"]["line"] == HOLDS
    assert finding["saving_s"] == exactly(saving_s)
    assert summary["efficiency"]["parallel"] == exactly(0.25)


def test_one_core_gives_a_note_and_no_finding(job):
    assert kinds(summary_of(job, four_threads, cores=1)) == []
    assert "Threads waited 1.20 s a rank for the GIL" in job.text()


def test_the_wait_is_a_class_and_nobodys_own_time(job):
    summary = summary_of(job, four_threads)
    assert summary.function("norm")["exclusive_s"] == [0]
    assert WAITS not in [line["line"] for line in summary["hot_lines"]]
    rows = [row for row in job.summary("--ledger")["ledger"] if row["class"] == "gil"]
    assert [(row["thread"], row["line"], row["time_s"]) for row in rows] == [
        (thread, WAITS, exactly(0.3)) for thread in (1, 2, 3, 4)
    ]
    assert "  <waiting for the GIL>" not in job.text()


def test_a_holder_that_sleeps_needs_no_core(job):
    def sleeps_with_gil(thread):
        with thread.function("task", line=10):
            thread.hold_gil(200, line=HOLDS, state=ASLEEP)
            thread.await_gil(200, line=HOLDS)

    summary = summary_of(job, lambda rank: run_threads(rank, *[sleeps_with_gil] * 2), cores=1)
    assert summary["findings"][0]["saving_s"] == exactly(0.2)


def test_threads_in_a_library_are_named_by_function(job):
    def parses(thread):
        with thread.function("parse", file=f"{PACKAGES}/parser.py"):
            thread.hold_gil(200)
            thread.await_gil(200)

    (finding,) = summary_of(job, lambda rank: run_threads(rank, parses, parses))["findings"]
    assert (finding["name"], finding["user_line"]["line"]) == ("parse", JOINS)


def beside_main(helper, main):
    def program(rank):
        thread = rank.thread()
        helper(thread)
        main(rank)
        rank.join(thread, line=JOINS)

    return program


def feeds(thread):
    with thread.function("Pool._handle_tasks", file=f"{STDLIB}/multiprocessing/pool.py"):
        thread.hold_gil(500)
        thread.await_gil(500)


def downloads(thread):
    with thread.function("download", line=40):
        thread.compute(30, line=41)
        thread.await_gil(20, line=41)
        thread.compute(950, line=42, state=BLOCKED)


SOUND = {
    "heartbeat": beside_main(works(2, sleeps_ms=660, waits_ms=338), works(998, waits_ms=2)),
    "polling main": beside_main(works(1000), works(5, sleeps_ms=500, waits_ms=495)),
    "feeder": beside_main(feeds, works(500, waits_ms=500)),
    "downloads": lambda rank: run_threads(rank, *[downloads] * 8),
    "released": lambda rank: run_threads(rank, works(1000), works(1000)),
}


@pytest.mark.parametrize("name", SOUND)
def test_sound_threads_lose_nothing(job, name):
    summary = summary_of(job, SOUND[name])
    assert kinds(summary) == []
    assert summary["efficiency"]["parallel"] == exactly(1)


def test_waiting_that_no_holder_explains_is_no_finding(job):
    program = beside_main(works(700, waits_ms=300), works(700, waits_ms=300))
    assert kinds(summary_of(job, program)) == []


def test_plain_threads_that_end_early_are_idle(job):
    summary = summary_of(
        job, lambda rank: run_threads(rank, works(1000), works(200), works(0, sleeps_ms=1000))
    )
    assert summary["efficiency"]["parallel"] == exactly(0.6)
    assert kinds(summary) == []


def test_a_pools_threads_lose_only_their_waits_here(job):
    def in_pool(thread):
        with thread.function("_worker", file=f"{STDLIB}/concurrent/futures/thread.py"):
            take_turns(thread, 2)
            thread.compute(200, state=BLOCKED)

    summary = summary_of(job, lambda rank: run_threads(rank, in_pool, in_pool))
    assert summary["efficiency"]["parallel"] == exactly(0.5)
    assert summary["findings"][0]["saving_s"] == exactly(0.1)


@pytest.mark.parametrize("size", [2, 64])
@pytest.mark.parametrize(("cores", "advice"), [(2, "another process"), (1, "no spare core")])
def test_a_helper_explains_the_other_ranks_waiting(job, size, cores, advice):
    def program(rank):
        if rank.number == 1:
            helper = rank.thread()
            with helper.function("monitor", line=10):
                helper.hold_gil(200, line=HOLDS)
                helper.await_gil(200, line=HOLDS)
        for _ in range(20):
            with rank.function("step", line=20, called_at=2):
                rank.hold_gil(10, line=WAITS)
                rank.await_gil(10 * (rank.number == 1), line=WAITS)
            rank.barrier(line=4)

    (finding,) = summary_of(job, program, cores, size)["findings"]
    assert (finding["kind"], finding["rank"], finding["user_line"]["line"]) == ("gil", 1, HOLDS)
    assert finding["saving_s"] == exactly(0.2)
    assert advice in finding["advice"]
    assert finding["replayed"]
    assert "  <waiting for the GIL>" not in job.text()
