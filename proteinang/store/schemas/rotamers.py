"""Tables of side chains."""

import polars as pl

from proteinang.store.schemas import align
from proteinang.store.tables import Table, with_interval

SITE = {
    **{name: align.COLUMNS.columns[name] for name in ("position", "resnum", "icode")},
    "resname": (pl.String, "The residue type; a modified residue counts as its parent."),
}


def _chi(k: int) -> dict[str, tuple[type[pl.DataType], str]]:
    return {
        f"mu_chi{k}": (pl.Float64, f"Mean χ{k} in degrees; within ±90 if its period is 180°."),
        f"kappa_chi{k}": (pl.Float64, "Its κ, per square radian; empty below three observations."),
    }


ROTAMERS = Table(
    "rotamers.tsv",
    "A row per rotamer of each residue type at each position, down to a population of 1%.",
    {
        **SITE,
        "rotamer": (pl.String, "Lovell's name: p, t or m for each χ near 60°, 180° or −60°."),
        **with_interval("population", "Weighted share of this type's whole side chains here."),
        **_chi(1),
        **_chi(2),
        **_chi(3),
        **_chi(4),
        "n": (pl.Int32, "Observations in the rotamer, counting either alternate location."),
        "units": (pl.Int32, "Independent units (proteins, entries, replicas, …) among them."),
        "resname_share": (pl.Float64, "This type's weighted share of the position's residues."),
    },
)
