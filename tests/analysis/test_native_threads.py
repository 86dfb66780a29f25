"""The threads' factors, the cores and their findings, on made-up traces with exact answers."""

import pytest
from made_up import APP, BLOCKED, Function, at_every_size, exactly, summarise, to_ns

SERIAL, OPENMP, BLAS, TBB, WORKQUEUE = range(5)
COMMAND, MPIRUN, SRUN = range(3)
MODULE = Function("python", "<module>", APP, 1, "__main__")


def place(rank, running_ms, node_cpus, bound=None, queued_ms=0, others_ms=0, **columns):
    """Describes an idle node, on which the rank has `bound` CPUs of its own, or else all."""
    first = rank.number * bound if bound else 0
    count = bound or node_cpus
    rank.set(
        cpus=f"{first}-{first + count - 1}",
        cpu_count=count,
        running_ns=to_ns(running_ms),
        queued_ns=to_ns(queued_ms),
        off_core_ns=0,
        off_core_mpi_ns=0,
        other_threads_ns=to_ns(others_ms),
        cpus_busy_ns=to_ns(running_ms + others_ms),
        stolen_ns=0,
    )
    row = {"first_cpus": count, "parents_cpus": node_cpus, "cpus_per_core": 1, "binder": MPIRUN}
    rank.rank.rows["cores"].append(row | columns)


def add_work(rank, member, runtime, line=None, working=0, spinning=0, asleep=0, until_ms=1000):
    run = rank.rank.run
    site = Function("line", "", APP, line) if line else None
    rank.rank.rows["thread_work"].append(
        {
            "pid": 1000 + rank.number,
            "member": member,
            "pool": runtime,
            "runtime": runtime,
            "function": run.function_id(MODULE if line else None),
            "site": run.function_id(site),
            "samples": (working + spinning) // 10,
            "working_ns": to_ns(working),
            "blas_ns": to_ns(working) * (runtime == BLAS),
            "spinning_ns": to_ns(spinning),
            "asleep_ns": to_ns(asleep),
            "last_ns": to_ns(until_ms),
        }
    )


def team(work_ms, region_ms, serial_ms=0, runtime=OPENMP, node_cpus=None, **columns):
    """Each rank's threads work so long at line 5, and spin for the rest of the run."""
    wall_ms = region_ms + serial_ms

    def program(rank):
        rank.compute(region_ms, line=5, native="body")
        rank.compute(serial_ms, line=6)
        spinning = region_ms - work_ms[0]
        add_work(rank, 0, runtime, 5, working=work_ms[0], spinning=spinning, until_ms=wall_ms)
        add_work(rank, 0, SERIAL, working=serial_ms, until_ms=wall_ms)
        for member, ms in enumerate(work_ms[1:], 1):
            add_work(rank, member, runtime, 5, working=ms, until_ms=wall_ms)
            add_work(rank, member, runtime, spinning=wall_ms - ms, until_ms=wall_ms)
        cpus = node_cpus or len(work_ms) * min(rank.size, 64)
        place(rank, wall_ms, cpus, others_ms=wall_ms * (len(work_ms) - 1), **columns)

    return program


def kinds(summary):
    return [finding["kind"] for finding in summary["findings"]]


