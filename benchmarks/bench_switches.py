"""Finding states without labels, beside the two usual ways to cluster conformations.

Both sides start from aligned coordinates and torsions in memory. The remarks are adjusted Rand
indices with the published states: for us the best of the first few switches, as many as
`known_states.SETS` allows, and for the peers their one clustering.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.harness import Case
from benchmarks.known_states import SETS, best_agreement, labelled_family, ras_loop
from benchmarks.simulated_motions import jittered, real_backbones, sample_of, swung, torsions_of
from benchmarks.switch_peers import all_distances, differences_and_upgma, pca_and_ward
from proteinang.switches.finding.sample import Sample
from proteinang.switches.finding.search import find_switches
from proteinang.switches.observed import Observed

MEMBERS, RESIDUES = 1000, 300


def beside_peers(
    size: str,
    sample: Callable[[], Sample],
    table: Callable[[], np.ndarray],
    truths: list[np.ndarray],
    tried: int,
    scored: np.ndarray | slice = slice(None),
    target: float | None = None,
) -> Iterator[Case]:
    def remark(partitions: list[np.ndarray]) -> str:
        own = [labels[scored] for labels in partitions]
        return "ARI " + ", ".join(f"{best_agreement(own, each[scored]):.2f}" for each in truths)

    def ours() -> str:
        return remark([switch.labels for switch in find_switches(sample())[:tried]])

    def ward() -> str:
        values = table()
        return remark([pca_and_ward(values, k) for k in {len(set(t[scored])) for t in truths}])

    def upgma() -> str:
        return remark([differences_and_upgma(table())])

    yield Case("Switches", size, ours, "distance PCA and Ward", ward, target)
    yield Case("Switches", size, ours, "distance differences and UPGMA", upgma, target)


def real_cases(name: str, observed: Observed) -> Iterator[Case]:
    _, _, columns, tried = SETS[name]
    labels = observed.modelled.labels()

    def sample() -> Sample:
        # A copy has nothing cached, so it superposes and measures afresh.
        return replace(observed, ensemble=replace(observed.ensemble)).sample

    truths = [labels[column].to_numpy() for column in columns]
    size = f"{labels.height} {name}"
    return beside_peers(
        size, sample, lambda: all_distances(observed.ensemble.places), truths, tried
    )


def simulated_cases(backbone: np.ndarray, members: int) -> Iterator[Case]:
    """A lid that is open or closed, on a chain that is lengthened with a second copy."""
    rng, states = np.random.default_rng(0), np.arange(members) % 2
    chain = np.vstack([backbone, backbone + 30])[:RESIDUES]
    angles = 25 * states + rng.normal(0, 2, members)
    backbones = swung(jittered(chain, members, rng, sd=0.5), 105, 150, angles)
    torsions = torsions_of(backbones)
    return beside_peers(
        f"{members:,} simulated chains of {RESIDUES}",
        lambda: sample_of(backbones, torsions),
        lambda: all_distances(backbones[:, :, 1]),
        [states],
        tried=1,
        target=0.5,
    )


def cases(scratch: Path) -> Iterator[Case]:
    families = {name: labelled_family(name, scratch / name) for name in SETS}
    for name, family in families.items():
        yield from real_cases(name, Observed.of(family, MEMBERS))
    loop, theta, clusters = ras_loop(1)
    yield from beside_peers(
        "switch I of 602 Ras chains (the peers get cosines and sines)",
        lambda: replace(loop),
        lambda: np.hstack([np.cos(theta), np.sin(theta)]),
        [clusters],
        tried=1,
        scored=clusters != "Outlier",
    )
    yield from simulated_cases(real_backbones(families["adenylate kinase"])[0], MEMBERS)
