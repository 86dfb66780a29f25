"""mpyprof-diff."""

import ctypes
import json
import shutil

import h5py
import numpy as np
import pytest
from harness import ODD_SHOWN, PROGRAMS, TOP, between, measured, said, shared, usually
from made_up import exactly, write_trace
from scipy.stats import mannwhitneyu


def three_functions(file, first_line, grows_ms, shrinks_ms):
    def program(rank):
        times_ms = {"grows": grows_ms, "shrinks": shrinks_ms, "steady": 100}
        for line, (name, ms) in enumerate(times_ms.items(), first_line):
            with rank.function(name, line, f"/made/up/{file}", module="__main__"):
                rank.sleep(ms)

    return program


@pytest.fixture(scope="module")
def pair(module_job):
    """The second program has moved its lines, and has another name."""
    write_trace(module_job.folder / "a.h5", 2, three_functions("app.py", 6, 100, 200))
    write_trace(module_job.folder / "b.h5", 2, three_functions("new.py", 8, 300, 100))
    module_job.script("print('no trace')")
    return module_job


def diff(job, *arguments):
    return json.loads(job.run("mpyprof-diff", "--json", *arguments).stdout)


def verdicts(comparison):
    found = {f["name"]: f["max_s"]["verdict"] for f in comparison["functions"]}
    return {name: verdict for name, verdict in found.items() if verdict in ("grew", "shrank")}


def test_what_grew_and_shrank(pair):
    (comparison,) = diff(pair, "a.h5", "--vs", "b.h5")["comparisons"]
    assert verdicts(comparison) == {"grows": "grew", "shrinks": "shrank"}
    assert comparison["functions"][0]["max_s"]["after"] == exactly(0.3)
    assert comparison["wall_s"]["change"] == exactly(0.1)
    assert comparison["wall_s"]["low"] is None
    text = pair.run("mpyprof-diff", "a.h5", "--vs", "b.h5").stdout
    assert text.startswith("1 run against 1, on 2 ranks: the runtime grew by 25")
    assert "cannot tell a change from noise" in text
    assert (
        "no difference"
        in pair.run("mpyprof-diff", "--region=steady", "a.h5", "--vs", "b.h5").stdout
    )


def test_two_real_runs_of_a_script_that_was_renamed_and_edited(job):
    program = """
import sys, time
def grows(): time.sleep(float(sys.argv[1]))
began = time.monotonic()
grows()
print(f"grows={time.monotonic() - began}")
"""
    before = measured(job.alone("py3.11", job.script(program), 0.1, OUTPUT="a.h5"))
    after = measured(
        job.alone("py3.11", job.script("\n\n" + program, "new.py"), 0.6, OUTPUT="b.h5")
    )
    (comparison,) = diff(job, "a.h5", "--vs", "b.h5")["comparisons"]
    (grows,) = (f["max_s"] for f in comparison["functions"] if f["name"] == "grows")
    assert grows["verdict"] == "grew"
    assert grows["before"] == between(0.0999, 1.001 * before["grows"])
    assert grows["after"] == between(0.599, 1.001 * after["grows"])


def test_the_gate(pair):
    result = pair.run("mpyprof-diff", "a.h5", "--vs", "b.h5", "--fail-above", 10, status=1)
    assert "which is above 10%" in said(result)[0] and "grows" in result.stdout
    pair.run("mpyprof-diff", "--fail-above", "40%", "a.h5", "--vs", "b.h5")
    pair.run("mpyprof-diff", "--fail-above", 0, "b.h5", "--vs", "a.h5")


def noisy(job, source, side, factors, generator, slower=1.0):
    """Copies of a trace, each slower by its factor, and by 4% of noise in every figure."""
    paths = [job.folder / f"{side}{i}.h5" for i in range(len(factors))]
    for path, factor in zip(paths, factors):
        with h5py.File(shutil.copy(source, path), "r+") as file:
            own = file["totals/exclusive_ns"][:].astype("i8")
            grows = file["totals/function"][:] == list(file["functions/name"]).index(b"grows")
            new = own * factor * generator.lognormal(0, 0.04, len(own)) * np.where(grows, slower, 1)
            del file["totals/exclusive_ns"]
            file["totals/exclusive_ns"] = new.astype("i8")
            calls = np.isin(file["functions/name"][:], [b"grows", b"shrinks", b"steady"])
            useful = new[calls[file["totals/function"][:]]].reshape(2, 3).sum(1)
            file["ranks/useful_ns"][:] = useful
            file["ranks/span_end_ns"][:] = file["ranks/span_start_ns"][:] + useful.max()
    return paths


@pytest.mark.parametrize("seed", usually([0, 1], 2))
def test_noise_and_warm_up_runs_are_no_difference(job, pair, seed):
    generator, source = np.random.default_rng(seed), pair.folder / "a.h5"
    before, after = (generator.lognormal(0, 0.05, 50) for _ in range(2))
    (before, after)[seed % 2][:2] *= 4
    sides = [
        *noisy(job, source, "a", before, generator),
        "--vs",
        *noisy(job, source, "b", after, generator),
    ]
    text = job.run("mpyprof-diff", "--fail-above", 0, *sides).stdout
    assert text.startswith("50 runs against 50, on 2 ranks: no difference.")
    assert "hold together with 95% confidence" in text


