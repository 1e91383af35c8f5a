"""Simulates the capped alanine on which the time scales are compared with a Markov model.

    pip install openmm
    python benchmarks/studies/simulate_alanine.py alanine_dipeptide.pdb.gz FOLDER [FRAMES]

Amber ff99SB-ILDN in OBC implicit water, four replicas, a frame each picosecond.
"""

import gzip
import sys
from pathlib import Path

import openmm
from openmm import app, unit

STEP = 0.004 * unit.picoseconds
STEPS_PER_FRAME = 250
DISCARDED_FRAMES = 50
TEMPERATURE = 400 * unit.kelvin  # hot, so that a short run crosses to positive φ several times
FRICTION = 20 / unit.picoseconds  # enough that torsions diffuse and do not ring

source, folder, frames = sys.argv[1], Path(sys.argv[2]), int([*sys.argv, 6000][3])
with gzip.open(source, "rt") as text:
    start = app.PDBFile(text)
start.topology.setPeriodicBoxVectors(None)
app.PDBFile.writeFile(start.topology, start.positions, str(folder / "alanine.pdb"))
system = app.ForceField("amber99sbildn.xml", "amber99_obc.xml").createSystem(
    start.topology, constraints=app.HBonds, hydrogenMass=3 * unit.amu
)
for replica in (1, 2, 3, 4):
    integrator = openmm.LangevinMiddleIntegrator(TEMPERATURE, FRICTION, STEP)
    integrator.setRandomNumberSeed(replica)
    platform = openmm.Platform.getPlatformByName("Reference")
    simulation = app.Simulation(start.topology, system, integrator, platform)
    simulation.context.setPositions(start.positions)
    simulation.minimizeEnergy()
    simulation.step(DISCARDED_FRAMES * STEPS_PER_FRAME)
    simulation.reporters.append(app.XTCReporter(str(folder / f"run{replica}.xtc"), STEPS_PER_FRAME))
    simulation.step(frames * STEPS_PER_FRAME)
