"""Mixtures, `proteinang fit`, users' tables, the other score matching models, and posteriors."""

import csv
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import polars as pl
from scipy.ndimage import gaussian_filter, map_coordinates
from scipy.special import i0e
from scipy.stats import vonmises, vonmises_fisher, wishart

from benchmarks.harness import DATA, Case, command
from proteinang import stats
from proteinang.stats.mixture.fitting import fit_fixed
from proteinang.store.numeric_columns import read_numbers
from proteinang.store.spreadsheet import read_text

LYSINE = DATA / "reference/angles/top8000_lys.csv.gz"
CONCENTRATIONS = 25 * 2 ** (np.arange(10) / 2)
BINS = 360


def angles(path: Path, *names: str) -> np.ndarray:
    return np.radians(pl.read_csv(path).select(names).to_numpy(order="c"))


def scored(train: np.ndarray, test: np.ndarray, size: int | None) -> str:
    model = stats.VonMisesMixture.fit(train, size).model
    return f"{model.n_components} components, {model.logpdf(test).mean():.4f} nats"


def bvvmmm(train: np.ndarray, test: np.ndarray) -> str:
    from bvvmmm import SineBVvMMM

    model = SineBVvMMM(n_components=8, seed=0)
    model.fit(train)
    model.refine(train)
    return f"{float(model.ln_pdf(test).mean()):.4f} nats"


def kernel_sums(points: np.ndarray, centres: np.ndarray, kappas: np.ndarray) -> np.ndarray:
    """Σ exp(κ(Σ cos − p)) over centres, for each κ and point, in cache-sized 32-bit blocks."""
    u, v = (np.hstack([np.cos(x), np.sin(x)]).astype(np.float32) for x in (points, centres))
    sums, v = np.empty((len(kappas), len(u))), v.T.copy()
    for start in range(0, len(u), 8):
        distance = u[start : start + 8] @ v - points.shape[1]
        for row, kappa in enumerate(kappas.tolist()):
            sums[row, start : start + 8] = np.exp(kappa * distance).sum(axis=1)
    return sums


def kernel_estimate(train: np.ndarray, test: np.ndarray) -> str:
    """A von Mises kernel, with its concentration chosen by five-fold cross-validation."""

    def score(points: np.ndarray, centres: np.ndarray, kappas: np.ndarray) -> np.ndarray:
        scale = len(centres) * (2 * np.pi * i0e(kappas[:, None])) ** 2
        return with_floor(kernel_sums(points, centres, kappas) / scale, len(centres))

    fold = np.arange(len(train)) % 5
    total = sum(score(train[fold == k], train[fold != k], CONCENTRATIONS) for k in range(5))
    return f"{score(test, train, CONCENTRATIONS[[total.argmax()]])[0]:.4f} nats"


def binned_kernel_estimate(train: np.ndarray, test: np.ndarray) -> str:
    """The same on a 1° grid, which only two or three angles allow."""

    def score(points: np.ndarray, centres: np.ndarray, kappa: float) -> float:
        cell = 2 * np.pi / BINS
        counts = np.zeros((BINS, BINS))
        np.add.at(counts, tuple(np.round(centres.T / cell).astype(int) % BINS), 1)
        smooth = gaussian_filter(counts, kappa**-0.5 / cell, mode="wrap", truncate=6)
        found = map_coordinates(smooth, points.T / cell, order=1, mode="grid-wrap")
        return with_floor(found / (len(centres) * cell**2), len(centres))

    fold = np.arange(len(train)) % 5
    best = max(
        CONCENTRATIONS,
        key=lambda kappa: sum(score(train[fold == k], train[fold != k], kappa) for k in range(5)),
    )
    return f"{score(test, train, best):.4f} nats"


def with_floor(density: np.ndarray, n: int) -> np.ndarray:
    """The mean log density with one uniform observation added, or outliers would decide it."""
    return np.log((n * density + 1 / (2 * np.pi) ** 2) / (n + 1)).mean(axis=-1)


