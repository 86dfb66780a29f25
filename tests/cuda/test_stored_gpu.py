"""Traces that were recorded on an NVIDIA H200, and then made anonymous.

Their programs are those of test_real_frameworks.py and test_real_nccl.py.
"""

import pytest
from harness import TOP


@pytest.fixture(scope="module")
def stored(module_job):
    module_job.run("tar", "-xf", TOP / "tests/data/real-gpu.tar.xz")
    return module_job


def test_a_hundred_kernels_of_10_ms(stored):
    gpu = stored.summary("--gpu", trace="cupy.h5")["gpu"]
    (kernel,) = gpu["kernels"]
    assert (kernel["name"], kernel["line"], kernel["calls"]) == ("spin", 12, 100)
    assert (kernel["total_s"], kernel["awaited_s"]) == pytest.approx((1, 1), rel=0.01)
    assert {row["line"]: row["bytes"] for row in gpu["copies"]} == {10: 8000, 13: 8000}


def test_jax_waits_with_no_call_of_cuda_and_its_compiler_starves_nothing(stored):
    """The program timed its loop at 1.27 s, all of which the GPU was busy for."""
    summary = stored.summary("--gpu", trace="jax.h5")
    stepping = [row for row in summary["gpu"]["kernels"] if row["line"] == 9]
    assert sum(row["total_s"] for row in stepping) == pytest.approx(1.27, rel=0.01)
    assert sum(row["awaited_s"] for row in stepping) == pytest.approx(1.27, rel=0.1)
    assert summary["findings"] == []


def test_a_rank_that_is_40_ms_late_for_a_hundred_all_reduces(stored):
    summary = stored.summary(trace="nccl-straggler.h5")
    (finding,) = summary["findings"]
    assert (finding["rank"], finding["user_line"]["line"]) == (1, 11)
    assert finding["saving_s"] == pytest.approx(4, rel=0.02)
    all_reduce = summary.function("nccl:all_reduce")
    assert (all_reduce["calls"], all_reduce["bytes"]) == ([100, 100], [100 * 4000] * 2)
