"""A step is a turn of the outermost loop, and takes in no set-up."""

import random

import pytest
from made_up import exactly, summarise

OUTER_STEPS = 20
NESTED = {
    2: "mesh()",
    3: "for step in range(20):",
    4: "    advance()",
    5: "    for iteration in range(50):",
    6: "        relax()",
    7: "        world.Allreduce(mine, total)",
    8: "    u = advance_here",
    9: "save()",
}


def work(rank, name, ms, called_at):
    with rank.function(name, line=100, called_at=called_at):
        rank.compute(ms, line=101)


def loop_of(job, program, texts=None, size=2):
    phases = summarise(job, size, program, texts=texts, call_ms=0.01)["phases"]
    assert phases
    return phases[1]["steps"], phases[0]["time_s"], phases[2]["time_s"]


def inner_counts(varies):
    chance = random.Random(7)
    return [chance.choice([4, 9, 30, 50, 200]) if varies else 50 for _ in range(OUTER_STEPS)]


@pytest.mark.parametrize("varies", [False, True], ids=["even", "varying"])
@pytest.mark.parametrize("inner", ["function", "mpi", "function and mpi"])
@pytest.mark.parametrize(
    ("outer", "texts"), [("call", NESTED), ("call", None), ("inline", NESTED), ("wraps", None)]
)
def test_inner_iterations_are_no_steps(job, outer, texts, inner, varies):
    def iterate(rank, count):
        for _ in range(count):
            if "function" in inner:
                work(rank, "relax", 1, 6)
            else:
                rank.compute(1, line=6)
            if "mpi" in inner:
                rank.allreduce(line=7)

    def program(rank):
        work(rank, "mesh", 300, 2)
        for count in inner_counts(varies):
            if outer == "wraps":
                with rank.function("solve", line=50, called_at=4):
                    iterate(rank, count)
                continue
            if outer == "call":
                work(rank, "advance", 8, 4)
            iterate(rank, count)
            if outer == "inline":
                rank.compute(8, line=8)
        work(rank, "save", 100, 9)

    steps, start_up_s, shutdown_s = loop_of(job, program, texts)
    assert steps == OUTER_STEPS
    # Code without calls may lie on either side of the loop's ends.
    assert (start_up_s, shutdown_s) == pytest.approx((0.3, 0.1), abs=0.0081)


@pytest.mark.parametrize("indent", ["", "    "], ids=["bare", "under main"])
@pytest.mark.parametrize("output_ms", [3, 200])
@pytest.mark.parametrize("remainder", [0, 9])
@pytest.mark.parametrize("output", ["call", "inline"])
def test_an_output_in_every_tenth_step_makes_no_outer_loop(
    job, output, remainder, output_ms, indent
):
    if output == "inline":
        output_ms += 10

    def program(rank):
        for step in range(100):
            work(rank, "relax", 10, 3)
            if step % 10 == remainder and output == "call":
                work(rank, "output", output_ms, 5)
            elif step % 10 == remainder:
                rank.compute(output_ms, line=5)

    texts = {3: f"{indent}    relax()", 5: f"{indent}        output()"}
    assert loop_of(job, program, texts)[0] == 100


def test_the_calls_of_a_compiled_solver_are_no_steps(job):
    def program(rank):
        for count in inner_counts(varies=True):
            work(rank, "advance", 1, 3)
            for _ in range(count):
                rank.compute(1, line=4, native="MatMult")
                rank.allreduce(line=4)
                rank.barrier(line=4)

    assert loop_of(job, program, {3: "    advance()", 4: "    ksp.solve(b, u)"})[0] == OUTER_STEPS


def test_the_stages_of_a_step_are_one_step(job):
    def program(rank):
        for _ in range(30):
            for line in range(3, 7):
                work(rank, "slope", 10, line)

    assert loop_of(job, program, {line: f"    k{line} = slope(u)" for line in range(3, 7)})[0] == 30


@pytest.mark.parametrize("size", [2, 64])
@pytest.mark.parametrize("warm_ups", [1, 3, 12])
@pytest.mark.parametrize(("mesh_ms", "meets"), [(300, False), (300, True), (5, True)])
def test_calls_that_warm_up_are_set_up(job, size, warm_ups, mesh_ms, meets):
    def program(rank):
        for _ in range(warm_ups):
            work(rank, "step", 20, 2)
        work(rank, "mesh", mesh_ms, 3)
        for _ in range(40):
            work(rank, "step", 20, 5)
            if meets:
                rank.barrier(line=6)

    steps, start_up_s, _ = loop_of(job, program, size=size)
    assert (steps, start_up_s) == exactly((40, (20 * warm_ups + mesh_ms) / 1000))


def test_a_stall_or_a_late_diagnostic_leaves_the_first_steps_in(job):
    def program(rank):
        for step in range(40):
            work(rank, "step", 20, 5)
            if step == 5:
                rank.compute(200, line=6)
            if step > 1:
                work(rank, "diagnose", 1, 7)

    assert loop_of(job, program)[0] == 40


@pytest.mark.parametrize("outer", ["advance()", "time.sleep(0.02)"])
def test_a_real_nested_loop(job, outer):
    program = f"""
        import time
        from mpi4py import MPI
        def advance():
            time.sleep(0.02)
        def relax():
            time.sleep(0.0005)
        MPI.COMM_WORLD.allreduce(1)  # The first one copies the communicator, which is set-up.
        time.sleep(0.1)
        for step in range(12):
            {outer}
            for iteration in range(25):
                relax()
                MPI.COMM_WORLD.allreduce(1)
    """
    job.mpirun(2, job.script(program))
    assert job.summary()["phases"][1]["steps"] == 12
