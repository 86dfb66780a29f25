"""The real NVTX, from C and from Python. It needs no GPU."""

from harness import ENV, said, shared


def test_ranges_and_marks_from_c(job):
    library = shared("../cuda/nvtx_ranges.c", f"-isystem{ENV}/cuda13/nvidia/cu13/include")
    program = f"import ctypes; print(ctypes.CDLL('{library}').annotate())"
    done = job.alone("py3.13", "-c", program)
    assert done.stdout == job.run(ENV / "py3.13/bin/python", "-c", program).stdout
    assert len(said(done)) == 1
    summary = job.summary("--tree")
    found = {
        path[path.index("outer") :]: row["calls"]
        for path, row in summary.paths().items()
        if "outer" in path
    }
    assert found == {
        ("outer",): 1,
        ("outer", "wide"): 3,
        ("outer", "wide", "here"): 3,
        ("outer", "started"): 1,
        ("outer", "solver: kept"): 1,
    }
    assert summary.function("here")["kind"] == "mark" and not any(
        "NCCL" in name for name in summary.names()
    )


def test_xla_keeps_its_annotations_for_its_own_profiler(job):
    library = shared("../cuda/nvtx_ranges.c", f"-isystem{ENV}/cuda13/nvidia/cu13/include")
    program = f"import ctypes; print(ctypes.CDLL('{library}').xla_sees_a_tool())"
    assert job.alone("py3.13", "-c", program).stdout == "0\n"


def test_pythons_package(job):
    job.env["PYTHONPATH"] = str(ENV / "cuda13")
    script = job.script("""
        import nvtx
        def work():
            pass
        for _ in range(4):
            with nvtx.annotate("step"):
                work()
    """)
    job.alone("py3.11", script)
    summary = job.summary("--tree")
    assert summary.calls("step") == [4] and ("<module>", "step", "work") in summary.paths()
