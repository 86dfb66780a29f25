"""Whatever goes wrong with CUDA, the job is unharmed and one line says why."""

import shutil

import pytest
from gpu_jobs import doubles, run, with_gpu
from harness import ENV, said

TEN_KERNELS = """
    gpu = device.Device()
    for _ in range(10):
        gpu.spin(1e-5)
    print(gpu.count(), "libcupti" in open("/proc/self/maps").read())
"""


def warning_of(done):
    warning, wrote = said(done)
    assert wrote.startswith("wrote ")
    return warning


def without_cupti(job, version=13):
    with_gpu(job, version)
    shutil.copy(doubles(version) / "libcuda.so.1", job.folder)
    # The machine may have a real one, which comes after this that has none of its functions.
    shutil.copy(doubles(version) / "libnccl.so.2", job.folder / "libcupti.so.13")
    job.env["LD_LIBRARY_PATH"] = job.env["CUDA_HOME"] = str(job.folder)
    return job


def test_nothing_is_loaded_without_cuda_or_when_turned_off(job):
    program = "import os; print(len(os.listdir('/proc/self/task')), 'libcu' in open('/proc/self/maps').read())"
    assert with_gpu(job).alone("py3.13", "-c", program, SAMPLE_RATE=0).stdout == "1 False\n"
    assert "gpu" not in job.summary() and job.summary()["per_rank"][0]["device_wait_s"] == 0
    assert "No GPU work was recorded." in job.text("--gpu") and "GPU" not in job.text()
    assert run(job, TEN_KERNELS, GPU=0).stdout == "10 False\n"
    assert "gpu" not in job.summary()


@pytest.mark.parametrize(
    ("variable", "why"),
    [
        ("DOUBLE_TAKEN", "another profiler has CUPTI"),
        ("CUDA_INJECTION64_PATH", "CUDA_INJECTION64_PATH gives CUPTI to another tool"),
        ("", "CUPTI 12 or 13 was not found"),
    ],
)
def test_cupti_is_taken_or_missing(job, variable, why):
    done = run(
        (with_gpu if variable else without_cupti)(job),
        TEN_KERNELS,
        env={variable or "UNUSED": "libm.so.6"},
    )
    assert done.stdout.startswith("10 ") and warning_of(done).startswith(why)
    assert job.summary()["per_rank"][0]["device_wait_s"] is None
    assert "GPU work was not recorded" in job.text()


@pytest.mark.parametrize(
    ("version", "folder"),
    [
        (13, "site-packages/nvidia/cu13/lib"),
        (12, "site-packages/nvidia/cuda_cupti/lib"),
        (12, "extras/CUPTI/lib64"),
    ],
)
def test_the_wheels_or_the_toolkits_cupti_is_found(job, version, folder):
    (job.folder / folder).mkdir(parents=True)
    (job.folder / "site-packages").mkdir(exist_ok=True)
    shutil.copy(doubles(version) / f"libcupti.so.{version}", job.folder / folder)
    shutil.copy(doubles(version) / "libnccl.so.2", job.folder / "site-packages")
    loads = "\n    ctypes.CDLL(os.path.abspath('site-packages/libnccl.so.2'))"
    run(without_cupti(job, version), loads + TEN_KERNELS)
    assert job.summary().calls("spin<1>") == [10]


def test_the_real_driver_and_cupti_without_a_device(job):
    program = "import ctypes; print(ctypes.CDLL('libcuda.so.1').cuInit(0))"
    folders = [ENV / "cuda-driver/cuda-compat", ENV / "cuda13/nvidia/cu13/lib"]
    job.env |= {"LD_LIBRARY_PATH": ":".join(map(str, folders)), "CUDA_VISIBLE_DEVICES": ""}
    done = job.alone("py3.13", "-c", program)
    assert done.stdout == job.run(ENV / "py3.13/bin/python", "-c", program).stdout != "0\n"
    assert warning_of(done).startswith("CUPTI finds no usable device")


def test_dropped_and_unfinished_records_are_counted(job):
    done = run(with_gpu(job), TEN_KERNELS + "    gpu.spin(9)\n", env={"DOUBLE_DROPS": "4"})
    assert warning_of(done).startswith("4 records of GPU work were lost")
    assert job.summary().calls("spin<1>") == [8]
    assert "or that had not ended, and are not counted: 4." in job.text()


@pytest.mark.parametrize("way", ["dlsym", "import"])
def test_the_programs_own_profiler_gets_cupti(job, way):
    source = job.script(
        "int cuptiSubscribe(); int take(void *h, void *f) { return cuptiSubscribe(h, f, 0); }",
        "a.c",
    )
    job.run(
        "cc",
        "-std=c11",
        "-shared",
        "-fPIC",
        source,
        doubles() / "libcupti.so.13",
        "-Wl,-z,now",
        "-o",
        "a.so",
    )
    take = "early.take" if way == "import" else "ctypes.CDLL('libcupti.so.13').cuptiSubscribe"
    done = run(with_gpu(job), f"""
    early = ctypes.CDLL("./a.so"){TEN_KERNELS}
    print({take}(ctypes.byref(ctypes.c_void_p()), early.take, None))
    gpu.spin(1e-5)
    """)  # fmt: skip
    assert done.stdout == "10 True\n0\n" and "own profiler takes CUPTI" in warning_of(done)
    assert job.summary().calls("spin<1>") == [10]
