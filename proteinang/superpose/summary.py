"""A superposition's figures for `summary.json`, and the same in sentences."""

from typing import Any

import numpy as np

from proteinang.superpose.evidence import CHANCE_TM_SCORE
from proteinang.superpose.posterior import Posterior
from proteinang.superpose.unlabelled import Match

CLOSE = 3.0  # Å; less than the step between two Cα atoms
FEW = 30  # residues; a shorter trace is little more than a helix, which fits anywhere


def of_match(match: Match) -> dict[str, Any]:
    """The verdict on an unlabelled match, and the figures behind it."""
    support = match.support
    return {
        "convincing": support.convincing,
        "log_evidence": support.log_evidence,
        "log_evidence_needed": support.evidence_needed,
        "tm_score": support.tm_score,
        "tm_score_needed": None if support.tm_score is None else CHANCE_TM_SCORE,
        "rival_poses": match.rivals,
    }


def _interval(draws: np.ndarray) -> dict[str, float]:
    limits = np.quantile(draws, [0.5, 0.025, 0.975]).tolist()
    return dict(zip(("median", "low", "high"), limits, strict=True))


def of_posterior(posterior: Posterior, shown: bool) -> dict[str, Any]:
    """The estimates and diagnostics. Unless `shown`, those that presume a true match are None."""
    distances = posterior.distances[posterior.likely]
    estimates = {
        "likely_pairs": len(distances),
        "likely_pairs_within_3A": int((distances < CLOSE).sum()),
        "rmsd": float(np.sqrt(np.mean(distances**2))) if len(distances) else None,
        "matched_pairs": _interval(posterior.counts),
        "sigma": _interval(posterior.sigma),
        "rotation_radius_95": posterior.rotation_radius,
        "centre_radius_95": posterior.centre_radius,
    }
    r_hat, effective = posterior.convergence
    return {
        "points_a": len(posterior.a),
        "points_b": len(posterior.b),
        "rotation": posterior.rotation.tolist(),
        "translation": posterior.translation.tolist(),
        **(estimates if shown else dict.fromkeys(estimates)),
        "chains": posterior.counts.shape[1],
        "draws": posterior.counts.size,
        "r_hat": r_hat,
        "effective_samples": round(effective),
        "converged": posterior.converged,
    }


def sentences(figures: dict[str, Any]) -> list[str]:
    """The `figures` of `summary.json` in words, the verdict first."""
    notes = [] if figures["labelled"] else [_verdict(figures)]
    if figures["likely_pairs"] is None:
        notes.append("No pairs are listed, and the moved structure is only the best attempt.")
        if figures["tm_score"] is not None and min(figures["points_a"], figures["points_b"]) < FEW:
            notes.append("So few residues can show little; for a site or motif, try --atoms all.")
        return notes
    rmsd = "" if figures["rmsd"] is None else f", with an RMSD of {figures['rmsd']:.2f} Å"
    if figures["labelled"]:
        notes.append(f"{figures['likely_pairs']} labelled pairs{rmsd}.")
        if figures["same_residue_share"] < 0.5:
            notes.append(
                "Most pairs join residues of different types: check that the labels agree."
            )
    else:
        notes.append(
            f"{figures['likely_pairs']} pairs among {figures['points_a']} and "
            f"{figures['points_b']} points are more likely than not{rmsd}."
        )
    sigma = figures["sigma"]
    state = "Converged" if figures["converged"] else "NOT converged, so these figures are rough"
    notes += [
        f"With 95% probability the rotation is within {figures['rotation_radius_95']:.2g}°, and "
        f"the centre of B within {figures['centre_radius_95']:.2g} Å.",
        f"Noise σ per coordinate of each structure: {sigma['median']:.2g} Å "
        f"(95% interval {sigma['low']:.2g}–{sigma['high']:.2g}).",
        f"{state}: R-hat {figures['r_hat']:.3f} and {figures['effective_samples']:,} effective "
        f"samples from {figures['chains']} chains.",
    ]
    if rivals := figures.get("rival_poses"):
        notes.append(
            f"Other poses ({rivals} or more) fit nearly as well, as under a symmetry or a hinge. "
            "These figures hold for the best pose alone."
        )
    return notes


def _verdict(figures: dict[str, Any]) -> str:
    reasons = "log evidence {log_evidence:.0f} (needs {log_evidence_needed:.0f})"
    if figures["tm_score"] is not None:
        reasons += ", TM-score {tm_score:.2f} (needs {tm_score_needed}); either would do"
    verdict = "A convincing match" if figures["convincing"] else "No convincing match"
    return f"{verdict}: {reasons.format(**figures)}."
