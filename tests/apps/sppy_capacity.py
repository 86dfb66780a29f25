"""The capacities of power plants under uncertain demand, by progressive hedging."""

import sys

import numpy as np
import pyomo.environ as pyo
import timer
from mpi4py import MPI
from mpisppy.extensions.extension import Extension
from mpisppy.opt.ph import PH
from mpisppy.utils.sputils import attach_root_node

FAULT = sys.argv[1]
PLANTS, SCENARIOS, ITERATIONS = 6, 8, 10
ITERATIONS *= timer.LENGTH
SHORT_HOURS, LONG_HOURS = 12, 240
comm = MPI.COMM_WORLD


def create_scenario(name):
    number = int(name.removeprefix("scenario"))
    hours = range(LONG_HOURS if number % 2 else SHORT_HOURS)
    plants = range(PLANTS)
    demand = np.random.default_rng(number).uniform(20, 100 + 10 * number, len(hours))
    model = pyo.ConcreteModel(name)
    model.capacity = pyo.Var(plants, bounds=(0, 200))
    model.power = pyo.Var(plants, hours, bounds=(0, None))
    model.unserved = pyo.Var(hours, bounds=(0, None))
    model.limit = pyo.Constraint(plants, hours, rule=lambda m, p, h: m.power[p, h] <= m.capacity[p])
    model.supply = pyo.Constraint(
        hours, rule=lambda m, h: sum(m.power[:, h]) + m.unserved[h] >= float(demand[h])
    )
    building = sum((40 - 6 * p) * model.capacity[p] for p in plants)
    fuel = sum((10 + 4 * p * p) * model.power[p, h] for p in plants for h in hours)
    running = (fuel + 500 * sum(model.unserved.values())) / len(hours)
    model.cost = pyo.Objective(expr=building + running)
    attach_root_node(model, building, [model.capacity])
    model._mpisppy_probability = 1 / SCENARIOS
    return model


def write_in_turns(models):
    for turn in range(comm.size):
        if turn == comm.rank:
            with open("progress.txt", "a") as log:
                for model in models:
                    model.power.display(ostream=log)  # planted: sppy_writing_in_turns
        comm.Barrier()  # planted: sppy_writing_in_turns


class Progress(Extension):
    """Remembers the plans of each iteration."""

    def __init__(self, ph):
        super().__init__(ph)
        self.plans = []

    def enditer(self):
        models = self.opt.local_scenarios.values()
        for model in models:
            if FAULT == "sppy_cloned_models" and self.opt._PHIter % 3 == 0:
                plan = model.clone().capacity  # planted: sppy_cloned_models
            else:
                plan = model.capacity
            self.plans.append(plan.extract_values())
        if FAULT == "sppy_writing_in_turns":
            write_in_turns(models)


def main():
    # Each rank gets a run of neighbours in this list, and the odd scenarios are the long ones.
    numbers = list(range(SCENARIOS))
    if FAULT == "sppy_sorted_scenarios":
        numbers.sort(key=lambda number: number % 2)
    options = {
        "solver_name": "appsi_highs",
        "PHIterLimit": ITERATIONS,
        "defaultPHrho": 0.5,
        "convthresh": -1,
        "linearize_proximal_terms": True,
        "verbose": False,
        "display_progress": False,
        "display_timing": False,
        "iter0_solver_options": {"threads": 1},
        "iterk_solver_options": {"threads": 1},
    }
    ph = PH(options, [f"scenario{n}" for n in numbers], create_scenario, extensions=Progress)
    ph.PH_Prep()
    ph.Iter0()
    started = timer.start()
    ph.iterk_loop()  # planted: sppy_sorted_scenarios
    timer.stop(started)


main()
