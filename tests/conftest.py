"""Fixtures, and the closing line."""

import shutil
import tempfile

import pytest
from harness import PROGRAMS, Job

# No test in these folders depends on how MPI waits, so their ranks need not spin.
FOLDERS_OF_RESTING_RANKS = {
    "analysis",
    "collector",
    "format",
    "lib",
    "tools",
    "tests",
    "sources",
    "pyhooks",
    "pmpi",
    "cuda",
    "emulator",
}


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    """Python's pools put sockets under a job's TMPDIR, and a socket's path must be short."""
    if config.option.basetemp is None:
        config.option.basetemp = tempfile.mkdtemp(prefix="tests.", dir="/tmp")
        config.has_own_basetemp = True


def pytest_sessionfinish(session, exitstatus):
    """The folders of a failed run stay, for a look at their traces."""
    if exitstatus == 0 and hasattr(session.config, "has_own_basetemp"):
        shutil.rmtree(session.config.option.basetemp, ignore_errors=True)


def pytest_addoption(parser):
    parser.addoption("--store-expected", action="store_true", help="write tests/data/expected anew")


@pytest.fixture
def job(request, tmp_path):
    return Job(tmp_path, request.path.parent.name in FOLDERS_OF_RESTING_RANKS)


@pytest.fixture(scope="module")
def module_job(request, tmp_path_factory):
    return Job(tmp_path_factory.mktemp("job"), request.path.parent.name in FOLDERS_OF_RESTING_RANKS)


def pytest_unconfigure(config):
    if hasattr(config, "workerinput"):
        return
    stats = config.pluginmanager.get_plugin("terminalreporter").stats
    passed, failed, errors, skipped = (
        len(stats.get(kind, [])) for kind in ("passed", "failed", "error", "skipped")
    )
    print(f"{passed} passed, {failed + errors} failed, {skipped} skipped")


@pytest.fixture(scope="session")
def viewed(tmp_path_factory):
    """A job that has run programs/viewed.py."""
    job = Job(tmp_path_factory.mktemp("viewed"), ranks_rest=True)
    job.mpirun(
        3, PROGRAMS / "viewed.py", LINES="__main__:pass_on", ROOFLINE=1, OVERHEAD="unlimited"
    )
    return job


@pytest.fixture(scope="session")
def chatter(tmp_path_factory):
    job = Job(tmp_path_factory.mktemp("chatter"), ranks_rest=True)
    job.mpirun(2, PROGRAMS / "chatter.py")
    return job


@pytest.fixture(scope="session")
def sampled(tmp_path_factory):
    job = Job(tmp_path_factory.mktemp("sampled"))
    job.mpirun(2, PROGRAMS / "imbalance.py", MODE="sample", SAMPLE_RATE=500)
    return job
