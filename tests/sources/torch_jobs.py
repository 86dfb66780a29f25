"""What the tests of PyTorch share. `make check-torch` names another environment in TORCH_ENV."""

import os

from harness import PROGRAMS, python

OLDEST, NEWEST = "torch2.9", os.environ.get("TORCH_ENV", "torch")
WITHOUT_COLLECTIONS = f"PYTHONPATH={PROGRAMS / 'without_collections'}"


def torchrun(job, ranks, *words, torch=NEWEST, preload=True, options=("--standalone",), **settings):
    """The whole command line."""
    launcher = [python(torch), "-m", "torch.distributed.run", *options, "--nproc-per-node", ranks]
    before = job.preload(**settings) if preload else ["env"]
    return [*before, "OMP_NUM_THREADS=1", WITHOUT_COLLECTIONS, *launcher, *words]


def forked(job, ranks, *words, torch=NEWEST, preload=True):
    """Like `torchrun`, for a third of the processor time, where the launcher does not matter."""
    before = job.preload() if preload else ["env"]
    launcher = [python(torch), PROGRAMS / "torch_forking.py", ranks]
    return [*before, "OMP_NUM_THREADS=1", WITHOUT_COLLECTIONS, *launcher, *words]


def line_of(program, mark):
    lines = (PROGRAMS / program).read_text().splitlines()
    (number,) = (n for n, line in enumerate(lines, 1) if line.endswith(f"# {mark}"))
    return number
