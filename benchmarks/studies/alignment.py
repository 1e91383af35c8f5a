"""Computed alignments against TM-align: `python -m benchmarks.studies.alignment [SHEET...]`."""

import sys
import tempfile
from itertools import combinations
from pathlib import Path

import numpy as np

from benchmarks.aligned_families import align_family
from benchmarks.harness import DATA
from benchmarks.tm_align import tm_align
from proteinang.alignment.aligned import AlignedFamily
from proteinang.alignment.identity import evenly_spaced
from proteinang.config.align import Align

PAIRS = 60
NEAR = 3  # Å


def agreement_with_tm_align(family: AlignedFamily) -> float:
    """The share of TM-align's near pairs of residues that have one position."""
    chains = []
    for rows in family.backbone().partition_by("observation"):
        trace = rows["backbone"].to_numpy()[:, 3:6]
        known = np.isfinite(trace[:, 0])
        chains.append((trace[known], rows["position"].to_numpy()[known]))
    pairs, shares = list(combinations(chains, 2)), []
    for index in evenly_spaced(len(pairs), PAIRS):
        (a, positions_a), (b, positions_b) = pairs[index]
        matched, distances, _ = tm_align(a, b)
        i, j = matched[distances < NEAR].T
        shares.append(np.mean(positions_a[i] == positions_b[j]))
    return float(np.mean(shares))


if __name__ == "__main__":
    names = "serine_proteases", "globins", "trypsin_like"
    print("| Family | Sequence alone | With structure |\n|---|---|---|")
    for sheet in sys.argv[1:] or [DATA / "families" / name / "members.tsv" for name in names]:
        cells = [Path(sheet).parent.name]
        for options in Align(use_structure=False), Align():
            with tempfile.TemporaryDirectory() as scratch:
                family = align_family(Path(scratch), options, members=sheet)
                cells.append(f"{agreement_with_tm_align(family):.1%}")
        print(f"| {' | '.join(cells)} |")