@at_every_size
def test_factors_and_cores_of_uneven_threads(job, size):
    summary = summarise(job, size, team([200, 600, 200, 200], region_ms=800, serial_ms=200))
    assert summary["efficiency"]["threads"] == {
        "count": 4,
        "parallel": exactly(1400 / 4000),
        "serial": exactly(3400 / 4000),
        "scheduling": exactly(2600 / 3400),
        "balance": exactly(1400 / 2600),
    }
    assert summary["efficiency"]["parallel"] == exactly(0.35)
    nodes = -(-size // 64)
    assert summary["cores"] == {"given": 4 * min(size, 64) * nodes, "used": exactly(1.4 * size)}
    (finding,) = summary["findings"]
    assert (finding["kind"], finding["user_line"]["line"]) == ("thread_imbalance", 5)
    assert finding["saving_s"] == pytest.approx(0.3, rel=0.01)
    text = job.text()
    assert "~35.0% = serial 85.0% x balance 53.8% x scheduling 76.5%" in text
    assert f"(used {1.4 * size:.1f} of" in text
    assert max(map(len, text.splitlines())) <= 100 and len(text.splitlines()) <= 40


def test_spinning_is_idle_in_the_ledger(job):
    summarise(job, 1, team([200, 800], region_ms=800, serial_ms=200))
    rows = {
        (row["thread"], row["line"], row["class"]): row["time_s"]
        for row in job.summary("--ledger")["ledger"]
    }
    assert rows == {
        (0, 5, "native"): exactly(0.2),
        (0, 5, "idle"): exactly(0.6),
        (0, 6, "computing"): exactly(0.2),
        (1, 5, "native"): exactly(0.8),
        (1, None, "idle"): exactly(0.2),
    }


@pytest.mark.parametrize(
    "program",
    [
        team([1000, 900], 1000),
        team([60, 20], 60, serial_ms=100),
        team([300, 900], 900, runtime=BLAS),
        team([500, 500], 500, serial_ms=500),
    ],
    ids=["nearly even", "too few samples", "a BLAS", "half serial"],
)
def test_sound_teams_have_no_finding(job, program):
    assert kinds(summarise(job, 1, program)) == []


@pytest.mark.parametrize(("still_waiting_ms", "is_uneven"), [(80, False), (200, True)])
def test_even_totals_with_long_or_brief_waits(job, still_waiting_ms, is_uneven):
    def program(rank):
        team([700, 700], 1000)(rank)
        rank.rank.rows["thread_work"][0]["still_waiting_ns"] = to_ns(still_waiting_ms)

    summary = summarise(job, 1, program)
    assert kinds(summary) == ["thread_imbalance"] * is_uneven
    assert summary["efficiency"]["threads"]["balance" if is_uneven else "scheduling"] == 0.7


def test_waiting_for_a_worker_that_lacks_its_core_is_no_imbalance(job):
    def program(rank):
        team([500, 500], 1000)(rank)
        rank.rank.rows["thread_work"][0]["still_waiting_ns"] = to_ns(480)
        rank.set(other_threads_ns=to_ns(500))

    summary = summarise(job, 1, program)
    assert (summary["efficiency"]["parallel"], kinds(summary)) == (1, [])


def test_tbb_thread_that_only_wakes_is_not_of_the_team(job):
    summary = summarise(job, 1, team([1000, 0], 1000, runtime=TBB, node_cpus=1))
    assert (summary["efficiency"]["parallel"], kinds(summary)) == (1, [])


def test_threads_that_hardly_work_are_no_team(job):
    summary = summarise(job, 1, team([60] * 8, 60, serial_ms=5000))
    assert summary["efficiency"]["parallel"] == 1 and "threads" not in summary["efficiency"]
    assert summary["cores"] == {"given": 8, "used": exactly(5480 / 5060)}


def test_starter_of_a_work_queue_is_not_of_the_team(job):
    def program(rank):
        rank.compute(900, line=5, state=BLOCKED)
        add_work(rank, 0, WORKQUEUE, 5, asleep=900)
        add_work(rank, 1, WORKQUEUE, 5, working=900)
        add_work(rank, 2, WORKQUEUE, 5, working=300)

    threads = summarise(job, 1, program)["efficiency"]["threads"]
    assert (threads["count"], threads["parallel"]) == (2, exactly(2 / 3))


def multiplying(node_cpus, routine="dgemm", call_ms=50, threads=1, pool=0, **columns):
    def program(rank):
        for _ in range(1000 // call_ms if call_ms >= 1 else 2000):
            with rank.function(routine, kind="kernel"):
                rank.steps.append((multiply, to_ns(call_ms)))
        for member in range(pool):
            add_work(rank, member + 1, BLAS)
        place(rank, 1000, node_cpus, **columns)
        rank.set(blas_threads=threads)

    def multiply(recorder, time_ns):
        recorder.compute(time_ns, 7, 0, Function("native", "kernel", module="libopenblas.so"))

    return program


@pytest.mark.parametrize(
    ("size", "program", "kind", "advice", "saving_s"),
    [
        (1, multiplying(4, openblas_threads=1), "unused", "OPENBLAS_NUM_THREADS to 4 would", 0.75),
        (2, multiplying(4, omp_threads=1), "unused", "Setting OMP_NUM_THREADS to 2 would", 0.5),
        (1, multiplying(8, threads=2, omp_threads=2), "unused", "OMP_NUM_THREADS to 8", 0.75),
        (1, multiplying(64, omp_threads=1, allocated_cpus=2), "unused", "THREADS to 2", 0.5),
        (1, multiplying(4, pool=3, omp_threads=4), "unused", "threadpool_limits) to 4", 0.75),
        (1, multiplying(2, bound=1, omp_threads=1), "unused", "2, and starting with mpirun", 0.5),
        (2, multiplying(4, bound=1, binder=SRUN), "narrow", "srun --cpu-bind=none", 0.5),
        (1, team([1000], 1000, node_cpus=2, omp_threads=1), "unused", "OMP_NUM_THREADS to 2", 0.5),
    ],
)
def test_line_that_is_held_to_fewer_cores(job, size, program, kind, advice, saving_s):
    (finding,) = summarise(job, size, program)["findings"]
    assert finding["kind"].startswith(kind) and advice in finding["advice"]
    assert finding["saving_s"] == exactly(saving_s)
    assert finding["user_line"]["line"] in (5, 7)


def serial_script(rank):
    rank.compute(1000, line=3)
    place(rank, 1000, 8, openblas_threads=1, omp_threads=1, binder=COMMAND)


@pytest.mark.parametrize(
    ("size", "program"),
    [
        (1, serial_script),
        (4, multiplying(4, openblas_threads=1)),
        (4, multiplying(4, bound=1)),
        (4, multiplying(8, openblas_threads=1, cpus_per_core=2)),
        (1, multiplying(4, openblas_threads=1, others_ready_ns=to_ns(3000))),
        (1, multiplying(4, routine="ddot", openblas_threads=1)),
        (1, multiplying(4, call_ms=0.5, openblas_threads=1)),
        (1, multiplying(4)),
        (1, multiplying(4, bound=1, binder=COMMAND)),
    ],
    ids=[
        "serial script",
        "ranks fill the cores",
        "bound ranks fill them",
        "only hardware threads are spare",
        "a pool fills them",
        "limited by memory",
        "small calls",
        "a BLAS without threads",
        "the user gave it one core",
    ],
)
def test_spare_cores_are_no_finding(job, size, program):
    assert kinds(summarise(job, size, program)) == []


def test_quota_limits_the_given_cores(job):
    def program(rank):
        multiplying(8, openblas_threads=1)(rank)
        rank.set(quota_millicores=1500)

    summary = summarise(job, 1, program)
    assert (summary["cores"]["given"], kinds(summary)) == (1.5, [])


def sharing_a_core(node_cpus, blas_threads=-1, waiting_ms=0, **columns):
    """Four Python threads want the rank's one core throughout."""

    def program(rank):
        for _ in range(3):
            helper = rank.thread()
            with helper.function("help", line=10):
                helper.compute(1000 - waiting_ms, line=11)
                helper.compute(waiting_ms, line=11, state=BLOCKED)
        rank.compute(1000, line=3)
        ready_ns = to_ns(3 * (1000 - waiting_ms))
        place(rank, 250, node_cpus, 1, 750, 750, others_ready_ns=ready_ns, **columns)
        rank.set(busy_threads=4, blas_threads=blas_threads, off_core_ns=to_ns(750))

    return program


@pytest.mark.parametrize(("node_cpus", "saving_s"), [(2, 0.5), (4, 0.75), (64, 0.75)])
def test_narrow_binding_replaces_too_many_threads(job, node_cpus, saving_s):
    (finding,) = summarise(job, 1, sharing_a_core(node_cpus))["findings"]
    assert (finding["kind"], finding["saving_s"]) == ("narrow_binding", exactly(saving_s))
    assert f"bound to 1 of {node_cpus} cores" in finding["evidence"]
    assert "--bind-to none" in finding["advice"]


def test_threads_that_need_the_gil_gain_nothing_from_a_wider_binding(job):
    assert "narrow_binding" not in kinds(summarise(job, 1, sharing_a_core(4, waiting_ms=500)))


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({}, "Setting OMP_NUM_THREADS, NUMBA_NUM_THREADS or the pool's size to 1 "),
        ({"omp_threads": 1}, "Setting NUMBA_NUM_THREADS or the pool's size to 1 "),
        ({"omp_threads": 1, "numba_threads": 1}, "Setting the pool's size to 1 "),
        ({"blas_threads": 4, "omp_threads": 1}, "Setting OPENBLAS_NUM_THREADS to 1 "),
        ({"blas_threads": 4, "openblas_threads": 1}, "Limiting the BLAS with threadpoolctl"),
    ],
)
def test_advice_names_no_setting_that_has_the_value(job, settings, advice):
    (finding,) = summarise(job, 2, sharing_a_core(2, **settings))["findings"]
    assert finding["kind"] == "too_many_threads" and finding["advice"].startswith(advice)


@pytest.mark.parametrize(
    ("node_cpus", "advice"), [(1, "the job has 1 for 2 on that node"), (2, "to a different core")]
)
def test_bound_ranks_are_not_told_to_bind(job, node_cpus, advice):
    def program(rank):
        rank.compute(1000, line=3)
        place(rank, 500, node_cpus, 1, queued_ms=500)
        rank.set(cpus="0", cpus_busy_ns=to_ns(1000), off_core_ns=to_ns(500))

    (finding,) = summarise(job, 2, program)["findings"]
    assert finding["kind"] == "shared_cores" and advice in finding["advice"]
    assert "--bind-to" not in finding["advice"]
