"""The programs with planted faults, and how each is started."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Case:
    program: str
    kind: str
    batch: int = 1
    launcher: tuple[str, ...] = ()
    python_options: tuple[str, ...] = ()
    faulty_env: dict[str, str] = field(default_factory=dict)
    sound_env: dict[str, str] = field(default_factory=dict)

    @property
    def name(self):
        return self.program.removesuffix(".py")


MPI = {"launcher": ("mpirun", "-np", "3"), "python_options": ("-m", "mpi4py.futures")}
OPENMP = {"NUMBA_THREADING_LAYER": "omp"}

CASES = [
    Case("orbit_survey.py", "pool_tail"),
    Case("mpi_ising.py", "pool_tail", **MPI),
    Case("night_photometry.py", "pool_starved"),
    Case("dask_catalog.py", "pool_starved"),
    Case("redshift_distances.py", "tiny_tasks"),
    Case("mpi_photons.py", "tiny_tasks", **MPI),
    Case("loky_line_list.py", "task_data"),
    Case("emcee_light_curve.py", "task_data"),
    Case("threaded_alignment.py", "gil"),
    Case("joblib_lyapunov.py", "gil"),
    Case("numba_halos.py", "thread_imbalance", faulty_env=OPENMP, sound_env=OPENMP),
    Case("blas_markov.py", "unused_cores", faulty_env={"OPENBLAS_NUM_THREADS": "1"}),
    Case("numba_diffraction.py", "unused_cores", faulty_env=OPENMP, sound_env=OPENMP),
    Case("pinned_bootstrap.py", "narrow_binding"),
]
