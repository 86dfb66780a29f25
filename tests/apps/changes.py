"""Real changes to the applications, each with the words that ask --what-if about it."""

from __future__ import annotations

from dataclasses import dataclass

from cases import SOUND


@dataclass(frozen=True)
class Change:
    """Turns the form `before` of an application into the sound form, or else edits its source."""

    before: str
    asked: tuple[str, ...]  # "<text>" stands for the line that holds the text
    edit: tuple[str, str] | None = None  # a text of the program, and what takes its place
    acts_on_set_up: bool = False  # The whole run is then compared, and not the main loop.


def cure(fault, *asked):
    return Change(fault, asked)


def edit(before, asked, old, new):
    return Change(before, (asked,), (old, new))


STEP = "    solver.step(0.01)\n"

# Each message carries the time at which it was sent, and the receiver takes it 2 ms after that.
EXCHANGE = "        comm.Sendrecv(u[edge], other, 0, u[halo])\n"
LATE_EXCHANGE = f"""\
        kept, u[edge, 0] = u[edge, 0], time.monotonic()
{EXCHANGE}\
        u[edge, 0] = kept
        while time.monotonic() < u[halo, 0] + 0.002:
            pass
"""

# Rank 1 shares one core with a process that spins until the rank ends, and so runs at half speed.
HALF_A_CORE = """\
import timer
import os, subprocess
os.sched_setaffinity(0, [sorted(os.sched_getaffinity(0))[timer.comm.rank]])
if timer.comm.rank == 1:
    spin = ["/bin/sh", "-c", "while kill -0 $PPID; do :; done"]
    nowhere = subprocess.DEVNULL
    subprocess.Popen(spin, env={}, stdin=nowhere, stdout=nowhere, stderr=nowhere)
"""

CHANGES = {
    "petsc4py": [
        cure("uneven_partition", "<ksp.solve(>=balanced"),
        cure("savetxt", "write_snapshot=0"),
        cure("python_loop", "add_heat=0"),
        cure("growing_history", "<np.median(>=0"),
        edit("savetxt", "<    write_snapshot(u, >=0.5", "step % 3 == 0", "step % 6 == 0"),
        edit("python_loop", "add_heat=0.5", "110 * N", "55 * N"),
    ],
    "dedalus": [
        cure("serial_plot", "<figure.savefig(>=0", "<b.allgather_data(>=0"),
        cure("extra_diagnostic", "<layer = b>=0", "<np.cov(>=0", "<np.linalg.eigh(>=0"),
        cure("forced_collection", "<gc.collect(>=0"),
        edit(SOUND, "<    solver.step(>=2", STEP, STEP * 2),
    ],
    "fenicsx": [
        cure("small_collectives", "<comm.allreduce(count)>=0"),
        cure("garbage", "<    log_nodes(log, >=0"),
    ],
    "mpi4py-fft": [
        edit("pickled_arrays", "<comm.allgather(>=0", "whole = comm.allgather(field)", "pass"),
        edit(SOUND, "<@ smooth>=0", "slab[:] = (slab.reshape(-1, N) @ smooth)", "pass  #"),
    ],
    "h5py": [
        cure("uneven_data", "push=balanced"),
        cure("serial_gzip", "write_restart=0"),
        edit("tiny_writes", "write_tracers=0.5", "700_000, 300,", "700_000, 150,"),
    ],
    "numba": [
        cure("uneven_rows", "<react(u, new)  #>=balanced"),
        edit(SOUND, "<react(u, new)  #>=0.5", "STEPS = 900,", "STEPS = 450,"),
        edit(SOUND, "latency=+2ms", EXCHANGE, LATE_EXCHANGE),
    ],
    "openmdao": [
        cure("openmdao_uneven", "FlightCase.compute=balanced"),
        cure("openmdao_recorder", "<problem.record(>=0", "record_model_options=0"),
        edit("openmdao_probes", "read_probes=0.5", "6000, 60", "6000, 30"),
        edit(SOUND, "FlightCase.compute=0.5", "FINE = 60, 300", "FINE = 30, 150"),
    ],
    "pysdc": [
        cure("pysdc_snapshots", "<np.savez_compressed(>=0"),
        cure("pysdc_reassembly", "<self.operator = laplacian()  #>=0"),
        edit("pysdc_turns", "count_grains=0", "count_grains(u))  #", "0)  #"),
    ],
    "cobaya": [
        cure("cobaya_reload", "<  # planted: cobaya_reload>=0"),
        cure("cobaya_contours", "<stats.gaussian_kde(>=0"),
        cure("cobaya_lockstep", "share_best_fit=0"),
        Change(SOUND, ("rank:1=2",), ("import timer\n", HALF_A_CORE), acts_on_set_up=True),
    ],
    "heat": [
        cure("heat_needless_resplit", "<ht.resplit(>=0"),
        cure("heat_unbalanced_slice", "predict=balanced", "gradient=balanced"),
        edit("heat_single_elements", "<.item() for>=0", "return [error[row, 0]", "return []  #"),
    ],
    "mpi-sppy": [
        cure("sppy_cloned_models", "<model.clone()>=0"),
        cure("sppy_writing_in_turns", "write_in_turns=0"),
        cure("sppy_sorted_scenarios", "<ph.iterk_loop()>=balanced"),
    ],
    "fluidsim": [
        cure("fluidsim_serial_census", "<vortices.append(>=0"),
        cure("fluidsim_rebuilt_operators", "<type(oper)(>=0"),
        cure("fluidsim_frequent_snapshots", "<phys_fields.save()>=0"),
    ],
}
