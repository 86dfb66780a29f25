"""With no setting, findings and tables name the line of the program's own, and what it led to."""

import re

import h5py
import pytest
from harness import measured, native_work, wait_until
from made_up import at_every_size, at_sizes_from, exactly, summarise, write_trace
from test_findings import PRELUDE, install, line_of, run, run_and_measure


def place(body, text):
    line = line_of(body, text)
    return (line, (PRELUDE + body).splitlines()[line - 1].strip())


def at(line):
    return line and (line["line"], line["source"])


def test_script_without_functions(job):
    body = """
for _ in range(20):
    time.sleep(0.01)
    began = time.monotonic()
    time.sleep(0.03 * rank)  # slow
    print(f"slept{rank}={time.monotonic() - began}")
    world.allreduce(1)
"""
    summary, times = run_and_measure(job, body)
    finding = summary.finding(name="<module>", rank=1)
    assert at(finding["user_line"]) == place(body, "slow")
    assert at(finding["wait_line"]) == at(summary["waits"][0]["user_line"]) == place(body, "allred")
    assert "allreduce > MPI_Recv at app.py:13" in finding["evidence"]
    assert summary["phases"][1]["steps"] == 20
    assert at(summary["hot_lines"][0]) == at(summary["verdict"]["user_line"]) == place(body, "slow")
    lines = {line["line"]: line for line in job.summary("--lines")["lines"]}
    assert (lines[11]["estimated"], lines[11]["total_hits"]) == (True, None)
    assert lines[11]["time_s"] == pytest.approx([times["slept0"], times["slept1"]], abs=0.15)
    assert not summary.function("MPI_Recv")["estimated"]
    assert re.search(r"app.py:11 time.sleep\(0.03 \* rank\).* ~\d+ ms on rank 1\n", job.text())


def test_a_script_saved_as_latin_1(job):
    script = job.folder / "app.py"
    body = "time.sleep(0.3 * rank)  # café\nworld.Barrier()\n"
    script.write_text(f"# coding: latin-1\n{PRELUDE}{body}", encoding="latin-1")
    job.mpirun(2, script)
    assert r"time.sleep(0.3 * rank)  # caf\xe9" in job.text()


@at_every_size
def test_two_faults_in_one_script(job, size):
    def program(rank):
        for _ in range(5):
            rank.sleep(60 * (rank.number == 1), line=2)
            rank.barrier(line=3)
            rank.sleep(100 * (rank.number == 0), line=4)
            rank.allreduce(line=5)

    found = summarise(job, size, program, texts={2: "mesh()", 4: "output()"})["findings"]
    assert [(f["rank"], at(f["user_line"]), f["wait_line"]["line"]) for f in found] == [
        (0, (4, "output()"), 5),
        (1, (2, "mesh()"), 3),
    ]
    assert [finding["saving_s"] for finding in found] == exactly([0.5, 0.3])


def test_lines_that_lead_into_a_package(job):
    install(job)
    body = """
import store
store.save(0.5 * rank)
store.meet()  # as long again
"""
    found = run(job, body).finding(name="<module>", rank=1)
    assert at(found["user_line"]) == place(body, "store.save")
    assert "store.save(0.5 * rank) > store encode, asleep" in found["lines"][0]
    assert "app.py:10 store.meet()  # as long again > store, MPI_Barrier" in found["lines"][1]


@pytest.mark.parametrize("size", [1, 64])
def test_growing_line_is_not_the_longest(job, size):
    def program(rank):
        for step in range(32):
            rank.sleep(20, line=2)
            rank.sleep(1.2 * step, line=3)
            rank.barrier(line=4)

    (first,) = summarise(job, size, program)["findings"]
    assert (first["kind"], first["user_line"]["line"]) == ("growing_steps", 3)


FEEDERS = {
    "a child process": "import multiprocessing as m; m = m.get_context('fork'); Queue, Worker = m.Queue, m.Process",
    "another thread": "from queue import SimpleQueue as Queue; from threading import Thread as Worker",
}


