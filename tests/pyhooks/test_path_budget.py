"""Whatever runs first, the time loop keeps whole call paths."""

import pytest

# Three layers of 45 functions, each of which calls all of the next: 93,000 paths that run once.
PILE = "\n".join(
    [f"def f2_{i}(): pass" for i in range(45)]
    + [
        f"def f{layer}_{i}(): " + "; ".join(f"f{layer + 1}_{j}()" for j in range(45))
        for layer in (1, 0)
        for i in range(45)
    ]
    + [f"f0_{i}()" for i in range(45)]
)

LOOP = """
    import time
    from mpi4py import MPI
    def quick(): pass
    def extra(): time.sleep(0.002)
    def physics(): quick(); extra()
    def step(): physics(); MPI.COMM_WORLD.Barrier()
    for _ in range(20): step()
"""


def install(job, name, text):
    folder = job.folder / "site-packages"
    folder.mkdir(exist_ok=True)
    job.script(text, f"site-packages/{name}.py")
    job.env["PYTHONPATH"] = str(folder)


def calls_below(summary, name):
    """By path from `name` on, the calls that have their whole path."""
    return {
        path[path.index(name) :]: row["calls"]
        for path, row in summary.paths().items()
        if name in path and not row["folded"] and "<garbage collection>" not in path
    }


@pytest.mark.parametrize(
    ("stack", "installed", "in_import"),
    [("debian", True, False), ("conda", False, False), ("conda", True, True)],
)
def test_loop_after_many_paths(job, stack, installed, in_import):
    if installed:
        install(job, "pile", PILE)
    else:
        job.script(PILE, "pile.py")
    script = job.script("\n    import pile" + LOOP, "loop.py")
    job.mpirun(1, job.script("import loop") if in_import else script, stack=stack)
    summary = job.summary("--tree")
    assert calls_below(summary, "step") == {
        ("step",): 20,
        ("step", "physics"): 20,
        ("step", "physics", "quick"): 20,
        ("step", "physics", "extra"): 20,
        ("step", "MPI_Barrier"): 20,
    }
    assert [summary.calls(f"f{layer}_44") for layer in range(3)] == [[1], [45], [45 * 45]]
    assert job.summary("--region", "step").calls("extra") == [20]
    assert ("folded" in job.text()) != installed


def test_folded_paths_that_turn_out_to_matter(job):
    """All of it is one call into a library, whose share the pile has used up."""
    install(job, "pile", PILE)
    install(
        job,
        "solver",
        """
        import time
        from mpi4py import MPI
        import pile
        def factor(): time.sleep(0.3)
        def once(): factor()
        def exchange(): MPI.COMM_WORLD.Barrier()
        def tiny(): pass
        def iterate(): tiny()
        def solve():
            once()
            exchange()
            for _ in range(200):
                iterate()
                time.sleep(0.004)
        solve()
        """,
    )
    job.mpirun(1, job.script("import solver"))
    summary = job.summary("--tree")
    calls = calls_below(summary, "solve")
    assert calls["solve", "once", "factor"] == calls["solve", "exchange", "MPI_Barrier"] == 1
    assert 100 < calls["solve", "iterate", "tiny"] < 200
    assert summary.calls("tiny") == summary.calls("iterate") == [200]
    (row,) = [row for row in summary["tree"] if row["name"] == "factor" and not row["folded"]]
    factor = summary.function("factor")
    assert row["mean_s"] >= 0.299
    times = [row["exclusive_mean_s"], *factor["inclusive_s"], *factor["exclusive_s"]]
    assert times == pytest.approx([row["mean_s"]] * 3, abs=1e-5)
