"""The compare stage: what differs between the groups that columns of the member sheet name."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import polars as pl

from proteinang.alignment.aligned import AlignedFamily, load_family
from proteinang.compare.backbone import backbone_contrasts, group_means
from proteinang.compare.conformers import conformer_columns
from proteinang.compare.pairs import Pair, find_pairs
from proteinang.compare.rotamers import rotamer_contrasts
from proteinang.compare.shape.tables import shape_tables
from proteinang.config.compare import Compare
from proteinang.errors import UserError
from proteinang.stats.groups.discovery import SIGNIFICANT
from proteinang.store.schemas.compare import CONTRASTS, GROUP_MEANS, TABLES
from proteinang.store.schemas.rotamers import ROTAMER_CONTRASTS
from proteinang.store.schemas.switches import SWITCH_AGREEMENT
from proteinang.store.spreadsheet import listed, normalise
from proteinang.store.summaries import write_summary
from proteinang.store.tables import Table
from proteinang.switches.agreement import sheet_agreement

MOST_RESIDUES = 5_000_000  # frames × positions; this bounds the memory at about 1 GB

# Each table, and the function that gives its rows if there is at least one pair of groups.
ANALYSES: list[tuple[Table, Callable[[AlignedFamily, list[Pair]], pl.DataFrame]]] = [
    (CONTRASTS, backbone_contrasts),
    (ROTAMER_CONTRASTS, rotamer_contrasts),
    (GROUP_MEANS, group_means),
]
TESTS = {
    False: "Groups of structures were compared by permuting whole units, with the null "
    "distribution pooled over positions; a unit in both groups was compared with itself.",
    True: "Simulations were compared by an F test on the replicas' means, whose variance was never "
    "taken as less than five blocks of time within each replica imply.",
}


def run(folder: Path, options: Compare) -> None:
    """Compare the groups of the aligned family in `folder`; write the tables and the summary."""
    whole = load_family(folder)
    family = whole.thinned(MOST_RESIDUES // whole.positions.height)
    pairs, notes = _pairs(family, options.by)
    tables, shape_methods = shape_tables(family, pairs)
    tables |= {table.file: analysis(family, pairs) for table, analysis in ANALYSES if pairs}
    tables[SWITCH_AGREEMENT.file] = sheet_agreement(whole)
    counts = {}
    for table in TABLES:
        rows = tables.get(table.file, table.empty(family.angle_names))
        table.write(rows, folder)
        if "q" in rows:
            significant = rows.filter(pl.col("q") < SIGNIFICANT).height
            counts[Path(table.file).stem] = {"listed": rows.height, "significant": significant}

    tested = {pair.groups.units.is_series for pair in pairs if pair.share}
    records = [pair.describe() for pair in pairs]
    methods = [record["sentence"] for record in records[:3]]
    methods += [*shape_methods, *(TESTS[is_series] for is_series in sorted(tested))]
    if tested:
        methods.append(
            "q-values control the false discovery rate over all positions and pairs of groups."
        )
    if pairs and family is not whole:
        methods.append(
            f"Comparisons used {family.observations.height:,} evenly spaced frames or models of "
            f"{whole.observations.height:,}."
        )
    summary = {
        "notes": notes,
        "methods": methods,
        "references": ["benjamini1995"] if tested else [],
        "comparisons": records,
        **counts,
    }
    write_summary(summary, folder, "compare")


def _pairs(family: AlignedFamily, columns: list[str]) -> tuple[list[Pair], list[str]]:
    labels, pairs, notes = family.labels(), list[Pair](), list[str]()
    for by in dict.fromkeys(map(normalise, columns)):
        if by not in labels:
            conformers = conformer_columns(family) if by.startswith("switch") else {}
            if by in conformers:
                found = find_pairs(family, conformers[by])[0]
                pairs += [replace(pair, share=0.0, are_conformers=True) for pair in found]
                continue
            known = [*labels.drop("member").columns, *conformers]
            raise UserError(
                f"compare.by: family '{family.folder.name}' has no column '{by}' in its member "
                f"sheet; it can be compared by {listed(known)}"
            )
        if family.is_one_family:
            found, more = find_pairs(family, labels[by])
            pairs, notes = pairs + found, notes + more
        elif labels[by].count():
            notes.append(f"The members are not one family, so they are not compared by '{by}'.")
    return pairs, notes
