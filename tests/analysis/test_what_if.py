"""Predictions of the runtime after a change, against a second made-up run that has the change."""

import json

import h5py
import pytest
from harness import PREFIX, python, usually
from made_up import PACKAGES, at_every_size, at_sizes_from, write_trace
from random_programs import random_program

NETWORK = {"latency_ms": 0.001, "call_ms": 0.001}


def predict(job, *changes):
    return job.summary(*(f"--what-if={change}" for change in changes))["what_if"]


def climate(rank):
    """Ten steps of 35 ms. The even ranks have 5 ms to spare."""
    for _ in range(10):
        if rank.number % 2 == 0:
            with rank.function("radiation", line=10, called_at=2):
                rank.compute(30, line=11)
        else:
            with rank.function("dynamics", line=20, called_at=3):
                rank.compute(20, line=21)
            with rank.region("chemistry"):
                rank.compute(15, line=4)
        rank.barrier(line=5)


@at_every_size
def test_a_saving_ends_where_another_rank_becomes_the_slowest(job, size):
    write_trace(job.trace, size, climate)
    for changes, saving_s in {
        ("radiation=1",): 0,
        ("radiation=0.5",): 0,
        ("radiation=2",): -0.25,
        ("dynamics=0.5",): 0.05,
        ("dynamics=0.9",): 0.02,
        ("app.py:21=0.9",): 0.02,
        ("chemistry=0.8",): 0.03,
        ("radiation=0.5", "dynamics=0.5"): 0.1,
        ("latency=+5ms",): -0.05,
    }.items():
        answer = predict(job, *changes)
        assert answer["saving_s"] == pytest.approx(saving_s, abs=1e-4), changes
        assert answer["runtime_s"] == pytest.approx(0.35)
        assert answer["predicted_s"] == pytest.approx(0.35 - saving_s, abs=1e-4)


@at_every_size
def test_each_hot_line_has_the_gain_of_its_removal(job, size):
    write_trace(job.trace, size, climate)
    gains = {line["line"]: line["gain_s"] for line in job.summary()["hot_lines"]}
    assert gains == pytest.approx({11: 0, 21: 0.05, 4: 0.05}, abs=1e-4)


@at_every_size
def test_a_slow_rank_is_made_like_the_others(job, size):
    def program(rank):
        for _ in range(10):
            with rank.function("solve", line=10, called_at=2):
                rank.compute(30 if rank.number == 1 else 10, line=11)
            rank.allreduce(line=3)

    write_trace(job.trace, size, program)
    assert predict(job, "rank:1=mean")["predicted_s"] == pytest.approx(0.1, abs=1e-4)
    assert predict(job, "rank:0=0.5")["saving_s"] == pytest.approx(0, abs=1e-4)
    assert predict(job, "solve=balanced")["predicted_s"] == pytest.approx(
        0.1 + 0.2 / size, abs=1e-4
    )


def test_an_ideal_network_leaves_the_work_and_the_waiting(job):
    write_trace(job.trace, 4, climate, latency_ms=3)
    assert predict(job, "network=ideal")["predicted_s"] == pytest.approx(0.35, abs=1e-4)


def scaled(program, function, factor):
    """The same program, with the work in one function really changed."""

    def changed(rank):
        enter, compute, inside = rank.function, rank.compute, [None]

        def note(name, **where):
            inside[0] = name
            return enter(name, **where)

        rank.function = note
        rank.compute = lambda ms, *rest: compute(
            ms * (factor if inside[0] == function else 1), *rest
        )
        program(rank)

    return changed


@pytest.mark.parametrize("seed", usually(range(21), *range(40)))
def test_a_prediction_is_the_runtime_of_the_changed_program(job, seed):
    size = 2 + seed % 7
    factor = [0.001, 0.5, 3][seed % 3]
    program = random_program(seed, size)
    write_trace(job.trace, size, scaled(program, "phase0", factor), **NETWORK)
    real_s = predict(job, "phase0=1")["runtime_s"]
    write_trace(job.trace, size, program, **NETWORK)
    # A loop that polls every 2 ms notices a message up to that much later.
    polls = "MPI_Test" in job.summary().names()
    predicted_s = predict(job, f"phase0={factor}")["predicted_s"]
    assert predicted_s == pytest.approx(real_s, abs=0.02 if polls else 1e-4)


def test_ranks_of_the_summary_agree_with_one_process(job):
    write_trace(job.trace, 64, climate)
    options = ["mpyprof-summary", "--waits", "--what-if", "dynamics=0.9", "trace.h5"]
    alone = job.run(*options).stdout
    assert "about 330 ms in place of 350 ms, which saves 20.0 ms" in alone
    assert "estimate" in alone
    assert job.run("mpirun.mpich", "-np", 2, *options).stdout == alone


def test_an_incomplete_run_gets_no_prediction(job):
    write_trace(job.trace, 2, climate)
    with h5py.File(job.trace, "r+") as file:
        file.attrs["complete"] = 0
    answer = predict(job, "dynamics=0.5")
    assert (answer["predicted_s"], answer["saving_s"]) == (None, None)
    assert "the trace is incomplete" in job.text("--what-if", "dynamics=0.5")
    assert {line["gain_s"] for line in job.summary()["hot_lines"]} == {None}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("dynamics", "looks like relax=0.5"),
        ("dynamics=fast", "not 'fast'"),
        ("dynamics=-1", "not '-1'"),
        ("dynamics=nan", "not 'nan'"),
        ("ocean=0.5", "no such function or region"),
        ("app.py:99=0", "no sample or call"),
        ("rank:2=mean", "ranks 0 to 1"),
        ("latency=+5", "such as +10us"),
        ("network=fast", "takes 'ideal'"),
    ],
)
def test_a_bad_change_is_refused_with_its_cause(job, change, cause):
    write_trace(job.trace, 2, climate)
    result = job.run("mpyprof-summary", "--what-if", change, "trace.h5", status=(1, 2))
    assert cause in result.stderr
    assert result.stdout == ""


