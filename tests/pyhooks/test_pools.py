"""The tasks of real pools, and the findings about them."""

import collections
import json

import pytest
from harness import ENV, PROGRAMS, PYTHONS, python

PROGRAM = PROGRAMS / "pools.py"
POOL_KINDS = {"pool_tail", "pool_starved", "tiny_tasks", "task_data"}


def line_of(mark):
    lines = PROGRAM.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"# {mark}"))


def tasks_of(summary):
    return [task for pool in summary["pools"] for task in pool["tasks"]]


def counts(summary):
    found = collections.Counter()
    for task in tasks_of(summary):
        found[task["name"], task["line"]] += task["count"]
    return found


def pool_findings(summary):
    return [finding for finding in summary["findings"] if finding["kind"] in POOL_KINDS]


QUICK = [("py3.9", "fork"), ("py3.11", "spawn"), ("py3.14t", "forkserver")]
OTHERS = [pytest.param(name, "spawn", marks=pytest.mark.long) for name in PYTHONS]


@pytest.mark.parametrize(("interpreter", "method"), [*QUICK, *OTHERS])
def test_every_task_has_its_function_line_and_bytes(job, interpreter, method):
    job.alone(interpreter, PROGRAM, "each_way", method, SPOOL=job.spool)
    summary = job.summary()
    names = {"map": "echo", "imap": "nap", "apply": "abs", "executor": "echo"}
    names |= {"thread pool": "nap", "threads": "nap"}
    assert counts(summary) == {(name, line_of(mark)): 3 for mark, name in names.items()}
    for task in tasks_of(summary):
        assert task["submitted_s"] <= task["start_s"] <= task["end_s"]
        if task["line"] == line_of("map"):
            assert 100_000 < task["bytes"] < 100_200
            assert 100_000 < task["result_bytes"] < 100_200
    assert [pool["workers"] for pool in summary["pools"]] == [2] * 4


def test_the_program_sees_its_pools_as_before(job):
    script = job.script("""
        import concurrent.futures as futures, copy, inspect, multiprocessing.pool, pickle, traceback
        import weakref
        submit = futures.ThreadPoolExecutor.submit
        print(inspect.signature(submit), submit.__qualname__, inspect.isfunction(submit))
        print(pickle.dumps(multiprocessing.pool.worker), copy.deepcopy(submit) is submit)
        for make in futures.ThreadPoolExecutor, futures.ProcessPoolExecutor:
            with make(1) as pool:
                print(inspect.signature(pool.submit), weakref.WeakMethod(pool.submit)() is None)
                for arguments in (int, "x"), ():
                    try:
                        pool.submit(*arguments).result()
                    except (TypeError, ValueError):
                        print(traceback.format_exc())
    """)
    assert job.alone("py3.11", script).stdout == job.run(python("py3.11"), script).stdout
    assert counts(job.summary()) == {("int", 12): 2}


def test_joblib(job):
    job.alone("workers", PROGRAM, "with_joblib")
    summary = job.summary()
    assert counts(summary) == {("nap", line_of("joblib")): 27}
    assert {(pool["library"], pool["threads"]) for pool in summary["pools"]} == {
        ("loky", False),
        ("multiprocessing", True),
        ("multiprocessing", False),
    }


def test_tasks_on_other_ranks_are_joined_with_their_lines(job):
    job.run(
        ENV / "workers/bin/mpirun", "-np", 3, *job.preload(), python("workers"), PROGRAM, "with_mpi"
    )
    summary = job.summary()
    assert counts(summary) == {("echo", line_of("mpi first")): 3, ("nap", line_of("mpi tail")): 13}
    assert {task["rank"] for task in tasks_of(summary)} == {1, 2}
    assert all(100_000 < t["bytes"] < 100_200 for t in tasks_of(summary) if t["name"] == "echo")
    assert summary.finding(kind="pool_tail")["line"] == line_of("mpi tail")
    assert not [f for f in summary["findings"] if "Backoff" in f["evidence"]]


def test_dask_agrees_with_its_task_stream(job):
    stream = json.loads(job.alone("workers", PROGRAM, "with_dask").stdout)
    [pool] = [pool for pool in job.summary()["pools"] if pool["library"] == "dask"]
    assert counts({"pools": [pool]}) == {
        ("nap", line_of("dask map")): 3,
        ("nap", line_of("dask submit")): 1,
    }
    assert pool["workers"] == 2
    lengths = sorted(stop - start for start, stop in stream)
    assert sorted(task["busy_s"] for task in pool["tasks"]) == pytest.approx(lengths, abs=0.04)
    assert pool["span_s"] == pytest.approx(stream[-1][1] - stream[0][0], abs=0.08)


