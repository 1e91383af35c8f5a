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
ROTAMER_CONTRASTS = Table(
    "rotamer_contrasts.tsv",
    "Differences between groups in each position's side chain: the significant ones first, then "
    "by size. A row compares residues of one type, so a substitution is no difference.",
    {
        **SITE,
        "by": (pl.String, "The column of the member sheet that names the groups."),
        "group_1": (pl.String, "One group."),
        "group_2": (pl.String, "The other; `(others)` if there are too many groups for pairs."),
        "angle": (pl.String, "The χ that gives `distance`, or that differs most if it is small."),
        "distance": (
            pl.Float64,
            "Jensen–Shannon distance between the populations of the wells of χ1 or χ2, whichever "
            "is larger: 0 if alike, 1 if no well is shared. Corrected for sample size, unless "
            "`js_distance` is empty.",
        ),
        "p": (pl.Float64, "From a test over independent units; empty if each group has only one."),
        "q": (pl.Float64, "False discovery rate at which the side chain is called different."),
        "rotamer_1": (pl.String, "The first group's commonest rotamer."),
        "share_1": (pl.Float64, "Its weighted share of that group."),
        "rotamer_2": (pl.String, "The second group's commonest rotamer."),
        "share_2": (pl.Float64, "Its weighted share of that group."),
        "mean_1": (pl.Float64, "The angle's circular mean in the first group, in degrees."),
        "mean_2": (pl.Float64, "Its circular mean in the second group, in degrees."),
        "units_1": (pl.Int32, "Independent units of the first group that have this side chain."),
        "units_2": (pl.Int32, "The same for the second group."),
        "size_rank": (pl.Int32, "1 for the pair's largest distance; uncorrected ones come last."),
        **with_interval(
            "js_distance",
            "As in `contrasts.tsv`, over all the χ angles, so it also sees a shift within a well. "
            "Empty unless each group has three units, or is simulated.",
        ),
        **with_interval(
            "entropy_difference",
            "The second group's torsional entropy less the first's, summed over the χ angles, in "
            "units of the gas constant. Corrected for sample size.",
        ),
        "doubtful": align.COLUMNS.columns["doubtful"],
    },
)
