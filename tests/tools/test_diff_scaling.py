"""mpyprof-diff charges lost scaling to lines and classes, and predicts the runtime at other widths."""

import json
import math

import h5py
import pytest
from made_up import PACKAGES, write_trace
from pytest import approx

SHARED, REPEATED, EXCHANGE = 11, 21, 4
TEXTS = {SHARED: "mine()", REPEATED: "table()", EXCHANGE: "comm.allreduce(x)"}


def program(shared=lambda n: 960 / n, repeated=lambda n: 40, exchange=lambda n: 0, serial=False):
    """Each part is given in milliseconds, by the number of ranks."""

    def run(rank):
        with rank.function("mine", line=10, called_at=2):
            rank.compute(shared(rank.size), SHARED)
        if rank.number == 0 or not serial:
            with rank.function("table", line=20, called_at=3):
                rank.compute(repeated(rank.size), REPEATED)
        rank.collective("MPI_Allreduce", "all_to_all", EXCHANGE, ms=exchange(rank.size))

    return run


def traces(job, made_up, widths=(2, 4), name="np"):
    return [write_trace(job.folder / f"{name}{n}.h5", n, made_up, texts=TEXTS) for n in widths]


def scaling(job, *words):
    (found,) = json.loads(job.run("mpyprof-diff", "--json", *words).stdout)["scaling"]
    first, last = found["steps"][0], found["steps"][-1]
    ideal_s = first["wall_s"] * (1 if found["weak"] else first["ranks"] / last["ranks"])
    assert found["lost_s"] == approx(last["wall_s"] - ideal_s, abs=1e-6)
    for parts in found["lines"], found["classes"]:
        assert sum(part["lost_s"] for part in parts) == approx(found["lost_s"], abs=1e-5)
    losses = [line["lost_s"] for line in found["lines"]]
    assert losses == sorted(losses, reverse=True)
    return found


def losses_ms(found):
    return {
        (row["user_line"] and row["user_line"]["line"], row["class"]): round(
            1000 * row["lost_s"], 2
        )
        for row in found["lines"]
        if abs(row["lost_s"]) > 1e-5
    }


@pytest.mark.parametrize("serial", [False, True])
def test_work_that_is_not_shared_is_charged_to_its_line(job, serial):
    runs = traces(job, program(exchange=lambda n: 4 * math.log2(n), serial=serial))
    found = scaling(job, *runs)
    assert losses_ms(found) == {(REPEATED, "compute"): 20, (EXCHANGE, "communication"): 6}
    assert found["lines"][0]["user_line"]["source"] == "table()" and "prediction" not in found
    text = " ".join(job.run("mpyprof-diff", *runs).stdout.split())
    assert "26.0 ms is lost: computing 20.0 ms, communication 6.00 ms." in text
    assert "computing does not shrink app.py:21 table()" in text


def test_a_librarys_communication_and_unsampled_time_are_charged_too(job):
    def made_up(rank):
        with rank.function("unsampled", line=30, called_at=1):
            rank.compute(100)
        with rank.function("solve", file=f"{PACKAGES}/solver/core.py", called_at=7):
            rank.collective("MPI_Allreduce", "all_to_all", 99, ms=10 * rank.size)

    found = scaling(job, *traces(job, made_up))
    assert losses_ms(found) == {(None, "compute"): 50, (7, "communication"): 30}


def test_a_region_has_its_own_scaling(job):
    found = scaling(job, "--region", "table", "--predict", 16, *traces(job, program()))
    assert losses_ms(found) == {(REPEATED, "compute"): 20}
    assert found["prediction"]["wall_s"] == approx(0.04)


LAWS = {
    "repeated": ({}, (2, 4), []),
    "serial": ({"serial": True}, (2, 4), []),
    "from one rank": ({}, (1, 2), []),
    "a tree": ({"exchange": lambda n: 10 * math.log2(n)}, (2, 4), []),
    "work for each rank": ({"repeated": lambda n: 10 * n}, (2, 4), []),
    "crowding": ({"repeated": lambda n: 400 - 100 / n}, (1, 2), []),
    "a ring": ({"exchange": lambda n: 10 * n}, (2, 4, 8), []),
    "a chain": ({"exchange": lambda n: 200 - 200 / n}, (2, 4, 8), []),
    "between the runs": ({"exchange": lambda n: n}, (2, 8, 32), []),
    "weak": (
        {"shared": lambda n: 300, "exchange": lambda n: 30 * math.log2(n)},
        (2, 4),
        ["--weak"],
    ),
    "weak and serial": ({"shared": lambda n: 300, "repeated": lambda n: 9 * n}, (2, 4), ["--weak"]),
}


@pytest.mark.parametrize("law", LAWS)
def test_the_prediction_is_the_runtime_on_16_ranks(job, law):
    parts, widths, options = LAWS[law]
    runs = traces(job, program(**parts), widths)
    (wide,) = traces(job, program(**parts), [16])
    with h5py.File(wide) as file:
        true_s = file.attrs["runtime_s"]
    prediction = scaling(job, "--predict", 16, *options, *runs)["prediction"]
    assert prediction["wall_s"] == approx(true_s, rel=1e-4) and prediction["estimated"]
    assert 0 < prediction["low_s"] < true_s < prediction["high_s"]


