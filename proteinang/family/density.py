"""The density that a family expects of a new residue at each position.

f(θ | position, class) = Σ_k w_k Σ_s a_s MvM(θ; μ_k, s·κ_k, s·Λ_k) + (1 − Σ_k w_k) background(θ),
where the weights w_k depend on the class, and the `scales` s turn each component into a
heavy-tailed law. Their weights a_s are fitted to held-out residues.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import chdtrc

from proteinang.family.background import Background
from proteinang.family.components import Components, rough_log_peaks, runs
from proteinang.family.estimation import TINY, Prior, estimate
from proteinang.family.seeds import find_seeds, typical_covariance
from proteinang.family.torsions import Torsions
from proteinang.stats.angles import missing_patterns, sin_cos
from proteinang.stats.von_mises.density import missing_integral
from proteinang.stats.von_mises.normalizer import log_normalizer

SCALES = np.array([2.5, 1, 0.4, 0.15, 0.04])
MOST_COMPONENTS = 6
ROUNDS = 2
SHAPE_WORTH, BREADTH_WORTH, RARE_BREADTH = 10, 3, 3
KIND_WORTH = 15  # residues by which a component's classes lean towards those of its region
NEGLIGIBLE = 1e-3  # share of a residue's density below which a term is not normalised, or used


@dataclass(frozen=True)
class Terms:
    """Residues' densities, before the scales are weighted. A pair is a residue and a component."""

    by_scale: np.ndarray  # (n, scales)
    rest: np.ndarray  # (n,) the background's weight
    given: np.ndarray  # (n,) the background's density
    blind: np.ndarray  # (n,) the same, ignoring the class
    known: np.ndarray  # (n, p)
    pair_residue: np.ndarray
    pair_weight: np.ndarray
    pair_log_peak: np.ndarray

    def density(self, scale_weights: np.ndarray) -> np.ndarray:
        return self.by_scale @ scale_weights + self.rest * self.given


@dataclass(frozen=True)
class Density:
    components: Components  # in `order`
    weights: np.ndarray  # (M, classes)
    scales: np.ndarray
    background: Background

    def terms(self, theta: np.ndarray, columns: np.ndarray, kinds: np.ndarray) -> Terms:
        """For residues with at least one angle. The column −1 leaves only the background."""
        model = self.components
        first = np.searchsorted(model.column, columns)
        counts = np.searchsorted(model.column, columns, "right") - first
        row, residue = runs(first, counts), np.repeat(np.arange(len(theta)), counts)
        weight, known = self.weights[row, kinds[residue]], np.isfinite(theta)

        def summed(values: np.ndarray, pairs: np.ndarray | slice = slice(None)) -> np.ndarray:
            return np.bincount(residue[pairs], values, len(theta))

        s, c = sin_cos(theta[residue] - model.mu[row])
        exponent = np.einsum("nj,nj->n", c, model.kappa[row])
        exponent += np.einsum("nj,njk,nk->n", s, model.lam[row], s) / 2
        drop = exponent - np.einsum("nj,nj->n", known[residue], model.kappa[row])
        log_peak = np.einsum(
            "nj,nj->n", known[residue], rough_log_peaks(model.kappa, model.lam)[row]
        )
        rest = 1 - summed(weight)
        given, blind = self.background.density(theta, kinds)

        angles = known.sum(axis=1)[residue]
        rough = [
            weight * np.exp(log_peak + scale * drop + np.log(scale) / 2 * angles)
            for scale in self.scales
        ]
        least = NEGLIGIBLE * (summed(np.mean(rough, axis=0)) + rest * given)[residue]
        by_scale = np.empty((len(theta), len(self.scales)))
        for index, scale in enumerate(self.scales):
            used = np.flatnonzero(rough[index] > least)
            log_z = self._log_normalizers(row[used], s[used], ~known[residue[used]], scale)
            by_scale[:, index] = summed(weight[used] * np.exp(scale * exponent[used] - log_z), used)
        log_peak += np.log(weight + TINY)
        return Terms(by_scale, rest, given, blind, known, residue, weight, log_peak)

    def _log_normalizers(
        self, rows: np.ndarray, s: np.ndarray, missing: np.ndarray, scale: float
    ) -> np.ndarray:
        """log Z of each pair's component, less the integral over the angles its residue lacks."""
        kappa, lam = scale * self.components.kappa, scale * self.components.lam
        needed = np.flatnonzero(np.bincount(rows))
        log_z = np.empty(len(kappa))
        log_z[needed] = log_normalizer(kappa[needed], lam[needed])
        log_z, part = log_z[rows], np.flatnonzero(missing.any(axis=1))
        log_z[part] -= missing_integral(s[part], missing[part], kappa[rows[part]], lam[rows[part]])
        return log_z

    def typicality(self, terms: Terms, scale_weights: np.ndarray) -> np.ndarray:
        """Roughly, the model's probability of a lower density at each residue's position.

        This puts rigid and flexible positions on one scale. It treats each component as normal
        and apart from the others, which the calibration against held-out residues makes good.
        """
        level = np.log(terms.density(scale_weights))
        above = terms.pair_log_peak - level[terms.pair_residue]
        angles = terms.known.sum(axis=1)[terms.pair_residue]
        mass = np.empty(len(above))
        energy = np.concatenate([[0], np.geomspace(0.01, 50 / self.scales.min(), 200)])
        scaled = energy[:, None] * self.scales
        for count in np.flatnonzero(np.bincount(angles)):
            fall = -np.log(np.exp(-scaled) @ (scale_weights * self.scales ** (count / 2)))
            beyond = np.log(chdtrc(count, 2 * scaled) @ scale_weights)
            pairs = angles == count
            mass[pairs] = np.exp(np.interp(above[pairs], fall, beyond))
        total = np.bincount(terms.pair_residue, mass * terms.pair_weight, len(level)).astype(float)
        for rows, known in missing_patterns(np.where(terms.known, 0, np.nan)):
            rest = terms.rest[rows]
            total[rows] += rest * self.background.mass_below(level[rows] - np.log(rest), known)
        return np.minimum(total, 1)

    def to_dict(self) -> dict[str, Any]:
        return {
            "components": self.components.to_dict(),
            "weights": self.weights.astype(np.float16).astype(float).round(6).tolist(),
            "scales": self.scales.tolist(),
            "background": self.background.to_dict(),
        }

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Density":
        background = Background.from_dict(stored["background"])
        return cls(
            Components.from_dict(stored["components"], background.mu.shape[1]),
            np.array(stored["weights"], float).reshape(-1, len(background.frequency)),
            np.array(stored["scales"], float),
            background,
        )


