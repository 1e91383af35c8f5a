"""The torsion table, and the residue table that extends it for the later stages."""

from typing import Any

import polars as pl

from proteinang.store.listing import BATCHES
from proteinang.store.tables import Table

Columns = dict[str, tuple[Any, str]]


def _degrees(**about: str) -> Columns:
    return {name: (pl.Float64, f"{text}, in degrees.") for name, text in about.items()}


RESIDUE_KEYS: Columns = {
    "structure": (pl.String, "The file's name without its extensions."),
    "model": (pl.Int32, "The model, or the frame of a trajectory, counted from 1."),
    "chain": (pl.String, "The author's chain id; empty if the file gives none."),
    "resnum": (pl.Int32, "The author's residue number."),
    "icode": (pl.String, "The insertion code; empty if there is none."),
}

ANGLES = _degrees(
    phi="C(i−1)–N–CA–C",
    psi="N–CA–C–N(i+1)",
    omega="CA(i−1)–C(i−1)–N–CA, the peptide bond before the residue",
    chi1="N–CA–CB–γ atom",
    chi2="CA–CB–γ–δ atom",
    chi3="CB–γ–δ–ε atom",
    chi4="γ–δ–ε–ζ atom",
    alpha="O3′(i−1)–P–O5′–C5′",
    beta="P–O5′–C5′–C4′",
    gamma="O5′–C5′–C4′–C3′",
    delta="C5′–C4′–C3′–O3′",
    epsilon="C4′–C3′–O3′–P(i+1)",
    zeta="C3′–O3′–P(i+1)–O5′(i+1)",
    chi="O4′–C1′–N9–C4 in purines, O4′–C1′–N1–C2 in pyrimidines, O4′–C1′–C5–C4 in pseudouridine",
    eta="C4′(i−1)–P–C4′–P(i+1)",
    theta="P–C4′–P(i+1)–C4′(i+1)",
    pucker_phase="The sugar's pseudorotation phase (C3′-endo is near 18, C2′-endo near 162)",
    pucker_amplitude="The sugar's pseudorotation amplitude",
    delta_prev="δ of the bonded nucleotide before, which starts this row's suite",
    epsilon_prev="ε of the bonded nucleotide before",
    zeta_prev="ζ of the bonded nucleotide before",
)
SUITE_ANGLES = ("delta_prev", "epsilon_prev", "zeta_prev", "alpha", "beta", "gamma", "delta")

TORSION_COLUMNS: Columns = {
    **RESIDUE_KEYS,
    "resname": (pl.String, "The residue's name in the file."),
    "polymer": (pl.String, "protein, RNA or DNA."),
    **ANGLES,
    "time_ps": (pl.Float64, "The frame's time in ps; null without a clock."),
    "occupancy": (pl.Float64, "The lowest occupancy of the backbone atoms; null in a trajectory."),
    "b_factor": (
        pl.Float64,
        "The mean B-factor of the backbone atoms in Å², or a prediction's pLDDT; null in a "
        "trajectory.",
    ),
    "molecule": (pl.Int32, "Counts, from 1, the separate molecules that share a chain id."),
    "unreliable": (
        pl.String,
        "Why models leave the residue out: unobserved (zero occupancy) or low confidence (pLDDT).",
    ),
}

SECOND_LOCATION_COLUMNS: Columns = {
    **_degrees(
        **{
            f"alt_chi{k}": f"χ{k} of the side chain's second alternate location"
            for k in range(1, 5)
        }
    ),
    "alt_occupancy": (
        pl.Float64,
        "The second location's share of the two locations' occupancy; null without one.",
    ),
}
UNIPROT_COLUMNS: Columns = {
    "uniprot": (pl.String, "The UniProt accession to which the file maps the residue, if any."),
    "uniprot_resnum": (pl.Int32, "The residue's number in that UniProt sequence."),
}
ORIGIN_COLUMNS: Columns = {
    "origin": (pl.String, "experiment, prediction, simulation or unknown, by the file's contents."),
    "method": (pl.String, "The method that the file states, such as SOLUTION NMR."),
    "pdb_id": (pl.String, "The PDB code that the file states."),
    "note": (pl.String, "What was decided about the file, such as that it is a prediction."),
}

RESIDUE_COLUMNS: Columns = {
    **TORSION_COLUMNS,
    **SECOND_LOCATION_COLUMNS,
    **UNIPROT_COLUMNS,
    **ORIGIN_COLUMNS,
    "earlier_ps": (
        pl.Float64,
        "Where `timestep_ps` replaces a trajectory's clock: how long that clock had already run at "
        "the file's start, at the new spacing.",
    ),
    "code": (pl.String, "The one-letter code of the residue or its parent; X or N if unknown."),
    "label_seq": (pl.Int32, "The place in the entity's sequence, if the file gives it."),
    "linked": (pl.Boolean, "Whether the residue is bonded to the one in the row before."),
    "unreliable_angles": (
        pl.UInt32,
        "Bit k is set if the kth angle column uses an unobserved atom or an unreliable residue.",
    ),
    "backbone": (
        pl.Array(pl.Float64, 18),
        "x, y, z in Å of N, CA, C, O, CB or of P, O5′, C5′, C4′, C3′, O3′; NaN where absent. "
        "A trajectory has them in at most about 700 evenly spaced frames.",
    ),
}

BATCH_RESIDUES = Table(
    f"{BATCHES}/{{batch}}.parquet",
    "A row per residue and model of each file in a batch.",
    {**RESIDUE_COLUMNS, "source": (pl.String, "The file's path.")},
)

TABLES = [BATCH_RESIDUES]
