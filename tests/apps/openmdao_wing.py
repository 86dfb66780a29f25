"""A sweep over a wing's twist, with four flight cases in a ParallelGroup."""

import sys

import numpy as np
import openmdao.api as om
import timer

FAULT = sys.argv[1]
DESIGNS, STATIONS, PROBES = 54, 6000, 60
DESIGNS *= timer.LENGTH
COARSE, FINE = 60, 300


class FlightCase(om.ExplicitComponent):
    """The downwash along the span, from a sheet of trailing vortices."""

    def initialize(self):
        self.options.declare("vortices", types=int)
        self.options.declare("speed", types=float)

    def setup(self):
        self.add_input("twist", 0.0)
        self.add_output("downwash", shape=STATIONS)
        self.add_output("drag", 0.0)
        self.span = np.linspace(-1, 1, STATIONS)

    def compute(self, inputs, outputs):
        roots = np.cos(np.linspace(0.01, np.pi - 0.01, self.options["vortices"]))
        strengths = self.options["speed"] * roots * (1 + inputs["twist"] * roots**2) / len(roots)
        wash = np.zeros(STATIONS)
        for y, strength in zip(roots, strengths):
            wash += strength * np.sin(np.arctan2(self.span - y, 0.02))  # planted: openmdao_uneven
        outputs["downwash"] = wash
        outputs["drag"] = np.mean(wash**2)


def build():
    # The group deals its members out to the ranks in turn.
    meshes = [COARSE, COARSE, FINE, FINE]
    if FAULT == "openmdao_uneven":
        meshes = [COARSE, FINE, COARSE, FINE]
    problem = om.Problem(reports=False)
    model = problem.model
    model.add_subsystem("design", om.IndepVarComp("twist", 0.0))
    cases = model.add_subsystem("cases", om.ParallelGroup())
    model.add_subsystem("mission", om.ExecComp("drag = d0 + d1 + d2 + d3"))
    for i, vortices in enumerate(meshes):
        cases.add_subsystem(f"case{i}", FlightCase(vortices=vortices, speed=0.6 + 0.05 * i))
        model.connect("design.twist", f"cases.case{i}.twist")
        model.connect(f"cases.case{i}.drag", f"mission.d{i}")
    if FAULT == "openmdao_recorder":
        problem.add_recorder(om.SqliteRecorder("designs.sql", record_viewer_data=False))
        problem.recording_options["includes"] = ["*"]
    problem.setup()
    problem.final_setup()
    return problem


def read_probes(problem, name):
    stations = np.linspace(0, STATIONS - 1, PROBES, dtype=int)
    if FAULT != "openmdao_probes":
        return problem.get_val(name, get_remote=True)[stations]
    values = np.empty(PROBES)
    for i, station in enumerate(stations):
        values[i] = problem.get_val(name, get_remote=True)[station]  # planted: openmdao_probes
    return values


def main():
    problem = build()
    history = []
    started = timer.start()
    for number, twist in enumerate(np.linspace(-0.5, 0.5, DESIGNS)):
        problem.set_val("design.twist", twist)
        problem.run_model()
        probes = [read_probes(problem, f"cases.case{i}.downwash") for i in range(4)]
        history.append((problem.get_val("mission.drag").item(), np.max(probes)))
        if FAULT == "openmdao_recorder":
            problem.record(f"design{number}")  # planted: openmdao_recorder
    timer.stop(started)
    problem.cleanup()
    if problem.comm.rank == 0:
        print("least drag, and its peak downwash:", *min(history))


main()
