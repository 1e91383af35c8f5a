"""Whether a structure is an experiment or a prediction, judged from its contents alone."""

import re

import gemmi
import numpy as np
from numpy.typing import NDArray

from proteinang.structures.chemistry import ROLE
from proteinang.structures.polymers.atoms import Atoms, Contents, Origin

PREDICTOR = re.compile(
    r"alphafold|esmfold|colabfold|openfold|omegafold|rosettafold|boltz(?!mann)|protenix|plddt",
    re.IGNORECASE,
)
PDB_ID = re.compile(r"[1-9][A-Z0-9]{3}")
# Old files follow the method with a remark or a line number: "NMR, 20 STRUCTURES".
METHOD = re.compile(r"(?:^|;)\s*([A-Z-]+(?: [A-Z-]+)*)")
CENTRAL_ROLES = [ROLE["CA"], ROLE["C1'"]]
OUTER_ROLES = [ROLE[role] for role in ("delta atom", "epsilon atom", "zeta atom", "P")]
LOWEST_MEDIAN_PLDDT = 25  # even wholly disordered chains are predicted at about 30
CONFIDENT_PLDDT = 70  # AlphaFold's own threshold
NEIGHBOUR_DISTANCE = 14.0  # Å; the count of residues this near measures burial
MOST_RESIDUES_JUDGED = 1000  # plenty for a correlation, and it bounds the distance matrix
FEWEST_RESIDUES_FOR_SHAPE = 30  # by chance, short pieces of real B-factors can have any shape


def judge_origin(
    structure: gemmi.Structure, block: gemmi.cif.Block | None, contents: Contents
) -> Origin:
    """Decide by what the header states or, if it states nothing, by the B-factor column.

    Parameters
    ----------
    structure
        The file as gemmi reads it.
    block
        Its data block, if it is mmCIF.
    contents
        Its residues and atoms.
    """
    info = dict(structure.info.items())
    method = "; ".join(METHOD.findall(info.get("_exptl.method", "").upper())) or None
    entry = info.get("_entry.id", "").upper()
    stated = method, entry if PDB_ID.fullmatch(entry) else None
    metrics = list(block.find_values("_ma_qa_metric.type")) if block else []
    theoretical = method is not None and "THEORETICAL" in method
    if any("plddt" in metric.lower() for metric in metrics):
        reason = "it declares pLDDT"
    elif (method and not theoretical) or _has_crystal_symmetry(structure):
        return Origin("experiment", *stated)
    elif named := PREDICTOR.search(
        f"{info.get('_struct.title', '')} {block.name if block else ''}"
    ):
        reason = f"its header says {named[0]}"
    elif signs := signs_of_plddt(contents):
        reason = f"it names no experiment and its B-factors {' and '.join(signs)}"
    else:
        return Origin("prediction" if theoretical else "unknown", *stated)
    note = f"taken for a prediction with pLDDT as its B-factors, because {reason}"
    return Origin("prediction", *stated, note, has_plddt=True)


def _has_crystal_symmetry(structure: gemmi.Structure) -> bool:
    """Simulations and viewers write P 1, which therefore says nothing."""
    group = structure.find_spacegroup()
    return structure.cell.is_crystal() and group is not None and group.number > 1


def signs_of_plddt(contents: Contents) -> list[str]:
    """The ways in which the B-factors look like pLDDT, or none if as many signs speak against.

    The ranges of the two overlap, but they run in opposite directions: a B-factor is high where a
    molecule is mobile, at its surface and the tips of its side chains, and pLDDT is low there.
    """
    atoms = contents.atoms[contents.residues.model[contents.atoms.residue] == 1]
    central = atoms[np.isin(atoms.role, CENTRAL_ROLES)]
    atoms = atoms[atoms.b_factor != 0]  # as programs leave the atoms that they add
    if not _could_be_plddt(atoms, central):
        return []
    values = central.b_factor * (100 if atoms.b_factor.max() <= 1 else 1)
    own = np.full(len(contents.residues), np.nan)
    own[central.residue] = central.b_factor
    excess = atoms.b_factor - own[atoms.residue]
    outer = excess[np.isin(atoms.role, OUTER_ROLES) & (np.abs(excess) > 0)]
    others = excess[~np.isin(atoms.role, CENTRAL_ROLES) & np.isfinite(excess)]
    # From −1, if every outer atom is lower than its residue's centre, to 1, if higher.
    outward = np.sign(outer).mean() if len(outer) else 0
    burial = _correlation_with_burial(central.xyz, values)
    median = np.median(values)

    # A sign in favour must be three standard errors strong, since a mistake discards residues.
    signs = {
        "are the same for all atoms of a residue": len(others) and (others == 0).mean() > 0.95,
        "fall towards the outer atoms": outward < -max(0.3, 3 / np.sqrt(len(outer) + 1)),
        "rise towards the core": burial > max(0.3, 3 / np.sqrt(len(values)))
        and len(values) >= FEWEST_RESIDUES_FOR_SHAPE,
        "crowd below 100": median >= CONFIDENT_PLDDT and _skewness(values) < -0.5,
    }
    found = [sign for sign, holds in signs.items() if holds]
    if found == ["crowd below 100"] and len(values) < FEWEST_RESIDUES_FOR_SHAPE:
        return []
    against = int(outward > 0.2) + int(burial < -0.2)
    return found if len(found) > against and median >= LOWEST_MEDIAN_PLDDT else []


def _could_be_plddt(atoms: Atoms, central: Atoms) -> bool:
    """Predictors write one conformer, one occupancy, and values above 0 and up to 100."""
    return bool(
        len(central) > 1
        and np.ptp(central.b_factor) > 0
        and central.b_factor.min() > 0
        and atoms.b_factor.max() <= 100
        and np.ptp(atoms.occupancy) == 0
        and not atoms.altloc.any()
    )


def _correlation_with_burial(xyz: NDArray, values: NDArray) -> float:
    """Spearman's correlation of the values with each residue's count of neighbours."""
    step = len(xyz) // MOST_RESIDUES_JUDGED + 1
    xyz, values = xyz[::step], values[::step]
    squares = np.square(xyz).sum(axis=1)
    near = squares[:, None] + squares - 2 * xyz @ xyz.T < NEIGHBOUR_DISTANCE**2
    ranks = [_ranks(near.sum(axis=1)), _ranks(values)]
    return float(np.corrcoef(ranks)[0, 1]) if all(map(np.ptp, ranks)) else 0.0


def _ranks(values: NDArray) -> NDArray:
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - counts / 2)[which]


def _skewness(values: NDArray) -> float:
    return float(np.mean((values - values.mean()) ** 3) / values.std() ** 3)
