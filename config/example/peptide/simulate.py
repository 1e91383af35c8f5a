"""Makes the example's trajectories: `pip install openmm`, then `python simulate.py`.

Ace-Val-Pro-Ala-Nme starts from the extended chain in peptide.pdb and moves under Amber
ff99SB-ILDN in OBC implicit water at 300 K. Only heavy atoms are saved. The run is far too short
to converge: it is there to show the analysis.
"""

from pathlib import Path

import openmm
from openmm import app, unit

FOLDER = Path(__file__).parent
STEP = 0.004 * unit.picoseconds
STEPS_PER_FRAME = 250
DISCARDED_FRAMES = 100
FRAMES = 2200
# Water's own collision rate. The usual 1/ps samples faster, but torsions then ring, not diffuse.
FRICTION = 50 / unit.picoseconds

force_field = app.ForceField("amber99sbildn.xml", "amber99_obc.xml")
start = app.PDBFile(str(FOLDER / "peptide.pdb"))
peptide = app.Modeller(start.topology, start.positions)
peptide.addHydrogens(force_field)
heavy = [atom.index for atom in peptide.topology.atoms() if atom.element.symbol != "H"]
system = force_field.createSystem(
    peptide.topology, constraints=app.HBonds, hydrogenMass=3 * unit.amu
)

for replica in (1, 2):
    integrator = openmm.LangevinMiddleIntegrator(300 * unit.kelvin, FRICTION, STEP)
    integrator.setRandomNumberSeed(replica)
    platform = openmm.Platform.getPlatformByName("Reference")
    simulation = app.Simulation(peptide.topology, system, integrator, platform)
    simulation.context.setPositions(peptide.positions)
    simulation.minimizeEnergy()
    simulation.step(DISCARDED_FRAMES * STEPS_PER_FRAME)
    path = str(FOLDER / f"run{replica}.xtc")
    simulation.reporters.append(app.XTCReporter(path, STEPS_PER_FRAME, atomSubset=heavy))
    simulation.step(FRAMES * STEPS_PER_FRAME)
