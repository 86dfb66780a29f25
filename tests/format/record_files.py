"""Records the archives in tests/data: `record_files.py PREFIX traces|killed VERSION`, run as root.

It is run once for each version of the trace or the spool, with the installed release that writes that version. The
jobs run in namespaces of their own, so that the files name no path or host of this machine.
"""

import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from harness import ENV, PROGRAMS, TOP, Job, native_work, shared, wait_until

ROOT = Path("/opt")
PYTHON, LIBRARY = ROOT / "python/bin/python", ROOT / "mpyprof/lib/libmpyprof.so"
SERIAL = "import colorsys, posix\nif posix.fork(): posix.wait()\nelse: colorsys.rgb_to_hsv(1, 0, 0)"
COUNTERS = {"COUNTERS": "flops=sde:::TEST::ops", "ROOFLINE": 1}


def prepare(prefix):
    subprocess.run(["hostname", "node"], check=True)
    subprocess.run(["mount", "-t", "tmpfs", "none", ROOT], check=True)
    for name, folder in {"python": ENV / "py3.13", "mpyprof": prefix}.items():
        (ROOT / name).mkdir()
        subprocess.run(["mount", "--bind", folder, ROOT / name], check=True)
    job = Job(ROOT)
    job.env["PATH"] = f"{ROOT}/mpyprof/bin:{ROOT}/python/bin:{job.env['PATH']}"
    shutil.copy(PROGRAMS / "every_kind.py", job.folder / "app.py")
    neutral = f"-fdebug-prefix-map={PROGRAMS}={job.folder}"
    shutil.copy(native_work(neutral), job.folder / "native_work.so")
    shutil.copy(shared("sde_counter.c", "-lsde"), ROOT / "counter.so")
    shutil.copy(shared("yield_when_idle.c"), ROOT / "yield.so")
    return job


def launch(ranks, case, *wrapper, **settings):
    settings = {"MODULES": "__main__", "MIN_DURATION": 0, "COMPRESS": 0} | settings
    return [
        *("mpirun", "-np", ranks, "env", f"LD_PRELOAD={LIBRARY}:{ROOT}/counter.so:{ROOT}/yield.so"),
        *(f"MPYPROF_{name}={value}" for name, value in settings.items()),
        *(*wrapper, PYTHON, "app.py", case),
    ]


def kill_once_stopped(job, ranks, case, **settings):
    """Gives the spool and the checkpoint, which has been appended to."""
    with job.start(*launch(ranks, case, CHECKPOINT="1s", **settings)) as process:
        wait_until(lambda: len(list(job.folder.glob("stopped-*"))) == ranks)
        time.sleep(1.2)
        process.send_signal(signal.SIGTERM)
        process.wait()
    job.wait_for_keeper()
    for folder in job.folder.glob("stopped-*"):
        folder.rmdir()
    return job.spools()[0], job.checkpoints()[0]


def record_traces(job):
    job.run(*launch(3, "everything", OUTPUT="mpi.h5", LINES="pass_on", COMPRESS=1, **COUNTERS))
    job.run(*launch(2, "sampled", OUTPUT="sampled.h5", MODE="sample", SAMPLE_RATE=200))
    job.run(*launch(1, "steps", OUTPUT="one-rank.h5", C_CALLS=1))
    for name, slowness in {"fast-1": 1, "fast-2": 1, "slow-1": 2, "slow-2": 2}.items():
        job.run(*launch(2, "steps", OUTPUT=f"{name}.h5"), env={"SLOWNESS": str(slowness)})
    emulator = ("mpyprof-run", "--flops=emulated", "--")
    job.run(*launch(2, "steps", *emulator, OUTPUT="emulated.h5"), timeout=600)
    serial = (f"LD_PRELOAD={LIBRARY}", "MPYPROF_OUTPUT=serial.h5", "MPYPROF_COMPRESS=0")
    job.run("env", *serial, PYTHON, "-I", "-S", "-c", SERIAL)

    spool, checkpoint = kill_once_stopped(job, 3, "hung")
    job.run("mpyprof-recover", spool, "-o", "hung.h5")
    for folder in (spool, checkpoint):
        shutil.rmtree(folder)
    return [name for name in job.files() if name.endswith(".h5")]


def record_killed(job):
    spool, checkpoint = kill_once_stopped(job, 2, "long_and_hung", LINES="pass_on", **COUNTERS)
    spool.rename(job.folder / "spool")
    checkpoint.rename(job.folder / "checkpoint")
    return ["spool", "checkpoint"]


def main(prefix, name, version):
    job = prepare(Path(prefix).resolve())
    files = {"traces": record_traces, "killed": record_killed}[name](job)
    archive = TOP / f"tests/data/{name}-v{version}.tar.xz"
    job.run("tar", "-caf", archive, *files, env={"XZ_OPT": "-9"})


if __name__ == "__main__":
    if sys.argv[-1] == "--unshared":
        main(*sys.argv[1:-1])
    else:
        inside = ["unshare", "--mount", "--uts", sys.executable, *sys.argv, "--unshared"]
        sys.exit(subprocess.run(inside, check=False).returncode)