def one_pass(theta: np.ndarray, size: int) -> None:
    """Every row against every component, with independent angles and no normaliser."""
    for rows in np.array_split(theta, len(theta) // 4096 + 1):
        np.exp(np.hstack([np.cos(rows), np.sin(rows)]) @ np.ones((2 * theta.shape[1], size)))


def mixture_cases() -> Iterator[Case]:
    lysine = angles(LYSINE, "phi", "psi")
    train, test, size = lysine[::2], lysine[1::2], "top8000_lys, 17,430 × 2"
    if find_spec("bvvmmm"):
        ours, peer = partial(scored, train, test, 8), partial(bvvmmm, train, test)
        yield Case("mixture of 8", size, ours, "bvvmmm fit and refine", peer, 1 / 20)
    ours, work = partial(scored, train, test, None), "mixture, size chosen"
    yield Case(work, size, ours, "kernel estimate", partial(kernel_estimate, train, test), 1)
    peer = partial(binned_kernel_estimate, train, test)
    yield Case(work, size, ours, "kernel estimate on a grid", peer)

    methionine = angles(
        LYSINE.with_name("top8000_met.csv.gz"), "phi", "psi", "chi1", "chi2", "chi3"
    )
    model = fit_fixed(lysine, 24)
    million = model.sample(1_000_000, 0)
    for name, theta in [("top8000_met, 18,417 × 5", methionine), ("10⁶ × 2", million)]:
        floor = "one pass over rows × components", partial(one_pass, theta, 24)
        yield Case("quick mixture of 24", name, partial(fit_fixed, theta, 24), *floor)
        yield Case("its logpdf", name, partial(fit_fixed(theta, 24).logpdf, theta), *floor)
        floor = floor[0], partial(one_pass, theta, 8)
        yield Case("mixture of 8", name, partial(stats.VonMisesMixture.fit, theta, 8), *floor)
    floor = partial(np.random.default_rng(0).vonmises, 0, 20, million.shape)
    ours = partial(model.sample, len(million), 0)
    yield Case("mixture draws", "10⁶ × 2", ours, "independent von Mises draws", floor)


def table_cases(scratch: Path) -> Iterator[Case]:
    lysine = pl.read_csv(LYSINE).select("pdb_id", "phi", "psi")
    for n in (1000, 1_000_000):
        path, size = scratch / f"{n}.csv", f"{n:,} rows"
        lysine.sample(n, with_replacement=True, seed=0).write_csv(path)
        ours = partial(read_numbers, path, ["phi", "psi"], ["pdb_id"])
        yield Case("read numbers", size, ours, "polars.read_csv", partial(pl.read_csv, path))
        options = "--angles", "phi,psi", "--components", 4, "-o", scratch / "model.json"
        floor = command("-c", f"import polars, scipy.special; polars.read_csv({str(path)!r})")
        ours = command("-m", "proteinang", "fit", path, *options)
        yield Case("`proteinang fit`, 4 components", size, ours, "imports and read_csv", floor)
    sheet = scratch / "1000.csv"
    ours = partial(read_text, sheet, ["pdb_id"])

    def floor() -> list:
        return list(csv.DictReader(sheet.read_text().splitlines()))

    yield Case("read a sheet", "1,000 rows", ours, "csv.DictReader", floor)


def other_cases(n: int) -> Iterator[Case]:
    size, pole = f"n = {n:,}", np.array([0.0, 0.6, 0.8])
    theirs, general = vonmises_fisher(pole, 8), stats.FisherBingham(pole, 8, np.diag([2, 0, -2]))
    x = general.sample(n, 0)
    for family in (stats.VonMisesFisher, stats.Bingham, stats.FisherBingham, stats.Normal):
        peer = "SciPy's von Mises–Fisher fit, without errors", partial(vonmises_fisher.fit, x)
        yield Case(f"{family.__name__}.fit", size, partial(family.fit, x), *peer)
    peer = "SciPy's von Mises–Fisher draws", partial(theirs.rvs, n)
    yield Case("Fisher–Bingham draws", size, partial(general.sample, n, 0), *peer)

    cosine = stats.CosineVonMises([1, 2], [4, 3], 1.5)
    theta, sine = cosine.sample(n, 0), stats.MultivariateVonMises([1, 2], [4, 3], 1.5)
    for family in (stats.CosineVonMises, stats.FullBivariateVonMises):
        peer = "the sine model's SME", partial(sine.fit, theta)
        yield Case(f"{family.__name__}.fit", size, partial(family.fit, theta), *peer)
    peer = "the sine model's draws", partial(sine.sample, n, 0)
    yield Case("cosine model draws", size, partial(cosine.sample, n, 0), *peer)

    peer = "SciPy's von Mises fit", partial(vonmises.fit, theta[:, 0], fscale=1)
    yield Case(
        "posterior and region of a mean",
        size,
        lambda: stats.credible_region(stats.mean_posterior(theta, cosine)),
        *peer,
    )
    yield Case(
        "joint posterior and interval",
        size,
        lambda: stats.VonMisesConjugate().update(theta[:, 0]).interval("kappa"),
        *peer,
    )
    ours = partial(stats.wishart_posterior, theta, 3, np.eye(2))
    peer = "draws from the prior", partial(wishart(3, np.eye(2)).rvs, 2000)
    yield Case("Wishart posterior, 2,000 draws", size, ours, *peer)


def cases(scratch: Path) -> Iterator[Case]:
    if LYSINE.exists():
        yield from mixture_cases()
        yield from table_cases(scratch)
    for n in (100, 100_000):
        yield from other_cases(n)