@pytest.mark.parametrize("size", [2, 64])
def test_ranks_that_take_turns(job, size):
    def program(rank):
        for _ in range(5):
            if rank.number > 0:
                rank.recv(rank.number - 1, line=2)
            with rank.function("work", line=10, called_at=3):
                rank.compute(30, line=11)
            if rank.number < size - 1:
                rank.send(rank.number + 1, line=4)
            rank.barrier(line=5)

    write_trace(job.trace, size, program)
    finding = job.summary()["findings"][0]
    assert finding["kind"] == "serialised_ranks"
    assert "\n2. " not in job.text()
    assert finding["saving_s"] == pytest.approx(0.15 * (size - 1), abs=1e-4)
    assert "take turns in work" in finding["evidence"]


@pytest.mark.parametrize("size", [2, 64])
@pytest.mark.parametrize("call", ["barrier", "allreduce"])
def test_only_a_barrier_can_be_needless(job, size, call):
    def program(rank):
        for step in range(size * 4):
            with rank.function("work", line=10, called_at=3):
                rank.compute(30 if step % size == rank.number else 10, line=11)
            getattr(rank, call)(line=5)

    write_trace(job.trace, size, program)
    findings = job.summary()["findings"]
    kinds = ["needless_barrier"] * (call == "barrier") + ["moving_imbalance"]
    assert [finding["kind"] for finding in findings] == kinds
    assert "\n2. " not in job.text()
    finding = findings[0]
    saving_s = finding["saving_s" if call == "barrier" else "balancing_saves_s"]
    assert saving_s == pytest.approx(0.08 * (size - 1), abs=1e-4)


@pytest.mark.parametrize("size", [2, 4])
def test_a_master_that_only_hands_out_work(job, size):
    def program(rank):
        for _ in range(20):
            if rank.number == 0:
                for worker in range(1, size):
                    rank.send(worker, line=2)
                for worker in range(1, size):
                    rank.recv(worker, line=3)
            else:
                rank.recv(0, line=5)
                with rank.function("work", line=10, called_at=6):
                    rank.compute(30, line=11)
                rank.send(0, line=7)

    write_trace(job.trace, size, program)
    (finding,) = job.summary()["findings"]
    assert (finding["kind"], finding["rank"]) == ("idle_master", 0)
    assert finding["saving_s"] == pytest.approx(0.6 / size, abs=1e-4)


@at_sizes_from(3)
def test_a_findings_saving_allows_for_the_next_slowest_rank(job, size):
    def program(rank):
        for _ in range(10):
            with rank.function("solve", line=10, called_at=2):
                rank.compute(40 if rank.number == 0 else 10, line=11)
            if rank.number == 1:
                with rank.function("report", line=20, called_at=3):
                    rank.compute(27, line=21)
            rank.allreduce(line=4)

    write_trace(job.trace, size, program)
    finding = job.summary()["findings"][0]
    assert finding["name"] == "solve"
    assert finding["saving_s"] == finding["balancing_saves_s"] == pytest.approx(0.03, abs=1e-4)
    assert finding["advice"].count("about") == 1
    assert "Another rank is nearly as slow" in finding["advice"]
    assert (" in all, " in finding["evidence"]) == (size > 3)


def test_pandas_gives_a_prediction(job):
    write_trace(job.trace, 2, climate)
    script = "import mpyprof; print(mpyprof.open('trace.h5').what_if('dynamics=0.5').to_json())"
    env = {"PYTHONPATH": str(PREFIX / "lib/mpyprof/python")}
    table = json.loads(job.run(python("py3.11"), "-c", script, env=env).stdout)
    assert list(table["saving_s"].values()) == [pytest.approx(0.05, abs=1e-4)]


def test_work_on_another_thread_is_refused(job):
    def program(rank):
        helper = rank.thread()
        with helper.function("prefetch", line=10):
            helper.compute(50, line=11)
        rank.join(helper, line=3)

    write_trace(job.trace, 2, program)
    result = job.run("mpyprof-summary", "--what-if", "prefetch=0.5", "trace.h5", status=1)
    assert "does not follow other threads" in result.stderr


def test_a_line_gains_the_time_of_library_calls_that_no_sample_met(job):
    def program(rank):
        solver = f"{PACKAGES}/solver.py"
        for _ in range(10):
            with rank.function("run", file=solver, called_at=2):
                for part in range(20):
                    with rank.function(f"part{part}", line=10 + part, file=solver):
                        rank.compute(2, line=10 + part if part < 12 else None)
            rank.compute(10, line=3)
            rank.barrier(line=4)

    write_trace(job.trace, 2, program)
    assert predict(job, "app.py:2=0")["saving_s"] == pytest.approx(0.4, abs=1e-4)
    assert "Vectorising" not in job.text().split("app.py:3")[0]
