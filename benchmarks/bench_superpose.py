"""Bayesian superposition. TM-align gives one answer and no posterior, so it is a floor."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.harness import DATA, Case, command
from benchmarks.studies.superposition import FAMILIES, hide, match_traces, trace
from benchmarks.tm_align import tm_align
from proteinang.superpose.labelled import superpose_labelled
from proteinang.superpose.posterior import Posterior
from proteinang.superpose.unlabelled import superpose_unlabelled

PROTEASES = [FAMILIES / f"serine_proteases/{name}.pdb.gz" for name in ("1A5I_A", "1RD3_B")]
GLOBINS = [FAMILIES / f"globins/{name}.pdb.gz" for name in ("d1ecaa_", "d3g46a_")]


def with_rate(work: Callable[[], Posterior]) -> Callable[[], str]:
    """Effective samples of the slowest quantity per second, the search and warm-up included."""

    def run() -> str:
        start = time.perf_counter()
        r_hat, effective = work().convergence
        rate = effective / (time.perf_counter() - start)
        return f"{rate:,.0f} effective samples/s; R-hat {r_hat:.2f}"

    return run


def chain_case(kind: str, a: tuple, b: tuple) -> Case:
    return Case(
        f"Unlabelled, {kind}",
        f"{len(a[0]):,} and {len(b[0]):,} residues",
        with_rate(lambda: match_traces(a, b).posterior),
        "floor: TM-align",
        lambda: tm_align(a[0], b[0]),
    )


def cases(scratch: Path) -> Iterator[Case]:
    yield chain_case("proteases", *map(trace, PROTEASES))
    yield chain_case("remote globins", *map(trace, GLOBINS))
    yield chain_case("unrelated", trace(PROTEASES[0]), trace(GLOBINS[0]))

    rng = np.random.default_rng(0)
    a, (rna, linked) = trace(PROTEASES[0])[0], trace(DATA / "corpus/6zu5.cif.gz:L50", "C4'")
    noisy, noisy_rna = (hide(x + 0.5 * rng.normal(size=x.shape), rng)[0] for x in (a, rna))
    yield Case(
        "Unlabelled, ribosomal RNA",
        f"{len(rna):,} nucleotides",
        with_rate(lambda: match_traces((rna, linked), (noisy_rna, linked)).posterior),
        "floor: the same pairs, labelled",
        lambda: superpose_labelled(rna, noisy_rna),
    )
    shuffled = rng.permutation(noisy)
    yield Case(
        "Unlabelled, in no order",
        f"{len(a)} points",
        with_rate(lambda: superpose_unlabelled(a, shuffled).posterior),
        "floor: TM-align on them in order",
        lambda: tm_align(a, noisy),
    )
    for x, y in ((a, noisy), (rna, noisy_rna)):
        yield Case(
            "Labelled",
            f"{len(x):,} points",
            with_rate(lambda x=x, y=y: superpose_labelled(x, y)),
            "floor: 4,000 rotations from SciPy, in 100 batches",
            lambda: [Rotation.random(40, rng).as_matrix() for _ in range(100)],
        )
    yield Case(
        "`proteinang superpose`",
        "two proteases",
        command("-m", "proteinang", "superpose", *PROTEASES, "-o", scratch),
        "floor: importing its libraries",
        command("-c", "import gemmi, polars, scipy.spatial, scipy.ndimage"),
    )