def test_the_range_holds_a_growth_that_two_widths_cannot_tell(job):
    runs = traces(job, program(exchange=lambda n: 20 * n))
    prediction = scaling(job, "--predict", 16, *runs)["prediction"]
    assert prediction["wall_s"] == approx(0.26) and prediction["high_s"] > 0.42


def test_the_width_past_which_efficiency_falls(job):
    """The efficiency is 1040 / (960 + 40 N), which is 70.3% on 13 ranks and 68.4% on 14."""
    runs = traces(job, program())
    assert scaling(job, "--predict", 8, *runs)["prediction"]["efficient_up_to_ranks"] == 13
    text = job.run("mpyprof-diff", "--predict", 16, *runs).stdout
    assert "Estimate for 16 ranks: 100 ms (" in text and "below 70% past 13 ranks." in text
    perfect = traces(job, program(repeated=lambda n: 0))
    assert scaling(job, "--predict", 8, *perfect)["prediction"]["efficient_up_to_ranks"] is None


def test_repeated_runs_count_by_their_median_and_set_the_range(job):
    steady = traces(job, program())
    quick = traces(job, program(repeated=lambda n: 30), name="quick")
    slow = traces(job, program(repeated=lambda n: 140), name="slow")
    calm = scaling(job, "--predict", 16, *steady, *steady)["prediction"]
    noisy = scaling(job, "--predict", 16, *quick, *steady, *slow)["prediction"]
    assert calm["wall_s"] == noisy["wall_s"] == approx(0.1)
    assert noisy["low_s"] < calm["low_s"] < calm["high_s"] < 0.11 < noisy["high_s"]


def test_a_program_in_another_folder_has_the_same_lines(job):
    def made_up(rank):
        with rank.function("table", file=f"/runs/{rank.size}/model.py", called_at=2):
            rank.compute(40, REPEATED)

    found = scaling(job, *traces(job, made_up))
    assert losses_ms(found) == {(REPEATED, "compute"): 20}


def test_it_refuses_where_it_cannot_predict(job):
    two, four = traces(job, program())

    def refusal(status, *words):
        result = job.run("mpyprof-diff", "--predict", *words, status=status)
        assert result.stdout == ""
        return result.stderr

    for runs in [two], [two, two], [two, "--vs", two]:
        assert "two or more numbers of ranks" in refusal(2, 16, *runs)
    assert "whole number" in refusal(2, 0, two, four)
    assert "fewer ranks than the narrowest" in refusal(1, 1, two, four)
    with h5py.File(four, "r+") as file:
        file.attrs["complete"] = 0
    assert "np4.h5 is incomplete" in refusal(1, 16, two, four)


def test_it_warns_of_a_run_that_lacked_cores(job):
    def made_up(rank):
        rank.compute(1000, SHARED)
        queued_ns = 400_000_000 if rank.size == 4 else 0
        rank.set(queued_ns=queued_ns, running_ns=10**9 - queued_ns)

    (warning,) = job.run("mpyprof-diff", "--predict", 8, *traces(job, made_up)).stderr.splitlines()
    assert "np4.h5, rank 0 had no core for 40% of its time" in warning


SLEEPING = """\
import time
from mpi4py import MPI
world = MPI.COMM_WORLD
for step in range(2):
    time.sleep(3.2 / world.size)
    time.sleep(0.6)
    world.Barrier()
"""


@pytest.mark.long
def test_work_that_sleeps_is_predicted_from_2_and_4_ranks_to_16(job):
    script = job.script(SLEEPING)
    for ranks in 2, 4, 16:
        job.mpirun(ranks, script, OUTPUT=f"np{ranks}.h5")
    found = scaling(job, "--predict", 16, "np2.h5", "np4.h5")
    assert found["lines"][0]["user_line"]["source"] == "time.sleep(0.6)"
    assert found["lines"][0]["lost_s"] == approx(0.6, rel=0.1)
    assert found["prediction"]["wall_s"] == approx(job.summary(trace="np16.h5")["wall_s"], rel=0.1)


def test_a_real_run_charges_files_to_their_line_and_leaves_start_up_out(job):
    script = job.script("""\
        import time
        time.sleep(0.3)
        from mpi4py import MPI
        name = f"name{MPI.COMM_WORLD.size}-{MPI.COMM_WORLD.rank}"
        for _ in range(30):
            with open(name, "wb", 0) as file: file.write(bytes(1 << 22))
        time.sleep(0.3)
        MPI.COMM_WORLD.Barrier()
    """)
    for ranks in 1, 2:
        job.mpirun(ranks, script, OUTPUT=f"np{ranks}.h5")
    found = scaling(job, "np1.h5", "np2.h5")
    lines = {row["user_line"]["line"]: row for row in found["lines"] if row["user_line"]}
    assert 2 not in lines and lines[7]["class"] == "compute" and lines[7]["last_s"] > 0.15
    (io,) = (row for row in found["classes"] if row["class"] == "io")
    assert io["first_s"] == approx(job.summary(trace="np1.h5")["per_rank"][0]["io_s"], abs=1e-6)
    assert lines[6]["first_s"] >= 0.8 * io["first_s"] > 0