def test_a_small_change_shows_through_noise(job, pair):
    generator, source = np.random.default_rng(7), pair.folder / "a.h5"
    before = noisy(job, source, "a", [4, *generator.lognormal(0, 0.01, 19)], generator)
    after = noisy(job, source, "b", generator.lognormal(0, 0.01, 20), generator, slower=1.2)
    (comparison,) = diff(job, *before, "--vs", *after)["comparisons"]
    assert verdicts(comparison) == {"grows": "grew"}
    change = comparison["functions"][0]["max_s"]
    assert 0.005 < change["low"] < 0.2 * change["before"] < change["high"] < 0.035


@pytest.mark.parametrize(("n", "m"), [(2, 2), (3, 5), (10, 10), (20, 20), (50, 40)])
def test_intervals_agree_with_scipy(n, m):
    class Measurements(ctypes.Structure):
        _fields_ = (("values", ctypes.c_void_p), ("count", ctypes.c_size_t))

    library = ctypes.CDLL(
        shared(
            "../../analysis/comparison/shift.c",
            f"-I{TOP}",
            "-Wno-missing-field-initializers",
            "-lm",
        )
    )
    a, b = (
        np.random.default_rng(size + m).exponential(size=size) + i for i, size in enumerate([n, m])
    )
    b = b + np.random.default_rng(1).normal(0, 0.1, m)
    shift = (ctypes.c_double * 5)()
    library.shift_estimate(
        shift, Measurements(a.ctypes.data, n), Measurements(b.ctypes.data, m), ctypes.c_double(0.95)
    )
    before, after, low, high, confidence = shift
    assert (before, after) == pytest.approx((np.median(a), np.median(b)))
    for outside in (low - 1e-12, high + 1e-12):
        chance = mannwhitneyu(a + outside, b, method="exact").pvalue
        assert chance == pytest.approx(1 - confidence, rel=0.02)
    if (n, m) == (2, 2):
        assert (low, high) == (b.min() - a.max(), b.max() - a.min()), "too few for 95%"
    else:
        assert confidence >= 0.95


def test_scaling_names_the_serial_part_and_not_those_who_wait(job):
    def program(rank):
        with rank.function("step", line=6, called_at=7):
            with rank.function("shared_out", line=4, called_at=6):
                rank.sleep(600 / rank.size, line=4)
            with rank.function("serial", line=5, called_at=6):
                rank.sleep(200 * (rank.number == 0), line=5)
            rank.barrier(line=6)

    for ranks in (1, 2, 4):
        write_trace(job.folder / f"{ranks}.h5", ranks, program)
    (scaling,) = diff(job, "--region=step", "1.h5", "--vs", "4.h5", "2.h5")["scaling"]
    assert [s["speedup"] for s in scaling["steps"]] == exactly([1, 1.6, 0.8 / 0.35])
    assert scaling["obstacles"][0]["name"] == "serial"
    assert scaling["obstacles"][0]["lost_s"] == exactly(0.15)
    assert (
        "What stops scaling, from 1 to 4 ranks:\n  serial ("
        in job.run("mpyprof-diff", "1.h5", "4.h5").stdout
    )
    assert diff(job, "--weak", "1.h5", "2.h5")["scaling"][0]["steps"][1]["efficiency"] > 1.4
    both = diff(job, "1.h5", "2.h5", "--vs", "1.h5", "2.h5")
    assert [c["ranks"] for c in both["comparisons"]] == [1, 2]
    assert [s["side"] for s in both["scaling"]] == ["before", "after"]
    result = job.run("mpyprof-diff", "--fail-above", 5, "1.h5", "--vs", "2.h5", status=2)
    assert "same number of ranks" in said(result)[0]


def test_names_stay_text_and_other_threads_count(job, viewed):
    text = job.run("mpyprof-diff", "--top", 50, viewed.trace, "--vs", viewed.trace).stdout
    assert ODD_SHOWN[:30] in text and "helper (viewed.py" in text


def test_a_killed_run_never_passes_the_gate(job, pair):
    job.mpirun(2, PROGRAMS / "imbalance.py", COLLECT="later", CHECKPOINT=0)
    max(job.spool.glob("*/*.state")).unlink()
    job.run("mpyprof-recover", job.spool)
    sides = [pair.folder / "a.h5", "--vs", "trace.h5"]
    assert "incomplete" in said(job.run("mpyprof-diff", *sides))[0]
    assert "incomplete" in said(job.run("mpyprof-diff", "--fail-above=9", *sides, status=1))[0]


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("a.h5", 2, "on each side"),
        ("a.h5 b.h5 --vs", 2, "on each side"),
        ("a.h5 b.h5", 2, "put --vs between"),
        ("a.h5 --vs b.h5 --fail-above lots", 2, "takes a percentage"),
        ("a.h5 --vs app.py", 1, "app.py is not an mpyprof trace"),
    ],
)
def test_bad_input_names_its_cause(pair, arguments, status, cause):
    assert cause in said(pair.run("mpyprof-diff", *arguments.split(), status=status))[0]
