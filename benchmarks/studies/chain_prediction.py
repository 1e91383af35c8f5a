"""How well the chain model predicts held-out entries, against the kernel baseline.

Every chain is predicted from the other folds of the fit stage's cross-validation, which the
baseline uses too. Names on the command line choose among the families.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.aligned_families import align_family
from benchmarks.harness import DATA
from proteinang.alignment.aligned import AlignedFamily
from proteinang.family.chain.fitting import fit_chain
from proteinang.family.chain.members import aligned_chains, in_chain_order
from proteinang.family.density.baseline import compare_with_kernel
from proteinang.family.density.validation import cross_validate, with_units_to_hold_out
from proteinang.family.torsions import family_torsions

TUNED_ON = {
    "protein": ("serine_proteases", "globins", "staph_nuclease"),
    "RNA": ("trna",),
    "protein_ensemble": ("peptide10", "gb3", "1d3z"),
    "RNA_ensemble": ("adenine_riboswitch", "1a60"),
}


def simulation(topology: str, trajectories: str) -> dict:
    return {"topology": DATA / topology, "trajectories": [str(DATA / trajectories)]}


ENSEMBLES = {
    "peptide10": simulation("ensembles/md/peptide10.pdb.gz", "ensembles/md/peptide10.xtc"),
    "gb3": simulation("simulations/gb3/topology.pdb", "simulations/gb3/run1*.xtc"),
    "opioid_receptor": simulation(
        *(f"simulations/opioid_receptor/apo.{x}" for x in ("pdb", "xtc"))
    ),
    "adenine_riboswitch": simulation(
        *(f"ensembles/md/adenine_riboswitch.{x}" for x in ("pdb.gz", "xtc"))
    ),
    **{
        name: {"structures": list(DATA.glob(f"ensembles/nmr/{name}.*"))}
        for name in ("1d3z", "1l2y", "1a60", "1osw")
    },
}
MOST_FRAMES = 1000


def sheets(names: list[str]) -> list[Path]:
    """The member sheets of the shared families and state sets; all of them without `names`."""
    found = [
        *sorted(DATA.glob("families/*/members.tsv")),
        *sorted(DATA.glob("states/*/members.tsv")),
    ]
    return [sheet for sheet in found if not names or sheet.parent.name in names]


def held_out_scores(family: AlignedFamily) -> tuple[dict, dict]:
    """The position models' and the chain model's scores, as `compare_with_kernel` gives them."""
    torsions = with_units_to_hold_out(family, family_torsions(family))
    held_out = cross_validate(torsions, None, True)
    chain, _ = fit_chain(family, torsions, held_out)
    fold = torsions.as_table(held_out.fold, -1).max(axis=1)
    fold_of_unit = np.zeros(chain.units["unit"].max() + 1, int)
    fold_of_unit[chain.units["unit"]] = fold
    known = chain.model.known._replace(unit=fold_of_unit[chain.model.known.unit])
    chains = aligned_chains(family, fold)
    new, cells = in_chain_order(chains, np.arange(len(fold)))
    table = torsions.as_table(held_out.log_density, np.nan)
    scores = replace(chain.model, known=known).score(new, chains.theta[cells])
    table[cells] = scores.with_fallback(table[cells], chain.fallback_odds)
    in_chain = replace(held_out, log_density=table[torsions.observation, torsions.column])
    return compare_with_kernel(torsions, held_out), compare_with_kernel(torsions, in_chain)


def main(scratch: Path, names: list[str]) -> None:
    print("| Family | Baseline | Gain of the position models | Gain of the chain model |")
    print("|---" * 4 + "|")
    gains = {}
    inputs = [
        (sheet.parent.name, sheet.parents[1].name, {"members": sheet}) for sheet in sheets(names)
    ]
    inputs += [
        (name, "ensembles", keys)
        for name, keys in ENSEMBLES.items()
        if name in (names or ENSEMBLES)
    ]
    for name, folder, keys in inputs:
        family = align_family(scratch / name, **keys).thinned(MOST_FRAMES)
        alone, chained = held_out_scores(family)
        label = name + " (tuned on)" * any(name in each for each in TUNED_ON.values())
        print(
            f"| {label} | {alone['baseline']:.2f} | {alone['gain']:.2f} "
            f"| {chained['gain']:.2f} ± {chained['se_gain']:.2f} |",
            flush=True,
        )
        group = f"{family.polymer} {folder}"
        gains.setdefault(group, []).append([alone["gain"], chained["gain"]])
    for group, values in gains.items():
        alone, chained = np.mean(values, axis=0)
        print(f"| **Mean of {group}** | | {alone:.2f} | {chained:.2f} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), sys.argv[1:])
