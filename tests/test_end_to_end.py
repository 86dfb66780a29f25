"""The two commands of the README, on programs whose answers are known."""

import re

import pytest
from harness import LIBRARY, PROGRAMS, STACKS, TOP, compiled, said
from own_times import load_balance, printed_by_rank, within
from trace_reader import facts, matched_messages, table


@pytest.mark.parametrize("stack", ["debian", "conda"])
def test_planted_imbalance_is_found(job, stack):
    result = job.mpirun(4, PROGRAMS / "timed_imbalance.py", stack=stack)
    assert said(result) == [f"wrote {job.trace}"]
    assert (job.files(), job.spools()) == (["trace.h5"], [])
    summary = job.summary()
    work_s, barrier_s = zip(*printed_by_rank(result))
    assert summary["efficiency"]["load_balance"] == pytest.approx(load_balance(work_s), abs=0.04)
    assert (summary["verdict"]["function"], summary["verdict"]["slowest_rank"]) == ("work", 3)
    work = summary.function("work")
    assert work["inclusive_s"] == [within(0.15 * (r + 1), work_s[r]) for r in range(4)]
    excess_s = max(work_s) - sum(work_s) / 4
    assert work["imbalance_s"] == pytest.approx(excess_s, abs=0.02)
    assert work["imbalance_pct"] == pytest.approx(100 * excess_s / max(work_s) * 4 / 3, abs=4)
    assert summary.seconds("step") == pytest.approx(work_s[0] + barrier_s[0], abs=0.02)
    assert summary.function("MPI_Barrier")["inclusive_s"] == pytest.approx(barrier_s, abs=0.06)
    assert summary["per_rank"][0]["mpi_s"] == pytest.approx(barrier_s[0], abs=0.06)

    verdict = job.text().split("\n\n")[0]
    assert "rank 3" in verdict
    assert "work (timed_imbalance.py:9)" in verdict
    stored = facts(job.trace)
    assert stored["load_balance"] == pytest.approx(summary["efficiency"]["load_balance"])
    useful = [row["useful_ns"] / 1e9 for row in table(job.trace, "ranks")]
    assert useful == pytest.approx([rank["useful_s"] for rank in summary["per_rank"]])


def test_slow_start_up_is_not_the_verdict(job):
    script = job.script("""
        import os, time, mpi4py
        mpi4py.rc.initialize = False
        from mpi4py import MPI
        rank = int(os.environ["PMI_RANK"])
        def slow_start(): time.sleep(0.8 * rank)
        def work(): time.sleep(0.05 + 0.3 * rank)
        began = time.perf_counter()
        slow_start()
        os.write(1, b"[%d, %f]\\n" % (rank, time.perf_counter() - began))
        MPI.Init(); work(); MPI.Finalize()
    """)
    _, (start_s,) = printed_by_rank(job.mpirun(2, script))
    summary = job.summary()
    assert summary["verdict"]["function"] == "work"
    assert summary.function("slow_start")["max_s"] == within(0.8, start_s)


@pytest.mark.parametrize("stack", STACKS)
def test_stencil_is_unchanged_and_counted(job, stack):
    example, known = TOP / "examples/stencil.py", STACKS[stack]
    plain = job.run(*known.mpirun, "-np", 2, known.python, example, 10)
    assert job.mpirun(2, example, 10, stack=stack).stdout == plain.stdout != ""
    summary = job.summary("--tree")
    assert summary.messages() == {(0, 1): (10, 81920), (1, 0): (10, 81920)}
    assert summary.paths()["<module>", "main", "exchange_halos", "MPI_Sendrecv"]["calls"] == 40
    assert summary["mpi_library"].startswith(known.library)
    assert facts(job.trace)["writer"] == known.writer
    assert (job.files(), job.spools()) == (["trace.h5"], [])


def test_pool_example(job):
    assert (
        job.mpirun(3, TOP / "examples/pool.py", OVERHEAD="unlimited").stdout
        == "33860 primes below 400000\n"
    )
    summary = job.summary()
    assert sum(summary.calls("is_prime")) == 400_000
    assert summary.calls("MPI_Mrecv")[0] == 22
    assert len(matched_messages(job.trace)) == 44


def test_c_example(job):
    assert job.mpirun(2, compiled(TOP / "examples/ring.c")).stdout == "2000 hops\n"
    summary = job.summary()
    assert summary.messages() == {(0, 1): (1000, 800_000), (1, 0): (1000, 800_000)}
    assert {function["kind"] for function in summary["functions"]} == {"mpi"}
    assert summary["python"] is None


def test_library_needs_libc_alone_and_exports_only_what_it_wraps(job):
    dynamic = job.run("objdump", "-p", LIBRARY).stdout.splitlines()
    needed = {line.split()[1] for line in dynamic if "NEEDED" in line}
    assert {name for name in needed if not name.startswith("ld-linux")} == {"libc.so.6"}
    exported = job.run("nm", "-Dj", "--defined-only", LIBRARY).stdout.split()
    assert {"MPI_Send", "mpyprof_push"} <= set(exported)
    others = {name for name in exported if not name.lower().startswith(("mpi_", "mpyprof_"))}
    on_files = re.findall(
        r"^[A-Z_]+\((\w+),", (TOP / "sources/files/functions.def").read_text(), re.M
    )
    for_gpus = {"getenv", "InitializeInjection", "InitializeInjectionNvtx2"}
    for_gpus |= {f"ncclProfiler_v{version}" for version in (2, 3, 4)}
    changes = re.findall(
        r"^EXPORTED int (\w+)", (TOP / "sources/process_changes.c").read_text(), re.M
    )
    assert others - {"__etext"} == {*changes, *on_files, *for_gpus}
