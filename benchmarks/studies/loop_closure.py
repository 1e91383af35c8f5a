"""How near to the ends of real loops those of `sample` lie, now and in the first release.

    python -m benchmarks.studies.loop_closure CHECKOUT_OF_41d303d [FAMILY...]

Both are fitted to every other file of a family, with one reference. A loop is a stretch of the
reference that is neither all helix nor all strand. It is placed on its first residue's N, CA and C,
and its end is its last CA. The table gives the median distance to the nearest real end: of any
member, and of the members that were held out. The reference's own loops show what is attainable.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import yaml

from benchmarks.aligned_families import align_family
from benchmarks.studies.chain_prediction import sheets
from benchmarks.studies.refits import read_sheet
from proteinang.alignment.aligned import AlignedFamily
from proteinang.config.fit import Fit
from proteinang.family import stage
from proteinang.family.model import FamilyModel
from proteinang.family.rebuilding import backbone_atoms
from proteinang.family.sampling import Conformations, sample_torsions
from proteinang.geometry.bookstein import bookstein_axes

FAMILIES = ["serine_proteases", "globins", "staph_nuclease", "kinases", "adenylate_kinase"]
LENGTH, DRAWS = 6, 200


def ends(atoms: np.ndarray) -> np.ndarray:
    """(..., 3) in Å, for loops (..., residues, atoms, 3)."""
    first = atoms[..., 0, :3, :]
    offset = atoms[..., -1, 1, :] - first[..., 0, :]
    return (offset[..., None, :] @ bookstein_axes(first))[..., 0, :]


def real_ends(family: AlignedFamily) -> dict[tuple, np.ndarray]:
    """The ends (observations, 3) of each loop, by the reference's number of its first residue."""
    residues = family.backbone().drop_nulls("position")
    atoms = np.full((family.observations.height, family.positions.height, 3, 3), np.nan)
    cells = residues["observation"].to_numpy(), residues["position"].to_numpy() - 1
    atoms[cells] = residues["backbone"].to_numpy().reshape(-1, 6, 3)[:, :3]
    reference = family.observations["member"].index_of(family.reference)
    phi, psi = np.degrees(family.angles()[reference]).T
    helix, strand = (phi < 0) & (psi > -80) & (psi < 0), (phi < -80) & (np.abs(psi) > 90)
    previous, own = family.previous_columns(), np.flatnonzero(np.isfinite(phi + psi))
    numbers, found = family.positions.select("resnum", "icode").fill_null("").rows(), {}
    for columns in np.lib.stride_tricks.sliding_window_view(own, LENGTH):
        unbroken = (previous[:, columns[1:]] == columns[:-1]).all(axis=1)
        if unbroken[reference] and not helix[columns].all() and not strand[columns].all():
            found[numbers[columns[0]]] = np.where(
                unbroken[:, None], ends(atoms[:, columns]), np.nan
            )
    return found


def drawn_ends(drawn: Conformations, loops: list[tuple]) -> np.ndarray:
    """(loops, draws, 3)."""
    numbers, atoms = (
        drawn.residues.select("resnum", "icode").fill_null("").rows(),
        backbone_atoms(drawn),
    )
    return np.array([ends(atoms[:, numbers.index(loop) :][:, :LENGTH]) for loop in loops])


def nearest(drawn: np.ndarray, real: np.ndarray) -> float:
    """The median distance from ends (loops, draws, 3) to the nearest of (loops, members, 3)."""
    distances = np.linalg.norm(drawn[:, :, None] - real[:, None], axis=-1)
    return float(np.nanmedian(np.fmin.reduce(distances, axis=2)))


def released_model(checkout: Path, sheet: Path, reference: str) -> FamilyModel:
    config = {"families": {"f": {"members": str(sheet), "reference": reference}}}
    (sheet.parent / "config.yaml").write_text(yaml.safe_dump(config))
    command = [sys.executable, "-m", "proteinang", "run", "--configfile", "config.yaml"]
    command += ["--cores", "1", "--until", "fit"]
    environment = os.environ | {"PYTHONPATH": str(checkout.resolve())}
    subprocess.run(command, cwd=sheet.parent, env=environment, check=True, capture_output=True)
    return FamilyModel.load(sheet.parent / "results/f")


def main(scratch: Path, checkout: Path, names: list[str]) -> None:
    print(
        "| Family | Loops | To any member: release, now, own sequence | Ratio "
        "| To a held-out member: release, now, own sequence | Ratio "
        "| The reference's own |\n" + "|---" * 7 + "|"
    )
    for sheet in sheets(names or FAMILIES):
        (folder := scratch / sheet.parent.name).mkdir()
        members = read_sheet(sheet)
        kept = members["file"].unique(maintain_order=True)[::2]
        members.filter(members["file"].is_in(kept.implode())).write_csv(
            half := folder / "half.tsv", separator="\t"
        )
        fitted = align_family(folder / "half", members=half)
        stage.run(fitted.folder, Fit())
        whole = align_family(folder / "whole", members=sheet, reference=fitted.reference)
        loops = real_ends(whole)
        real = np.array(list(loops.values()))
        held_out = real[:, ~whole.observations["member"].is_in(fitted.members).to_numpy()]
        models = released_model(checkout, half, fitted.reference), FamilyModel.load(fitted.folder)
        samples = [sample_torsions(model, DRAWS, 0) for model in models]
        samples.append(sample_torsions(models[1], DRAWS, 0, own_sequence=True))
        drawn, cells = [drawn_ends(each, list(loops)) for each in samples], []
        for targets in real, held_out:
            then, now, for_sequence = (nearest(each, targets) for each in drawn)
            cells.append(f"{then:.2f}, {now:.2f}, {for_sequence:.2f} Å | {then / now:.1f}")
        own = nearest(real[:, [whole.observations["member"].index_of(whole.reference)]], held_out)
        print(f"| {folder.name} | {len(loops)} | {' | '.join(cells)} | {own:.2f} Å |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), Path(sys.argv[1]), sys.argv[2:])