def pooled_density(background: Background) -> Density:
    """A density that knows nothing of positions."""
    weights = np.empty((0, len(background.frequency)))
    return Density(Components.none(background.mu.shape[1]), weights, SCALES, background)


def fit_density(
    torsions: Torsions, samples: Sequence[np.ndarray], background: Background
) -> Density:
    """Fit every column under each of the `samples`, which are weights of the residues.

    Sample i's model of column j becomes column i·n_columns + j of the result.
    """
    parts, tallies = [], []
    n_kinds = len(background.frequency)
    kinds = [block.gather(torsions.kind).astype(np.intp) for block in torsions.blocks]
    for index, sample in enumerate(samples):
        weights = [block.gather(sample) for block in torsions.blocks]
        seeds = [
            find_seeds(block, each, MOST_COMPONENTS)
            for block, each in zip(torsions.blocks, weights, strict=True)
        ]
        prior = Prior(typical_covariance(seeds, weights), SHAPE_WORTH, BREADTH_WORTH, RARE_BREADTH)
        for start, each, kind in zip(seeds, weights, kinds, strict=True):
            if not len(start.rows):
                continue
            fit = estimate(start, each, prior, ROUNDS)
            found, rows = fit.components, start.rows
            # A new residue also differs from the fitted mean by that mean's own error.
            shrink = 1 / (1 + 1 / np.maximum(fit.count, 1))
            column = found.column + index * torsions.n_columns
            kappa, lam = found.kappa * shrink[:, None], found.lam * shrink[:, None, None]
            parts.append(replace(found, column=column, kappa=kappa, lam=lam))
            cells = kind[rows] + n_kinds * np.arange(len(rows))[:, None]
            mass = fit.grouping.share * each[rows]
            tallies.append(np.bincount(cells.ravel(), mass.ravel(), n_kinds * len(rows)))
    components, tally = Components.join(parts), np.concatenate(tallies).reshape(-1, n_kinds)
    order = components.order()
    order = order[components.population[order] > 1e-6]
    components = components[order]
    return Density(
        components, _class_weights(components, tally[order], background), SCALES, background
    )


def _class_weights(components: Components, tally: np.ndarray, background: Background) -> np.ndarray:
    """Bayes's rule: a glycine belongs where glycines were seen, or where they usually lie."""
    regional = background.classes_at(np.where(components.observed, components.mu, np.nan))
    classes = tally + KIND_WORTH * regional
    joint = classes * (components.population / classes.sum(axis=1))[:, None]
    is_first = np.diff(components.column, prepend=-1) > 0
    starts = np.flatnonzero(is_first)
    rest = 1 - np.add.reduceat(components.population, starts)
    total = np.add.reduceat(joint, starts) + rest[:, None] * background.frequency
    return joint / total[np.cumsum(is_first) - 1]