@pytest.mark.parametrize(
    ("fault", "kind", "saving_s"),
    [
        ("tail", "pool_tail", 1.2),
        ("one by one", "pool_starved", 0.36),
        pytest.param("window", "pool_starved", 0.19, marks=pytest.mark.long),
        ("parent", "pool_starved", 0.3),
        ("feeding", "pool_starved", 0.45),
        ("tiny", "tiny_tasks", None),
        ("data", "task_data", None),
    ],
)
def test_a_planted_fault_is_found_at_its_line(job, fault, kind, saving_s):
    job.alone("py3.11", PROGRAM, "fault", fault)
    summary = job.summary("--tasks")
    [finding], [pool] = pool_findings(summary), summary["pools"]
    assert (finding["kind"], finding["user_line"]["line"]) == (kind, line_of(fault))
    assert finding["replayed"]
    assert finding["saving_s"] == pytest.approx(saving_s or 0.8 * pool["span_s"], rel=0.3)
    if fault == "tail":
        assert summary["efficiency"]["parallel"] == pytest.approx(0.6, abs=0.03)
        assert summary["hot_lines"][0]["source"] == "time.sleep(seconds)"
        compared = job.run("mpyprof-diff", job.trace, "--vs", job.trace).stdout
        assert f"{summary['efficiency']['parallel']:.1%}" in compared
        # Twelve short tasks and a long one, in that order.
        for workers, length_s in (1, 5.4), (13, 1.8):
            saving_s = job.summary("--what-if", f"workers={workers}")["what_if"]["saving_s"]
            assert saving_s == pytest.approx(3 - length_s, abs=0.6)
    if fault == "tiny":
        assert pool["task_count"] == 15_000


def test_a_sound_pool_gets_no_finding(job):
    job.alone("py3.11", PROGRAM, "fault", "sound")
    summary = job.summary()
    assert pool_findings(summary) == []
    assert summary["efficiency"]["parallel"] > 0.9
    for wrong in "workers=0", "workers=many":
        assert (
            "workers takes"
            in job.run("mpyprof-summary", "--what-if", wrong, job.trace, status=2).stderr
        )


def test_a_task_that_is_cut_short_stays_and_reaches_python(job):
    script = job.script("""
        import multiprocessing, time
        def forever():
            begun.set()
            time.sleep(100)
        begun = multiprocessing.Event()
        with multiprocessing.Pool(1) as pool:
            pool.apply_async(forever)
            begun.wait()
    """)
    job.alone("py3.11", script)
    reading = "import mpyprof; t = mpyprof.open('trace.h5'); "
    reading += "print(len(t.pools), t.tasks[['name', 'line', 'unfinished']].values.tolist())"
    assert (
        job.alone("py3.11", "-c", reading, OUTPUT="other.h5").stdout == "1 [['forever', 8, True]]\n"
    )


@pytest.mark.parametrize("count", [30_000, pytest.param(1_000_000, marks=pytest.mark.long)])
def test_many_tasks_are_counted_exactly_in_few_rows(job, count):
    job.alone("py3.11", PROGRAM, "many", count)
    [pool] = job.summary("--tasks")["pools"]
    assert pool["task_count"] == count
    assert len(pool["tasks"]) < 12_000


@pytest.mark.long
def test_folded_workers_keep_their_tasks(job):
    job.alone("py3.11", PROGRAM, "short_lived", 600)
    summary = job.summary("--tasks")
    assert [name for name, _ in counts(summary)] == ["echo"]
    assert summary["pools"][0]["task_count"] == 600
    assert summary["pools"][0]["workers"] == 2


@pytest.mark.long
@pytest.mark.parametrize("kind", ["ThreadPoolExecutor", "ProcessPoolExecutor"])
def test_the_runtime_for_other_numbers_of_workers(job, kind):
    real_s = {}
    for workers in 8, 16, 64:
        job.alone("py3.11", PROGRAM, "sized", kind, workers, OUTPUT=f"{workers}.h5")
        real_s[workers] = job.summary(trace=f"{workers}.h5")["wall_s"]
    for ran, asked in (8, 16), (8, 64), (16, 64), (16, 8), (64, 8):
        answer = job.summary("--what-if", f"workers={asked}", trace=f"{ran}.h5")["what_if"]
        assert answer["predicted_s"] == pytest.approx(real_s[asked], rel=0.1)
