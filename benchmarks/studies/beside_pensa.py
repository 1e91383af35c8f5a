"""Two sets of gb3's replicas, from files to contrasts, beside PENSA.

`python -m benchmarks.studies.beside_pensa PYTHON`, where that interpreter has `pip install pensa`.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import DATA, command, measure

GB3 = DATA / "simulations/gb3"
PEER = """
import json, sys
import numpy as np
from pensa.comparison import relative_entropy_analysis
from pensa.features import read_protein_backbone_torsions

topology, groups = json.loads(sys.argv[1])
read = [[read_protein_backbone_torsions(topology, run) for run in runs] for runs in groups.values()]
names, data = read[0][0][0], [np.concatenate([each[1] for each in group]) for group in read]
relative_entropy_analysis(names, names, *data, verbose=False)
"""


def compare(folder: Path, python: str, replicas: int) -> None:
    topology, runs = str(GB3 / "topology.pdb"), sorted(map(str, GB3.glob("run*.xtc")))
    # MDAnalysis writes its offsets beside a trajectory, so both read copies.
    runs = [str(shutil.copyfile(run, folder / Path(run).name)) for run in runs[: 2 * replicas]]
    groups = {"a": runs[::2], "b": runs[1::2]}
    simulations = {name: {"topology": topology, "trajectories": groups[name]} for name in groups}
    (folder / "my.yaml").write_text(json.dumps({"families": {"gb3": {"simulations": simulations}}}))
    target = "results/gb3/contrasts.tsv"
    run = command("-m", "proteinang", "run", "--configfile", "my.yaml", target, cwd=folder)

    def ours() -> None:
        shutil.rmtree(folder / "results", ignore_errors=True)
        run()

    def peer() -> None:
        call = [python, "-c", PEER, json.dumps([topology, groups])]
        subprocess.run(call, check=True, capture_output=True)

    mine, theirs = measure(ours)[0], measure(peer)[0]
    print(f"{replicas} against {replicas}: {mine:.1f} s; PENSA {theirs:.1f} s; {mine / theirs:.2f}")


if __name__ == "__main__":
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    for count in (3, 15):
        with tempfile.TemporaryDirectory() as scratch:
            compare(Path(scratch), sys.argv[1], count)