@pytest.mark.parametrize("feeder", FEEDERS)
def test_blocked_rank_is_followed_to_what_it_waits_for(job, feeder):
    body = f"""
{FEEDERS[feeder]}
def load_batch():
    time.sleep(0.05 if rank else 0.002)
def loader():
    for _ in range(12):
        batches.put(load_batch())
batches = Queue()
worker = Worker(target=loader)
worker.start()
for _ in range(12):
    batches.get()
    world.Barrier()
worker.join()
"""
    first = run(job, body).finding(name="load_batch", rank=1)
    assert at(first["user_line"]) == place(body, "time.sleep")
    assert at(first["blocked_line"]) == place(body, "batches.get")
    assert first["evidence"].endswith(f"waiting for load_batch (app.py:9) in {feeder}.")
    assert "computes" not in job.text()


def test_event_loop_is_followed_to_its_coroutine(job):
    body = """
import asyncio
async def fetch():
    await asyncio.sleep(0.1 * rank)
for _ in range(5):
    asyncio.run(fetch())
    world.Barrier()
"""
    finding = run(job, body).finding(name="fetch")
    assert at(finding["blocked_line"]) == place(body, "asyncio.run")


@pytest.mark.parametrize("interpreter", ["py3.9", "py3.13", "py3.14t"])
def test_sound_run_shows_the_native_function_beneath_its_hottest_line(job, interpreter):
    script = job.script(f"""\
        import ctypes, time
        def both(work):
            work.burn(ctypes.c_double(0.5))
            time.sleep(0.2)
        work, began = ctypes.CDLL("{native_work()}"), time.monotonic()
        both(work)
        print(f"both={{time.monotonic() - began}}")
    """)
    times = measured(job.alone(interpreter, script))
    summary = job.summary()
    first, second = summary["hot_lines"][:2]
    assert {finding["kind"] for finding in summary["findings"]} <= {"busy_node"}
    assert (first["line"], first["native"][0]["name"]) == (3, "mesh::relax<double>")
    assert (second["line"], second["leads_to"]) == (4, "asleep")
    assert first["max_s"] + second["max_s"] == pytest.approx(times["both"], abs=0.08)


def test_rate_of_nothing_starts_no_thread(job):
    count = "import os, time; time.sleep(0.1); print(len(os.listdir('/proc/self/task')))"
    assert job.alone("py3.13", "-c", count, SAMPLE_RATE=0).stdout == "1\n"
    assert job.summary()["hot_lines"] == []


def test_top_shows_where_a_rank_is_blocked(job):
    body = "import queue\nrank and queue.SimpleQueue().get()\nworld.Barrier()"
    with job.start(*job.launch(2, job.script(PRELUDE + body))):
        wait_until(job.spools)
        top = ["mpyprof-top", "--once", job.spools()[0]]
        wanted = ["blocked at app.py:8 rank and queue.Simple", "at app.py:9 world.Barrier()"]
        wait_until(
            lambda: all(line in job.run(*top, status=(0, 1)).stdout for line in wanted), step=0.2
        )


@at_sizes_from(8)
def test_three_findings_fit_one_screen(job, size):
    def program(rank):
        for _ in range(6):
            for n in range(3):
                name = f"a_function_with_a_long_name_{n}"
                with rank.function(name, line=10 + 2 * n, called_at=2 + 2 * n):
                    rank.sleep(40 * (rank.number == n), line=11 + 2 * n)
                rank.allreduce(line=3 + 2 * n)

    texts = dict.fromkeys(range(20), "a_long_line_of_source(" * 5)
    assert len(summarise(job, size, program, latency_ms=0.01, texts=texts)["findings"]) == 3
    lines = job.text().splitlines()
    assert len(lines) <= 40
    assert max(map(len, lines)) <= 100


def test_work_between_brief_calls_that_no_sample_saw(job):
    def program(rank):
        with rank.function("count", line=2, called_at=5):
            for _ in range(10_000):
                rank.allreduce(line=3)
                rank.compute(0.004)  # Without a line, it leaves no samples.

    write_trace(job.trace, 1, program, call_ms=0.001)
    # All the samples fell within the calls, and so they stand for the work between them too.
    with h5py.File(job.trace, "r+") as trace:
        trace["line_samples/time_ns"][:] *= 5
    (line,) = [line for line in job.summary("--lines")["lines"] if line["function"] == "count"]
    assert line["time_s"] == exactly([0.04])
