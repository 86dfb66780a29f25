"""Fixtures, and the closing line."""

import pytest
from harness import PROGRAMS, Job


def pytest_addoption(parser):
    parser.addoption("--store-expected", action="store_true", help="write tests/data/expected anew")


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path)


@pytest.fixture(scope="module")
def module_job(tmp_path_factory):
    return Job(tmp_path_factory.mktemp("job"))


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
    job = Job(tmp_path_factory.mktemp("viewed"))
    job.mpirun(3, PROGRAMS / "viewed.py", LINES="__main__:pass_on", ROOFLINE=1)
    return job


@pytest.fixture(scope="session")
def chatter(tmp_path_factory):
    job = Job(tmp_path_factory.mktemp("chatter"))
    job.mpirun(2, PROGRAMS / "chatter.py")
    return job


@pytest.fixture(scope="session")
def sampled(tmp_path_factory):
    job = Job(tmp_path_factory.mktemp("sampled"))
    job.mpirun(2, PROGRAMS / "imbalance.py", MODE="sample", SAMPLE_RATE=500)
    return job
