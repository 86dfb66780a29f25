"""Which symbol names a native function, where a library has several for one address."""

from harness import shared

NAMES = ("exported", "kept_private", "only_weak")


def test_each_function_gets_its_own_best_name(job):
    library = shared("aliased_functions.c", "-O0", "-g0")
    script = f"import ctypes; ctypes.CDLL({str(library)!r}).run_all()"
    job.alone("py3.11", "-c", script, MODE="sample", SAMPLE_RATE=1000)
    names = job.summary().names()
    assert names >= set(NAMES)
    assert not [name for name in names if name.endswith(("_alias", "_label"))]
