"""The programs with planted faults, and how each is started."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Case:
    program: str
    kind: str
    batch: int = 1
    launcher: tuple[str, ...] = ()
    faulty_launcher: tuple[str, ...] = ()  # If set, replaces launcher in the faulty form.
    python_options: tuple[str, ...] = ()
    faulty_env: dict[str, str] = field(default_factory=dict)
    sound_env: dict[str, str] = field(default_factory=dict)

    @property
    def name(self):
        return self.program.removesuffix(".py")


MPI = {"launcher": ("mpirun", "-np", "3"), "python_options": ("-m", "mpi4py.futures")}
OPENMP = {"NUMBA_THREADING_LAYER": "omp"}
WORKQUEUE = {"NUMBA_THREADING_LAYER": "workqueue"}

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
    Case("dask_sky_tiles.py", "pool_tail", batch=2),
    Case("imap_seismograms.py", "pool_starved", batch=2),
    Case("joblib_kepler.py", "tiny_tasks", batch=2),
    Case("mpi_tomogram.py", "task_data", batch=2, **MPI),
    Case("executor_gillespie.py", "gil", batch=2),
    Case(
        "workqueue_coulomb.py",
        "thread_imbalance",
        batch=2,
        faulty_env=WORKQUEUE,
        sound_env=WORKQUEUE,
    ),
    Case("lapack_resolvent.py", "unused_cores", batch=2),
    Case(
        "hybrid_periodogram.py",
        "narrow_binding",
        batch=2,
        launcher=("mpirun", "-np", "1", "-bind-to", "none"),
        faulty_launcher=("mpirun", "-np", "1", "-bind-to", "hwthread"),
    ),
]
