"""TM-align, from Debian's `tm-align`, as a peer for superposition."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np


def write_trace(points: np.ndarray, path: Path) -> None:
    """A PDB file of Cα atoms, numbered from 1."""
    lines = [
        f"ATOM  {i:5}  CA  ALA A{i:4}    {x:8.3f}{y:8.3f}{z:8.3f}  1.00  0.00           C\n"
        for i, (x, y, z) in enumerate(points, 1)
    ]
    path.write_text("".join(lines))


def tm_align(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Its pairs (n, 2), their distances, and the TM-score by the mean of the two lengths."""
    with tempfile.TemporaryDirectory() as scratch:
        write_trace(a, Path(scratch, "a.pdb"))
        write_trace(b, Path(scratch, "b.pdb"))
        command = ["TMalign", "b.pdb", "a.pdb", "-m", "motion.txt", "-a", "T"]
        lines = subprocess.check_output(command, cwd=scratch, text=True).splitlines()
        motion = np.loadtxt(Path(scratch, "motion.txt"), skiprows=2, max_rows=3)
    legend = next(i for i, line in enumerate(lines) if "denotes" in line)
    present = np.array([list(lines[legend + row]) for row in (3, 1)]) != "-"
    pairs = (present.cumsum(axis=1) - 1).T[present.all(axis=0)]
    moved = b[pairs[:, 1]] @ motion[:, 2:].T + motion[:, 1]
    score = next(line for line in lines if line.startswith("TM-score") and "average" in line)
    return pairs, np.linalg.norm(moved - a[pairs[:, 0]], axis=1), float(score[9:].split()[0])
